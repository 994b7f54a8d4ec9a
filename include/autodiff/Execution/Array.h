//===- Array.h - Dense arrays on the host -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_EXECUTION_ARRAY_H
#define AUTODIFF_EXECUTION_ARRAY_H

#include "autodiff/Runtime/Runtime.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <complex>
#include <memory>

namespace mlir::autodiff {

/// Holds a value of any element type exactly.
using Number = std::complex<long double>;

bool isInteger(AutodiffElementType type);
bool isComplex(AutodiffElementType type);

/// The type's name in MLIR.
StringRef getName(AutodiffElementType type);

/// The fewest digits that read back as `value`, which `type` holds.
std::string formatNumber(Number value, AutodiffElementType type);

/// What a compiled function takes or returns in one position.
struct ArrayType {
  AutodiffElementType elementType;
  /// Negative where an extent is dynamic.
  SmallVector<int64_t> shape;

  /// Whether an array of these extents has this type's shape.
  bool admits(ArrayRef<int64_t> extents) const;

  /// The type as MLIR writes it. Rank 0 is written as a scalar.
  std::string str() const;
};

/// A dense array in row-major order. Copies share its elements.
class Array {
public:
  /// Views `tensor`, whose memory `keeper` holds, unless the caller does.
  explicit Array(const AutodiffTensor &tensor,
                 std::shared_ptr<void> keeper = nullptr)
      : tensor(tensor), keeper(std::move(keeper)) {}

  /// An array whose elements are not yet set.
  static llvm::Expected<Array> allocate(AutodiffElementType elementType,
                                        ArrayRef<int64_t> shape);

  /// An equal array with elements of its own.
  llvm::Expected<Array> clone() const;

  /// The first `count` slices along axis 0.
  Array takeFirst(int64_t count) const {
    Array part = *this;
    part.tensor.shape[0] = count;
    return part;
  }

  const AutodiffTensor &getTensor() const { return tensor; }
  AutodiffElementType getElementType() const {
    return static_cast<AutodiffElementType>(tensor.elementType);
  }
  ArrayRef<int64_t> getShape() const {
    return {tensor.shape, static_cast<size_t>(tensor.rank)};
  }
  ArrayType getType() const {
    return {getElementType(), SmallVector<int64_t>(getShape())};
  }
  int64_t size() const;
  MutableArrayRef<char> getBytes() const;

  /// Elements are addressed by their position in row-major order.
  Number get(int64_t position) const;

  /// Stores the nearest value. An integer array must be able to hold `value`.
  void set(int64_t position, Number value);

  /// Stores `value`, and fails if that loses more than rounding does.
  llvm::Error convertAndSet(int64_t position, Number value);

  /// A position as its indices, such as `[1, 2]`.
  std::string formatPosition(int64_t position) const;

  /// Prints nested lists, leaving out the middle of a large array.
  void print(raw_ostream &os) const;

private:
  AutodiffTensor tensor;
  std::shared_ptr<void> keeper;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_EXECUTION_ARRAY_H
