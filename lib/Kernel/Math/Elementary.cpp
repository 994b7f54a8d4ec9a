//===- Elementary.cpp - Elementary functions as IR ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function reduces its argument to a short interval, where a fit from
// tools/fit_coefficients.py holds. The reductions are those of Cody and Waite.
//
//===----------------------------------------------------------------------===//

#include "Elementary.h"

#include "Coefficients.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::approx;
namespace numbers = std::numbers;

/// `x - n * (the sum of the parts)`.
static Scalar subtractMultiple(Scalar x, Scalar n, Table parts) {
  for (double part : x.pick(parts))
    x = fma(n, -part, x);
  return x;
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// `expNearZero` and `expm1NearZero` require `abs(r) <= log(2) / 2`.
static Scalar expNearZero(Scalar r) {
  return fma(fma(evaluate(kExpm1, r), r, 1), r, 1);
}

static Scalar expm1NearZero(Scalar r) {
  Scalar polynomial = evaluate(kExpm1, r);
  return fma(r * r, polynomial, r);
}

/// exp(x) rounds to 0 below `getUnderflow`, and overflows at `getOverflow`.
static double getUnderflow(Scalar x) { return x.pick(-104.0, -745.2); }
static double getOverflow(Scalar x) { return x.pick(88.8, 709.8); }

/// Whether `x` is `-abs(...)`.
static bool isNegatedMagnitude(Value x) {
  auto negation = x.getDefiningOp<arith::NegFOp>();
  return negation && negation.getOperand().getDefiningOp<math::AbsFOp>();
}

Scalar approx::exp(Scalar x) {
  Scalar bounded = isNegatedMagnitude(x) ? x : atMost(x, getOverflow(x));
  Whole n = roundProduct(bounded, numbers::log2e);
  Scalar power = expNearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  return scale(power, n, x < getUnderflow(x));
}

Scalar approx::expm1(Scalar x) {
  Scalar bounded = atLeast(atMost(x, getOverflow(x)), -40);
  Whole n = roundProduct(bounded, numbers::log2e);
  Scalar small = expm1NearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  // 2^n can overflow where the result does not, so compute half of the result
  // and double it.
  Scalar half = powerOfTwo({n.value - 1, n.shifted - 1});
  Scalar result = fma(half, small, half - 0.5) * 2;
  // A tiny `x` is returned as it is, since halving would round a denormal and
  // the sum would lose the sign of zero.
  return select(abs(x) < 0x1p-60, x, result);
}

/// expm1 of an `x` that is small enough for its power of two to be normal. The
/// error is a little larger than that of `expm1`, and grows with a positive
/// `x`.
static Scalar expm1Moderate(Scalar x) {
  Whole n = roundProduct(x, numbers::log2e);
  Scalar small = expm1NearZero(fma(n.value, -numbers::ln2, x));
  Scalar power = powerOfTwo(n);
  return fma(power, small, power - 1);
}

/// The first steps are those of `exp(-abs(x))`, from which the derivative is
/// computed, so the two can share most of their work.
Scalar approx::tanh(Scalar x) {
  Scalar negated = -abs(x);
  Whole n = roundProduct(negated, numbers::log2e);
  Scalar small = expm1NearZero(subtractMultiple(negated, n.value, kLog2Parts));
  Scalar root = powerOfTwo(n), power = root * root;
  // This is expm1(-2 * abs(x)).
  Scalar t = fma(power, fma(small, small, small + small), power - 1);
  t = select(negated < -x.pick(10, 20), -1, t);
  return copySign(t / (t + 2), x);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

/// Takes an `f` from -1/4 to 1/2.
static Scalar log1pNearZero(Scalar f) {
  Scalar polynomial = evaluate(kLog1p, f);
  return fma(f * f, polynomial, f);
}

Scalar approx::log(Scalar x) {
  auto [fraction, exponent] = decompose(x);
  return fma(exponent, numbers::ln2, log1pNearZero(fraction - 1));
}

Scalar approx::log2(Scalar x) {
  auto [fraction, exponent] = decompose(x);
  return fma(log1pNearZero(fraction - 1), numbers::log2e, exponent);
}

Scalar approx::log1p(Scalar x) {
  // Rounding 1 + x matters only when its exponent is 0, and then `x` itself
  // needs no reduction.
  auto [fraction, exponent] = decompose(x + 1);
  Scalar isSmall = exponent == 0;
  Scalar small = log1pNearZero(select(isSmall, x, fraction - 1));
  return select(isSmall, small, fma(exponent, numbers::ln2, small));
}

//===----------------------------------------------------------------------===//
// Powers
//===----------------------------------------------------------------------===//

namespace {
/// The unevaluated sum `high + low`, which has more precision than one float.
struct Pair {
  Scalar high, low;
};
} // namespace

/// The logarithm of an `m` from 3/4 to 3/2, with eleven more bits of precision
/// than its type.
static Pair logPrecisely(Scalar m) {
  // log(m) = 2 s + 2 s^3 / 3 + ..., where s = (m - 1) / (m + 1).
  Scalar f = m - 1, d = m + 1, dLow = m - (d - 1);
  Scalar inverse = 1 / d, s = f * inverse, negative = -s;
  Scalar sLow = fma(negative, dLow, fma(negative, d, f)) * inverse;
  Scalar square = s * s, squareLow = fma(s, s, -square);
  Scalar cube = square * s, cubeLow = fma(squareLow, s, fma(square, s, -cube));

  ArrayRef<double> twoThirds = m.pick(kTwoThirds);
  Scalar twice = s + s, high = fma(cube, twoThirds[0], twice);
  Scalar low =
      fma(cubeLow, twoThirds[0], fma(cube, twoThirds[0], twice - high));
  Scalar slope = fma(fma(square, 2, 2), square, 2);
  low = fma(sLow, slope, low);
  Scalar rest = fma(evaluate(kAtanh, square), square, twoThirds[1]);
  return {high, fma(cube, rest, low)};
}

/// Computes `a^y` as exp(y log(a)). That magnifies the logarithm's error by up
/// to a thousand, so the logarithm has extra precision.
static Scalar raisePositive(Scalar a, Scalar y) {
  auto [fraction, exponent] = decompose(a);
  auto [high, low] = logPrecisely(fraction);
  Scalar rough = y * fma(exponent, numbers::ln2, high + low);

  ArrayRef<double> log2 = a.pick(kLog2Parts);
  Scalar sum = fma(exponent, log2[0], high);
  low = fma(exponent, log2[1], low) + (fma(exponent, log2[0], -sum) + high);
  Whole n = roundProduct(rough, numbers::log2e);
  Scalar r = fma(y, sum, n.value * -log2[0]);
  r = r + fma(y, low, n.value * -log2[1]);

  Scalar power = expNearZero(r);
  power = scale(power, n, rough < getUnderflow(a));
  return select(rough > getOverflow(a), INFINITY, power);
}

Scalar approx::pow(Scalar x, Scalar y) {
  Scalar a = abs(x), power = raisePositive(a, y);
  power = select(a == 1, 1, power);
  power = select(y == 0, 1, power);

  auto isWhole = [](Scalar z) { return z == z.apply<math::TruncOp>(); };
  Scalar flipped = copySign(power, x);
  Scalar ofWhole = select(isWhole(y * 0.5), power, flipped);
  Scalar ofFraction = select(x < 0, NAN, power);
  ofFraction = select(a == INFINITY, power, ofFraction);
  return select(isWhole(y), ofWhole, ofFraction);
}

//===----------------------------------------------------------------------===//
// Error functions
//===----------------------------------------------------------------------===//

Scalar approx::erf(Scalar x) {
  // log(erfc(a)) is nearly quadratic, so one polynomial fits both small and
  // large arguments.
  Scalar a = atMost(abs(x), x.pick(4, 6));
  Scalar logErfc = -fma(evaluate(kErf, a), a, a);
  return copySign(expm1Moderate(logErfc), x);
}

Scalar approx::erfc(Scalar x) {
  // erfc(a) = exp(-a^2) / (sqrt(pi) a + p / q). The square is never rounded.
  Scalar a = abs(x), negative = -a, square = a * a;
  Whole n = roundProduct(square, -numbers::log2e);
  ArrayRef<double> log2 = x.pick(kLog2Parts);
  Scalar r = fma(negative, a, n.value * -log2[0]);
  Scalar small = expm1NearZero(fma(n.value, -log2[1], r));

  Scalar p = evaluate(kErfc, a), q = evaluate(kErfcDivisor, a);
  Scalar quotient = q / fma(a * x.pick(kRootPi)[0], q, p);
  Scalar tail =
      scale(fma(quotient, small, quotient), n, a > x.pick(10.1, 27.3));
  return select(x < 0, x.constant(2) - tail, tail);
}

//===----------------------------------------------------------------------===//
// Trigonometric functions
//===----------------------------------------------------------------------===//

/// Takes an `r` of at most pi / 2.
static Scalar sinNearZero(Scalar r) {
  Scalar square = r * r;
  Scalar polynomial = evaluate(kSin, square);
  return fma(r * square, polynomial, r);
}

Scalar approx::sin(Scalar x) {
  Scalar a = abs(x);
  Whole n = roundProduct(a, numbers::inv_pi);
  Scalar r = subtractMultiple(a, n.value, kPiParts);
  return multiplySign(negateIfOdd(sinNearZero(r), n), x);
}

Scalar approx::cos(Scalar x) {
  Whole n = round(fma(x, numbers::inv_pi, 0.5));
  Scalar r = subtractMultiple(x, n.value - 0.5, kPiParts);
  return negateIfOdd(sinNearZero(r), n);
}

Scalar approx::isHugeAngle(Scalar x) { return abs(x) > x.pick(0x1p16, 0x1p32); }
