//===- StatisticsOps.cpp - Norms, sorting and scans -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../MergeSort.h"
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

//===----------------------------------------------------------------------===//
// Sorting
//===----------------------------------------------------------------------===//

/// An `i64` key that sorts in the same order as `x`.
static Scalar getSortKey(Scalar x) {
  Builder &b = x.getBuilder();
  if (x.isInteger())
    return x.to(b.getI64Type());
  x = x.to(b.getF64Type());
  Scalar size = abs(select(isNan(x), NAN, x)).bitcast(b.getI64Type());
  return select(x < 0, -size, size);
}

static Value lowerArgsort(Lowering &b, ArgsortOp op) {
  Extents shape = b.getExtents(op.getX()), rows = shape;
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(shape));
  auto swapAxes = [&](auto list) {
    std::swap(list[axis], list.back());
    return list;
  };
  rows = swapAxes(rows);
  Type i64 = b.getI64Type();
  Value keys = b.map(rows, i64, [&](ValueRange point) {
    Scalar key = getSortKey(b.read(op.getX(), swapAxes(Indices(point))));
    return op.getDescending() ? key.constant(-1) - key : key;
  });
  Value order =
      b.shared.parallelScans
          ? sortByMerging(b, keys).order
          : b.callLibrary(
                "autodiffRtSortRows",
                {keys, product(b, ArrayRef(rows).drop_back()), rows.back()},
                {{rows, i64}})[0];
  return b.map(shape, i64, [&](ValueRange point) {
    return b.read(order, swapAxes(Indices(point)));
  });
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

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
  table.add(lowerArgsort);
  table.add(lowerCumulativeLogsumexp);
  table.add(lowerLinearScan);
}

} // namespace mlir::autodiff::lowering
