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

#include "Special.h"
#include "autodiff/IR/Ops.h"

#include <numbers>

namespace mlir::autodiff::lowering {

namespace {
struct Dual {
  static Dual fixed(Scalar x) { return {x, x.constant(0)}; }

  Dual operator-() const { return {-value, -slope}; }
  Dual operator+(Dual y) const { return {value + y.value, slope + y.slope}; }
  Dual operator-(Dual y) const { return *this + -y; }
  Dual operator*(Dual y) const {
    return {value * y.value, slope * y.value + value * y.slope};
  }
  Dual operator/(Dual y) const {
    return {value / y.value, (slope - value / y.value * y.slope) / y.value};
  }
  Dual operator+(Scalar y) const { return {value + y, slope}; }
  Dual operator+(double y) const { return {value + y, slope}; }
  Dual operator*(Scalar y) const { return {value * y, slope * y}; }

  Scalar value, slope;
};

using State = SmallVector<Dual>;
} // namespace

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
  Lowering &b = isWanted.getBuilder();
  auto pack = [](Scalar continues, Scalar n, const State &state) {
    Lowering::Values values = {continues, n};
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
  Lowering::Values last = b.loop(
      pack(isWanted, start[0].value.constant(1), start),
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

/// The regularized lower or upper incomplete gamma function, with its
/// derivative in `shape`.
static Dual incompleteGamma(Scalar shape, Scalar x, bool isUpper) {
  Dual a{shape, x.constant(1)}, zero = Dual::fixed(x.constant(0)),
                                one = zero + 1;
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
  Dual upper =
      density /
      iterate(isInside & ~isSmall & ~isBelow,
              {first, first, Dual::fixed(x.constant(0x1p500))},
              [&](Scalar n, const State &state) {
                return continueFraction(state, (a + -n) * n, first + n * 2);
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

/// The regularized incomplete beta function, with its derivative in `b` if
/// `inB`, and otherwise in `a`.
static Dual incompleteBeta(Scalar a, Scalar b, Scalar x, bool inB) {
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
      one = Dual::fixed(x.constant(1));
  Dual p = select(flips, second, first), q = select(flips, first, second);
  Dual part =
      density / p /
      iterate(isInside, {one, one, Dual::fixed(x.constant(0x1p500))},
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
  return select(
      isInside, select(flips, one - part, part),
      select(isValid & ((x == 0) | (x == 1)), Dual::fixed(x), undefined));
}

template <typename Op>
static Value lowerGamma(Lowering &b, Op) {
  return lowerInDouble(b, [](ArrayRef<Scalar> x) {
    Dual result =
        incompleteGamma(x[0], x[1], /*isUpper=*/std::is_same_v<Op, IgammacOp>);
    return std::is_same_v<Op, IgammaSlopeOp> ? result.slope : result.value;
  });
}

static Value lowerBeta(Lowering &b, BetaincOp) {
  return lowerInDouble(b, [](ArrayRef<Scalar> x) {
    return incompleteBeta(x[0], x[1], x[2], /*inB=*/false).value;
  });
}

static Value lowerBetaSlope(Lowering &b, BetaincSlopeOp op) {
  return lowerInDouble(b, [&](ArrayRef<Scalar> x) {
    return incompleteBeta(x[0], x[1], x[2], op.getInB()).slope;
  });
}

void addIncompleteOps(LoweringTable &table) {
  table.add(lowerGamma<IgammaOp>);
  table.add(lowerGamma<IgammacOp>);
  table.add(lowerGamma<IgammaSlopeOp>);
  table.add(lowerBeta);
  table.add(lowerBetaSlope);
}

} // namespace mlir::autodiff::lowering
