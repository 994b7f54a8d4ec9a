//===- SparseEncodings.cpp - Between arrays and encoded tensors -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The lowering holds each sparse tensor as its arrays, but upstream's
// sparsifier needs tensors with encodings. Both conversions are pure, and one
// that undoes the other is left out. So only the ops that need an array pay for
// it.
//
//===----------------------------------------------------------------------===//

#include "Sparse.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"

namespace mlir::autodiff::lowering {

using sparse_tensor::LevelFormat;
using sparse_tensor::LevelType;
using sparse_tensor::SparseTensorType;

/// Whether the levels of `type` store the same arrays as its `SparseFormat`.
static bool storesOwnArrays(SparseTensorType type) {
  SparseFormat format = *SparseFormat::get(type.getRankedTensorType());
  return format.hasRows ||
         (type.isCompressedLvl(0) &&
          llvm::all_of(
              llvm::seq<size_t>(1, format.axes.size()),
              [&](size_t level) { return type.isSingletonLvl(level); }));
}

/// Whether the entries of `type` are in order, and all in different places.
static bool isTidy(SparseTensorType type) {
  SparseFormat format = *SparseFormat::get(type.getRankedTensorType());
  return type.isAllOrdered() && type.isUniqueLvl(format.axes.size() - 1);
}

/// `type` as a tidy list of coordinates.
static RankedTensorType getCoordinateType(SparseTensorType type) {
  size_t numSparse = SparseFormat::get(type.getRankedTensorType())->axes.size();
  SmallVector<LevelType> levels(type.getLvlRank(), LevelFormat::Dense);
  for (size_t level : llvm::seq(numSparse))
    levels[level] = *sparse_tensor::buildLevelType(
        level ? LevelFormat::Singleton : LevelFormat::Compressed,
        /*ordered=*/true, /*unique=*/level + 1 == numSparse);
  return type.withEncoding(sparse_tensor::SparseTensorEncodingAttr::get(
      type.getContext(), levels, type.getDimToLvl(), type.getLvlToDim()));
}

//===----------------------------------------------------------------------===//
// To arrays
//===----------------------------------------------------------------------===//

/// Sets the arrays of `sparse` to those of `encoded`.
static void disassemble(Lowering &b, Value encoded, Sparse &sparse) {
  SparseTensorType type = sparse_tensor::getSparseTensorType(encoded);
  if (!storesOwnArrays(type))
    return disassemble(
        b,
        sparse_tensor::ConvertOp::create(b, getCoordinateType(type), encoded),
        sparse);
  size_t numSparse = sparse.format.axes.size();
  Extents ofValues(llvm::drop_begin(sparse.shape, numSparse));
  Index count =
      b.index(
          sparse_tensor::NumberOfEntriesOp::create(b, encoded).getResult()) /
      product(b, ofValues).max(1);
  ofValues.insert(ofValues.begin(), count);

  bool hasRows = sparse.format.hasRows,
       isInterleaved = type.getAoSCOOStart() < type.getLvlRank();
  Lowering::Values levels = {
      b.empty({hasRows ? product(b, sparse.getRowExtents()) + 1 : b.index(2)},
              type.getPosType())};
  if (isInterleaved)
    levels.push_back(b.empty({count, b.index(numSparse)}, type.getCrdType()));
  else
    for (size_t level = 0; level < (hasRows ? 1 : numSparse); ++level)
      levels.push_back(b.empty({count}, type.getCrdType()));
  Value values = b.empty({product(b, ofValues)}, type.getElementType());
  auto op = sparse_tensor::DisassembleOp::create(
      b, ValueRange(levels).getTypes(), values.getType(),
      SmallVector<Type>(levels.size(), b.getIndexType()), b.getIndexType(),
      encoded, levels, values);

  // Upstream's indices are unsigned.
  auto readIndices = [&](size_t array, OpFoldResult length,
                         std::optional<size_t> column = std::nullopt) {
    return b.map({length}, b.getI64Type(), [&](ValueRange point) -> Value {
      Indices place(point);
      if (column)
        place.push_back(b.index(*column).getValue());
      Scalar index = b.read(op.getRetLevels()[array], place);
      if (index.getType().isIndex() || index.getType().isInteger(64))
        return index;
      return arith::ExtUIOp::create(b, b.getI64Type(), index);
    });
  };
  sparse.stored.clear();
  if (hasRows)
    sparse.stored = {readIndices(0, b.getExtent(levels[0], 0)),
                     readIndices(1, count)};
  for (size_t level = 0; !hasRows && level < numSparse; ++level)
    sparse.stored.push_back(isInterleaved ? readIndices(1, count, level)
                                          : readIndices(1 + level, count));
  sparse.values = b.reshape(op.getRetValues(), ofValues);
}

static Sparse remember(Sparse sparse, Value encoded) {
  sparse.b.shared.decoded[skipCasts(sparse.values)] = {
      encoded, skipCasts(sparse.stored.back())};
  return sparse;
}

Sparse decode(Lowering &b, Value encoded) {
  Sparse sparse(b, encoded.getType(),
                tensor::getMixedSizes(b, b.getLoc(), encoded));
  disassemble(b, encoded, sparse);
  if (isTidy(sparse_tensor::getSparseTensorType(encoded)))
    return remember(sparse, encoded);
  mergeEntries(sparse);
  return sparse;
}

Sparse decode(Lowering &b, Value encoded, Sparse like) {
  Sparse own = like;
  disassemble(b, encoded, own);
  like.values = b.reshape(own.values, like.getValuesShape());
  return remember(like, encoded);
}

//===----------------------------------------------------------------------===//
// From arrays
//===----------------------------------------------------------------------===//

/// CSE would merge two `tensor.empty` ops, and then the ops that fill them. The
/// sparsifier would update that one tensor in place for both their users.
Value allocateEncoded(Lowering &b, RankedTensorType type,
                      const Extents &shape) {
  Indices sizes;
  for (auto [extent, size] : llvm::zip_equal(shape, type.getShape()))
    if (ShapedType::isDynamic(size))
      sizes.push_back(b.index(extent).getValue());
  return bufferization::AllocTensorOp::create(b, type, sizes);
}

static bool canAssemble(SparseTensorType type) {
  return type.hasStaticDimShape() && storesOwnArrays(type) &&
         type.getAoSCOOStart() == type.getLvlRank();
}

static Value assemble(Lowering &b, const Sparse &a, SparseTensorType type) {
  Lowering::Values levels;
  Index count = b.index(a.getNumEntries());
  if (!a.format.hasRows)
    levels.push_back(b.map({b.index(2)}, type.getPosType(), [&](ValueRange i) {
      return Scalar(b, (count * i[0]).getValue());
    }));
  for (Value array : a.stored)
    levels.push_back(b.convert(array, levels.empty() ? type.getPosType()
                                                     : type.getCrdType()));
  Value values = b.reshape(a.values, {product(b, a.getValuesShape())});
  return sparse_tensor::AssembleOp::create(b, type.getRankedTensorType(),
                                           levels, values);
}

/// The type of `packed`, with each extent that is known.
static RankedTensorType getRefinedType(Value packed, const Sparse &a) {
  return cast<RankedTensorType>(packed.getType())
      .clone(decomposeMixedValues(a.shape).first);
}

Value tryAssembleZeros(Lowering &b, Value packed, Type element) {
  Sparse like(b, packed);
  RankedTensorType type = getRefinedType(packed, like).clone(element);
  auto hasPattern = [&](const auto &entry) {
    return entry.second.second == skipCasts(like.stored.back()) &&
           !entry.second.first.template getDefiningOp<linalg::GenericOp>();
  };
  if (!canAssemble(SparseTensorType(type)) ||
      isZeroInteger(like.getNumEntries()) ||
      llvm::any_of(b.shared.decoded, hasPattern))
    return nullptr;
  Value values = bufferization::AllocTensorOp::create(
      b, like.format.getValuesType(type),
      b.index(like.getNumEntries()).getValue());
  like.values = linalg::FillOp::create(
                    b, Value(Scalar(b, type.getElementType(), 0)), values)
                    .getResult(0);
  return assemble(b, like, SparseTensorType(type));
}

/// Upstream can assemble only a tensor of static shape, but can insert entries
/// into any.
static Value insertEntries(Lowering &b, const Sparse &a,
                           RankedTensorType type) {
  Value empty = allocateEncoded(b, type, a.shape);
  Indices ends = b.materialize(a.getValuesShape()),
          starts(ends.size(), b.index(0).getValue()),
          steps(ends.size(), b.index(1).getValue());
  auto insert = [&](OpBuilder &, Location, ValueRange point,
                    ValueRange sparse) -> scf::ValueVector {
    Value element = b.read(a.values, point);
    return {tensor::InsertOp::create(b, element, sparse[0], a.getPlace(point))};
  };
  Value filled =
      scf::buildLoopNest(b, b.getLoc(), starts, ends, steps, empty, insert)
          .results.front();
  return sparse_tensor::LoadOp::create(b, filled, /*hasInserts=*/true);
}

Value encode(Lowering &b, Value packed) {
  auto build = [&](Lowering &there) -> Value {
    // The arrays that `getPlace` derives stand before the cast.
    there.setInsertionPointAfterValue(packed);
    Sparse a(there, packed);
    auto [source, pattern] = b.shared.decoded.lookup(skipCasts(a.values));
    RankedTensorType type = getRefinedType(packed, a);
    SparseTensorType wanted(type);
    if (source && source.getType() == type &&
        pattern == skipCasts(a.stored.back()))
      return source;
    // Upstream refuses any slice of an array that it knows to be empty.
    if (isZeroInteger(a.getNumEntries()))
      return allocateEncoded(there, wanted, a.shape);
    if (Value mapped = tryEncodedMap(there, a, wanted))
      return mapped;
    return canAssemble(wanted) ? assemble(there, a, wanted)
                               : insertEntries(there, a, wanted);
  };
  return derive(b, packed, "encoded",
                [&](Lowering &there) { return SmallVector{build(there)}; })[0];
}

} // namespace mlir::autodiff::lowering
