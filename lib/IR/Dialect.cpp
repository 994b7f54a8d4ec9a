//===- Dialect.cpp - The autodiff dialect ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

#include "autodiff/IR/Dialect.cpp.inc"
#include "autodiff/IR/Interfaces.cpp.inc"

namespace {
struct AutodiffInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void AutodiffDialect::initialize() {
  addComplexOps();
  addElementwiseOps();
  addGradientOps();
  addLinearAlgebraOps();
  addRandomOps();
  addReductionOps();
  addShapeOps();
  addSparseOps();
  addInterfaces<AutodiffInliner>();
}

Operation *AutodiffDialect::materializeConstant(OpBuilder &builder,
                                                Attribute value, Type type,
                                                Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

bool autodiff::isDifferentiable(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    type = tensor.getElementType();
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  return isa<FloatType>(type);
}
