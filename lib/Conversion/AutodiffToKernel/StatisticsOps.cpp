//===- StatisticsOps.cpp - Norms, sorting and scans -----------------------===//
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

//===----------------------------------------------------------------------===//
// Sorting
//===----------------------------------------------------------------------===//

/// An `i64` key that sorts in the same order as `x`.
static Scalar getSortKey(Scalar x) {
  Lowering &b = x.getBuilder();
  if (x.isInteger())
    return x.to(b.getI64Type());
  x = x.to(b.getF64Type());
  Scalar size(b, arith::BitcastOp::create(b, b.getI64Type(),
                                          abs(select(isNan(x), NAN, x))));
  return select(x < 0, -size, size);
}

/// A bottom-up merge sort. Each entry finds its merged position by a binary
/// search in the neighbouring run, so all entries can move in parallel.
static Value sortByMerging(Lowering &b, Value keys) {
  Extents shape = b.getExtents(keys);
  Index length = b.index(shape.back());
  Type type = keys.getType(), i64 = b.getI64Type();
  Value origins = b.map(
      shape, i64, [&](ValueRange point) { return Scalar(b, point.back()); });
  auto merge = [&](ValueRange state) -> Lowering::Values {
    Index width = b.index(state[0]);
    auto place = [&](ValueRange point, ValueRange dests) {
      Indices at(point);
      Scalar key = b.read(state[1], point);
      Index position = b.index(point.back()),
            pair = position / (width * 2) * (width * 2);
      Value isLeft = (position - pair).lt(width);
      Index first = (pair + width).min(length).where(isLeft, pair);
      Index count =
          b.index(b.loop(
              {first.getValue(), (first + width).min(length).getValue()},
              [&](ValueRange range) { return b.index(range[0]).lt(range[1]); },
              [&](ValueRange range) -> Lowering::Values {
                Index middle = (b.index(range[0]) + range[1]) / 2;
                at.back() = middle.getValue();
                Scalar other = b.read(state[1], at),
                       comesFirst =
                           select({b, isLeft}, other < key, other <= key);
                return {(middle + 1).where(comesFirst, range[0]).getValue(),
                        b.index(range[1]).where(comesFirst, middle).getValue()};
              })[0]) -
          first;
      at.back() = (position.where(isLeft, position - width) + count).getValue();
      b.store(AtomicRMWKind::assign, key, dests[0], at);
      b.store(AtomicRMWKind::assign, b.read(state[2], point), dests[1], at);
    };
    auto nest =
        kernel::buildNest(b, b.getLoc(), shape,
                          {b.empty(shape, i64), b.empty(shape, i64)}, place);
    return {(width * 2).getValue(), b.castToType(nest.getResult(0), type),
            b.castToType(nest.getResult(1), type)};
  };
  return b.loop(
      {b.index(1).getValue(), keys, b.castToType(origins, type)},
      [&](ValueRange state) { return b.index(state[0]).lt(length); }, merge)[2];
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
          ? sortByMerging(b, keys)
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

/// Runs `step(carry, place)` along `axis`, in double precision from `start`.
static Value buildRecurrence(Lowering &b, Value x, int64_t axis, bool exclusive,
                             bool reverse, double start,
                             function_ref<Scalar(Scalar, ValueRange)> step) {
  Reduction rows(b, x, axis);
  axis = rows.axes.front();
  Type type = getElementTypeOrSelf(x), wide = b.getF64Type();
  wide = isa<ComplexType>(type) ? ComplexType::get(wide) : wide;
  auto body = [&](ValueRange point, ValueRange dests) {
    Indices at(point), row = rows.project(point);
    if (reverse)
      at[axis] = (b.index(rows.shape[axis]) - 1 - at[axis]).getValue();
    Scalar before(b, memref::LoadOp::create(b, dests[1], row)),
        after = step(before, at);
    b.store(AtomicRMWKind::assign, after, dests[1], row);
    b.store(AtomicRMWKind::assign, (exclusive ? before : after).to(type),
            dests[0], at);
  };
  Value result = b.empty(rows.shape, type),
        carries = b.splat(rows.reducedShape, Scalar(b, wide, start));
  return kernel::buildNest(b, b.getLoc(), rows.shape, {result, carries}, body,
                           /*ordered=*/axis)
      .getResult(0);
}

static Value lowerCumulativeLogsumexp(Lowering &b, CumulativeLogsumexpOp op) {
  return buildRecurrence(
      b, op.getX(), op.getAxis(), op.getExclusive(), op.getReverse(), -HUGE_VAL,
      [&](Scalar sum, ValueRange at) {
        return logaddexp(sum, b.read(op.getX(), at).to(sum.getType()));
      });
}

static Value lowerLinearScan(Lowering &b, LinearScanOp op) {
  b.checkShape("b", op.getB(), b.getExtents(op.getA()));
  return buildRecurrence(b, op.getA(), op.getAxis(), /*exclusive=*/false,
                         op.getReverse(), 0, [&](Scalar state, ValueRange at) {
                           return b.read(op.getA(), at).to(state.getType()) *
                                      state +
                                  b.read(op.getB(), at).to(state.getType());
                         });
}

void addStatisticsOps(LoweringTable &table) {
  table.add(lowerLpNorm);
  table.add(lowerArgsort);
  table.add(lowerCumulativeLogsumexp);
  table.add(lowerLinearScan);
}

} // namespace mlir::autodiff::lowering
