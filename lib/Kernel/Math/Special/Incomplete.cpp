//===- Incomplete.cpp - Incomplete gamma and beta functions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These functions sum a series or a continued fraction until it converges:
// 8.7.1, 8.9.2 and 8.17.22 of NIST's Digital Library of Mathematical Functions.
// They compute on dual numbers, which carry the derivative in one shape
// parameter, as Moore (1982) does for the incomplete gamma function.
//
//===----------------------------------------------------------------------===//

#include "Fits.h"
#include "autodiff/Support/Builders.h"

#include <numbers>

namespace mlir::autodiff::functions {

static Dual fixed(Scalar x) { return {x, x.constant(0)}; }

static Dual operator-(Dual x) { return {-x.value, -x.slope}; }
static Dual operator+(Dual x, Dual y) {
  return {x.value + y.value, x.slope + y.slope};
}
static Dual operator-(Dual x, Dual y) { return x + -y; }
static Dual operator*(Dual x, Dual y) {
  return {x.value * y.value, x.slope * y.value + x.value * y.slope};
}
static Dual operator/(Dual x, Dual y) {
  return {x.value / y.value, (x.slope - x.value / y.value * y.slope) / y.value};
}
static Dual operator+(Dual x, Scalar::Operand y) {
  return {x.value + y, x.slope};
}
static Dual operator*(Dual x, Scalar y) { return {x.value * y, x.slope * y}; }

using State = SmallVector<Dual>;

/// The number of steps grows as the square root of the parameters, so this
/// limit suffices for parameters up to about 1e12.
static constexpr double kMostSteps = 1e7;

static Dual exp(Dual x) { return {exp(x.value), exp(x.value) * x.slope}; }

static Dual select(Scalar condition, Dual x, Dual y) {
  return {select(condition, x.value, y.value),
          select(condition, x.slope, y.slope)};
}

/// Applies `step(n, state)` for `n` = 1, 2, ... until `state[0]` converges, and
/// returns that. No step runs unless `isWanted` holds.
static Dual iterate(Scalar isWanted, const State &start,
                    function_ref<State(Scalar, const State &)> step) {
  ScalarBuilder &b = isWanted.getBuilder();
  auto pack = [](Scalar continues, Scalar n, const State &state) {
    SmallVector<Value> values = {continues, n};
    for (Dual x : state)
      values.append({x.value, x.slope});
    return values;
  };
  auto unpack = [&](ValueRange values) {
    State state;
    for (size_t i = 2; i < values.size(); i += 2)
      state.push_back({{b, values[i]}, {b, values[i + 1]}});
    return state;
  };
  SmallVector<Value> last = buildWhile(
      b, pack(isWanted, start[0].value.constant(1), start),
      [](ValueRange values) { return values[0]; },
      [&](ValueRange values) {
        Scalar n(b, values[1]);
        State before = unpack(values), after = step(n, before);
        Dual change = after[0] - before[0];
        Scalar moves =
            (abs(change.value) > abs(after[0].value) * 0x1p-50) |
            (abs(change.slope) >
             (abs(after[0].slope) + abs(after[0].value) * 0x1p-10) * 0x1p-50);
        after[0].value = select(n > kMostSteps, NAN, after[0].value);
        return pack(moves, n + 1, after);
      });
  return unpack(last)[0];
}

/// One step of Lentz's method for `... + above / (below + ...)`.
static State continueFraction(const State &state, Dual above, Dual below) {
  auto avoidZero = [](Dual x) {
    return Dual{select(x.value == 0, 0x1p-200, x.value), x.slope};
  };
  Dual c = avoidZero(below + above / state[1]),
       d = avoidZero(below + above / state[2]);
  return {state[0] * (c / d), c, d};
}

/// `log(x^a exp(-x) / gamma(a))`. For a large `a`, the formula is rearranged so
/// that the large terms cancel analytically.
static Scalar logDensity(Scalar a, Scalar x) {
  Scalar excess = (x - a) / a,
         ratio = select(excess > -0.5, log1p(excess), log(x) - log(a));
  return select(a < kStirlingFrom, a * log(x) - x - lgamma(a),
                a * (ratio - excess) +
                    log(a * (std::numbers::inv_pi / 2)) * 0.5 -
                    stirlingError(a));
}

Dual incompleteGamma(Scalar shape, Scalar x, bool isUpper) {
  Dual a{shape, x.constant(1)}, zero = fixed(x.constant(0)), one = zero + 1;
  Scalar isInside = (shape > 0) & (x > 0) & isFinite(shape) & isFinite(x);
  Scalar isSmall = x < 1, isBelow = x < shape;

  // The alternating series keeps the upper function's digits where `a` is
  // small.
  Dual tail = a * iterate(isInside & isSmall, {zero, one},
                          [&](Scalar n, const State &state) -> State {
                            Dual term = state[1] * (-x / n);
                            return {state[0] + term / (a + n), term};
                          });
  Dual exponent{shape * log(x) - lgamma1p(shape), log(x) - digamma(shape + 1)},
      power = exp(exponent);
  Dual small = isUpper
                   ? -Dual{expm1(exponent.value), power.slope} - power * tail
                   : power * (tail + 1);

  Dual density = exp(Dual{logDensity(shape, x), log(x) - digamma(shape)});
  Dual lower = density / a *
               iterate(isInside & ~isSmall & isBelow, {one, one},
                       [&](Scalar n, const State &state) -> State {
                         Dual term = state[1] * x / (a + n);
                         return {state[0] + term, term};
                       });
  Dual first = -a + x + 1;
  Dual upper = density / iterate(isInside & ~isSmall & ~isBelow,
                                 {first, first, fixed(x.constant(0x1p500))},
                                 [&](Scalar n, const State &state) {
                                   return continueFraction(state, (a + -n) * n,
                                                           first + n * 2);
                                 });
  Dual large = isUpper ? select(isBelow, one - lower, upper)
                       : select(isBelow, lower, one - upper);

  Scalar isNone =
      ((x == 0) & (shape > 0)) | ((shape == HUGE_VAL) & (x >= 0) & isFinite(x));
  Scalar isAll = ((shape == 0) & (x > 0)) |
                 ((x == HUGE_VAL) & (shape >= 0) & isFinite(shape));
  Dual undefined{x.constant(NAN), x.constant(NAN)},
      whole = isUpper ? zero : one;
  // At a = 0 the derivative is not 0. It is not computed, and is given as NaN.
  whole.slope = select(isFinite(x), undefined.slope, zero.slope);
  return select(
      isInside, select(isSmall, small, large),
      select(isNone, isUpper ? one : zero, select(isAll, whole, undefined)));
}

Dual incompleteBeta(Scalar a, Scalar b, Scalar x, bool inB) {
  Scalar total = a + b, y = -x + 1,
         isValid = (a > 0) & (b > 0) & isFinite(total);
  Scalar isInside = isValid & (x > 0) & (x < 1);
  Dual density = exp(Dual{logDensity(a, total * x) + logDensity(b, total * y) -
                              logDensity(total, total),
                          (inB ? log1p(-x) - digamma(b) : log(x) - digamma(a)) +
                              digamma(total)});
  // Above the mean, the continued fraction of the complement converges faster.
  Scalar flips = x * (total + 2) > a + 1, z = select(flips, y, x);
  Dual first{a, x.constant(!inB)}, second{b, x.constant(inB)},
      one = fixed(x.constant(1));
  Dual p = select(flips, second, first), q = select(flips, first, second);
  Dual part =
      density / p /
      iterate(isInside, {one, one, fixed(x.constant(0x1p500))},
              [&](Scalar n, const State &state) {
                Scalar m = n - 1;
                Dual middle = p + (m * 2 + 1);
                State odd = continueFraction(
                    state, (p + m) / (p + m * 2) * (p + q + m) / middle * -z,
                    one);
                return continueFraction(
                    odd, (q + -n) / middle / (middle + 1) * (n * z), one);
              });
  Dual undefined{x.constant(NAN), x.constant(NAN)};
  return select(isInside, select(flips, one - part, part),
                select(isValid & ((x == 0) | (x == 1)), fixed(x), undefined));
}

} // namespace mlir::autodiff::functions
