//===- Families.h - The rules of each family of ops -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_FAMILIES_H
#define AUTODIFF_LIB_RULES_FAMILIES_H

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Kernel/Index.h"
#include "autodiff/Rules/Tensors.h"

namespace mlir::autodiff {

void attachComplexRules(MLIRContext &context);
void attachElementwiseRules(MLIRContext &context);
void attachGradientRules(MLIRContext &context);
void attachIndexingRules(MLIRContext &context);
void attachLinearAlgebraRules(MLIRContext &context);
void attachRandomRules(MLIRContext &context);
void attachReductionRules(MLIRContext &context);
void attachShapeRules(MLIRContext &context);
void attachSparseRules(MLIRContext &context);

/// For an op whose result has the shape of its first operand.
inline constexpr auto likeFirstOperand = [](Operation *op,
                                            ExtentAnalysis &extents) {
  extents.set(op->getResult(0), extents.get(op->getOperand(0)));
};

/// What is known of the extents that `shape`, a `tensor<Nxi64>`, holds.
PartialShape getHeldShape(ExtentAnalysis &extents, Value shape);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_RULES_FAMILIES_H
