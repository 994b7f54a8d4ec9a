//===- Precision.cpp - Cotangents that are wider than their values --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A cotangent has the type of its value, so that any rule can read it. The
// engine computes the cotangent of a 16-bit value in `f32`, and rounds it as
// the last step. The next rule reads the value from before the rounding, which
// then becomes dead code.
//
//===----------------------------------------------------------------------===//

#include "Precision.h"

#include "Sweep.h"
#include "autodiff/Analysis/PartialReads.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

Type autodiff::getNumberType(Type type) {
  auto sequence = dyn_cast<SequenceType>(type);
  return getElementTypeOrSelf(sequence ? sequence.getItemType() : type);
}

unsigned autodiff::getPrecision(Type type) {
  type = getNumberType(type);
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  return isa<FloatType>(type) ? type.getIntOrFloatBitWidth() : 0;
}

Type autodiff::withElementType(Type type, Type elementType) {
  if (auto sequence = dyn_cast<SequenceType>(type))
    return SequenceType::get(type.getContext(),
                             sequence.getItemType().clone(elementType));
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(elementType) : elementType;
}

Value autodiff::convertNumbers(ImplicitLocOpBuilder &builder, Value value,
                               Type elementType) {
  if (getNumberType(value.getType()) == elementType)
    return value;
  if (!isAggregate(value.getType()))
    return convert({builder, value}, elementType);
  Value payload = convert({builder, getPayload(builder, value)}, elementType);
  if (isa<SequenceType>(value.getType()))
    return TensorToSeqOp::create(builder, payload);
  return withPayload(builder, value, payload);
}

/// Clones `op` with new `operands`, and changes its 16-bit results to `f32`.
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
  return readWide(op, (*this)(value));
}

Val autodiff::readWide(Operation *op, Val value) {
  bool takesAnyFloat = isa<AutodiffDialect>(op->getDialect()) ||
                       OpTrait::hasElementwiseMappableTraits(op);
  if (value.getValue().getDefiningOp() != op ||
      !isHalf(value.getElementType()) || !takesAnyFloat)
    return widen(value);
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) -> Value {
    return widen(value.wrap(x));
  });
  return value.wrap(
      cloneInSinglePrecision(value.getBuilder(), op, operands)
          ->getResult(cast<OpResult>(value.getValue()).getResultNumber()));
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

bool autodiff::needsWideCopy(Operation *op) {
  // Only `f16` needs this, since `bf16` has the range of `f32`.
  if (op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      !getElementTypeOrSelf(op->getResult(0)).isF16() || isRearrangement(op))
    return false;
  return isa<ConcatOp, MatmulOp, MatmulToShapeOp, PadOp, tensor::ConcatOp>(
             op) ||
         ((isViewOp(op) || isa<GatherOp, TakeAlongAxisOp>(op)) &&
          !isPartialRead(op) && !isAggregate(op->getOperand(0).getType()));
}

LogicalResult autodiff::backpropagateWideCopy(Operation *op,
                                              Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  ExtentAnalysis &extents = pullback.getSweep().extents;
  SmallVector<Value> operands;
  SmallVector<bool> active;
  for (Value operand : op->getOperands()) {
    operands.push_back(widen(pullback(operand)));
    extents.set(operands.back(), extents.get(operand));
    active.push_back(pullback.isActive(operand));
  }
  Value seed = widenCotangent(pullback.getCotangent());

  Scratch scratch(builder);
  Block *block = scratch.addBlock(ValueRange(operands));
  auto inside = OpBuilder::atBlockEnd(block);
  scf::YieldOp::create(
      inside, op->getLoc(),
      cloneInSinglePrecision(inside, op, block->getArguments())->getResults());
  FailureOr<BlockPullback> found =
      pullback.differentiateBlock(*block, operands, active, seed);
  if (failed(found))
    return failure();
  for (auto [operand, cotangent] :
       llvm::zip_equal(op->getOperands(), found->argumentCotangents))
    if (cotangent)
      pullback.accumulate(operand,
                          convert(pullback(cotangent), builder.getF16Type()));
  return success();
}
