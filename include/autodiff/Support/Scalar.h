//===- Scalar.h - Scalar code as formulas -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_SCALAR_H
#define AUTODIFF_SUPPORT_SCALAR_H

#include "autodiff/Support/Index.h"

namespace mlir::autodiff {

/// A builder for code that is written with `Scalar` and `Index`.
class ScalarBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Index index(OpFoldResult value) { return {*this, value}; }
  Index index(int64_t value) { return {*this, value}; }

  /// The float type to which results will be rounded, if they are computed in a
  /// wider one. An approximation need be no more precise than this.
  Type precision;
};

/// One element: a float, a complex number, a signed integer or an `i1`. A 1-D
/// vector of real elements counts as a scalar too. The operators build the ops
/// that suit the type, and fold them where they can. Comparisons give an `i1`.
class Scalar {
public:
  Scalar(ScalarBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  /// `number` as a `type`. An integer type must hold it.
  Scalar(ScalarBuilder &builder, Type type, double number);

  operator Value() const { return value; }
  ScalarBuilder &getBuilder() const { return *builder; }
  Type getType() const { return value.getType(); }
  Type getElementType() const;
  bool isComplex() const;
  bool isInteger() const;

  /// `number` in this scalar's type.
  Scalar constant(double number) const { return {*builder, getType(), number}; }

  /// The second operand of an operator: a scalar, or a number that becomes a
  /// constant of the first operand's type.
  class Operand {
  public:
    Operand(const Scalar &scalar) : value(scalar) {}
    Operand(double number) : number(number) {}
    Operand(std::integral auto integer)
        : number(static_cast<double>(integer)),
          exact(static_cast<int64_t>(integer)) {}

    Scalar like(Scalar other) const;

  private:
    Value value;
    double number = 0;
    std::optional<int64_t> exact;
  };

  /// The result of `Op` on this scalar and `others`.
  template <typename Op, typename... Others>
  Scalar apply(Others... others) const {
    // The braces make the constants in order.
    std::array<Value, 1 + sizeof...(others)> operands{
        value, Operand(others).like(*this)...};
    return std::apply(
        [&](auto... all) {
          return Scalar(*builder, builder->createOrFold<Op>(all...));
        },
        operands);
  }

  /// Converts the elements to `type`, as `autodiff.cast` does.
  Scalar to(Type type) const;
  /// Reinterprets the elements' bits as `type`.
  Scalar bitcast(Type type) const;
  /// This scalar in the type that `getComputeType` gives.
  Scalar widen() const;

  /// The argument that suits the precision of the result.
  template <typename T>
  T pick(T f32, T f64) const {
    Type type = builder->precision ? builder->precision : getElementType();
    return type.isF64() ? f64 : f32;
  }
  /// The same for a table with the members `f32` and `f64`.
  auto pick(const auto &table) const { return pick(table.f32, table.f64); }

private:
  ScalarBuilder *builder;
  Value value;
};

/// `type`, with `f32` in place of a 16-bit float.
Type getComputeType(Type type);

Scalar operator-(Scalar x);
Scalar operator+(Scalar x, Scalar::Operand y);
Scalar operator-(Scalar x, Scalar::Operand y);
Scalar operator*(Scalar x, Scalar::Operand y);
/// An integer division is unchecked.
Scalar operator/(Scalar x, Scalar::Operand y);
inline Scalar operator/(double x, Scalar y) { return y.constant(x) / y; }

/// Of the comparisons, only `!=` holds for a NaN.
Scalar operator==(Scalar x, Scalar y);
Scalar operator!=(Scalar x, Scalar y);
inline Scalar operator==(Scalar x, double y) { return x == x.constant(y); }
inline Scalar operator!=(Scalar x, double y) { return x != x.constant(y); }
Scalar operator<(Scalar x, Scalar::Operand y);
Scalar operator<=(Scalar x, Scalar::Operand y);
Scalar operator>(Scalar x, Scalar::Operand y);
Scalar operator>=(Scalar x, Scalar::Operand y);

/// These work on the bits of integers. `>>` shifts zeros in.
Scalar operator&(Scalar x, Scalar::Operand y);
Scalar operator|(Scalar x, Scalar::Operand y);
Scalar operator^(Scalar x, Scalar::Operand y);
Scalar operator<<(Scalar x, Scalar::Operand count);
Scalar operator>>(Scalar x, Scalar::Operand count);
Scalar operator~(Scalar x);

Scalar select(Scalar condition, Scalar::Operand x, Scalar y);
/// These two give NaN if either operand is.
Scalar maximum(Scalar x, Scalar y);
Scalar minimum(Scalar x, Scalar y);
Scalar isNan(Scalar x);
Scalar isFinite(Scalar x);
/// `x * y + z`, rounded once.
Scalar fma(Scalar x, Scalar::Operand y, Scalar::Operand z);
Scalar copySign(Scalar magnitude, Scalar sign);

/// A real number is its own real part and conjugate.
Scalar real(Scalar x);
Scalar imag(Scalar x);
Scalar conj(Scalar x);
Scalar makeComplex(Scalar re, Scalar im);

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_SCALAR_H
