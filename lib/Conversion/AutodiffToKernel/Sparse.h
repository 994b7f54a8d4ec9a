//===- Sparse.h - A sparse tensor as its arrays -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPARSE_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPARSE_H

#include "Lowering.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/IR/SparseFormat.h"

namespace mlir::autodiff::lowering {

/// A sparse tensor's arrays, all with `i64` indices, and its shape. Until all
/// ops are lowered, a sparse value is a cast of those.
struct Sparse {
  Sparse(Lowering &b, Value value);
  /// One whose arrays are still to be set.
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

  /// What is not stored is computed once for each pattern, where that is made.
  Value getIndptr() const;
  /// These are `i32` where that is known to suffice: kernels wait for memory.
  Value getCoordinates(size_t level) const;

  /// The place in the tensor of the value at `point`.
  Indices getPlace(ValueRange point) const;

  Lowering &b;
  SparseFormat format;
  Extents shape;
  /// With rows, `indptr` and the last level's coordinates. Otherwise those of
  /// each level.
  SmallVector<Value> stored;
  Value values;
};

/// The values of `build`, which runs only once for `anchor` and `purpose`, and
/// right after the definition of `anchor`.
SmallVector<Value> derive(Lowering &b, Value anchor, StringRef purpose,
                          function_ref<SmallVector<Value>(Lowering &)> build);

/// `coordinates`, which are below `extent`, in 32 bits if that is known to
/// suffice.
Value narrow(Lowering &b, Value coordinates, OpFoldResult extent);

Index readIndex(Lowering &b, Value vector, Index position);

/// The first index from `begin` on, or else `end`, at which `isBefore` fails.
Index findFirst(Lowering &b, Index begin, Index end,
                function_ref<Value(Index)> isBefore);

/// Inside a nest, one over the entries of `row` and over `inner`.
void forEachInRow(Lowering &b, Value indptr, Value row, const Extents &inner,
                  function_ref<void(Value entry, ValueRange inner)> body);

/// The row of each of `count` entries.
Value expandRows(Lowering &b, Value indptr, OpFoldResult count);
/// The `indptr` of entries with these coordinates, which are in order.
Value compressRows(Lowering &b, ValueRange coordinates, const Extents &extents,
                   OpFoldResult count);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPARSE_H
