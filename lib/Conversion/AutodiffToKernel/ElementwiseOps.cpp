//===- ElementwiseOps.cpp - Lowers elementwise ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

namespace mlir::autodiff::lowering {

/// The formula that is one upstream op.
template <typename Op>
static Scalar unary(Scalar x) {
  return x.apply<Op>();
}

static Scalar softplus(Scalar x) {
  return maximum(x, x.constant(0)) + log1p(exp(-abs(x)));
}

static Scalar gelu(Scalar x) {
  return x * 0.5 * unary<math::ErfcOp>(x * -(std::numbers::sqrt2 / 2));
}

static Scalar fmax(Scalar x, Scalar y) {
  return x.isInteger() ? maximum(x, y) : select((y > x) | isNan(x), y, x);
}

static Scalar fmin(Scalar x, Scalar y) {
  return x.isInteger() ? minimum(x, y) : select((y < x) | isNan(x), y, x);
}

static Scalar xlogy(Scalar x, Scalar y) {
  return select((x == 0) & ~isNan(y), 0, x * log(y));
}

static Scalar clamp(Scalar x, Scalar low, Scalar high) {
  return select(x < low, low, select(x > high, high, x));
}

/// Away from zero, neighbouring floats have neighbouring bit patterns.
static Scalar nextAfter(Scalar x, Scalar y) {
  Type integer =
      x.getBuilder().getIntegerType(x.getType().getIntOrFloatBitWidth());
  Scalar bits = x.bitcast(integer), from = x.widen(), to = y.widen();
  Scalar outward = (to > from) == (from > 0);
  Scalar least = (y.bitcast(integer) & x.constant(-0.0).bitcast(integer)) | 1;
  Scalar next = select(from == 0, least, select(outward, bits + 1, bits - 1));
  return select(isNan(from), x,
                select((from == to) | isNan(to), y, next.bitcast(x.getType())));
}

static Value lowerNextAfter(Lowering &b, NextAfterOp op) {
  return b.elementwise(
      op->getOperands(), b.getResultElementType(),
      [](ArrayRef<Scalar> pair) { return nextAfter(pair[0], pair[1]); });
}

static Value lowerDiv(Lowering &b, DivOp op) {
  return b.elementwise(
      op->getOperands(), b.getResultElementType(), [&](ArrayRef<Scalar> pair) {
        Scalar x = pair[0].widen(), y = pair[1].widen();
        if (!x.isInteger())
          return x / y;
        b.check(y != 0, "integer division by zero");
        // The most negative integer divided by -1 must wrap, but the machine's
        // division would trap. A division by -1 is therefore a negation.
        Scalar negates = y == -1;
        return select(negates, -x, x / select(negates | (y == 0), 1, y));
      });
}

static Value lowerPow(Lowering &b, PowOp op) {
  return b.elementwise(
      op->getOperands(), b.getResultElementType(), [&](ArrayRef<Scalar> pair) {
        Scalar x = pair[0].widen(), y = pair[1].widen();
        if (x.isInteger())
          b.check(y >= 0, "cannot raise an integer to the power ",
                  Value(y.to(b.getIndexType())));
        return pow(x, y);
      });
}

static Value lowerNanToNum(Lowering &b, NanToNumOp op) {
  auto type = cast<FloatType>(b.getResultElementType());
  double largest =
      APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
  auto get = [](FloatAttr given, double otherwise) {
    return given ? given.getValueAsDouble() : otherwise;
  };
  return b.elementwise(op.getX(), type, [&](ArrayRef<Scalar> scalars) {
    Scalar x = scalars.front(), wide = x.widen();
    x = select(wide == HUGE_VAL, get(op.getPosinfAttr(), largest), x);
    x = select(wide == -HUGE_VAL, get(op.getNeginfAttr(), -largest), x);
    return select(isNan(wide), get(op.getNanAttr(), 0), x);
  });
}

static Value lowerRatio(Lowering &b, RatioOp op) {
  return b.elementwise(
      op.getTerms(), b.getResultElementType(), [&](ArrayRef<Scalar> scalars) {
        auto terms =
            llvm::map_to_vector(scalars, [](Scalar x) { return x.widen(); });
        return ratio(ArrayRef(terms).drop_back(op.getDivisors()),
                     ArrayRef(terms).take_back(op.getDivisors()));
      });
}

static Value lowerCast(Lowering &b, CastOp op) {
  return b.convert(op.getX(), b.getResultElementType());
}

template <typename Op, int Number>
static Value lowerFill(Lowering &b, Op op) {
  Value scalar = Scalar(b, b.getResultElementType(), Number);
  if (!isa<TensorType>(op.getType()))
    return scalar;
  return b.splat(b.getExtents(op.getX()), scalar);
}

void addElementwiseOps(LoweringTable &table) {
  using S = Scalar;
  table.addFormula<NegOp>([](S x) { return -x; });
  table.addFormula<AbsOp>(abs);
  table.addFormula<SignOp>(sign);
  table.addFormula<ReciprocalOp>([](S x) { return 1 / x; });
  table.addFormula<SquareOp>([](S x) { return x * x; });
  table.addFormula<SqrtOp>(sqrt);
  table.addFormula<RsqrtOp>(rsqrt);
  table.addFormula<ExpOp>(exp);
  table.addFormula<Expm1Op>(expm1);
  table.addFormula<LogOp>(log);
  table.addFormula<Log1pOp>(log1p);
  table.addFormula<SinOp>(sin);
  table.addFormula<CosOp>(cos);
  table.addFormula<TanOp>(tan);
  table.addFormula<AsinOp>(unary<math::AsinOp>);
  table.addFormula<AcosOp>(unary<math::AcosOp>);
  table.addFormula<AtanOp>(unary<math::AtanOp>);
  table.addFormula<SinhOp>(sinh);
  table.addFormula<CoshOp>(cosh);
  table.addFormula<TanhOp>(tanh);
  table.addFormula<SechOp>(sech);
  table.addFormula<AsinhOp>(unary<math::AsinhOp>);
  table.addFormula<AcoshOp>(unary<math::AcoshOp>);
  table.addFormula<AtanhOp>(unary<math::AtanhOp>);
  table.addFormula<ErfOp>(unary<math::ErfOp>);
  table.addFormula<ErfcOp>(unary<math::ErfcOp>);
  table.addFormula<SigmoidOp>(sigmoid);
  table.addFormula<HalfSechOp>(halfSech);
  table.addFormula<SoftplusOp>(softplus);
  table.addFormula<ReluOp>([](S x) { return select(x < 0, 0, x); });
  table.addFormula<GeluOp>(gelu);
  table.addFormula<FloorOp>(unary<math::FloorOp>);
  table.addFormula<CeilOp>(unary<math::CeilOp>);
  table.addFormula<RoundOp>(unary<math::RoundEvenOp>);
  table.addFormula<TruncOp>(unary<math::TruncOp>);
  table.add(lowerNanToNum);
  table.add(lowerCast);
  table.add(lowerFill<ZerosLikeOp, 0>);
  table.add(lowerFill<OnesLikeOp, 1>);

  table.addFormula<AddOp>([](S x, S y) { return x + y; });
  table.addFormula<SubOp>([](S x, S y) { return x - y; });
  table.addFormula<MulOp>([](S x, S y) { return x * y; });
  table.add(lowerDiv);
  table.add(lowerPow);
  table.addFormula<Atan2Op>([](S x, S y) { return x.apply<math::Atan2Op>(y); });
  table.addFormula<HypotOp>(hypot);
  table.addFormula<MaximumOp>(maximum);
  table.addFormula<MinimumOp>(minimum);
  table.addFormula<FmaxOp>(fmax);
  table.addFormula<FminOp>(fmin);
  table.addFormula<MulNoNanOp>(
      [](S x, S y) { return select(y == 0, 0, x * y); });
  table.addFormula<DivNoNanOp>(
      [](S x, S y) { return select(y == 0, 0, x / y); });
  table.addFormula<XlogyOp>(xlogy);
  table.addFormula<LogaddexpOp>(logaddexp);
  table.add(lowerNextAfter);

  table.addFormula<SelectOp>([](S c, S x, S y) { return select(c, x, y); });
  table.addFormula<ClampOp>(clamp);
  table.addFormula<LerpOp>([](S x, S y, S w) { return x + w * (y - x); });
  table.addFormula<AddcmulOp>([](S x, S a, S b, S v) { return x + v * a * b; });
  table.addFormula<AddcdivOp>([](S x, S a, S b, S v) { return x + v * a / b; });
  table.add(lowerRatio);

  table.addFormula<EqOp>([](S x, S y) { return x == y; });
  table.addFormula<NeOp>([](S x, S y) { return x != y; });
  table.addFormula<LtOp>([](S x, S y) { return x < y; });
  table.addFormula<LeOp>([](S x, S y) { return x <= y; });
  table.addFormula<GtOp>([](S x, S y) { return x > y; });
  table.addFormula<GeOp>([](S x, S y) { return x >= y; });
  table.addFormula<IsNanOp>(isNan);
  table.addFormula<IsFiniteOp>(isFinite);
  table.addFormula<LogicalAndOp>([](S x, S y) { return x & y; });
  table.addFormula<LogicalOrOp>([](S x, S y) { return x | y; });
  table.addFormula<LogicalNotOp>([](S x) { return ~x; });
}

} // namespace mlir::autodiff::lowering
