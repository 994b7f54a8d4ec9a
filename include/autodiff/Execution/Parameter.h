//===- Parameter.h - Sparse tensors on the host -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_EXECUTION_PARAMETER_H
#define AUTODIFF_EXECUTION_PARAMETER_H

#include "autodiff/Execution/Array.h"

#include <vector>

namespace mlir::autodiff {

/// An argument or a result as its function declares it. It is passed as one
/// array, or if it is sparse as several.
struct Parameter {
  /// `Csr` is indptr, indices, values and shape. `Coo` has no indptr.
  enum Kind : uint8_t { Dense, Csr, Coo };

  size_t getNumParts() const { return kind == Dense ? 1 : kind == Csr ? 4 : 3; }
  /// Which part holds the numbers.
  size_t getPayloadPosition() const {
    return kind == Dense ? 0 : getNumParts() - 2;
  }

  ArrayType type;
  Kind kind = Dense;
  int64_t numSparseAxes = 0;
  /// Whether it is a buffer that the function writes in place.
  bool isWritten = false;
  /// The `autodiff.name` of an argument.
  std::string name = "";
};

/// Elements of a tensor, in any order. Those at one place add up.
struct Entries {
  static llvm::Expected<Entries> allocate(AutodiffElementType elementType,
                                          ArrayRef<int64_t> shape,
                                          int64_t count);
  /// The elements of `dense` that are not 0.
  static llvm::Expected<Entries> ofDense(const Array &dense);
  /// The stored elements of a sparse result.
  static llvm::Expected<Entries> ofParts(const Parameter &parameter,
                                         ArrayRef<Array> parts);

  /// What to pass for `parameter`. Fails if a place is out of range.
  llvm::Expected<std::vector<Array>> toParts(const Parameter &parameter) const;

  int64_t size() const { return values.size(); }
  MutableArrayRef<int64_t> getPlace(int64_t entry) const {
    return getIntegers(places).slice(entry * shape.size(), shape.size());
  }
  void print(raw_ostream &os) const;

  /// The elements of an `i64` array.
  static MutableArrayRef<int64_t> getIntegers(const Array &array) {
    return {static_cast<int64_t *>(array.getTensor().data),
            static_cast<size_t>(array.size())};
  }

  SmallVector<int64_t> shape;
  Array places, values;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_EXECUTION_PARAMETER_H
