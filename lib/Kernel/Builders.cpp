//===- Builders.cpp - Helpers that build nests ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Builders.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// The one `tensor.dim` of this axis. All of them stand right after the
/// tensor's definition, each behind its constant, and so dominate every use.
static Value getOrCreateDim(OpBuilder &builder, Value tensor, unsigned axis) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(tensor);
  Operation *definition = tensor.getDefiningOp();
  for (Operation &op : llvm::make_range(builder.getInsertionPoint(),
                                        builder.getBlock()->end())) {
    auto dim = dyn_cast<tensor::DimOp>(op);
    if (!dim && !isa<arith::ConstantOp>(op))
      break;
    if (dim && dim.getSource() == tensor && dim.getConstantIndex() == axis)
      return dim;
  }
  Location loc = definition ? definition->getLoc() : tensor.getLoc();
  return tensor::DimOp::create(builder, loc, tensor, axis);
}

OpFoldResult kernel::getExtent(OpBuilder &builder, Value tensor,
                               unsigned axis) {
  while (true) {
    auto type = cast<RankedTensorType>(tensor.getType());
    if (!type.isDynamicDim(axis))
      return builder.getIndexAttr(type.getDimSize(axis));
    unsigned position = type.getDynamicDimIndex(axis);
    Operation *op = tensor.getDefiningOp();
    if (auto empty = dyn_cast_or_null<tensor::EmptyOp>(op))
      return getAsOpFoldResult(empty.getDynamicSizes()[position]);
    if (auto splat = dyn_cast_or_null<tensor::SplatOp>(op))
      return getAsOpFoldResult(splat.getDynamicSizes()[position]);
    if (auto reshape = dyn_cast_or_null<ReshapeOp>(op))
      return getAsOpFoldResult(reshape.getSizes()[position]);
    if (auto nest = dyn_cast_or_null<NestOp>(op))
      tensor = nest.getInits()[cast<OpResult>(tensor).getResultNumber()];
    else if (auto tied = dyn_cast_or_null<DestinationStyleOpInterface>(op))
      tensor = tied.getTiedOpOperand(cast<OpResult>(tensor))->get();
    else if (auto cast = dyn_cast_or_null<tensor::CastOp>(op);
             cast && cast.getSource().getType().hasRank())
      tensor = cast.getSource();
    else
      return getOrCreateDim(builder, tensor, axis);
  }
}

Extents kernel::getExtents(OpBuilder &builder, Value tensor) {
  Extents extents;
  for (int64_t axis : llvm::seq(cast<ShapedType>(tensor.getType()).getRank()))
    extents.push_back(getExtent(builder, tensor, axis));
  return extents;
}

Value kernel::buildEmpty(OpBuilder &builder, Location loc,
                         ArrayRef<OpFoldResult> shape, Type elementType) {
  return tensor::EmptyOp::create(builder, loc, shape, elementType);
}

Value kernel::buildSplat(OpBuilder &builder, Location loc,
                         ArrayRef<OpFoldResult> shape, Value scalar) {
  return tensor::SplatOp::create(builder, loc, scalar, shape);
}

Value kernel::buildReshape(OpBuilder &builder, Location loc, Value tensor,
                           ArrayRef<OpFoldResult> shape) {
  auto [staticShape, sizes] = decomposeMixedValues(shape);
  auto type = cast<RankedTensorType>(tensor.getType()).clone(staticShape);
  return builder.createOrFold<ReshapeOp>(loc, type, tensor, sizes);
}

NestOp kernel::buildNest(OpBuilder &builder, Location loc,
                         ArrayRef<OpFoldResult> extents, ValueRange inits,
                         function_ref<void(ValueRange, ValueRange)> buildBody,
                         ArrayRef<int64_t> ordered) {
  auto nest = NestOp::create(builder, loc, extents, inits, ordered);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(nest.getBody());
  buildBody(nest.getInductionVars(), nest.getDestinations());
  return nest;
}

Value kernel::buildMap(OpBuilder &builder, Location loc,
                       ArrayRef<OpFoldResult> shape, Type elementType,
                       function_ref<Value(ValueRange)> buildElement) {
  Value init = buildEmpty(builder, loc, shape, elementType);
  auto buildBody = [&](ValueRange indices, ValueRange dests) {
    StoreOp::create(builder, loc, AtomicRMWKind::assign, buildElement(indices),
                    dests[0], indices);
  };
  return buildNest(builder, loc, shape, init, buildBody).getResult(0);
}

Value kernel::buildBroadcastIndex(OpBuilder &builder, Location loc, Value index,
                                  OpFoldResult from, OpFoldResult to) {
  std::optional<int64_t> known = getConstantIntValue(to);
  if (from == to || (known && known != 1))
    return index;
  if (known)
    return arith::ConstantIndexOp::create(builder, loc, 0);
  return builder.createOrFold<BroadcastIndexOp>(
      loc, index, getValueOrCreateConstantIndexOp(builder, loc, from),
      cast<Value>(to));
}

Value kernel::buildCombine(OpBuilder &builder, Location loc, AtomicRMWKind kind,
                           Value old, Value value) {
  if (kind == AtomicRMWKind::assign)
    return value;
  if (!isa<ComplexType>(value.getType()))
    return arith::getReductionOp(kind, builder, loc, old, value);
  if (kind == AtomicRMWKind::addf)
    return complex::AddOp::create(builder, loc, old, value);
  return complex::MulOp::create(builder, loc, old, value);
}

Value kernel::buildIdentity(OpBuilder &builder, Location loc,
                            AtomicRMWKind kind, Type type) {
  auto complexType = dyn_cast<ComplexType>(type);
  if (!complexType)
    return arith::getIdentityValue(kind, type, builder, loc);
  Type part = complexType.getElementType();
  return complex::ConstantOp::create(
      builder, loc, type,
      builder.getArrayAttr(
          {arith::getIdentityValueAttr(kind, part, builder, loc),
           builder.getZeroAttr(part)}));
}
