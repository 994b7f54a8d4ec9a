//===- Builders.cpp - Helpers that build nests ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/IR/Builders.h"

#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// Returns the unique `dim` op for this axis, and creates it if needed. All
/// such ops directly follow the value's definition, each after its constant, so
/// they dominate every use.
template <typename DimOp>
static Value getOrCreateDim(OpBuilder &builder, Value shaped, unsigned axis) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(shaped);
  for (Operation &op : llvm::make_range(builder.getInsertionPoint(),
                                        builder.getBlock()->end())) {
    auto dim = dyn_cast<DimOp>(op);
    if (!dim && !isa<arith::ConstantOp, RetainOp, ReleaseOp>(op))
      break;
    if (dim && dim.getSource() == shaped && dim.getConstantIndex() == axis)
      return dim;
  }
  return DimOp::create(builder, shaped.getLoc(), shaped, axis);
}

Value kernel::getInit(Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  if (auto nest = tensor.getDefiningOp<NestOp>())
    return nest.getInits()[result.getResultNumber()];
  auto update = tensor.getDefiningOp<DestinationStyleOpInterface>();
  return update ? update.getTiedOpOperand(result)->get() : Value();
}

/// The operand that gives `result` its shape, or null.
static Value getShapeSource(OpResult result) {
  return TypeSwitch<Operation *, Value>(result.getOwner())
      .Case([](MakeUniqueOp op) { return op.getSource(); })
      .Case(
          [](bufferization::AllocTensorOp op) -> Value { return op.getCopy(); })
      .Case([](tensor::CastOp op) {
        return op.getSource().getType().hasRank() ? op.getSource() : Value();
      })
      .Default([&](Operation *) { return getInit(result); });
}

/// The dynamic extents of `result`, if its op has them as operands.
static ValueRange getSizes(OpResult result) {
  return TypeSwitch<Operation *, ValueRange>(result.getOwner())
      .Case(
          [&](LibraryOp op) { return op.getSizesOf(result.getResultNumber()); })
      .Case<tensor::EmptyOp, tensor::SplatOp>(
          [](auto op) { return op.getDynamicSizes(); })
      .Case<ReshapeOp, AllocOp, ViewOp>([](auto op) { return op.getSizes(); })
      .Default(ValueRange());
}

OpFoldResult kernel::getExtent(OpBuilder &builder, Value shaped,
                               unsigned axis) {
  while (true) {
    auto type = cast<ShapedType>(shaped.getType());
    if (!type.isDynamicDim(axis))
      return builder.getIndexAttr(type.getDimSize(axis));
    auto result = dyn_cast<OpResult>(shaped);
    if (!result)
      break;
    if (auto slice =
            dyn_cast<OffsetSizeAndStrideOpInterface>(result.getOwner());
        slice && slice.getStaticSizes().size() == size_t(type.getRank()) &&
        isa<tensor::ExtractSliceOp, memref::SubViewOp>(slice))
      return getAsOpFoldResult(slice.getDynamicSize(axis));
    if (ValueRange sizes = getSizes(result); !sizes.empty())
      return getAsOpFoldResult(sizes[type.getDynamicDimIndex(axis)]);
    Value source = getShapeSource(result);
    if (!source)
      break;
    shaped = source;
  }
  if (isa<TensorType>(shaped.getType()))
    return getOrCreateDim<tensor::DimOp>(builder, shaped, axis);
  return getOrCreateDim<memref::DimOp>(builder, shaped, axis);
}

Extents kernel::getExtents(OpBuilder &builder, Value shaped) {
  Extents extents;
  for (int64_t axis : llvm::seq(cast<ShapedType>(shaped.getType()).getRank()))
    extents.push_back(getExtent(builder, shaped, axis));
  return extents;
}

Value kernel::buildEmpty(OpBuilder &builder, Location loc,
                         ArrayRef<OpFoldResult> shape, Type elementType) {
  return tensor::EmptyOp::create(builder, loc, shape, elementType);
}

Value kernel::buildReshape(OpBuilder &builder, Location loc, Value tensor,
                           ArrayRef<OpFoldResult> shape) {
  auto [staticShape, sizes] = decomposeMixedValues(shape);
  auto type = cast<RankedTensorType>(tensor.getType()).clone(staticShape);
  return builder.createOrFold<ReshapeOp>(loc, type, tensor, sizes);
}

Value kernel::buildView(OpBuilder &builder, Location loc, Value buffer,
                        ArrayRef<OpFoldResult> shape, Type elementType,
                        Value offset) {
  auto [staticShape, sizes] = decomposeMixedValues(shape);
  if (!elementType)
    elementType = cast<MemRefType>(buffer.getType()).getElementType();
  return ViewOp::create(builder, loc, MemRefType::get(staticShape, elementType),
                        buffer, offset, sizes);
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

std::optional<SmallVector<Value>>
kernel::moveUnitAxes(OpBuilder &builder, Location loc, ValueRange indices,
                     ArrayRef<OpFoldResult> from, ArrayRef<OpFoldResult> to) {
  auto isLong = [](OpFoldResult extent) { return !isOneInteger(extent); };
  if (!llvm::equal(llvm::make_filter_range(from, isLong),
                   llvm::make_filter_range(to, isLong)))
    return std::nullopt;
  SmallVector<Value> moved;
  const OpFoldResult *next = from.begin();
  for (OpFoldResult extent : to) {
    next = std::find_if(next, from.end(), isLong);
    moved.push_back(isLong(extent)
                        ? indices[next++ - from.begin()]
                        : arith::ConstantIndexOp::create(builder, loc, 0));
  }
  return moved;
}

void kernel::expandSparseRow(SparseRowOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto read = [&](Index row) {
    Value indptr = op.getIndptr(), at = row.getValue();
    Value position = isa<TensorType>(indptr.getType())
                         ? tensor::ExtractOp::create(builder, indptr, at)
                         : Value(memref::LoadOp::create(builder, indptr, at));
    return Index(builder, builder.createOrFold<arith::IndexCastOp>(
                              builder.getIndexType(), position));
  };
  Index row(builder, op.getRow()), start = read(row);
  op.replaceAllUsesWith(
      ValueRange{start.getValue(), (read(row + 1) - start).getValue()});
  op.erase();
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
