//===- Tape.cpp - Storage for a loop's residuals --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"

#include "Cotangents.h"
#include "autodiff/Differentiation/Pullback.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// A slice of a tensor, with unit strides.
struct Window {
  /// The slice that starts at `first` on the first axis and at 0 on the others.
  Window(Builder &builder, OpFoldResult first, ArrayRef<OpFoldResult> sizes)
      : offsets(sizes.size(), builder.getIndexAttr(0)), sizes(sizes),
        strides(sizes.size(), builder.getIndexAttr(1)) {
    offsets.front() = first;
  }

  /// The slice of a stack at `slot`.
  static Window ofSlot(Builder &builder, OpFoldResult slot,
                       ArrayRef<OpFoldResult> shape) {
    SmallVector<OpFoldResult> sizes = {builder.getIndexAttr(1)};
    llvm::append_range(sizes, shape);
    return {builder, slot, sizes};
  }

  Value insert(ImplicitLocOpBuilder &builder, Value part, Value whole) const {
    return tensor::InsertSliceOp::create(builder, part, whole, offsets, sizes,
                                         strides);
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
};
} // namespace

/// The extents of `type`, with `dynamicExtents` for its `?`s.
static SmallVector<OpFoldResult> getExtents(Type type,
                                            ValueRange dynamicExtents) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {};
  return getMixedValues(tensor.getShape(), dynamicExtents, type.getContext());
}

SmallVector<Value> autodiff::buildDynamicExtents(ImplicitLocOpBuilder &builder,
                                                 Value value) {
  SmallVector<Value> extents;
  for (auto [axis, extent] : llvm::enumerate(getShape(value)))
    if (ShapedType::isDynamic(extent))
      extents.push_back(tensor::DimOp::create(builder, value, axis));
  return extents;
}

/// A stack that starts with `count` slices, and that a loop will lengthen.
///
/// Upstream's canonicalizer assumes that a loop-carried tensor keeps the static
/// shape that it starts with. An `scf.execute_region` hides that shape from it.
static Value createGrowing(ImplicitLocOpBuilder &builder, int64_t count,
                           ArrayRef<OpFoldResult> slice, Type elementType) {
  SmallVector<OpFoldResult> shape = {Index(builder, count).getValue()};
  llvm::append_range(shape, slice);
  Value empty = tensor::EmptyOp::create(builder, shape, elementType);
  auto barrier = scf::ExecuteRegionOp::create(builder, empty.getType());
  barrier.setNoInline(true);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&barrier.getRegion());
  empty.getDefiningOp()->moveBefore(body, body->end());
  scf::YieldOp::create(builder, empty);
  return barrier.getResult(0);
}

/// Returns `stack`, or a larger copy if it has fewer than `needed` slices along
/// its first axis.
static Value reserve(ImplicitLocOpBuilder &builder, Value stack, Index needed) {
  SmallVector<OpFoldResult> shape =
      getExtents(stack.getType(), buildDynamicExtents(builder, stack));
  auto branch =
      scf::IfOp::create(builder, stack.getType(), needed.gt(shape.front()),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  Window old(builder, builder.getIndexAttr(0), shape);
  shape.front() = (needed * 2).getValue();
  Value larger =
      tensor::EmptyOp::create(builder, shape, getElementTypeOrSelf(stack));
  scf::YieldOp::create(builder, old.insert(builder, stack, larger));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, stack);
  return branch.getResult(0);
}

//===----------------------------------------------------------------------===//
// Flat buffers
//===----------------------------------------------------------------------===//

Value autodiff::createBuffer(ImplicitLocOpBuilder &builder, Type elementType) {
  return createGrowing(builder, 0, /*slice=*/{}, elementType);
}

/// Reshapes `tensor` to `type`, which has as many elements and the given
/// `extents`.
static Value reshapeEntry(ImplicitLocOpBuilder &builder, Value tensor,
                          Type type, ArrayRef<OpFoldResult> extents) {
  if (getRank(tensor) == std::ssize(extents))
    return castTo(builder, tensor, type);
  return tensor::ReshapeOp::create(builder, type, tensor,
                                   buildShapeTensor(builder, extents));
}

Index autodiff::countElements(ImplicitLocOpBuilder &builder, Type type,
                              ValueRange dynamicExtents) {
  return product(builder, getExtents(type, dynamicExtents));
}

Value autodiff::append(ImplicitLocOpBuilder &builder, Value buffer, Index &end,
                       ValueRange values) {
  SmallVector<std::pair<Index, Index>> places;
  for (Value value : values) {
    Index size = countElements(builder, value.getType(),
                               buildDynamicExtents(builder, value));
    places.emplace_back(std::exchange(end, end + size), size);
  }
  buffer = reserve(builder, buffer, end);
  Type element = getElementTypeOrSelf(buffer);
  for (auto [value, place] : llvm::zip_equal(values, places)) {
    auto [start, size] = place;
    if (getRank(value) == 0) {
      buffer = tensor::InsertOp::create(
          builder, castTo(builder, value, element), buffer, start.getValue());
      continue;
    }
    auto flat = RankedTensorType::get(
        size.getConstant().value_or(ShapedType::kDynamic), element);
    OpFoldResult length = size;
    buffer = Window(builder, start, length)
                 .insert(builder, reshapeEntry(builder, value, flat, length),
                         buffer);
  }
  return buffer;
}

Value autodiff::fetch(ImplicitLocOpBuilder &builder, Value buffer, Index start,
                      Type type, ValueRange dynamicExtents) {
  SmallVector<OpFoldResult> extents = getExtents(type, dynamicExtents);
  if (extents.empty())
    return castTo(builder,
                  tensor::ExtractOp::create(builder, buffer, start.getValue()),
                  type);
  Window window(builder, start, product(builder, extents).getFoldResult());
  return reshapeEntry(
      builder,
      tensor::ExtractSliceOp::create(builder, buffer, window.offsets,
                                     window.sizes, window.strides),
      type, extents);
}

//===----------------------------------------------------------------------===//
// Tapes
//===----------------------------------------------------------------------===//

void Tape::addEntry(ImplicitLocOpBuilder &builder,
                    const ExtentAnalysis &extents, Type type,
                    const PartialShape &shape) {
  types.push_back(type);
  if (auto foreign = dyn_cast<DifferentiableTypeInterface>(type)) {
    RankedTensorType packed = foreign.getPackedType();
    entries.push_back({packed, std::nullopt});
    if (packed.hasStaticShape())
      entries.back().shape = getExtents(packed, {});
    return;
  }
  if (isAggregate(type)) {
    for (Type part : getPartTypes(type))
      entries.push_back({part, std::nullopt});
    return;
  }
  Entry &entry = entries.emplace_back(Entry{type, std::nullopt});
  SmallVector<Value> dynamicExtents;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (!extent)
      return;
    if (cast<ShapedType>(type).isDynamicDim(axis))
      dynamicExtents.push_back(
          Index(builder, extents.build(builder, *extent)).getValue());
  }
  entry.shape = getExtents(type, dynamicExtents);
}

// An entry whose shape may change has a table. Row `slot + 1` holds the slot's
// dynamic extents, and then the position in the buffer at which its elements
// end. Row 0 holds only an end of 0, which is where slot 0 starts.

static int64_t getEndColumn(Type type) {
  return cast<ShapedType>(type).getNumDynamicDims();
}

static SmallVector<Value> cell(ImplicitLocOpBuilder &builder, Index row,
                               int64_t column) {
  return {row.getValue(), Index(builder, column).getValue()};
}

static Index readStart(ImplicitLocOpBuilder &builder, Value table, Index slot,
                       Type type) {
  return {builder, tensor::ExtractOp::create(
                       builder, table, cell(builder, slot, getEndColumn(type)))
                       .getResult()};
}

SmallVector<Value> Tape::create(ImplicitLocOpBuilder &builder,
                                std::optional<Index> numSlots) {
  grows = !numSlots;
  Index zero(builder, 0);
  auto createStack = [&](Index count, ArrayRef<OpFoldResult> slice,
                         Type type) -> Value {
    if (grows)
      return createGrowing(builder, *count.getConstant(), slice,
                           getElementTypeOrSelf(type));
    SmallVector<OpFoldResult> shape = {
        count.is(0) ? OpFoldResult(count.getValue()) : count.getFoldResult()};
    llvm::append_range(shape, slice);
    return tensor::EmptyOp::create(builder, shape, getElementTypeOrSelf(type));
  };
  Index count = numSlots.value_or(zero);
  SmallVector<Value> tensors;
  for (const auto &[type, shape] : entries) {
    if (shape) {
      tensors.push_back(createStack(count, *shape, type));
      continue;
    }
    int64_t column = getEndColumn(type);
    Value table = createStack(count + 1, {builder.getIndexAttr(column + 1)},
                              builder.getIndexType());
    tensors.push_back(createBuffer(builder, getElementTypeOrSelf(type)));
    tensors.push_back(tensor::InsertOp::create(builder, zero.getValue(), table,
                                               cell(builder, zero, column)));
  }
  return tensors;
}

SmallVector<Value> Tape::write(ImplicitLocOpBuilder &builder,
                               ValueRange tensors, Index slot,
                               ValueRange values) const {
  auto makeRoom = [&](Value stack, int64_t beyond) {
    return grows ? reserve(builder, stack, slot + beyond) : stack;
  };
  SmallVector<Value> parts = takeApart(builder, values), updated;
  for (Value &part : parts)
    if (auto foreign = dyn_cast<DifferentiableTypeInterface>(part.getType()))
      part = foreign.buildPack(builder, part);
  for (auto [entry, value] : llvm::zip_equal(entries, parts)) {
    Value data = tensors[updated.size()];
    if (entry.shape && entry.shape->empty()) {
      Value element = castTo(builder, value, getElementTypeOrSelf(value));
      updated.push_back(tensor::InsertOp::create(
          builder, element, makeRoom(data, 1), slot.getValue()));
    } else if (entry.shape) {
      updated.push_back(Window::ofSlot(builder, slot, *entry.shape)
                            .insert(builder, value, makeRoom(data, 1)));
    } else {
      Value table = makeRoom(tensors[updated.size() + 1], 2);
      Index end = readStart(builder, table, slot, entry.type);
      updated.push_back(append(builder, data, end, value));
      SmallVector<Value> row = buildDynamicExtents(builder, value);
      row.push_back(end.getValue());
      for (auto [column, number] : llvm::enumerate(row))
        table = tensor::InsertOp::create(builder, number, table,
                                         cell(builder, slot + 1, column));
      updated.push_back(table);
    }
  }
  assert(updated.size() == tensors.size() &&
         "a loop must carry exactly the tensors of its tape");
  return updated;
}

SmallVector<Value> Tape::read(ImplicitLocOpBuilder &builder, ValueRange tensors,
                              Index slot) const {
  SmallVector<Value> values;
  auto next = tensors.begin();
  for (const auto &[type, shape] : entries) {
    Value data = *next++;
    if (shape && shape->empty()) {
      values.push_back(castTo(
          builder, tensor::ExtractOp::create(builder, data, slot.getValue()),
          type));
    } else if (shape) {
      Window window = Window::ofSlot(builder, slot, *shape);
      values.push_back(tensor::ExtractSliceOp::create(
          builder, cast<RankedTensorType>(type), data, window.offsets,
          window.sizes, window.strides));
    } else {
      Value table = *next++;
      SmallVector<Value> extents;
      for (int64_t column : llvm::seq(getEndColumn(type)))
        extents.push_back(tensor::ExtractOp::create(
            builder, table, cell(builder, slot + 1, column)));
      Index start = readStart(builder, table, slot, type);
      values.push_back(fetch(builder, data, start, type, extents));
    }
  }
  Value *part = values.begin();
  for (Type type : types) {
    if (auto foreign = dyn_cast<DifferentiableTypeInterface>(type))
      *part = foreign.buildUnpack(builder, *part);
    part += getPartTypes(type).size();
  }
  return putTogether(builder, types, values);
}
