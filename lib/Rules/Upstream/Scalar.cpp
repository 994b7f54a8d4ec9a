//===- Scalar.cpp - Rules for arith, math and complex ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "UpstreamRules.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Rules/Partials.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::partials;

/// Whether `op` picks one of two whole values, whose shapes may then differ.
static bool picksWhole(arith::SelectOp op) {
  return !isa<TensorType>(op.getCondition().getType());
}

static void selectRule(arith::SelectOp op, Pullback &pullback) {
  if (!picksWhole(op))
    return pullback.accumulatePartials(ofSelect(pullback(op.getCondition())));
  ImplicitLocOpBuilder &b = pullback.getBuilder();
  Value condition = op.getCondition(), dout = pullback.getCotangent();
  if (Value x = op.getTrueValue(); pullback.isActive(x))
    pullback.accumulate(
        x, arith::SelectOp::create(b, condition, dout, pullback.buildZeros(x)));
  if (Value y = op.getFalseValue(); pullback.isActive(y))
    pullback.accumulate(
        y, arith::SelectOp::create(b, condition, pullback.buildZeros(y), dout));
}

static void selectExtents(arith::SelectOp op, ExtentAnalysis &extents) {
  Shape x = extents.get(op.getTrueValue()), y = extents.get(op.getFalseValue());
  if (!picksWhole(op)) {
    extents.assumeEqual(x, y);
    extents.assumeEqual(x, extents.get(op.getCondition()));
  }
  SmallVector<std::optional<Extent>> shared;
  for (auto [a, b] : llvm::zip_equal(x, y))
    shared.push_back(extents.areEqual(a, b) ? std::optional(a) : std::nullopt);
  extents.setPartly(op, shared);
}

void upstream::attachArithRules(MLIRContext &context) {
  attachLinearity<Linear::Moves, arith::SelectOp>(context);
  attachNoGradient<arith::ConstantOp, arith::SIToFPOp, arith::UIToFPOp>(
      context);
  attachPartials<arith::NegFOp>(context, ofNeg);
  attachPartials<arith::AddFOp>(context, ofAdd);
  attachPartials<arith::SubFOp>(context, ofSub);
  attachPartials<arith::MulFOp>(context, ofMul);
  attachPartials<arith::DivFOp>(context, ofDiv);
  // `trunc(x / y)` is off by one where the quotient rounds to an integer.
  attachPartials<arith::RemFOp>(context, [](Val x, Val y, Val out) {
    return Partials{1, x.create<RoundOp>((out - x) / y)};
  });
  attachPartials<arith::MaximumFOp>(context, ofMaximum);
  attachPartials<arith::MinimumFOp>(context, ofMinimum);
  attachPartials<arith::MaxNumFOp>(context, ofFmax);
  attachPartials<arith::MinNumFOp>(context, ofFmin);
  attachPartials<arith::ExtFOp, arith::TruncFOp>(context, ofCast);
  attachRule<arith::SelectOp>(
      context,
      [](arith::SelectOp op, Pullback &pullback) { selectRule(op, pullback); });
  attachExtents<arith::SelectOp>(
      context, [](arith::SelectOp op, ExtentAnalysis &extents) {
        selectExtents(op, extents);
      });
}

/// The derivative of `x` to the integer power `n`. It is 0 wherever `n` is 0.
template <typename PowerOp>
static constexpr auto ofIntegerPower = [](Val x, Val n) {
  auto raise = [&](Val exponent) {
    return x.create<PowerOp>(x.getType(), x, exponent,
                             arith::FastMathFlagsAttr());
  };
  // The power is split into two factors, each of which fits the type if the
  // gradient does.
  Val lower = select(eq(n, 0), n, n - 1),
      half = lower.create<DivOp>(lower, lower.constant(2));
  return monotonic(times(times(raise(half), raise(lower - half)),
                         convert(n, x.getElementType())));
};

void upstream::attachMathRules(MLIRContext &context) {
  using std::numbers::ln2, std::numbers::log10e, std::numbers::log2e;
  attachNoGradient<math::CeilOp, math::FloorOp, math::RoundOp,
                   math::RoundEvenOp, math::TruncOp>(context);
  attachPartials<math::AbsFOp>(context, ofAbs);
  attachPartials<math::CopySignOp>(
      context, [](Val x, Val y, Val out) { return sign(x) * sign(out); },
      onlyOperands<0>);
  attachPartials<math::ClampFOp>(context, ofClamp);
  attachPartials<math::FmaOp>(context,
                              [](Val x, Val y) { return Partials{y, x, 1}; });

  attachPartials<math::SqrtOp>(context, ofSqrt);
  attachPartials<math::RsqrtOp>(context, ofRsqrt);
  attachPartials<math::CbrtOp>(
      context, [](Val x, Val out) { return over(1, 3 * square(out)); });
  attachPartials<math::PowFOp>(context, ofPow);
  attachPartials<math::FPowIOp>(context, ofIntegerPower<math::FPowIOp>);
  attachPartials<math::ExpOp>(context, ofExp);
  attachPartials<math::Exp2Op>(context, [](Val x) {
    return squared(x.create<math::Exp2Op>(0.5 * x), ln2);
  });
  attachPartials<math::ExpM1Op>(context, ofExpm1);
  attachPartials<math::LogOp>(context, ofLog);
  attachPartials<math::Log2Op>(context, [](Val x) { return over(log2e, x); });
  attachPartials<math::Log10Op>(context, [](Val x) { return over(log10e, x); });
  attachPartials<math::Log1pOp>(context, ofLog1p);

  attachPartials<math::SinOp>(context, ofSin);
  attachPartials<math::CosOp>(context, ofCos);
  attachRule<math::SincosOp>(context, [](math::SincosOp op,
                                         Pullback &pullback) {
    Value x = op.getOperand();
    auto add = [&](Value result, Val slope) {
      if (pullback.hasCotangent(result))
        pullback.accumulate(
            x, convert(widenCotangent(pullback.getCotangent(result)) * slope,
                       getElementTypeOrSelf(x)));
    };
    add(op.getSin(), pullback.getWide(op.getCos()));
    add(op.getCos(), -pullback.getWide(op.getSin()));
  });
  attachPartials<math::TanOp>(context, ofTan);
  attachPartials<math::AsinOp>(context, ofAsin);
  attachPartials<math::AcosOp>(context, ofAcos);
  attachPartials<math::AtanOp>(context, ofAtan);
  attachPartials<math::Atan2Op>(context, ofAtan2);
  attachPartials<math::SinhOp>(context, ofSinh);
  attachPartials<math::CoshOp>(context, ofCosh);
  attachPartials<math::TanhOp>(context, ofTanh);
  attachPartials<math::AsinhOp>(context, ofAsinh);
  attachPartials<math::AcoshOp>(context, ofAcosh);
  attachPartials<math::AtanhOp>(context, ofAtanh);
  attachPartials<math::ErfOp>(context, ofErf);
  attachPartials<math::ErfcOp>(context, ofErfc);
}

void upstream::attachComplexRules(MLIRContext &context) {
  attachNoGradient<complex::ConstantOp>(context);
  attachPartials<complex::CreateOp>(context, ofComplex);
  attachPartials<complex::ReOp>(context, ofReal);
  attachPartials<complex::ImOp>(context, ofImag);
  attachPartials<complex::ConjOp>(context, ofConj);
  attachPartials<complex::AbsOp>(context, ofAbs);
  attachPartials<complex::AngleOp>(context, ofAngle);
  attachPartials<complex::SignOp>(context, ofSign);

  attachPartials<complex::NegOp>(context, ofNeg);
  attachPartials<complex::AddOp>(context, ofAdd);
  attachPartials<complex::SubOp>(context, ofSub);
  attachPartials<complex::MulOp>(context, ofMul);
  attachPartials<complex::DivOp>(context, ofDiv);

  attachPartials<complex::SqrtOp>(context, ofSqrt);
  attachPartials<complex::RsqrtOp>(context, ofRsqrt);
  attachPartials<complex::PowOp>(context, ofPow);
  attachPartials<complex::PowiOp>(context, ofIntegerPower<complex::PowiOp>);
  attachPartials<complex::ExpOp>(context, ofExp);
  attachPartials<complex::Expm1Op>(context, ofExpm1);
  attachPartials<complex::LogOp>(context, ofLog);
  attachPartials<complex::Log1pOp>(context, ofLog1p);

  attachPartials<complex::SinOp>(context, ofSin);
  attachPartials<complex::CosOp>(context, ofCos);
  attachPartials<complex::TanOp>(context, ofTan);
  attachPartials<complex::TanhOp>(context, ofTanh);
  attachPartials<complex::Atan2Op>(context, [](Val y, Val x) {
    Val iy = makeComplex(-imag(y), real(y));
    return Partials{over(over(x, x + iy), x - iy),
                    over(over(-y, x + iy), x - iy)};
  });
}
