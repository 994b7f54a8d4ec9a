//===- Trigonometric.cpp - Trigonometric functions as IR ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Elementary.h"

#include "Coefficients.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::approx;

/// Evaluates an odd function whose slope at 0 is 1. `fit` gives the rest of it,
/// over `x^3`, as a polynomial in `square`.
static Scalar evaluateOdd(Table fit, Scalar x, Scalar square) {
  Scalar polynomial = evaluate(fit, square);
  return fma(x * square, polynomial, x);
}

static Scalar evaluateOdd(Table fit, Scalar x) {
  return evaluateOdd(fit, x, x * x);
}

Scalar approx::sin(Scalar x) {
  Scalar a = abs(x);
  Whole n = roundProduct(a, std::numbers::inv_pi);
  Scalar r = subtractMultiple(a, n.value, kPiParts);
  return multiplySign(negateIfOdd(evaluateOdd(kSin, r), n), x);
}

Scalar approx::cos(Scalar x) {
  Whole n = round(fma(x, std::numbers::inv_pi, 0.5));
  Scalar r = subtractMultiple(x, n.value - 0.5, kPiParts);
  return negateIfOdd(evaluateOdd(kSin, r), n);
}

Scalar approx::tan(Scalar x) {
  Scalar a = abs(x);
  Whole n = roundProduct(a, 2 * std::numbers::inv_pi);
  Scalar t = evaluateOdd(kTan, subtractMultiple(a, n.value * 0.5, kPiParts));
  Scalar isOdd = negateIfOdd(x.constant(1), n) < 0;
  return multiplySign(select(isOdd, -1 / t, t), x);
}

Scalar approx::isHugeAngle(Scalar x) { return abs(x) > x.pick(0x1p16, 0x1p32); }

//===----------------------------------------------------------------------===//
// Inverses
//===----------------------------------------------------------------------===//

/// `turns * pi - angle`, where `turns` is 1/2 or 1.
static Scalar subtractFromPi(double turns, Scalar angle) {
  ArrayRef<double> pi = angle.pick(kPiParts);
  return angle.constant(turns * pi[0]) - (angle - turns * pi[1]);
}

/// `asin(a)` for an `a` below 1/2, and otherwise `acos(a)`, which is twice
/// `asin(sqrt((1 - a) / 2))`.
static Scalar asinOrAcos(Scalar a, Scalar isSmall) {
  Scalar square = select(isSmall, a * a, fma(a, -0.5, 0.5));
  Scalar sine = select(isSmall, a, square.apply<math::SqrtOp>() * 2);
  return evaluateOdd(kAsin, sine, square);
}

Scalar approx::asin(Scalar x) {
  Scalar a = abs(x), isSmall = a < 0.5, angle = asinOrAcos(a, isSmall);
  return copySign(select(isSmall, angle, subtractFromPi(0.5, angle)), x);
}

Scalar approx::acos(Scalar x) {
  Scalar a = abs(x), isSmall = a < 0.5, angle = asinOrAcos(a, isSmall);
  Scalar ofLarge = select(x < 0, subtractFromPi(1, angle), angle);
  return select(isSmall, subtractFromPi(0.5, copySign(angle, x)), ofLarge);
}

Scalar approx::atan(Scalar x) {
  Scalar a = abs(x), isSteep = a > 1;
  Scalar angle = evaluateOdd(kAtan, select(isSteep, 1 / a, a));
  return copySign(select(isSteep, subtractFromPi(0.5, angle), angle), x);
}

Scalar approx::atan2(Scalar y, Scalar x) {
  Scalar rise = abs(y), run = abs(x), isSteep = rise > run;
  Scalar less = select(isSteep, run, rise), more = select(isSteep, rise, run);
  // Two zeros or two infinities have no quotient.
  Scalar ofEquals = select(rise == 0, 0, x.constant(1));
  Scalar angle = evaluateOdd(kAtan, select(rise == run, ofEquals, less / more));
  angle = select(isSteep, subtractFromPi(0.5, angle), angle);
  Scalar isLeft = copySign(x.constant(1), x) < 0;
  return copySign(select(isLeft, subtractFromPi(1, angle), angle), y);
}
