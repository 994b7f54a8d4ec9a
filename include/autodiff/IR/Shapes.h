//===- Shapes.h - What is known of shapes at compile time -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SHAPES_H
#define AUTODIFF_IR_SHAPES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace mlir::autodiff {

/// The extents in the type of a ranked tensor. A scalar has none.
ArrayRef<int64_t> getShape(Value value);

inline int64_t getRank(Value value) { return std::ssize(getShape(value)); }

/// The entries of `shape`, a `tensor<Nxi64>`, as far as constants, `shape_of`
/// and `tensor.from_elements` show them. The others are `ShapedType::kDynamic`.
SmallVector<int64_t> getKnownEntries(Value shape);

/// The earliest value that is known to have the run-time shape of `value`.
Value getShapeSource(Value value);

/// Whether `value` is known to have the extents that `shape` holds.
bool hasShape(Value value, Value shape);

/// `axis`, counted from the start.
inline int64_t normalizeAxis(int64_t axis, int64_t rank) {
  return axis < 0 ? axis + rank : axis;
}

/// `axes`, counted from the start and in order. Absent means all.
SmallVector<int64_t> normalizeAxes(std::optional<ArrayRef<int64_t>> axes,
                                   int64_t rank);

/// The first position and the length of Python's `start:stop:step` on an axis
/// of `extent` entries. `step` is not 0.
std::pair<int64_t, int64_t> resolveSlice(int64_t extent,
                                         std::optional<int64_t> start,
                                         std::optional<int64_t> stop,
                                         int64_t step);

/// The type of `size` scalars or dense tensors of `type`, stacked along a new
/// first axis. Null for any other type.
RankedTensorType getBatchedType(Type type, int64_t size);

/// Whether any of the types is an unranked tensor.
bool lacksRank(TypeRange types);
bool lacksRank(Operation *op);

/// Reports an error if an `autodiff` op within `root` has an unranked operand
/// or result.
LogicalResult verifyRanks(Operation *root);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_SHAPES_H
