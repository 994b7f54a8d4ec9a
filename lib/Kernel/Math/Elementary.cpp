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

#include "autodiff/Kernel/Math/Elementary.h"

#include "Coefficients.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::approx;
namespace numbers = std::numbers;

/// `x - n * (the sum of the parts)`.
static Real subtractMultiple(Real x, Real n, Table parts) {
  for (double part : x.pick(parts))
    x = fma(n, -part, x);
  return x;
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// `expNearZero` and `expm1NearZero` require `abs(r) <= log(2) / 2`.
static Real expNearZero(Real r) {
  return fma(fma(evaluate(kExpm1, r), r, 1), r, 1);
}

static Real expm1NearZero(Real r) {
  Real polynomial = evaluate(kExpm1, r);
  return fma(r * r, polynomial, r);
}

/// exp(x) rounds to 0 below `getUnderflow`, and overflows at `getOverflow`.
static double getUnderflow(Real x) { return x.pick(-104.0, -745.2); }
static double getOverflow(Real x) { return x.pick(88.8, 709.8); }

/// Whether `x` is `-abs(...)`.
static bool isNegatedMagnitude(Value x) {
  auto negation = x.getDefiningOp<arith::NegFOp>();
  return negation && negation.getOperand().getDefiningOp<math::AbsFOp>();
}

Real approx::exp(Real x) {
  Real bounded = isNegatedMagnitude(x) ? x : atMost(x, getOverflow(x));
  Whole n = roundProduct(bounded, numbers::log2e);
  Real power = expNearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  return scale(power, n, x < getUnderflow(x));
}

Real approx::expm1(Real x) {
  Real bounded = atLeast(atMost(x, getOverflow(x)), -40);
  Whole n = roundProduct(bounded, numbers::log2e);
  Real small = expm1NearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  // 2^n can overflow where the result does not, so compute half of the result
  // and double it.
  Real half = powerOfTwo({n.value - 1, n.shifted - 1});
  Real result = fma(half, small, half - 0.5) * 2;
  // A tiny `x` is returned as it is, since halving would round a denormal and
  // the sum would lose the sign of zero.
  return select(abs(x) < 0x1p-60, x, result);
}

/// expm1 of an `x` that is small enough for its power of two to be normal. The
/// error is a little larger than that of `expm1`, and grows with a positive
/// `x`.
static Real expm1Moderate(Real x) {
  Whole n = roundProduct(x, numbers::log2e);
  Real small = expm1NearZero(fma(n.value, -numbers::ln2, x));
  Real power = powerOfTwo(n);
  return fma(power, small, power - 1);
}

/// The first steps are those of `exp(-abs(x))`, from which the derivative is
/// computed, so the two can share most of their work.
Real approx::tanh(Real x) {
  Real negated = -abs(x);
  Whole n = roundProduct(negated, numbers::log2e);
  Real small = expm1NearZero(subtractMultiple(negated, n.value, kLog2Parts));
  Real root = powerOfTwo(n), power = root * root;
  // This is expm1(-2 * abs(x)).
  Real t = fma(power, fma(small, small, small + small), power - 1);
  t = select(negated < -x.pick(10, 20), -1, t);
  return copySign(t / (t + 2), x);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

/// Takes an `f` from -1/4 to 1/2.
static Real log1pNearZero(Real f) {
  Real polynomial = evaluate(kLog1p, f);
  return fma(f * f, polynomial, f);
}

Real approx::log(Real x) {
  auto [fraction, exponent] = decompose(x);
  return fma(exponent, numbers::ln2, log1pNearZero(fraction - 1));
}

Real approx::log2(Real x) {
  auto [fraction, exponent] = decompose(x);
  return fma(log1pNearZero(fraction - 1), numbers::log2e, exponent);
}

Real approx::log1p(Real x) {
  // Rounding 1 + x matters only when its exponent is 0, and then `x` itself
  // needs no reduction.
  auto [fraction, exponent] = decompose(x + 1);
  Value isSmall = isEqual(exponent, 0);
  Real small = log1pNearZero(select(isSmall, x, fraction - 1));
  return select(isSmall, small, fma(exponent, numbers::ln2, small));
}

//===----------------------------------------------------------------------===//
// Powers
//===----------------------------------------------------------------------===//

namespace {
/// The unevaluated sum `high + low`, which has more precision than one float.
struct Pair {
  Real high, low;
};
} // namespace

/// The logarithm of an `m` from 3/4 to 3/2, with eleven more bits of precision
/// than its type.
static Pair logPrecisely(Real m) {
  // log(m) = 2 s + 2 s^3 / 3 + ..., where s = (m - 1) / (m + 1).
  Real f = m - 1, d = m + 1, dLow = m - (d - 1);
  Real inverse = m.constant(1) / d, s = f * inverse, negative = -s;
  Real sLow = fma(negative, dLow, fma(negative, d, f)) * inverse;
  Real square = s * s, squareLow = fma(s, s, -square);
  Real cube = square * s, cubeLow = fma(squareLow, s, fma(square, s, -cube));

  ArrayRef<double> twoThirds = m.pick(kTwoThirds);
  Real twice = s + s, high = fma(cube, twoThirds[0], twice);
  Real low = fma(cubeLow, twoThirds[0], fma(cube, twoThirds[0], twice - high));
  Real slope = fma(fma(square, 2, 2), square, 2);
  low = fma(sLow, slope, low);
  Real rest = fma(evaluate(kAtanh, square), square, twoThirds[1]);
  return {high, fma(cube, rest, low)};
}

/// Computes `a^y` as exp(y log(a)). That magnifies the logarithm's error by up
/// to a thousand, so the logarithm has extra precision.
static Real raisePositive(Real a, Real y) {
  auto [fraction, exponent] = decompose(a);
  auto [high, low] = logPrecisely(fraction);
  Real rough = y * fma(exponent, numbers::ln2, high + low);

  ArrayRef<double> log2 = a.pick(kLog2Parts);
  Real sum = fma(exponent, log2[0], high);
  low = fma(exponent, log2[1], low) + (fma(exponent, log2[0], -sum) + high);
  Whole n = roundProduct(rough, numbers::log2e);
  Real r = fma(y, sum, n.value * -log2[0]);
  r = r + fma(y, low, n.value * -log2[1]);

  Real power = expNearZero(r);
  power = scale(power, n, rough < getUnderflow(a));
  return select(rough > getOverflow(a), INFINITY, power);
}

Real approx::pow(Real x, Real y) {
  Real a = abs(x), power = raisePositive(a, y);
  power = select(isEqual(a, 1), 1, power);
  power = select(isEqual(y, 0), 1, power);

  auto isWhole = [](Real z) { return isEqual(z, z.create<math::TruncOp>(z)); };
  Real flipped = copySign(power, x);
  Real ofWhole = select(isWhole(y * 0.5), power, flipped);
  Real ofFraction = select(x < 0, NAN, power);
  ofFraction = select(isEqual(a, INFINITY), power, ofFraction);
  return select(isWhole(y), ofWhole, ofFraction);
}

//===----------------------------------------------------------------------===//
// Error functions
//===----------------------------------------------------------------------===//

Real approx::erf(Real x) {
  // log(erfc(a)) is nearly quadratic, so one polynomial fits both small and
  // large arguments.
  Real a = atMost(abs(x), x.pick(4, 6));
  Real logErfc = -fma(evaluate(kErf, a), a, a);
  return copySign(expm1Moderate(logErfc), x);
}

Real approx::erfc(Real x) {
  // erfc(a) = exp(-a^2) / (sqrt(pi) a + p / q). The square is never rounded.
  Real a = abs(x), negative = -a, square = a * a;
  Whole n = roundProduct(square, -numbers::log2e);
  ArrayRef<double> log2 = x.pick(kLog2Parts);
  Real r = fma(negative, a, n.value * -log2[0]);
  Real small = expm1NearZero(fma(n.value, -log2[1], r));

  Real p = evaluate(kErfc, a), q = evaluate(kErfcDivisor, a);
  Real quotient = q / fma(a * x.pick(kRootPi)[0], q, p);
  Real tail = scale(fma(quotient, small, quotient), n, a > x.pick(10.1, 27.3));
  return select(x < 0, x.constant(2) - tail, tail);
}

//===----------------------------------------------------------------------===//
// Trigonometric functions
//===----------------------------------------------------------------------===//

/// Takes an `r` of at most pi / 2.
static Real sinNearZero(Real r) {
  Real square = r * r;
  Real polynomial = evaluate(kSin, square);
  return fma(r * square, polynomial, r);
}

Real approx::sin(Real x) {
  Real a = abs(x);
  Whole n = roundProduct(a, numbers::inv_pi);
  Real r = subtractMultiple(a, n.value, kPiParts);
  return multiplySign(negateIfOdd(sinNearZero(r), n), x);
}

Real approx::cos(Real x) {
  Whole n = round(fma(x, numbers::inv_pi, 0.5));
  Real r = subtractMultiple(x, n.value - 0.5, kPiParts);
  return negateIfOdd(sinNearZero(r), n);
}

Value approx::isHugeAngle(Real x) { return abs(x) > x.pick(0x1p16, 0x1p32); }
