//===- ShapeOps.cpp - Lowers ops on shapes, and rearrangements ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"

#include <limits>

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static Value lowerShapeOf(Lowering &b, ShapeOfOp op) {
  return b.buildShape(b.getExtents(op.getX()));
}

static Value lowerIota(Lowering &b, IotaOp op) {
  Extents shape = b.getGivenShape(op.getShape());
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(shape));
  return b.map(shape, b.getResultElementType(),
               [&](ValueRange point) { return Scalar(b, point[axis]); });
}

static Value lowerBroadcastTo(Lowering &b, BroadcastToOp op) {
  return b.broadcastTo(op.getX(), b.getGivenShape(op.getShape()));
}

Value sumToShape(Lowering &b, Value x, const Extents &shape) {
  Extents from = b.getExtents(x);
  if (from == shape)
    return x;
  Type type = getComputeType(getElementTypeOrSelf(x));
  Value zeros = b.splat(shape, Scalar(b, type, 0));
  return b.update(zeros, from, [&](ValueRange point, Value dest) {
    Value term = b.read(x, point).widen();
    b.store(getAddKind(type), term, dest, b.unbroadcast(point, from, shape));
  });
}

static Value lowerSumToShape(Lowering &b, SumToShapeOp op) {
  return b.convert(sumToShape(b, op.getX(), b.getResultShape()),
                   b.getResultElementType());
}

/// The axes of `full` that `shape` lacks or has with another extent.
static Value listBroadcastAxes(Lowering &b, const Extents &shape,
                               const Extents &full) {
  size_t missing = full.size() - shape.size();
  // `counts[axis]` is the number of listed axes up to and including `axis`.
  SmallVector<Index> counts;
  Index count = b.index(0);
  for (auto [axis, extent] : llvm::enumerate(full)) {
    count =
        axis < missing
            ? count + 1
            : count.where(b.index(shape[axis - missing]).eq(extent), count + 1);
    counts.push_back(count);
  }
  return b.map({count}, b.getI64Type(), [&](ValueRange point) {
    Index axis = b.index(0);
    for (const Index &listed : counts)
      axis = (axis + 1).where(listed.le(point[0]), axis);
    return Scalar(b, axis.getValue());
  });
}

static LoweringTable::Results
lowerBroadcastGradientArgs(Lowering &b, BroadcastGradientArgsOp op) {
  Extents first = b.readEntries(op.getShapeA());
  Extents second = b.readEntries(op.getShapeB());
  Extents full = b.broadcast(first, second);
  return {listBroadcastAxes(b, first, full),
          listBroadcastAxes(b, second, full)};
}

//===----------------------------------------------------------------------===//
// The same elements under another shape
//===----------------------------------------------------------------------===//

template <typename Op>
static Value lowerReshape(Lowering &b, Op op) {
  return b.reshape(op.getX(), b.getResultShape());
}

//===----------------------------------------------------------------------===//
// Views: each element of the result names one of the operand
//===----------------------------------------------------------------------===//

/// Builds a tensor of `shape` that reads `x`. `move` rewrites the indices of
/// each result element into indices of `x`.
static Value buildView(Lowering &b, Value x, const Extents &shape,
                       function_ref<void(Indices &)> move) {
  return b.map(shape, getElementTypeOrSelf(x), [&](ValueRange point) {
    Indices at(point);
    move(at);
    return b.read(x, at);
  });
}

static Value lowerTranspose(Lowering &b, TransposeOp op) {
  return buildView(b, op.getX(), b.getResultShape(), [&](Indices &at) {
    const Indices point = at;
    for (auto [axis, position] : llvm::zip_equal(op.getPermutation(), point))
      at[normalizeAxis(axis, std::ssize(at))] = position;
  });
}

static Value lowerReverse(Lowering &b, ReverseOp op) {
  Extents shape = b.getExtents(op.getX());
  return buildView(b, op.getX(), shape, [&](Indices &at) {
    for (int64_t axis : normalizeAxes(op.getAxes(), std::ssize(shape)))
      at[axis] = (b.index(shape[axis]) - 1 - at[axis]).getValue();
  });
}

static Value lowerSlice(Lowering &b, SliceOp op) {
  int64_t axis = normalizeAxis(op.getAxis(), getRank(op)), step = op.getStep();
  Index extent = b.index(b.getExtent(op.getX(), axis));
  // The start need not be clamped on the side where the slice would be empty.
  int64_t start = op.getStart().value_or(step > 0 ? 0 : -1);
  Index first = start < 0 ? extent + start : b.index(start);
  if (step > 0 ? start < 0 : start >= 0)
    first = step > 0 ? first.max(0) : first.min(extent - 1);
  return buildView(b, op.getX(), b.getResultShape(), [&](Indices &at) {
    at[axis] = (first + b.index(at[axis]) * step).getValue();
  });
}

/// Broadcasts along a new axis for each tiled one, and then reshapes, so that
/// no index needs a remainder.
static Value lowerTile(Lowering &b, TileOp op) {
  Extents from = b.getExtents(op.getX()), split;
  size_t added = op.getMultiples().size() - from.size();
  SmallVector<size_t> kept;
  for (auto [axis, multiple] : llvm::enumerate(op.getMultiples())) {
    if (axis < added || multiple != 1)
      split.push_back(b.getIndexAttr(multiple));
    if (axis >= added) {
      kept.push_back(split.size());
      split.push_back(from[axis - added]);
    }
  }
  Value copies = buildView(b, op.getX(), split, [&](Indices &at) {
    at = llvm::map_to_vector(kept, [&](size_t axis) { return at[axis]; });
  });
  return b.reshape(copies, b.getResultShape());
}

/// Lowers to a map, so that the sums of shifted slices in a stencil's gradient
/// can fuse.
static Value lowerPad(Lowering &b, PadOp op) {
  const Extents from = b.getExtents(op.getX());
  ArrayRef<int64_t> lows = op.getLow(), highs = op.getHigh();
  Extents shape = b.getResultShape();
  Value background = b.read(op.getValue(), {});
  return b.map(shape, b.getResultElementType(), [&](ValueRange point) {
    Indices at;
    for (auto [position, low] : llvm::zip_equal(point, lows))
      at.push_back((b.index(position) - low).getValue());
    std::function<Lowering::Values(size_t)> readFrom = [&](size_t axis) {
      if (axis == at.size())
        return Lowering::Values{b.read(op.getX(), at)};
      if (lows[axis] <= 0 && highs[axis] <= 0)
        return readFrom(axis + 1);
      Value isInside = b.createOrFold<arith::CmpIOp>(
          arith::CmpIPredicate::ult, at[axis], b.index(from[axis]).getValue());
      return b.branch(
          isInside, [&] { return readFrom(axis + 1); },
          [&] { return Lowering::Values{background}; });
    };
    return Scalar(b, readFrom(0).front());
  });
}

/// Wraps indices with a branch, since a remainder would turn each vector load
/// into a gather.
static Value lowerRoll(Lowering &b, RollOp op) {
  const Extents shape = b.getExtents(op.getX());
  Value x = op.getX();
  for (auto [shift, given] : llvm::zip_equal(op.getShifts(), op.getAxes())) {
    int64_t axis = normalizeAxis(given, std::ssize(shape));
    Index period = b.index(shape[axis]).max(1);
    Index wrapped = b.index(shift) % period;
    if (shift < 0)
      wrapped = (wrapped + period) % period;
    Index moved = b.index(shape[axis]) - wrapped;
    x = b.map(shape, b.getResultElementType(), [&](ValueRange point) {
      Index position = b.index(point[axis]);
      auto read = [&](Index source) {
        Indices at(point);
        at[axis] = source.getValue();
        return Lowering::Values{b.read(x, at)};
      };
      auto readEnd = [&] { return read(position + moved); };
      auto readStart = [&] { return read(position - wrapped); };
      // The vectorizer expects a test of a dynamic bound to hold in the
      // interior.
      if (shift > 0 && !wrapped.getConstant())
        return Scalar(
            b, b.branch(position.ge(wrapped), readStart, readEnd).front());
      return Scalar(b,
                    b.branch(position.lt(wrapped), readEnd, readStart).front());
    });
  }
  return x;
}

static Value lowerConcat(Lowering &b, ConcatOp op) {
  return b.concatenate(op.getInputs(), normalizeAxis(op.getAxis(), getRank(op)),
                       b.getResultShape());
}

void addShapeOps(LoweringTable &table) {
  table.add(lowerShapeOf);
  table.add(lowerIota);
  table.add(lowerBroadcastTo);
  table.add(lowerSumToShape);
  table.add(lowerBroadcastGradientArgs);
  table.add(lowerReshape<ReshapeOp>);
  table.add(lowerReshape<ExpandDimsOp>);
  table.add(lowerReshape<SqueezeOp>);
  table.add(lowerTranspose);
  table.add(lowerReverse);
  table.add(lowerSlice);
  table.add(lowerTile);
  table.add(lowerPad);
  table.add(lowerConcat);
  table.add(lowerRoll);
}

} // namespace mlir::autodiff::lowering
