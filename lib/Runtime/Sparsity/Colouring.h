//===- Colouring.h - Colouring a sparsity pattern ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_SPARSITY_COLOURING_H
#define AUTODIFF_LIB_RUNTIME_SPARSITY_COLOURING_H

#include "../Vector.h"

namespace autodiff::runtime {

/// The pattern of a CSR matrix.
struct Pattern {
  int64_t getNumRows() const { return std::ssize(indptr) - 1; }
  std::span<const int32_t> operator[](int64_t row) const {
    return {indices.begin() + indptr[row], indices.begin() + indptr[row + 1]};
  }
  bool operator==(const Pattern &other) const;
  /// Begins a pattern without rows. This and the functions below return false
  /// if the call has failed.
  bool start(int64_t width) {
    numColumns = width;
    return indptr.push(0);
  }
  bool addRow(std::span<const int32_t> columns) {
    return indices.append(columns) && indptr.push(std::ssize(indices));
  }

  int64_t numColumns = 0;
  Vector<int64_t> indptr;
  Vector<int32_t> indices;
};

/// The methods of `autodiff.colour_pattern`.
enum class Method : uint8_t { Columns, Rows, Both, Star };

/// What `autodiff.read_colouring` gives.
struct Colouring {
  /// Colours `pattern`.
  bool compute(Method method);

  Pattern pattern;
  int64_t numColumnColours = 0, numRowColours = 0;
  Vector<int32_t> columnColours, rowColours;
  Vector<int64_t> places;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_SPARSITY_COLOURING_H
