//===- Dim.h - The numbers of a shape function ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_DIM_H
#define AUTODIFF_IR_DIM_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace mlir::autodiff {

class Inference;

/// An integer or a condition in a shape function. It is a number, unknown, or a
/// symbol that an `Inference` gives a meaning. Arithmetic folds numbers, and
/// wraps on overflow as it does at run time. A condition is 0 or 1.
class Dim {
public:
  enum class Operator : uint8_t {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Equal,
    AtMost,
    And,
    Or,
    Select
  };

  Dim(int64_t number) : code(number) {}
  Dim(Inference &owner, unsigned symbol) : owner(&owner), code(symbol) {}
  static Dim unknown() { return {}; }
  /// An extent as a `ShapedType` stores it.
  static Dim fromSize(int64_t size);

  bool isUnknown() const { return !code; }
  std::optional<int64_t> getNumber() const {
    return owner ? std::nullopt : code;
  }
  std::optional<unsigned> getSymbol() const {
    return owner ? std::optional<unsigned>(*code) : std::nullopt;
  }
  /// Whether both are the same number or the same symbol.
  bool is(Dim other) const {
    return code && owner == other.owner && code == other.code;
  }

  Dim operator+(Dim other) const;
  Dim operator-(Dim other) const;
  Dim operator*(Dim other) const;
  /// Truncates. The divisor must be positive.
  Dim operator/(Dim other) const;
  Dim min(Dim other) const;
  Dim max(Dim other) const;

  Dim eq(Dim other) const;
  Dim le(Dim other) const;
  Dim ge(Dim other) const { return other.le(*this); }
  Dim operator&(Dim other) const;
  Dim operator|(Dim other) const;
  /// This integer where `condition` holds, and `other` elsewhere.
  Dim where(Dim condition, Dim other) const;

private:
  Dim() = default;
  static Dim apply(Operator kind, ArrayRef<Dim> operands);

  Inference *owner = nullptr;
  std::optional<int64_t> code;
};

using Dims = SmallVector<Dim, 4>;

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_DIM_H
