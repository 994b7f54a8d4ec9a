//===- SparseFormat.h - How a sparse tensor is stored -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SPARSEFORMAT_H
#define AUTODIFF_IR_SPARSEFORMAT_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>

namespace mlir::autodiff {

/// Whether `type` is a tensor with a `#sparse_tensor.encoding`.
bool isSparse(Type type);
inline bool isSparse(Value value) { return isSparse(value.getType()); }

/// What an encoding means here. A tensor has *entries*, each at a place on its
/// leading *sparse axes* and dense along the others. They are in lexicographic
/// order of their *levels*, and no two have one place.
struct SparseFormat {
  /// Nothing for a dense type, and for one with blocks or without a sparse
  /// level.
  static std::optional<SparseFormat> get(Type type);
  /// Of a value that an op's verifier has accepted.
  static SparseFormat of(Value value) { return *get(value.getType()); }

  int64_t getNumSparseAxes() const { return std::ssize(axes); }
  /// The type of the values of a tensor of `type`.
  RankedTensorType getValuesType(Type type) const;

  /// The sparse axis of each level.
  SmallVector<int64_t> axes;
  /// Whether all levels but the last are dense, and so make *rows* with an
  /// `indptr`. Otherwise each entry has all its coordinates.
  bool hasRows = false;
};

/// The format in which `make_coo` keeps places of `numSparseAxes` coordinates,
/// or with `hasRows` that of `make_csr`, for a tensor like `dense`.
RankedTensorType getSparseType(RankedTensorType dense, int64_t numSparseAxes,
                               bool hasRows);

/// The operand whose pattern `value` shares by its op's meaning, or null.
Value getPatternOperand(Value value);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_SPARSEFORMAT_H
