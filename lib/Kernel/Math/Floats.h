//===- Floats.h - Tools for approximating functions -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A function written with these serves `f32` and `f64`, scalars and 1-D
// vectors, and any target with a fused multiply-add. Its result has the same
// bits on all of them.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_MATH_FLOATS_H
#define AUTODIFF_LIB_KERNEL_MATH_FLOATS_H

#include "autodiff/Kernel/Math/Functions.h"

namespace mlir::autodiff::approx {

using functions::abs;

/// A list of constants, in one version for each precision.
struct Table {
  ArrayRef<double> f32, f64;
};

/// These clamps propagate a NaN, and each is one instruction on x86.
inline Scalar atMost(Scalar x, double most) {
  return select(x > most, most, x);
}
inline Scalar atLeast(Scalar x, double least) {
  return select(x < least, least, x);
}

/// Evaluates `polynomial`, whose coefficients start at the highest degree.
Scalar evaluate(ArrayRef<double> polynomial, Scalar x);
inline Scalar evaluate(Table polynomial, Scalar x) {
  return evaluate(x.pick(polynomial), x);
}

/// `x - n * (the sum of the parts)`.
Scalar subtractMultiple(Scalar x, Scalar n, Table parts);

/// An integer below 2^22 (2^51 in `f64`), as a float.
struct Whole {
  Scalar value;
  /// `value` plus a large constant, which places the integer in the low bits of
  /// the significand.
  Scalar shifted;
};

/// The integer nearest to `x * factor`, or to `x`.
Whole roundProduct(Scalar x, double factor);
Whole round(Scalar x);

/// `x`, with its sign changed where `n` is odd.
Scalar negateIfOdd(Scalar x, Whole n);
/// `x`, negated where the sign bit of `other` is set.
Scalar multiplySign(Scalar x, Scalar other);

/// 2^n, which must be a normal number.
Scalar powerOfTwo(Whole n);

/// `x * 2^n`, rounded once. The product may be at most a little outside the
/// type's range. Where `isZero` holds, the result is 0 for any `x` and `n`,
/// which avoids the hundred cycles that an underflow can take.
Scalar scale(Scalar x, Whole n, Scalar isZero);

/// `fraction * 2^exponent`, with a fraction from 3/4 up to 3/2. The exponent of
/// zero is -inf, that of inf is inf, and that of a negative number is NaN.
struct Decomposed {
  Scalar fraction, exponent;
};
Decomposed decompose(Scalar x);

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_KERNEL_MATH_FLOATS_H
