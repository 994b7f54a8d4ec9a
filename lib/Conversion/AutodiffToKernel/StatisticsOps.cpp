//===- StatisticsOps.cpp - Norms and scans --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reduction.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

/// The entries are divided by the one with the largest power, so that no power
/// overflows.
static Value lowerLpNorm(Lowering &b, LpNormOp op) {
  Reduction rows(b, op);
  double p = op.getP();
  Type type = getComputeType(b.getResultElementType());
  auto size = [&](ValueRange point) { return abs(rows.read(point)); };
  if (p == 0 || p == 1)
    return b.convert(rows.reduce(AtomicRMWKind::addf, type,
                                 [&](ValueRange point) {
                                   return p == 1 ? size(point)
                                                 : (size(point) != 0).to(type);
                                 }),
                     b.getResultElementType());

  Value extremes = rows.reduce(
      p > 0 ? AtomicRMWKind::maximumf : AtomicRMWKind::minimumf, type, size);
  auto isUsable = [](Scalar extreme) {
    return (extreme > 0) & isFinite(extreme);
  };
  auto orZero = [](Scalar extreme) { return select(extreme < 0, 0, extreme); };
  if (std::isinf(p))
    return b.elementwise(extremes, b.getResultElementType(),
                         [&](ArrayRef<Scalar> x) { return orZero(x[0]); });
  Value sums = rows.reduce(AtomicRMWKind::addf, type, [&](ValueRange point) {
    Scalar ratio = size(point) / rows.readReduced(extremes, point);
    return pow(ratio, ratio.constant(p));
  });
  return b.elementwise(
      {extremes, sums}, b.getResultElementType(), [&](ArrayRef<Scalar> x) {
        return select(
            isUsable(x[0]),
            x[0] * (p == 2 ? sqrt(x[1]) : pow(x[1], x[1].constant(1 / p))),
            orZero(x[0]));
      });
}

static Value lowerCumulativeLogsumexp(Lowering &b, CumulativeLogsumexpOp op) {
  Reduction rows(b, op.getX(), op.getAxis());
  Type type = getCarryType(rows.type);
  return rows.scan({b, type, -HUGE_VAL}, op.getExclusive(), op.getReverse(),
                   [&](Scalar sum, ValueRange at) {
                     return logaddexp(sum, rows.read(at).to(type));
                   });
}

static Value lowerLinearScan(Lowering &b, LinearScanOp op) {
  Reduction rows(b, op.getA(), op.getAxis());
  Type type = getCarryType(rows.type);
  return rows.scan({b, type, 0}, /*exclusive=*/false, op.getReverse(),
                   [&](Scalar state, ValueRange at) {
                     Scalar kept = rows.read(at).to(type) * state;
                     return kept + b.read(op.getB(), at).to(type);
                   });
}

void addStatisticsOps(LoweringTable &table) {
  table.add(lowerLpNorm);
  table.add(lowerCumulativeLogsumexp);
  table.add(lowerLinearScan);
}

} // namespace mlir::autodiff::lowering
