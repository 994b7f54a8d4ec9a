//===- Real.h - Writing numerical functions as IR ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A function written over `Real` serves `f32` and `f64`, scalars and 1-D
// vectors, and any target with a fused multiply-add. Its result has the same
// bits on all of them.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_REAL_H
#define AUTODIFF_KERNEL_MATH_REAL_H

#include "mlir/IR/Builders.h"

namespace mlir::autodiff::approx {

class RealBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Whether vectors may use AVX-512's instructions on exponents. Otherwise
  /// only `arith` and `math` ops are built.
  bool hasAvx512 = false;
};

/// A list of constants, in one version for each precision.
struct Table {
  ArrayRef<double> f32, f64;
};

/// A float, or a vector of them, and the builder that computes with it.
class Real {
public:
  Real(RealBuilder &builder, Value value) : builder(&builder), value(value) {}

  operator Value() const { return value; }
  RealBuilder &getBuilder() const { return *builder; }
  Type getType() const { return value.getType(); }
  FloatType getElementType() const;

  /// The argument that suits this value's precision.
  template <typename T>
  T pick(T f32, T f64) const {
    return getElementType().isF64() ? f64 : f32;
  }
  ArrayRef<double> pick(Table table) const {
    return pick(table.f32, table.f64);
  }

  /// `number`, rounded to this value's type.
  Real constant(double number) const;

  /// The result of a new `OpT`, whose builder takes `args`.
  template <typename OpT, typename... Args>
  Real create(Args &&...args) const {
    return {*builder, OpT::create(*builder, std::forward<Args>(args)...)};
  }

private:
  RealBuilder *builder;
  Value value;
};

/// An operand of arithmetic on `Real`s: either a `Real`, or a number that
/// becomes a constant of the other operand's type.
class Operand {
public:
  Operand(Real real) : value(real) {}
  Operand(double number) : number(number) {}

  Value like(Real other) const {
    return value ? value : other.constant(number);
  }

private:
  Value value;
  double number = 0;
};

Real operator+(Real x, Operand y);
Real operator-(Real x, Operand y);
Real operator*(Real x, Operand y);
Real operator/(Real x, Operand y);
Real operator-(Real x);
/// `x * y + z`, rounded once.
Real fma(Real x, Operand y, Operand z);
Real abs(Real x);
Real copySign(Real magnitude, Real sign);

/// Comparisons give `i1`s, which are false for a NaN.
Value operator<(Real x, Operand y);
Value operator>(Real x, Operand y);
Value isEqual(Real x, Operand y);
Real select(Value condition, Operand x, Real y);

/// These clamps propagate a NaN, and each is one instruction on x86.
inline Real atMost(Real x, double most) { return select(x > most, most, x); }
inline Real atLeast(Real x, double least) {
  return select(x < least, least, x);
}

/// Evaluates `polynomial`, whose coefficients start at the highest degree.
Real evaluate(Table polynomial, Real x);

/// An integer below 2^22 (2^51 in `f64`), as a float.
struct Whole {
  Real value;
  /// `value` plus a large constant, which places the integer in the low bits of
  /// the significand.
  Real shifted;
};

/// The integer nearest to `x * factor`, or to `x`.
Whole roundProduct(Real x, double factor);
Whole round(Real x);

/// `x`, with its sign changed where `n` is odd.
Real negateIfOdd(Real x, Whole n);
/// `x`, negated where the sign bit of `other` is set.
Real multiplySign(Real x, Real other);

/// 2^n, which must be a normal number.
Real powerOfTwo(Whole n);

/// `x * 2^n`, rounded once. The product may be at most a little outside the
/// type's range. Where `isZero` holds, the result is 0 for any `x` and `n`,
/// which avoids the hundred cycles that an underflow can take.
Real scale(Real x, Whole n, Value isZero);

/// `fraction * 2^exponent`, with a fraction from 3/4 up to 3/2. The exponent of
/// zero is -inf, that of inf is inf, and that of a negative number is NaN.
struct Decomposed {
  Real fraction, exponent;
};
Decomposed decompose(Real x);

/// Applies `function` to vectors of exactly `lanes` lanes, into which the
/// operands are cut or padded, and joins its results.
Value mapPieces(ImplicitLocOpBuilder &builder, ValueRange operands,
                int64_t lanes, function_ref<Value(ValueRange)> function);

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_KERNEL_MATH_REAL_H
