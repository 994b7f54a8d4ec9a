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

/// How this project interprets a sparse encoding. A tensor stores *entries*.
/// Each has coordinates on the leading *sparse axes*, and is dense along the
/// other axes. The entries are in lexicographic order of their *levels*, and no
/// two have the same coordinates.
struct SparseFormat {
  /// The format of `type`. Returns nothing for a dense type, and for an
  /// encoding with blocks or without a sparse level.
  static std::optional<SparseFormat> get(Type type);
  /// The format of a sparse value that an op's verifier has accepted.
  static SparseFormat of(Value value) { return *get(value.getType()); }

  int64_t getNumSparseAxes() const { return std::ssize(axes); }
  /// The type of the values of a tensor of `type`.
  RankedTensorType getValuesType(Type type) const;

  /// The sparse axis of each level.
  SmallVector<int64_t> axes;
  /// Whether all levels but the last are dense, and so form *rows* with an
  /// `indptr`, as in CSR. Otherwise each entry stores all its coordinates, as
  /// in COO.
  bool hasRows = false;
};

/// The sparse type with the shape and elements of `dense` and `numSparseAxes`
/// sparse axes. It has the format of `make_coo`, or with `hasRows` that of
/// `make_csr`.
RankedTensorType getSparseType(RankedTensorType dense, int64_t numSparseAxes,
                               bool hasRows);

/// The operand whose sparsity pattern the op that defines `value` preserves, or
/// null.
Value getPatternOperand(Value value);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_SPARSEFORMAT_H
