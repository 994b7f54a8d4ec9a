//===- Precision.cpp - Cotangents that are wider than their values --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A cotangent has the type of its value, so any rule can read it. The engine
// computes that of a 16-bit value in `f32`, and rounds it last. The next rule
// looks through the rounding, which is then dead code.
//
//===----------------------------------------------------------------------===//

#include "Precision.h"

#include "autodiff/Differentiation/Pullback.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

unsigned autodiff::getPrecision(Type type) {
  type = getElementTypeOrSelf(type);
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  return isa<FloatType>(type) ? type.getIntOrFloatBitWidth() : 0;
}

Type autodiff::withElementType(Type type, Type elementType) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(elementType) : elementType;
}

/// A copy of `op` at `operands`, whose 16-bit results are `f32`.
static Operation *cloneInSinglePrecision(OpBuilder &builder, Operation *op,
                                         ValueRange operands) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    if (isHalf(getElementTypeOrSelf(result)))
      result.setType(withElementType(result.getType(), builder.getF32Type()));
  return copy;
}

Val Pullback::getWide(Value value) const {
  bool takesAnyFloat = isa<AutodiffDialect>(op->getDialect()) ||
                       OpTrait::hasElementwiseMappableTraits(op);
  if (value.getDefiningOp() != op || !isHalf(getElementTypeOrSelf(value)) ||
      !takesAnyFloat)
    return widen((*this)(value));
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value x) -> Value { return widen((*this)(x)); });
  return (*this)(cloneInSinglePrecision(getBuilder(), op, operands)
                     ->getResult(cast<OpResult>(value).getResultNumber()));
}

/// Whether `op` only rearranges or repeats all of its first operand.
static bool isRearrangement(Operation *op) {
  if (isa_and_present<tensor::ExtractOp, tensor::FromElementsOp>(op))
    return op->getNumOperands() == 1;
  return isa_and_present<BroadcastToOp, ExpandDimsOp, ReshapeOp, SqueezeOp,
                         TransposeOp, tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(op);
}

Val autodiff::widenCotangent(Val cotangent) {
  if (!isHalf(cotangent.getElementType()))
    return cotangent;
  SmallVector<Operation *> rearrangements;
  Operation *origin = cotangent.getValue().getDefiningOp();
  for (; isRearrangement(origin);
       origin = origin->getOperand(0).getDefiningOp())
    rearrangements.push_back(origin);
  if (!isa_and_present<CastOp, arith::TruncFOp>(origin) ||
      getPrecision(origin->getOperand(0).getType()) < 32)
    return widen(cotangent);

  ImplicitLocOpBuilder &builder = cotangent.getBuilder();
  Value wide =
      convert(cotangent.wrap(origin->getOperand(0)), builder.getF32Type());
  for (Operation *op : llvm::reverse(rearrangements)) {
    SmallVector<Value> operands(op->getOperands());
    operands.front() = wide;
    wide = cloneInSinglePrecision(builder, op, operands)->getResult(0);
  }
  return cotangent.wrap(wide);
}
