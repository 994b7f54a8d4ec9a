//===- Elementwise.cpp - Rules of the elementwise ops ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "autodiff/Rules/Partials.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::partials;

/// The standard normal distribution function.
static Val normalCdf(Val x) {
  return 0.5 * x.create<ErfcOp>(x * (-std::numbers::sqrt2 / 2));
}

/// `sigmoid(x)`, as a derivative.
static Partial splitSigmoid(Val x) {
  return splitExponential(sigmoid, x, x < -kFarExponent, 1);
}

static void reverseRatio(RatioOp op, Pullback &pullback) {
  auto terms = llvm::map_to_vector(
      op.getTerms(), [&](Value term) { return pullback.getWide(term); });
  size_t numFactors = terms.size() - op.getDivisors();
  Partials partials;
  for (size_t own : llvm::seq(terms.size())) {
    Partial partial = own < numFactors ? Partial(1) : over(-1, terms[own]);
    for (auto [i, term] : llvm::enumerate(terms))
      if (i >= numFactors)
        partial = over(partial, term);
      else if (i != own)
        partial = times(partial, term);
    partials.push_back(partial);
  }
  pullback.accumulatePartials(partials);
}

static Val halfSech(Val x) { return x.create<HalfSechOp>(x); }

static void attachUnaryRules(MLIRContext &context) {
  attachPartials<NegOp>(context, ofNeg);
  attachPartials<AbsOp>(context, ofAbs);
  attachPartials<SignOp>(context, ofSign);
  attachPartials<ReciprocalOp>(context, ofReciprocal);
  attachPartials<SquareOp>(context, ofSquare);
  attachPartials<SqrtOp>(context, ofSqrt);
  attachPartials<RsqrtOp>(context, ofRsqrt);
  attachPartials<ExpOp>(context, ofExp);
  attachPartials<Expm1Op>(context, ofExpm1);
  attachPartials<LogOp>(context, ofLog);
  attachPartials<Log1pOp>(context, ofLog1p);
  attachPartials<SinOp>(context, ofSin);
  attachPartials<CosOp>(context, ofCos);
  attachPartials<TanOp>(context, ofTan);
  attachPartials<AsinOp>(context, ofAsin);
  attachPartials<AcosOp>(context, ofAcos);
  attachPartials<AtanOp>(context, ofAtan);
  attachPartials<SinhOp>(context, ofSinh);
  attachPartials<CoshOp>(context, ofCosh);
  attachPartials<TanhOp>(context, ofTanh);
  attachPartials<AsinhOp>(context, ofAsinh);
  attachPartials<AcoshOp>(context, ofAcosh);
  attachPartials<AtanhOp>(context, ofAtanh);
  attachPartials<ErfOp>(context, ofErf);
  attachPartials<ErfcOp>(context, ofErfc);
  attachPartials<CastOp>(context, ofCast);
  attachPartials<SechOp>(context, [](Val x, Val out) {
    if (x.isComplex())
      return times(-out, tanh(x));
    return times(splitExponential(sech, x, abs(x) > kFarExponent, 2), -tanh(x));
  });
  // `out * (1 - out)` would cancel where `out` is saturated.
  attachPartials<SigmoidOp>(context,
                            [](Val x) { return squared(halfSech(x)); });
  attachPartials<HalfSechOp>(context, [](Val x) {
    return times(splitExponential(halfSech, x, abs(x) > 2 * kFarExponent, 1),
                 -0.5 * tanh(0.5 * x));
  });
  attachPartials<SoftplusOp>(context, [](Val x) { return splitSigmoid(x); });
  // This tests the result, so that `x` need not be saved. A NaN lets `dout`
  // through.
  attachRule<ReluOp>(context, [](ReluOp op, Pullback &pullback) {
    pullback.accumulatePartials(where(ne(pullback(op), 0)));
  });
  attachPartials<NanToNumOp>(context, [](Val x) { return where(isFinite(x)); });
  attachNoGradient<CeilOp, FloorOp, OnesLikeOp, RoundOp, TruncOp, ZerosLikeOp>(
      context);

  attachPartials<GeluOp>(context, [](Val x) {
    constexpr double peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return normalCdf(x) + x * (peak * exp(-0.5 * square(x)));
  });
}

static void attachBinaryRules(MLIRContext &context) {
  attachPartials<AddOp>(context, ofAdd);
  attachPartials<SubOp>(context, ofSub);
  attachPartials<MulOp>(context, ofMul);
  attachPartials<DivOp>(context, ofDiv);
  attachPartials<PowOp>(context, ofPow);
  attachPartials<Atan2Op>(context, ofAtan2);
  attachPartials<HypotOp>(context, ofHypot);
  attachPartials<MaximumOp>(context, ofMaximum);
  attachPartials<MinimumOp>(context, ofMinimum);
  attachPartials<FmaxOp>(context, ofFmax);
  attachPartials<FminOp>(context, ofFmin);
  attachPartials<NextAfterOp>(context, ofIdentity, onlyOperands<0>);

  attachPartials<MulNoNanOp>(context, [](Val x, Val y) {
    Val counts = ne(y, 0) | isFinite(x);
    return Partials{where(counts, y), select(counts, x, 0)};
  });
  attachPartials<DivNoNanOp>(context, [](Val x, Val y) {
    Val divides = ne(y, 0), divisor = nonzero(y);
    return Partials{
        where(divides, over(1, divisor)),
        where(divides,
              over(over(times(-1, select(divides, x, 0)), divisor), divisor))};
  });
  attachPartials<XlogyOp>(context, [](Val x, Val y) {
    Val undefined = eq(x, 0) & (y <= 0), safe = select(undefined, 1, y);
    return Partials{log(safe), where(~undefined, over(x, safe))};
  });
  // `exp(x - out)` would lose the difference of two large operands.
  attachPartials<LogaddexpOp>(context, [](Val x, Val y) {
    Val lead = select(eq(x, y) & ~isFinite(x), 0, x - y);
    return Partials{where(ne(x, -infinity), splitSigmoid(lead)),
                    where(ne(y, -infinity), splitSigmoid(-lead))};
  });
}

void autodiff::attachElementwiseRules(MLIRContext &context) {
  attachUnaryRules(context);
  attachBinaryRules(context);
  attachPartials<SelectOp>(context, ofSelect);
  attachPartials<ClampOp>(context, ofClamp);
  attachPartials<LerpOp>(context, [](Val start, Val end, Val weight) {
    return Partials{1 - weight, weight, end - start};
  });
  attachPartials<AddcmulOp>(context, [](Val x, Val a, Val b, Val value) {
    return Partials{1, times(value, b), times(value, a), times(a, b)};
  });
  attachPartials<AddcdivOp>(context, [](Val x, Val a, Val b, Val value) {
    return Partials{1, over(value, b),
                    over(over(times(times(-1, value), a), b), b), over(a, b)};
  });
  attachRule<RatioOp>(context, Call<reverseRatio>());
}
