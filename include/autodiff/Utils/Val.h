//===- Val.h - Values that compute with operators ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_UTILS_VAL_H
#define AUTODIFF_UTILS_VAL_H

#include "autodiff/IR/Aggregates.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::autodiff {

/// A value and the builder that computes with it, so that a rule reads like
/// its formula.
///
/// Operations are elementwise and broadcast, and a number stands for a constant
/// of the other operand's element type. On real scalars they build the `arith`
/// or `math` op of the same meaning where there is one, and otherwise an
/// `autodiff` op.
class Val {
public:
  Val() = default;
  Val(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  operator Value() const { return value; }
  explicit operator bool() const { return static_cast<bool>(value); }

  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Value getValue() const { return value; }
  Type getType() const { return value.getType(); }
  Type getElementType() const;
  /// 0 for a scalar.
  int64_t getRank() const;
  bool isComplex() const { return isa<ComplexType>(getElementType()); }

  /// `other`, with this value's builder.
  Val wrap(Value other) const { return {*builder, other}; }

  /// The result of a new `OpT`, whose builder takes `args`.
  template <typename OpT, typename... Args>
  Val create(Args &&...args) const {
    return wrap(OpT::create(*builder, std::forward<Args>(args)...));
  }

  /// `number` in this value's element type: a scalar if this is one, and
  /// otherwise a tensor of rank 0.
  Val constant(double number) const;

  /// Whether this is a constant of rank 0 that equals `number`.
  bool isConstant(double number) const;

private:
  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
};

/// Declares an operator on two values, or on a value and a number.
#define AUTODIFF_VAL_BINARY(name)                                              \
  Val name(Val x, Val y);                                                      \
  inline Val name(Val x, double y) { return name(x, x.constant(y)); }          \
  inline Val name(double x, Val y) { return name(y.constant(x), y); }

AUTODIFF_VAL_BINARY(operator+)
AUTODIFF_VAL_BINARY(operator-)
AUTODIFF_VAL_BINARY(operator*)
AUTODIFF_VAL_BINARY(operator/)
AUTODIFF_VAL_BINARY(pow)
AUTODIFF_VAL_BINARY(hypot)
/// `x * y` and `x / y`, but 0 wherever `y` is 0.
AUTODIFF_VAL_BINARY(mulNoNan)
AUTODIFF_VAL_BINARY(divNoNan)

/// Comparisons give `i1`s. Only `ne` holds for a NaN.
AUTODIFF_VAL_BINARY(eq)
AUTODIFF_VAL_BINARY(ne)
AUTODIFF_VAL_BINARY(operator<)
AUTODIFF_VAL_BINARY(operator<=)
AUTODIFF_VAL_BINARY(operator>)
AUTODIFF_VAL_BINARY(operator>=)

#undef AUTODIFF_VAL_BINARY

Val isNan(Val x);
Val isFinite(Val x);
/// Whether `term` is the extremum `out`, which may be NaN.
Val attains(Val term, Val out);
Val operator&(Val x, Val y);
Val operator|(Val x, Val y);
Val operator~(Val x);

Val select(Val condition, Val x, Val y);
inline Val select(Val condition, Val x, double y) {
  return select(condition, x, x.constant(y));
}
inline Val select(Val condition, double x, Val y) {
  return select(condition, y.constant(x), y);
}

Val operator-(Val x);
Val abs(Val x);
Val sign(Val x);
Val square(Val x);
Val sqrt(Val x);
Val rsqrt(Val x);
Val exp(Val x);
Val log(Val x);
Val sin(Val x);
Val cos(Val x);
Val sinh(Val x);
Val cosh(Val x);
Val tanh(Val x);
Val sech(Val x);
Val sigmoid(Val x);
Val trunc(Val x);

/// These three take real numbers too.
Val conj(Val x);
Val real(Val x);
Val imag(Val x);
Val makeComplex(Val re, Val im);

/// `x` in another element type. A complex number becomes its real part.
Val convert(Val x, Type elementType);

/// `x` in at least single precision.
Val widen(Val x);

/// `x`, through which no gradient flows.
Val stopGradient(Val x);

} // namespace mlir::autodiff

#endif // AUTODIFF_UTILS_VAL_H
