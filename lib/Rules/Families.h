//===- Families.h - The rules of each family of ops -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_FAMILIES_H
#define AUTODIFF_LIB_RULES_FAMILIES_H

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Rules/Tensors.h"
#include "autodiff/Support/Index.h"

namespace mlir::autodiff {

void attachAttentionRules(MLIRContext &context);
void attachComplexRules(MLIRContext &context);
void attachEinsumRules(MLIRContext &context);
void attachElementwiseRules(MLIRContext &context);
void attachFactorizationRules(MLIRContext &context);
void attachFourierRules(MLIRContext &context);
void attachGradientRules(MLIRContext &context);
void attachIndexingRules(MLIRContext &context);
void attachLinearAlgebraRules(MLIRContext &context);
void attachMatrixRules(MLIRContext &context);
void attachNetworkRules(MLIRContext &context);
void attachRandomRules(MLIRContext &context);
void attachReductionRules(MLIRContext &context);
void attachSequenceRules(MLIRContext &context);
void attachShapeRules(MLIRContext &context);
void attachSparseRules(MLIRContext &context);
void attachSpecialRules(MLIRContext &context);
void attachSpectralRules(MLIRContext &context);
void attachStatisticsRules(MLIRContext &context);
void attachWindowRules(MLIRContext &context);

/// Corrects the `gradient` of a softmax with these `weights`, which suffers
/// cancellation at an entry whose weight is nearly 1. Each row of the gradient
/// sums to 0, so that entry is computed from the others. `sumRows` must return
/// row sums that broadcast to the entries.
inline Val correctDominantEntry(Val weights, Val gradient,
                                function_ref<Val(Val)> sumRows) {
  // Even with rounding, at most one weight of a row can exceed this threshold.
  Val dominates = weights > 0.75;
  return select(dominates, -sumRows(select(dominates, 0, gradient)), gradient);
}

/// `a @ b^H`, summed to the batch shape of `target`. Where members of the batch
/// share a matrix of `target`, their separate products are not stored.
Val timesAdjointFor(Value target, Val a, Val b, Pullback &pullback);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_RULES_FAMILIES_H
