//===- Sparse.cpp - A sparse tensor as its arrays -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sparse.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

static size_t countStored(const SparseFormat &format) {
  return format.hasRows ? 2 : format.axes.size();
}

SmallVector<Type> Sparse::getStorageTypes(Type type) {
  SparseFormat format = *SparseFormat::get(type);
  Builder builder(type.getContext());
  SmallVector<Type> types(
      countStored(format),
      RankedTensorType::get(ShapedType::kDynamic, builder.getI64Type()));
  types.push_back(format.getValuesType(type));
  types.append(cast<ShapedType>(type).getNumDynamicDims(),
               builder.getIndexType());
  return types;
}

Sparse::Sparse(Lowering &b, Value value)
    : b(b), format(SparseFormat::of(value)) {
  ValueRange parts =
      value.getDefiningOp<UnrealizedConversionCastOp>().getInputs();
  stored = parts.take_front(countStored(format));
  values = parts[stored.size()];
  shape =
      getMixedValues(getShape(value), parts.drop_front(stored.size() + 1), b);
  for (OpFoldResult &extent : shape)
    extent = b.index(extent).getFoldResult();
}

Value Sparse::pack(Type type) const {
  SmallVector<Value> parts = stored;
  parts.push_back(values);
  for (auto [part, wanted] : llvm::zip(parts, getStorageTypes(type)))
    part = b.castToType(part, wanted);
  for (auto [extent, size] :
       llvm::zip_equal(shape, cast<ShapedType>(type).getShape())) {
    if (ShapedType::isDynamic(size))
      parts.push_back(b.index(extent).getValue());
    else
      b.unify(b.getIndexAttr(size), extent, "gives shape ", shape,
              ", which does not match the written type");
  }
  return UnrealizedConversionCastOp::create(b, type, parts).getResult(0);
}

Extents Sparse::getRowExtents() const {
  return llvm::map_to_vector(ArrayRef(format.axes).drop_back(),
                             [&](int64_t axis) { return shape[axis]; });
}

Extents Sparse::getValuesShape() const {
  Extents extents = {getNumEntries()};
  llvm::append_range(extents,
                     llvm::drop_begin(shape, format.getNumSparseAxes()));
  return extents;
}

SmallVector<Value> derive(Lowering &b, Value anchor, StringRef purpose,
                          function_ref<SmallVector<Value>(Lowering &)> build) {
  if (auto found = b.shared.derived.find({anchor, purpose});
      found != b.shared.derived.end())
    return found->second;
  // What has been checked here need not have been checked there.
  ConversionState state(b.getOp(), b.state.keptContractions);
  Lowering there(b.getOp(), state, b.shared);
  // The first cast that packs a pattern is the earliest point at which all its
  // arrays exist and have been checked.
  Operation *first = anchor.getDefiningOp<UnrealizedConversionCastOp>();
  if (!isSparse(anchor))
    for (Operation *user : anchor.getUsers())
      if (isa<UnrealizedConversionCastOp>(user) &&
          user->getBlock() == anchor.getParentBlock() &&
          (!first || user->isBeforeInBlock(first)))
        first = user;
  assert(first && "the anchor must belong to a packed sparse tensor");
  there.setInsertionPoint(first);
  SmallVector<Value> values = build(there);
  return b.shared.derived[{anchor, purpose}] = values;
}

Value Sparse::getIndptr() const {
  if (format.hasRows)
    return stored.front();
  return derive(b, stored.back(), "indptr",
                [&](Lowering &there) {
                  return SmallVector{compressRows(
                      there, ArrayRef(stored).drop_back(), getRowExtents(),
                      there.getExtents(stored.back()).front())};
                })
      .front();
}

Value Sparse::getCoordinates(size_t level) const {
  if (!format.hasRows || level + 1 == format.axes.size())
    return derive(b, format.hasRows ? stored.back() : stored[level], "narrow",
                  [&](Lowering &there) {
                    return SmallVector{narrow(
                        there, format.hasRows ? stored.back() : stored[level],
                        shape[format.axes[level]])};
                  })
        .front();
  return derive(b, stored.back(), "rows", [&](Lowering &there) {
    Extents count = there.getExtents(stored.back()), extents = getRowExtents();
    Value rows = expandRows(there, stored.front(), count.front());
    SmallVector<Value> coordinates;
    for (size_t own : llvm::seq(extents.size())) {
      Index stride =
          product(there, ArrayRef(extents).drop_front(own + 1)).max(1);
      coordinates.push_back(
          extents.size() == 1
              ? narrow(there, rows, extents[0])
              : there.map(count, there.getI64Type(), [&](ValueRange entry) {
                  Index row = readIndex(there, rows, there.index(entry[0]));
                  return Scalar(
                      there, (row / stride % there.index(extents[own]).max(1))
                                 .getValue());
                }));
    }
    return coordinates;
  })[level];
}

Indices Sparse::getPlace(ValueRange point) const {
  Indices place(format.axes.size());
  for (auto [level, axis] : llvm::enumerate(format.axes))
    place[axis] =
        readIndex(b, getCoordinates(level), b.index(point[0])).getValue();
  llvm::append_range(place, point.drop_front());
  return place;
}

Value narrow(Lowering &b, Value coordinates, OpFoldResult extent) {
  bool fits = getConstantIntValue(extent).value_or(INT64_MAX) <= INT32_MAX;
  return fits ? b.convert(coordinates, b.getI32Type()) : coordinates;
}

Index readIndex(Lowering &b, Value vector, Index position) {
  return b.index(
      Value(b.read(vector, position.getValue()).to(b.getIndexType())));
}

void forEachInRow(Lowering &b, Value indptr, Value row, const Extents &inner,
                  function_ref<void(Value, ValueRange)> body) {
  auto range = kernel::SparseRowOp::create(b, indptr, row);
  Extents loops = {range.getLength()};
  loops.append(inner);
  b.nest(loops, /*inits=*/{}, [&](ValueRange point, ValueRange) {
    body((b.index(range.getStart()) + point[0]).getValue(), point.drop_front());
  });
}

Value expandRows(Lowering &b, Value indptr, OpFoldResult count) {
  Index numRows = b.index(b.getExtents(indptr).front()) - 1;
  return b.update(b.empty({count}, b.getI64Type()), {numRows},
                  [&](ValueRange row, Value dest) {
                    Scalar number = Scalar(b, row[0]).to(b.getI64Type());
                    forEachInRow(
                        b, indptr, row[0], {}, [&](Value entry, ValueRange) {
                          b.store(AtomicRMWKind::assign, number, dest, entry);
                        });
                  });
}

Value compressRows(Lowering &b, ValueRange coordinates, const Extents &extents,
                   OpFoldResult count) {
  return b.map(
      {product(b, extents) + 1}, b.getI64Type(), [&](ValueRange wanted) {
        Index first =
            findFirst(b, b.index(0), b.index(count), [&](Index entry) {
              Index row = b.index(0);
              for (auto [own, extent] : llvm::zip_equal(coordinates, extents))
                row = row * extent + readIndex(b, own, entry);
              return row.lt(wanted[0]);
            });
        return Scalar(b, first.getValue());
      });
}

} // namespace mlir::autodiff::lowering
