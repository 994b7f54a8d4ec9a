//===- Gamma.cpp - The gamma and error functions --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The formulas are those of NIST's Digital Library of Mathematical Functions,
// chapter 5, and for erfinv the variable of Giles, "Approximating the erfinv
// function".
//
//===----------------------------------------------------------------------===//

#include "../Floats.h"
#include "Coefficients.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::autodiff::functions {

using std::numbers::pi;

/// `terms` start at the lowest degree.
static Scalar evaluate(ArrayRef<double> terms, Scalar v) {
  return approx::evaluate(llvm::to_vector(llvm::reverse(terms)), v);
}

Scalar evaluate(const Fit &fit, Scalar v) {
  return evaluate(v.pick(fit), v - fit.origin);
}

static Scalar nearest(Scalar x) { return x.apply<math::RoundEvenOp>(); }

/// `sin(pi t) / pi`, for a `t` of at most 1/2.
static Scalar sinPi(Scalar t) { return t * evaluate(kSinPi, t * t); }

/// `pi / tan(pi x)`.
static Scalar cotPi(Scalar x) {
  Scalar t = x - nearest(x);
  return sinPi(-abs(t) + 0.5) * pi / sinPi(t);
}

Scalar stirlingError(Scalar x) {
  Scalar inverse = 1 / x;
  return inverse * evaluate(kStirling, inverse * inverse);
}

/// For a small argument, the recurrence reduces to `lgamma(2 + t)` with `abs(t)
/// <= 1/2`.
Scalar lgamma(Scalar x) {
  Scalar reflects = x < -0.5, y = select(reflects, -x, x), whole = nearest(y),
         t = y - whole;
  Scalar product =
      select(whole < 1, abs(y) * (y + 1), select(whole < 2, y, y.constant(1)));
  for (double k = 2; k + 1 < kStirlingFrom; ++k)
    product = select(whole > k, product * (t + k), product);
  Scalar isSmall = y < kStirlingFrom,
         logarithm = log(select(isSmall, product, y));
  Scalar small =
      t * evaluate(kNearLgamma, t) + select(whole < 2, -logarithm, logarithm);
  Scalar large = (y - 0.5) * (logarithm - 1) +
                 (stirlingError(y) + (std::log(2 * pi) - 1) / 2);
  Scalar direct = select(isSmall, small, large);
  return select(y == HUGE_VAL, y,
                select(reflects, -(direct + log(abs(y * sinPi(t)))), direct));
}

Scalar lgamma1p(Scalar x) {
  return select(abs(x) < 0.5, x * evaluate(kNearLgamma, x) - log1p(x),
                lgamma(x + 1));
}

Scalar digamma(Scalar x) {
  Scalar reflects = x < -0.5, y = select(reflects, -x + 1, x),
         whole = nearest(y), t = y - whole;
  // The terms of the recurrence are summed as one fraction, to divide only
  // once.
  Scalar above =
      select(whole < 1, -(y * 2 + 1), select(whole < 2, -1, y.constant(0)));
  Scalar below =
      select(whole < 1, y * (y + 1), select(whole < 2, y, y.constant(1)));
  for (double k = 2; k + 1 < kStirlingFrom; ++k) {
    above = select(whole > k, above * (t + k) + below, above);
    below = select(whole > k, below * (t + k), below);
  }
  Scalar inverse = 1 / y, square = inverse * inverse;
  Scalar large =
      log(y) - (inverse * 0.5 + square * evaluate(kFarDigamma, square));
  Scalar direct = select(y < kStirlingFrom,
                         evaluate(kNearDigamma, t) + above / below, large);
  return select(reflects, select(x == nearest(x), NAN, direct - cotPi(x)),
                direct);
}

static Scalar raise(Scalar x, int64_t n) {
  if (n == 1)
    return x;
  Scalar half = raise(x, n / 2);
  return n % 2 ? half * half * x : half * half;
}

/// `n!` times Hurwitz's zeta function of `n + 1`, by Euler and Maclaurin's sum.
static Scalar sumPowers(int64_t n, Scalar x) {
  constexpr int kDirectTerms = 10;
  constexpr double kBernoulli[] = {
      1. / 6,       -1. / 30, 1. / 42,      -1. / 30,     5. / 66,
      -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798, -174611. / 330};
  // Most of the factorial goes inside the powers, which would underflow without
  // it.
  double s = double(n) + 1, factorial = std::tgamma(s),
         root = std::exp2(std::floor(std::log2(factorial) / s));
  SmallVector<double> corrections;
  double rising = 1 / s;
  for (auto [j, bernoulli] : llvm::enumerate(kBernoulli)) {
    double k = 2 * double(j) + 2;
    rising *= (j ? (s + k - 3) * (s + k - 2) : s * s) / (k * (k - 1));
    corrections.push_back(bernoulli * rising);
  }
  Scalar inverse = 1 / (x + kDirectTerms);
  Scalar sum =
      raise(inverse * root, n) * root *
      (inverse * (inverse * evaluate(corrections, inverse * inverse) + 0.5) +
       1 / double(n));
  for (int k = kDirectTerms; k--;)
    sum = sum + raise(root / (x + k), n + 1);
  return sum * (factorial / std::pow(root, s));
}

Scalar polygamma(int64_t n, Scalar x) {
  if (n == 0)
    return digamma(x);
  // Each derivative of c = pi / tan(pi x) is a polynomial in c, as c' = -(pi^2
  // + c^2).
  SmallVector<double> terms = {0, 1};
  for (int64_t order = 0; order < n; ++order) {
    SmallVector<double> next(terms.size() + 1);
    for (size_t power = 1; power < terms.size(); ++power) {
      next[power - 1] -= double(power) * terms[power] * pi * pi;
      next[power + 1] -= double(power) * terms[power];
    }
    terms = next;
  }
  Scalar reflects = x < 0, sum = sumPowers(n, select(reflects, -x + 1, x));
  Scalar atPole = x.constant(n % 2 ? HUGE_VAL : NAN);
  return select(
      reflects,
      select(x == nearest(x), atPole, -sum - evaluate(terms, cotPi(x))),
      n % 2 ? sum : -sum);
}

Scalar erfinv(Scalar x) {
  Scalar w = -log((-x + 1) * (x + 1));
  Scalar ratio =
      select(w < 6.25, evaluate(kNearErfinv, w), evaluate(kFarErfinv, sqrt(w)));
  return x * select(abs(x) == 1, HUGE_VAL, ratio);
}

} // namespace mlir::autodiff::functions
