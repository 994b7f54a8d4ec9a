//===- Special.cpp - Rules of the special functions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The derivatives are those of NIST's Digital Library of Mathematical
// Functions, chapters 5, 7, 8 and 10. Where a formula divides by zero or
// suffers cancellation, a series replaces it, and the derivatives of that
// series are accurate too. All are evaluated in `f64`, in which the functions
// are computed anyway, so that a narrower type's range and precision do not
// limit them.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "autodiff/Rules/Partials.h"

using namespace mlir;
using namespace mlir::autodiff;

using std::numbers::pi;

static Val inDouble(Val x) { return convert(x, x.getBuilder().getF64Type()); }

/// The sum of `count` terms in powers of `x`. `getRatio(k)` is coefficient `k`
/// over the one before, and the first is 1.
static Val sumSeries(Val x, int count, function_ref<double(double)> getRatio) {
  SmallVector<double> coefficients = {1};
  for (int k = 1; k < count; ++k)
    coefficients.push_back(coefficients.back() * getRatio(k));
  Val sum = x.constant(coefficients.pop_back_val());
  for (double coefficient : llvm::reverse(coefficients))
    sum = sum * x + coefficient;
  return sum;
}

static Val defineSinc(SincOp op, Definition val) {
  Val x = val(op.getX());
  x = x.isComplex() ? x : inDouble(x);
  Val isSmall = abs(x) < 0.3, far = select(isSmall, 1, x);
  Val series = sumSeries(square(pi * select(isSmall, x, 0)), 11,
                         [](double k) { return -1 / (2 * k * (2 * k + 1)); });
  if (x.isComplex())
    return select(isSmall, series, sin(pi * far) / (pi * far));
  // Subtracting the nearest integer first keeps the zeros of the sine exact.
  Val whole = far.create<RoundOp>(far), sine = sin(pi * (far - whole));
  Val isEven = eq(trunc(0.5 * whole), 0.5 * whole);
  return convertLike(
      select(isSmall, series, select(isEven, sine, -sine) / (pi * far)),
      op.getX());
}

//===----------------------------------------------------------------------===//
// Bessel functions
//===----------------------------------------------------------------------===//

/// `out / x`, where `out` is J1 (for a `sign` of -1) or I1, times `scale`.
static Val overX(Val x, Val out, double sign,
                 function_ref<Val(Val)> scale = nullptr) {
  Val isSmall = abs(x) < 0.5, near = select(isSmall, x, 0);
  Val series = 0.5 * sumSeries(square(near), 8, [&](double k) {
                 return sign / (4 * k * (k + 1));
               });
  return select(isSmall, scale ? series * scale(near) : series,
                out / select(isSmall, 1, x));
}

/// The derivative of the scaled Bessel function I (for a `sign` of -1) or K of
/// `order`. For large arguments `difference` suffers cancellation, so the
/// derivative of the asymptotic series replaces it.
static Val getScaledSlope(Val x, int order, double sign, Val difference) {
  Val isFar = (sign < 0 ? abs(x) : x) > 25,
      inverse = 1 / select(isFar, abs(x), 1);
  Val series = sumSeries(inverse, 22, [&](double k) {
    return sign * (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k) *
           (2 * k + 1) / (2 * k - 1);
  });
  Val far = series * inverse * sqrt(inverse) *
            (-0.5 * std::sqrt(sign < 0 ? 0.5 / pi : 0.5 * pi));
  return select(isFar, sign < 0 && order == 0 ? autodiff::sign(x) * far : far,
                difference);
}

static void attachBesselRules(MLIRContext &context) {
  attachPartials<BesselJ0Op>(
      context, [](Val x) { return -x.create<BesselJ1Op>(inDouble(x)); });
  attachPartials<BesselY0Op>(
      context, [](Val x) { return -x.create<BesselY1Op>(inDouble(x)); });
  attachPartials<BesselI0Op>(
      context, [](Val x) { return x.create<BesselI1Op>(inDouble(x)); });
  attachPartials<BesselK0Op>(
      context, [](Val x) { return -x.create<BesselK1Op>(inDouble(x)); });
  attachPartials<BesselJ1Op>(context, [](Val narrow) {
    Val x = inDouble(narrow);
    return x.create<BesselJ0Op>(x) - overX(x, x.create<BesselJ1Op>(x), -1);
  });
  attachPartials<BesselI1Op>(context, [](Val narrow) {
    Val x = inDouble(narrow), even = x.create<BesselI0Op>(x);
    return even -
           select(isFinite(even), overX(x, x.create<BesselI1Op>(x), 1), 0);
  });
  attachPartials<BesselY1Op>(context, [](Val narrow) {
    Val x = inDouble(narrow);
    return select(eq(x, 0), partials::infinity,
                  x.create<BesselY0Op>(x) - x.create<BesselY1Op>(x) / x);
  });
  attachPartials<BesselK1Op>(context, [](Val narrow) {
    Val x = inDouble(narrow);
    return -(x.create<BesselK0Op>(x) + x.create<BesselK1Op>(x) / x);
  });

  attachPartials<BesselI0eOp>(context, [](Val narrow) {
    Val x = inDouble(narrow);
    return getScaledSlope(x, 0, -1,
                          x.create<BesselI1eOp>(x) -
                              sign(x) * x.create<BesselI0eOp>(x));
  });
  attachPartials<BesselI1eOp>(context, [](Val narrow) {
    Val x = inDouble(narrow), out = x.create<BesselI1eOp>(x);
    Val ratio = overX(x, out, 1, [](Val near) { return exp(-abs(near)); });
    return getScaledSlope(x, 1, -1,
                          x.create<BesselI0eOp>(x) - ratio - sign(x) * out);
  });
  attachPartials<BesselK0eOp>(context, [](Val narrow) {
    Val x = inDouble(narrow);
    return getScaledSlope(
        x, 0, 1,
        select(eq(x, 0), -partials::infinity,
               x.create<BesselK0eOp>(x) - x.create<BesselK1eOp>(x)));
  });
  attachPartials<BesselK1eOp>(context, [](Val narrow) {
    Val x = inDouble(narrow), out = x.create<BesselK1eOp>(x);
    return getScaledSlope(
        x, 1, 1,
        select(eq(x, 0), -partials::infinity, out * (1 - 1 / x)) -
            x.create<BesselK0eOp>(x));
  });
}

//===----------------------------------------------------------------------===//
// Incomplete functions
//===----------------------------------------------------------------------===//

static Val lgamma(Val x) { return x.create<LgammaOp>(x); }
static Val digamma(Val x) { return x.create<DigammaOp>(x); }
static Val log1p(Val x) { return x.create<Log1pOp>(x); }

/// `x^(a - 1) * exp(logarithm)`. At `x` = 0 it uses `pow`, which has
/// derivatives there, instead of `exp` and `log`.
static Val timesPower(Val x, Val a, Val logarithm) {
  Val isZero = eq(x, 0);
  return pow(select(isZero, x, 1), a - 1) *
         exp((a - 1) * log(partials::nonzero(x)) + logarithm);
}

/// The gamma and beta densities are computed in `f64`, since their large terms
/// cancel.
static Val gammaDensity(Val a, Val x) {
  Val isEnd = eq(x, partials::infinity);
  x = select(isEnd, 1, inDouble(x));
  return select(isEnd, 0, timesPower(x, inDouble(a), -x - lgamma(inDouble(a))));
}

static Val betaDensity(Val a, Val b, Val x) {
  a = inDouble(a), b = inDouble(b), x = inDouble(x);
  Val isOne = eq(x, 1), logarithm = (b - 1) * log1p(-select(isOne, 0, x)) +
                                    lgamma(a + b) - lgamma(a) - lgamma(b);
  return pow(select(isOne, 1 - x, 1), b - 1) * timesPower(x, a, logarithm);
}

/// The rule of `igamma_slope` and `betainc_slope`. They are differentiable only
/// in their last operand, `x`, with the derivative `slope`.
static LogicalResult reverseSlope(Operation *op, Pullback &pullback,
                                  StringRef function, Val slope) {
  if (llvm::any_of(op->getOperands().drop_back(),
                   [&](Value shape) { return pullback.isActive(shape); }))
    return emitError(op->getLoc())
           << "the derivative of 'autodiff." << function
           << "' in a shape parameter cannot be differentiated in one again";
  Partials each(op->getNumOperands() - 1, 0);
  each.push_back(slope);
  pullback.accumulatePartials(each);
  return success();
}

static void attachIncompleteRules(MLIRContext &context) {
  attachPartials<IgammaOp>(context, [](Val a, Val x) {
    return Partials{x.create<IgammaSlopeOp>(inDouble(a), inDouble(x)),
                    gammaDensity(a, x)};
  });
  attachPartials<IgammacOp>(context, [](Val a, Val x) {
    return Partials{-x.create<IgammaSlopeOp>(inDouble(a), inDouble(x)),
                    -gammaDensity(a, x)};
  });
  attachPartials<BetaincOp>(context, [](Val a, Val b, Val x) {
    a = inDouble(a), b = inDouble(b), x = inDouble(x);
    return Partials{x.create<BetaincSlopeOp>(a, b, x),
                    x.create<BetaincSlopeOp>(a, b, x, /*in_b=*/true),
                    betaDensity(a, b, x)};
  });
  attachRule<IgammaSlopeOp>(context, [](IgammaSlopeOp op, Pullback &pullback) {
    Val a = inDouble(pullback(op.getA())), x = inDouble(pullback(op.getX()));
    return reverseSlope(op, pullback, "igamma",
                        mulNoNan(log(x) - digamma(a), gammaDensity(a, x)));
  });
  attachRule<BetaincSlopeOp>(context, [](BetaincSlopeOp op,
                                         Pullback &pullback) {
    Val a = inDouble(pullback(op.getA())), b = inDouble(pullback(op.getB())),
        x = inDouble(pullback(op.getX()));
    Val own = op.getInB() ? log1p(-x) - digamma(b) : log(x) - digamma(a);
    return reverseSlope(op, pullback, "betainc",
                        mulNoNan(own + digamma(a + b), betaDensity(a, b, x)));
  });
}

void autodiff::attachSpecialRules(MLIRContext &context) {
  attachBesselRules(context);
  attachIncompleteRules(context);
  attachDefinition<SincOp>(context, Call<defineSinc>());
  attachPartials<ErfinvOp>(context, [](Val x) {
    return 0.5 / std::numbers::inv_sqrtpi *
           exp(square(x.create<ErfinvOp>(inDouble(x))));
  });
  attachPartials<LgammaOp>(context, [](Val x) { return digamma(inDouble(x)); });
  attachPartials<DigammaOp>(
      context, [](Val x) { return x.create<PolygammaOp>(inDouble(x), 1); });
  attachRule<PolygammaOp>(context, [](PolygammaOp op, Pullback &pullback) {
    Val x = inDouble(pullback(op.getX()));
    pullback.accumulatePartials(
        Partial(x.create<PolygammaOp>(x, op.getN() + 1)));
  });
  attachRule<LogitOp>(context, [](LogitOp op, Pullback &pullback) {
    Val x = pullback.getWide(op.getX());
    if (!op.getEpsAttr())
      return pullback.accumulatePartials(over(1, x * (1 - x)));
    double eps = op.getEpsAttr().getValueAsDouble();
    Val isClamped = (x < eps) | (x > 1 - eps),
        inside = select(isClamped, 0.5, x);
    pullback.accumulatePartials(
        where(~isClamped, over(1, inside * (1 - inside))));
  });
}
