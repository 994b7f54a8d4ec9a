//===- ReductionOps.cpp - Lowers reductions and scans ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "Reduction.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

AtomicRMWKind getMaxKind(Type type) {
  if (type.isInteger(1))
    return AtomicRMWKind::ori;
  return type.isInteger() ? AtomicRMWKind::maxs : AtomicRMWKind::maximumf;
}

AtomicRMWKind getMinKind(Type type) {
  if (type.isInteger(1))
    return AtomicRMWKind::andi;
  return type.isInteger() ? AtomicRMWKind::mins : AtomicRMWKind::minimumf;
}

static AtomicRMWKind getMulKind(Type type) {
  return type.isInteger() ? AtomicRMWKind::muli : AtomicRMWKind::mulf;
}

template <typename Op, AtomicRMWKind (*GetKind)(Type)>
static Value lowerReduction(Lowering &b, Op op) {
  Reduction reduction(b, op);
  return b.convert(reduction.reduce(GetKind(reduction.type)),
                   b.getResultElementType());
}

static Value lowerMean(Lowering &b, ReduceMeanOp op) {
  Reduction reduction(b, op);
  Index count = b.index(1);
  for (int64_t axis : reduction.axes)
    count = count * reduction.shape[axis];
  auto complexType = dyn_cast<ComplexType>(reduction.type);
  Scalar divisor =
      Scalar(b, count.getValue())
          .to(complexType ? complexType.getElementType() : reduction.type);
  return b.elementwise(reduction.reduce(AtomicRMWKind::addf),
                       b.getResultElementType(), [&](ArrayRef<Scalar> sum) {
                         Scalar re = real(sum[0]) / divisor;
                         return complexType
                                    ? makeComplex(re, imag(sum[0]) / divisor)
                                    : re;
                       });
}

template <typename Op, AtomicRMWKind (*GetKind)(Type)>
static Value lowerArgExtremum(Lowering &b, Op op) {
  Reduction reduction(b, op.getX(), op.getAxis());
  int64_t axis = reduction.axes.front();
  Value extremes = reduction.reduce(GetKind(reduction.type));
  return reduction.reduce(
      AtomicRMWKind::mins, b.getI64Type(), [&](ValueRange point) {
        Scalar value = reduction.read(point);
        Scalar found = value == reduction.readReduced(extremes, point);
        Scalar position = Scalar(b, point[axis]).to(b.getI64Type());
        return select(found | isNan(value), position,
                      position.constant(0x1p62));
      });
}

static Value lowerLogsumexp(Lowering &b, LogsumexpOp op) {
  Reduction reduction(b, op);
  // An infinite maximum already decides the result, and subtracting it would
  // give NaN, so the shift is then 0.
  Value shifts =
      b.elementwise(reduction.reduce(AtomicRMWKind::maximumf), reduction.type,
                    [](ArrayRef<Scalar> largest) {
                      return select(~isFinite(largest[0]), 0, largest[0]);
                    });
  return b.elementwise(
      {reduction.sumExp(shifts), shifts}, b.getResultElementType(),
      [](ArrayRef<Scalar> pair) { return log(pair[0]) + pair[1]; });
}

static Value lowerSoftmax(Lowering &b, SoftmaxOp op) {
  Reduction rows(b, op.getX(), op.getAxis());
  Value largest = rows.reduce(AtomicRMWKind::maximumf);
  Value weights = b.map(rows.shape, rows.type, [&](ValueRange point) {
    Scalar value = rows.read(point);
    return exp(value - rows.readReduced(largest, point));
  });
  Value sums =
      rows.reduce(AtomicRMWKind::addf, rows.type,
                  [&](ValueRange point) { return b.read(weights, point); });
  Value scales = b.elementwise(sums, rows.type,
                               [](ArrayRef<Scalar> sum) { return 1 / sum[0]; });
  return b.map(rows.shape, b.getResultElementType(), [&](ValueRange point) {
    Scalar weight = b.read(weights, point);
    return weight * rows.readReduced(scales, point);
  });
}

static Value lowerLogSoftmax(Lowering &b, LogSoftmaxOp op) {
  Reduction rows(b, op.getX(), op.getAxis());
  Value largest = rows.reduce(AtomicRMWKind::maximumf);
  Value logs = b.elementwise(rows.sumExp(largest), rows.type,
                             [](ArrayRef<Scalar> sum) { return log(sum[0]); });
  return b.map(rows.shape, b.getResultElementType(), [&](ValueRange point) {
    Scalar value = rows.read(point);
    Scalar shifted = value - rows.readReduced(largest, point);
    return shifted - rows.readReduced(logs, point);
  });
}

Type getCarryType(Type type) {
  if (type.isInteger())
    return type;
  Type wide = Float64Type::get(type.getContext());
  return isa<ComplexType>(type) ? ComplexType::get(wide) : wide;
}

Value Reduction::scan(Scalar start, bool exclusive, bool reverse,
                      function_ref<Scalar(Scalar, ValueRange)> step) const {
  int64_t axis = axes.front();
  Type element = getElementTypeOrSelf(x);
  auto body = [&](ValueRange point, ValueRange dests) {
    Indices at(point), row = project(point);
    if (reverse)
      at[axis] = (b.index(shape[axis]) - 1 - at[axis]).getValue();
    Scalar before(b, memref::LoadOp::create(b, dests[1], row));
    Scalar after = step(before, at);
    b.store(AtomicRMWKind::assign, after, dests[1], row);
    b.store(AtomicRMWKind::assign, (exclusive ? before : after).to(element),
            dests[0], at);
  };
  return b.nest(shape, {b.empty(shape, element), b.splat(reducedShape, start)},
                body, /*ordered=*/axis)[0];
}

static Value buildScan(Lowering &b, Value x, int64_t axis, bool exclusive,
                       bool reverse, int levels);

/// The number of entries in one block of a parallel scan.
static constexpr int64_t scanBlock = 32;

/// Builds a parallel scan: sums each block, scans those sums, and then scans
/// each block starting from the total of the blocks before it.
static Value buildBlockedScan(const Reduction &rows, bool exclusive,
                              bool reverse, int levels) {
  Lowering &b = rows.b;
  int64_t axis = rows.axes.front();
  Type type = getElementTypeOrSelf(rows.x), carryType = getCarryType(type);
  Index length = b.index(rows.shape[axis]);
  Extents blocks = rows.shape;
  blocks[axis] = length.ceilDiv(scanBlock);
  Extents loops = blocks;
  loops.insert(loops.begin() + axis + 1, b.getIndexAttr(scanBlock));
  auto visit =
      [&](ValueRange point,
          function_ref<void(ValueRange block, ValueRange at, Scalar)> body) {
        Indices block(point);
        block.erase(block.begin() + axis + 1);
        Indices at = block;
        Index position = b.index(point[axis]) * scanBlock + point[axis + 1];
        at[axis] = (reverse ? length - 1 - position : position).getValue();
        b.branch(
            position.lt(length),
            [&] {
              body(block, at, rows.read(at).to(carryType));
              return Lowering::Values();
            },
            [] { return Lowering::Values(); });
      };

  Value sums =
      b.update(b.splat(blocks, Scalar(b, carryType, 0)), loops,
               [&](ValueRange point, Value dest) {
                 visit(point, [&](ValueRange block, ValueRange, Scalar term) {
                   b.store(getAddKind(type), term, dest, block);
                 });
               });
  Value carries = buildScan(b, sums, axis, /*exclusive=*/true,
                            /*reverse=*/false, levels - 1);
  auto step = [&](ValueRange point, ValueRange dests) {
    visit(point, [&](ValueRange block, ValueRange at, Scalar term) {
      Scalar before(b, memref::LoadOp::create(b, dests[1], block)),
          after = before + term;
      b.store(AtomicRMWKind::assign, after, dests[1], block);
      b.store(AtomicRMWKind::assign, (exclusive ? before : after).to(type),
              dests[0], at);
    });
  };
  return b.nest(loops, {b.empty(rows.shape, type), carries}, step,
                /*ordered=*/axis + 1)[0];
}

/// Builds a scan. If the axis may be long, it uses up to `levels` levels of
/// blocks.
static Value buildScan(Lowering &b, Value x, int64_t axis, bool exclusive,
                       bool reverse, int levels) {
  Reduction rows(b, x, axis);
  axis = rows.axes.front();
  if (levels &&
      getConstantIntValue(rows.shape[axis]).value_or(INT64_MAX) > 4 * scanBlock)
    return buildBlockedScan(rows, exclusive, reverse, levels);
  Type type = getCarryType(getElementTypeOrSelf(x));
  return rows.scan(
      {b, type, 0}, exclusive, reverse,
      [&](Scalar sum, ValueRange at) { return sum + rows.read(at).to(type); });
}

Value buildCumsum(Lowering &b, Value x, int64_t axis, bool exclusive,
                  bool reverse) {
  return buildScan(b, x, axis, exclusive, reverse,
                   /*levels=*/b.shared.parallelScans ? 3 : 0);
}

static Value lowerCumsum(Lowering &b, CumsumOp op) {
  return buildCumsum(b, op.getX(), op.getAxis(), op.getExclusive(),
                     op.getReverse());
}

static Value lowerCumprod(Lowering &b, CumprodOp op) {
  Reduction rows(b, op.getX(), op.getAxis());
  Type type = getCarryType(rows.type);
  return rows.scan({b, type, 1}, /*exclusive=*/false, /*reverse=*/false,
                   [&](Scalar product, ValueRange at) {
                     return product * rows.read(at).to(type);
                   });
}

template <typename Op, AtomicRMWKind (*GetKind)(Type),
          Scalar (*Combine)(Scalar, Scalar)>
static LoweringTable::Results lowerRunningExtremum(Lowering &b, Op op) {
  Reduction rows(b, op.getX(), op.getAxis());
  Value identity = buildIdentity(b, b.getLoc(), GetKind(rows.type), rows.type);
  Value values = rows.scan(
      {b, identity}, /*exclusive=*/false, /*reverse=*/false,
      [&](Scalar best, ValueRange at) { return Combine(best, rows.read(at)); });
  // Each entry that is the extremum so far marks its own position.
  Type i64 = b.getI64Type();
  Value marks = b.map(rows.shape, i64, [&](ValueRange at) {
    Scalar value = rows.read(at);
    Scalar wins = (value == b.read(values, at).widen()) | isNan(value);
    return select(~wins, 0, Scalar(b, at[rows.axes.front()]).to(i64));
  });
  return {values, Reduction(b, marks, op.getAxis())
                      .scan({b, i64, 0}, /*exclusive=*/false, /*reverse=*/false,
                            [&](Scalar last, ValueRange at) {
                              return maximum(last, b.read(marks, at));
                            })};
}

void addReductionOps(LoweringTable &table) {
  table.add(lowerReduction<ReduceSumOp, getAddKind>);
  table.add(lowerReduction<ReduceProdOp, getMulKind>);
  table.add(lowerReduction<ReduceMaxOp, getMaxKind>);
  table.add(lowerReduction<ReduceMinOp, getMinKind>);
  table.add(lowerMean);
  table.add(lowerArgExtremum<ArgmaxOp, getMaxKind>);
  table.add(lowerArgExtremum<ArgminOp, getMinKind>);
  table.add(lowerLogsumexp);
  table.add(lowerSoftmax);
  table.add(lowerLogSoftmax);
  table.add(lowerCumsum);
  table.add(lowerCumprod);
  table.add(lowerRunningExtremum<CummaxOp, getMaxKind, maximum>);
  table.add(lowerRunningExtremum<CumminOp, getMinKind, minimum>);
}

} // namespace mlir::autodiff::lowering
