//===- Sparse.h - A sparse tensor as its arrays -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPARSE_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPARSE_H

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/IR/SparseFormat.h"

namespace mlir::autodiff::lowering {

/// A sparse tensor's shape and arrays, whose indices are all `i64`. Until all
/// ops are lowered, a sparse value is an unrealized cast of those arrays.
struct Sparse {
  Sparse(Lowering &b, Value value);
  /// Creates a sparse tensor whose arrays the caller has still to set.
  Sparse(Lowering &b, Type type, Extents shape)
      : b(b), format(*SparseFormat::get(type)), shape(std::move(shape)) {}

  /// The types of the arrays, and of the dynamic extents.
  static SmallVector<Type> getStorageTypes(Type type);
  Value pack(Type type) const;

  OpFoldResult getNumEntries() const {
    return b.getExtents(stored.back()).front();
  }
  /// The extents of the levels but the last.
  Extents getRowExtents() const;
  Extents getValuesShape() const;

  /// The `indptr`. If the format does not store it, it is derived once for each
  /// pattern, where the pattern is created.
  Value getIndptr() const;
  /// The coordinates on `level`, derived in the same way. They are `i32` if
  /// that is known to suffice, since sparse kernels are limited by memory
  /// bandwidth.
  Value getCoordinates(size_t level) const;

  /// The indices in the tensor of the stored value at `point`.
  Indices getPlace(ValueRange point) const;

  Lowering &b;
  SparseFormat format;
  Extents shape;
  /// The index arrays. A format with rows has `indptr` and the last level's
  /// coordinates. Any other has the coordinates of each level.
  SmallVector<Value> stored;
  Value values;
};

/// Returns the results of `build`, which are cached by `anchor` and `purpose`.
/// They are built where `anchor` is first packed into a sparse tensor.
SmallVector<Value> derive(Lowering &b, Value anchor, StringRef purpose,
                          function_ref<SmallVector<Value>(Lowering &)> build);

/// Converts `coordinates`, which are all below `extent`, to `i32` if that is
/// known to suffice.
Value narrow(Lowering &b, Value coordinates, OpFoldResult extent);

Index readIndex(Lowering &b, Value vector, Index position);

/// Builds an inner nest over the entries of `row` and over the extents `inner`.
/// The builder must be inside a nest.
void forEachInRow(Lowering &b, Value indptr, Value row, const Extents &inner,
                  function_ref<void(Value entry, ValueRange inner)> body);

/// The row of each of `count` entries.
Value expandRows(Lowering &b, Value indptr, OpFoldResult count);
/// The `indptr` of entries with these coordinates, which are in order.
Value compressRows(Lowering &b, ValueRange coordinates, const Extents &extents,
                   OpFoldResult count);

/// Sorts the entries of `sparse`, and adds those that have the same place.
void mergeEntries(Sparse &sparse);

//===----------------------------------------------------------------------===//
// Encoded tensors, for `SparseProducts::Upstream`
//===----------------------------------------------------------------------===//

/// The arrays of `encoded`, a value of upstream's that no cast stands for. The
/// ops that read them are dead unless something needs an array.
Sparse decode(Lowering &b, Value encoded);
/// The same for a tensor that is known to have the pattern of `like`.
Sparse decode(Lowering &b, Value encoded, Sparse like);

/// The sparse value `packed` as an encoded tensor, whose type may be more
/// static. If its arrays came from such a tensor, it is that tensor.
Value encode(Lowering &b, Value packed);

/// An encoded tensor without entries.
Value allocateEncoded(Lowering &b, RankedTensorType type, const Extents &shape);

/// A new encoded tensor that stores zeros in the pattern of `like`. Returns
/// null if upstream cannot assemble it, or if `like` has no arrays yet.
Value tryAssembleZeros(Lowering &b, Value like, Type element);

/// Each builds `linalg` ops on encoded tensors, or returns null if the op needs
/// the arrays. `tryEncodedMap` is for values that are an elementwise function
/// of those of encoded tensors.
Value tryEncodedMap(Lowering &b, const Sparse &a, RankedTensorType type);
Value tryEncodedSample(Lowering &b, SparseSampleOp op);
Value tryEncodedSum(Lowering &b, SparseSumToShapeOp op);
Value buildEncodedProduct(Lowering &b, SparseMatmulOp op, Value zeros);
Value buildEncodedSddmm(Lowering &b, SddmmOp op);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPARSE_H
