//===- Scalar.h - Scalar code that reads like a formula ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SCALAR_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SCALAR_H

#include "mlir/IR/Value.h"

namespace mlir::autodiff::lowering {

class Lowering;

/// One element: a float, a complex number, a signed integer or an `i1`. Its
/// operators build the ops that suit its type. Comparisons give an `i1`.
class Scalar {
public:
  Scalar(Lowering &builder, Value value) : builder(&builder), value(value) {}
  /// `number` as a `type`. An integer type must hold it.
  Scalar(Lowering &builder, Type type, double number);

  operator Value() const { return value; }
  Lowering &getBuilder() const { return *builder; }
  Type getType() const { return value.getType(); }
  bool isComplex() const;
  bool isInteger() const;

  /// `number` in this scalar's type.
  Scalar constant(double number) const { return {*builder, getType(), number}; }

  /// The result of `Op` on this scalar and `others`.
  template <typename Op, typename Builder = Lowering, typename... Others>
  Scalar apply(Others... others) const {
    Builder &b = *builder;
    return {b, b.template createOrFold<Op>(value, Value(others)...)};
  }

  /// Converts this scalar to `type`, as `autodiff.cast` does.
  Scalar to(Type type) const;
  /// This scalar in the type that `getComputeType` gives.
  Scalar widen() const;

private:
  Lowering *builder;
  Value value;
};

/// `type`, with `f32` in place of a 16-bit float.
Type getComputeType(Type type);

Scalar operator-(Scalar x);
Scalar operator+(Scalar x, Scalar y);
Scalar operator-(Scalar x, Scalar y);
Scalar operator*(Scalar x, Scalar y);
/// Fails the call on an integer division by zero.
Scalar operator/(Scalar x, Scalar y);
Scalar operator==(Scalar x, Scalar y);
Scalar operator!=(Scalar x, Scalar y);
Scalar operator<(Scalar x, Scalar y);
Scalar operator<=(Scalar x, Scalar y);
Scalar operator>(Scalar x, Scalar y);
Scalar operator>=(Scalar x, Scalar y);
Scalar operator&(Scalar x, Scalar y);
Scalar operator|(Scalar x, Scalar y);
Scalar operator~(Scalar x);

inline Scalar operator+(Scalar x, double y) { return x + x.constant(y); }
inline Scalar operator-(Scalar x, double y) { return x - x.constant(y); }
inline Scalar operator*(Scalar x, double y) { return x * x.constant(y); }
inline Scalar operator/(double x, Scalar y) { return y.constant(x) / y; }
inline Scalar operator==(Scalar x, double y) { return x == x.constant(y); }
inline Scalar operator!=(Scalar x, double y) { return x != x.constant(y); }
inline Scalar operator<(Scalar x, double y) { return x < x.constant(y); }
inline Scalar operator>(Scalar x, double y) { return x > x.constant(y); }
inline Scalar operator>=(Scalar x, double y) { return x >= x.constant(y); }

Scalar select(Scalar condition, Scalar x, Scalar y);
inline Scalar select(Scalar condition, double x, Scalar y) {
  return select(condition, y.constant(x), y);
}
/// These two give NaN if either operand is.
Scalar maximum(Scalar x, Scalar y);
Scalar minimum(Scalar x, Scalar y);
Scalar isNan(Scalar x);
Scalar isFinite(Scalar x);

/// A real number is its own real part and conjugate.
Scalar real(Scalar x);
Scalar imag(Scalar x);
Scalar conj(Scalar x);
Scalar makeComplex(Scalar re, Scalar im);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SCALAR_H
