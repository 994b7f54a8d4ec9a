//===- SpecialOps.cpp - Lowering special functions ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Kernel/Math/Special.h"

namespace mlir::autodiff::lowering {

/// Lowers an elementwise op by a formula on `f64`, so that a narrower result is
/// rounded once.
static Value lowerInDouble(Lowering &b,
                           function_ref<Scalar(ArrayRef<Scalar>)> formula) {
  b.precision = b.getResultElementType();
  return b.elementwise(
      b.getOp()->getOperands(), b.precision, [&](ArrayRef<Scalar> operands) {
        return formula(llvm::map_to_vector(
            operands, [&](Scalar x) { return x.to(b.getF64Type()); }));
      });
}

template <typename Op, auto Function, auto... Parameters>
static Value lowerSpecial(Lowering &b, Op) {
  return lowerInDouble(
      b, [](ArrayRef<Scalar> x) { return Function(x[0], Parameters...); });
}

static Value lowerPolygamma(Lowering &b, PolygammaOp op) {
  return lowerInDouble(
      b, [&](ArrayRef<Scalar> x) { return polygamma(op.getN(), x[0]); });
}

static Value lowerLogit(Lowering &b, LogitOp op) {
  return lowerInDouble(b, [&](ArrayRef<Scalar> operands) {
    Scalar x = operands[0];
    if (FloatAttr eps = op.getEpsAttr())
      x = minimum(maximum(x, x.constant(eps.getValueAsDouble())),
                  x.constant(1 - eps.getValueAsDouble()));
    // The logit is odd about 1/2, and `2 x - 1` is exact where it is small.
    Scalar difference = x * 2 - 1;
    return select(x < 0x1p-60, log(x),
                  log1p(abs(difference) / minimum(x, -x + 1)) *
                      sign(difference));
  });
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

void addSpecialOps(LoweringTable &table) {
  table.add(lowerSpecial<LgammaOp, lgamma>);
  table.add(lowerSpecial<DigammaOp, digamma>);
  table.add(lowerSpecial<ErfinvOp, erfinv>);
  table.add(lowerPolygamma);
  table.add(lowerLogit);

  table.add(lowerSpecial<BesselI0Op, besselI, 0, false>);
  table.add(lowerSpecial<BesselI1Op, besselI, 1, false>);
  table.add(lowerSpecial<BesselI0eOp, besselI, 0, true>);
  table.add(lowerSpecial<BesselI1eOp, besselI, 1, true>);
  table.add(lowerSpecial<BesselK0Op, besselK, 0, false>);
  table.add(lowerSpecial<BesselK1Op, besselK, 1, false>);
  table.add(lowerSpecial<BesselK0eOp, besselK, 0, true>);
  table.add(lowerSpecial<BesselK1eOp, besselK, 1, true>);
  table.add(lowerSpecial<BesselJ0Op, besselJ, 0>);
  table.add(lowerSpecial<BesselJ1Op, besselJ, 1>);
  table.add(lowerSpecial<BesselY0Op, besselY, 0>);
  table.add(lowerSpecial<BesselY1Op, besselY, 1>);

  table.add(lowerGamma<IgammaOp>);
  table.add(lowerGamma<IgammacOp>);
  table.add(lowerGamma<IgammaSlopeOp>);
  table.add(lowerBeta);
  table.add(lowerBetaSlope);
}

} // namespace mlir::autodiff::lowering
