//===- Bessel.cpp - Bessel functions of orders 0 and 1 --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Near 0 each is a polynomial and perhaps a logarithm, and far from it an
// asymptotic form: sections 10.8, 10.17, 10.31 and 10.40 of NIST's Digital
// Library of Mathematical Functions.
//
//===----------------------------------------------------------------------===//

#include "Coefficients.h"

#include <numbers>

namespace mlir::autodiff::functions {

/// The arguments at which the asymptotic form takes over: `kFar` for I, J and
/// Y, and `kFarK` for K.
static constexpr double kFar = 8, kFarK = 2;

static Scalar nearI(Scalar x, int order) {
  return order ? x * evaluate(kNearI1, x * x) : evaluate(kNearI0, x * x);
}

Scalar besselI(Scalar x, int order, bool isScaled) {
  Scalar size = abs(x), inverse = 1 / size;
  Scalar near = nearI(x, order),
         far = evaluate(order ? kFarI1 : kFarI0, inverse) * sqrt(inverse);
  far = order ? select(x < 0, -far, far) : far;
  if (isScaled)
    return select(size < kFar, near * exp(-size), far);
  // The exponential overflows before the result does, so multiply by its square
  // root twice.
  Scalar root = exp(size * 0.5);
  return select(size < kFar, near,
                select(size == HUGE_VAL, order ? x : size, far * root * root));
}

Scalar besselK(Scalar x, int order, bool isScaled) {
  Scalar inverse = 1 / x,
         logarithmic = (log(x) - std::numbers::ln2) * nearI(x, order);
  Scalar near = order ? evaluate(kNearK1, x * x) * inverse + logarithmic
                      : evaluate(kNearK0, x * x) - logarithmic;
  near = select(x == 0, HUGE_VAL, near);
  Scalar far = evaluate(order ? kFarK1 : kFarK0, inverse) * sqrt(inverse);
  return isScaled ? select(x < kFarK, near * exp(x), far)
                  : select(x < kFarK, near, far * exp(-x));
}

static Scalar nearJ(Scalar x, int order) {
  Scalar square = x * x;
  return order ? x * evaluate(kNearJ1, square)
               : square * evaluate(kNearJ0, square) + 1;
}

/// The asymptotic forms of J and Y. Taking the sine and cosine of `x` itself
/// avoids rounding a large shifted phase.
static std::pair<Scalar, Scalar> oscillate(Scalar x, int order) {
  Scalar inverse = 1 / x, square = inverse * inverse,
         amplitude = sqrt(inverse) * std::numbers::inv_sqrtpi;
  Scalar p = evaluate(order ? kHankelP1 : kHankelP0, square),
         q = inverse * evaluate(order ? kHankelQ1 : kHankelQ0, square);
  Scalar phase = select(x == HUGE_VAL, 0, x), sum = sin(phase) + cos(phase),
         difference = sin(phase) - cos(phase);
  Scalar cosine = order ? difference : sum, sine = order ? -sum : difference;
  return {amplitude * (p * cosine - q * sine),
          amplitude * (p * sine + q * cosine)};
}

Scalar besselJ(Scalar x, int order) {
  Scalar far = oscillate(abs(x), order).first;
  return select(abs(x) < kFar, nearJ(x, order),
                order ? select(x < 0, -far, far) : far);
}

Scalar besselY(Scalar x, int order) {
  constexpr double kFactor = 2 * std::numbers::inv_pi;
  Scalar near = log(x) * nearJ(x, order) * kFactor;
  near = order ? near + x * evaluate(kNearY1, x * x) - kFactor / x
               : near + evaluate(kNearY0, x * x);
  return select(x < kFar, select(x == 0, -HUGE_VAL, near),
                oscillate(x, order).second);
}

} // namespace mlir::autodiff::functions
