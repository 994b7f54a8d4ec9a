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
#include "autodiff/IR/Ops.h"

#include <numbers>

namespace mlir::autodiff::lowering {

/// The arguments at which the asymptotic form takes over: `kFar` for I, J and
/// Y, and `kFarK` for K.
static constexpr double kFar = 8, kFarK = 2;

template <int Order>
static Scalar nearI(Scalar x) {
  return Order ? x * evaluate(kNearI1, x * x) : evaluate(kNearI0, x * x);
}

template <int Order, bool IsScaled>
static Scalar besselI(Scalar x) {
  Scalar size = abs(x), inverse = 1 / size;
  Scalar near = nearI<Order>(x),
         far = evaluate(Order ? kFarI1 : kFarI0, inverse) * sqrt(inverse);
  far = Order ? select(x < 0, -far, far) : far;
  if (IsScaled)
    return select(size < kFar, near * exp(-size), far);
  // The exponential overflows before the result does, so multiply by its square
  // root twice.
  Scalar root = exp(size * 0.5);
  return select(size < kFar, near,
                select(size == HUGE_VAL, Order ? x : size, far * root * root));
}

template <int Order, bool IsScaled>
static Scalar besselK(Scalar x) {
  Scalar inverse = 1 / x,
         logarithmic = (log(x) - std::numbers::ln2) * nearI<Order>(x);
  Scalar near = Order ? evaluate(kNearK1, x * x) * inverse + logarithmic
                      : evaluate(kNearK0, x * x) - logarithmic;
  near = select(x == 0, HUGE_VAL, near);
  Scalar far = evaluate(Order ? kFarK1 : kFarK0, inverse) * sqrt(inverse);
  return IsScaled ? select(x < kFarK, near * exp(x), far)
                  : select(x < kFarK, near, far * exp(-x));
}

template <int Order>
static Scalar nearJ(Scalar x) {
  Scalar square = x * x;
  return Order ? x * evaluate(kNearJ1, square)
               : square * evaluate(kNearJ0, square) + 1;
}

/// The asymptotic forms of J and Y. Taking the sine and cosine of `x` itself
/// avoids rounding a large shifted phase.
template <int Order>
static std::pair<Scalar, Scalar> oscillate(Scalar x) {
  Scalar inverse = 1 / x, square = inverse * inverse,
         amplitude = sqrt(inverse) * std::numbers::inv_sqrtpi;
  Scalar p = evaluate(Order ? kHankelP1 : kHankelP0, square),
         q = inverse * evaluate(Order ? kHankelQ1 : kHankelQ0, square);
  Scalar phase = select(x == HUGE_VAL, 0, x), sum = sin(phase) + cos(phase),
         difference = sin(phase) - cos(phase);
  Scalar cosine = Order ? difference : sum, sine = Order ? -sum : difference;
  return {amplitude * (p * cosine - q * sine),
          amplitude * (p * sine + q * cosine)};
}

template <int Order>
static Scalar besselJ(Scalar x) {
  Scalar far = oscillate<Order>(abs(x)).first;
  return select(abs(x) < kFar, nearJ<Order>(x),
                Order ? select(x < 0, -far, far) : far);
}

template <int Order>
static Scalar besselY(Scalar x) {
  constexpr double kFactor = 2 * std::numbers::inv_pi;
  Scalar near = log(x) * nearJ<Order>(x) * kFactor;
  near = Order ? near + x * evaluate(kNearY1, x * x) - kFactor / x
               : near + evaluate(kNearY0, x * x);
  return select(x < kFar, select(x == 0, -HUGE_VAL, near),
                oscillate<Order>(x).second);
}

void addBesselOps(LoweringTable &table) {
  table.add(lowerUnaryInDouble<BesselI0Op, besselI<0, false>>);
  table.add(lowerUnaryInDouble<BesselI1Op, besselI<1, false>>);
  table.add(lowerUnaryInDouble<BesselI0eOp, besselI<0, true>>);
  table.add(lowerUnaryInDouble<BesselI1eOp, besselI<1, true>>);
  table.add(lowerUnaryInDouble<BesselK0Op, besselK<0, false>>);
  table.add(lowerUnaryInDouble<BesselK1Op, besselK<1, false>>);
  table.add(lowerUnaryInDouble<BesselK0eOp, besselK<0, true>>);
  table.add(lowerUnaryInDouble<BesselK1eOp, besselK<1, true>>);
  table.add(lowerUnaryInDouble<BesselJ0Op, besselJ<0>>);
  table.add(lowerUnaryInDouble<BesselJ1Op, besselJ<1>>);
  table.add(lowerUnaryInDouble<BesselY0Op, besselY<0>>);
  table.add(lowerUnaryInDouble<BesselY1Op, besselY<1>>);
}

} // namespace mlir::autodiff::lowering
