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

static constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static Value lowerShapeOf(Lowering &b, ShapeOfOp op) {
  return b.buildShape(b.getExtents(op.getX()));
}

static Value lowerIota(Lowering &b, IotaOp op) {
  Extents shape = b.readDenseShape(op.getShape());
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(shape));
  return b.map(shape, b.getResultElementType(),
               [&](ValueRange point) { return Scalar(b, point[axis]); });
}

static Value lowerBroadcastTo(Lowering &b, BroadcastToOp op) {
  return b.broadcastTo(op.getX(), b.readDenseShape(op.getShape()));
}

static Value lowerSumToShape(Lowering &b, SumToShapeOp op) {
  Extents to = b.readShape(op.getShape());
  b.checkBroadcastsTo(to, b.getExtents(op.getX()));
  // The check may have shown extents to be equal.
  to = b.readShape(op.getShape());
  Extents from = b.getExtents(op.getX());
  if (from == to)
    return op.getX();
  Type type = getComputeType(b.getResultElementType());
  Value zeros = b.splat(to, Scalar(b, type, 0));
  Value sums = b.update(zeros, from, [&](ValueRange point, Value dest) {
    Value term = b.read(op.getX(), point).widen();
    b.store(getAddKind(type), term, dest, b.unbroadcast(point, from, to));
  });
  return b.convert(sums, b.getResultElementType());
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
  Extents first = b.readShape(op.getShapeA());
  Extents second = b.readShape(op.getShapeB());
  Extents full = b.broadcast(first, second);
  return {listBroadcastAxes(b, first, full),
          listBroadcastAxes(b, second, full)};
}

//===----------------------------------------------------------------------===//
// The same elements under another shape
//===----------------------------------------------------------------------===//

/// The product of two numbers that are not negative, or `kLargest` if it is
/// larger.
static Index multiplySaturating(Lowering &b, Index x, Index y) {
  if (x.is(1))
    return y;
  return (x * y).where(x.le(b.index(kLargest) / y.max(1)), kLargest);
}

/// Resolves the wildcard -1, if `entries` has one, so that the shape has
/// `count` elements. ANDs into `valid` the condition that such a shape exists.
static Extents resolveWildcard(Lowering &b, const Extents &entries, Index count,
                               Scalar &valid) {
  Index given = b.index(1), wildcards = b.index(0);
  for (OpFoldResult entry : entries) {
    Index extent = b.index(entry);
    Value isWildcard = extent.eq(-1);
    valid = valid & Scalar(b, extent.ge(-1));
    wildcards = (wildcards + 1).where(isWildcard, wildcards);
    given =
        multiplySaturating(b, given, b.index(1).where(extent.lt(0), extent));
  }
  Index rest = count / given.max(1);
  Scalar divides = Scalar(b, wildcards.eq(1)) & Scalar(b, given.gt(0)) &
                   Scalar(b, (rest * given).eq(count));
  valid = valid & select(Scalar(b, wildcards.eq(0)), Scalar(b, given.eq(count)),
                         divides);
  return llvm::map_to_vector(entries, [&](OpFoldResult entry) -> OpFoldResult {
    return rest.where(b.index(entry).lt(0), entry);
  });
}

static Value lowerReshape(Lowering &b, ReshapeOp op) {
  const Extents from = b.getExtents(op.getX());
  const Extents entries = b.readEntries(op.getShape());
  if (from == entries)
    return op.getX();
  Scalar valid(b, b.getI1Type(), 1);
  Extents shape = resolveWildcard(b, entries, product(b, from), valid);
  b.check(valid, "cannot arrange the elements of shape ", from, " as ",
          entries);
  // Extents that cannot be -1 keep their SSA values.
  for (auto [extent, entry] : llvm::zip_equal(shape, entries))
    if (b.isExtent(entry))
      extent = entry;
  return b.reshape(op.getX(), shape);
}

static Value lowerExpandDims(Lowering &b, ExpandDimsOp op) {
  Extents shape = b.getExtents(op.getX());
  shape.insert(shape.begin() + normalizeAxis(op.getAxis(), getRank(op)),
               b.getIndexAttr(1));
  return b.reshape(op.getX(), shape);
}

static Value lowerSqueeze(Lowering &b, SqueezeOp op) {
  Extents shape = b.getExtents(op.getX());
  auto *squeezed =
      shape.begin() + normalizeAxis(op.getAxis(), std::ssize(shape));
  b.unify(b.getIndexAttr(1), *squeezed, "cannot squeeze an axis of extent ",
          *squeezed);
  shape.erase(squeezed);
  return b.reshape(op.getX(), shape);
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
  Extents from = b.getExtents(op.getX()), shape;
  SmallVector<int64_t> axes;
  for (int64_t axis : op.getPermutation()) {
    axes.push_back(normalizeAxis(axis, std::ssize(from)));
    shape.push_back(from[axes.back()]);
  }
  return buildView(b, op.getX(), shape, [&](Indices &at) {
    const Indices point = at;
    for (auto [axis, position] : llvm::zip_equal(axes, point))
      at[axis] = position;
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
  Extents shape = b.getExtents(op.getX());
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(shape));
  // No axis is this long, so clamping changes no result, and prevents overflow.
  auto limit = [](int64_t number) {
    return std::clamp(number, -kLargest / 4, kLargest / 4);
  };
  int64_t step = limit(op.getStep());
  Index extent = b.index(shape[axis]);

  // The range of positions is [low, high), walked from either end. A bound
  // that is too large for `low`, or too small for `high`, just leaves it empty.
  std::optional<int64_t> lower = step > 0 ? op.getStart() : op.getStop();
  std::optional<int64_t> upper = step > 0 ? op.getStop() : op.getStart();
  auto resolve = [&](int64_t bound) {
    int64_t offset = limit(bound) + (step > 0 ? 0 : 1);
    return bound < 0 ? extent - -offset : b.index(offset);
  };
  Index low = lower ? resolve(*lower) : b.index(0);
  Index high = upper ? resolve(*upper) : extent;
  if (lower && *lower < 0)
    low = low.max(0);
  if (upper && *upper >= 0)
    high = high.min(extent);
  Index span = lower || upper ? (high - low).max(0) : extent;
  shape[axis] = span.ceilDiv(std::abs(step));

  Index first = step > 0 ? low : high - 1;
  return buildView(b, op.getX(), shape, [&](Indices &at) {
    at[axis] = (first + b.index(at[axis]) * step).getValue();
  });
}

/// Broadcasts along a new axis for each tiled one, and then reshapes, so that
/// no index needs a remainder.
static Value lowerTile(Lowering &b, TileOp op) {
  Extents from = b.getExtents(op.getX()), split, shape;
  size_t added = op.getMultiples().size() - from.size();
  SmallVector<size_t> kept;
  for (auto [axis, multiple] : llvm::enumerate(op.getMultiples())) {
    if (axis < added || multiple != 1)
      split.push_back(b.getIndexAttr(multiple));
    Index extent = axis < added ? b.index(1) : b.index(from[axis - added]);
    if (axis >= added) {
      kept.push_back(split.size());
      split.push_back(extent);
    }
    if (multiple > 1)
      b.check(extent.le(kLargest / multiple), "cannot repeat an axis ",
              multiple, " times");
    Index tiled = b.index(multiple) * extent;
    shape.push_back(tiled.getConstant() ? tiled.max(0) : tiled);
  }
  Value copies = buildView(b, op.getX(), split, [&](Indices &at) {
    at = llvm::map_to_vector(kept, [&](size_t axis) { return at[axis]; });
  });
  return b.reshape(copies, shape);
}

/// Lowers to a map, so that the sums of shifted slices in a stencil's gradient
/// can fuse.
static Value lowerPad(Lowering &b, PadOp op) {
  const Extents from = b.getExtents(op.getX());
  ArrayRef<int64_t> lows = op.getLow(), highs = op.getHigh();
  Extents shape;
  for (auto [size, low, high] : llvm::zip_equal(from, lows, highs)) {
    Index padded = b.index(size) + (low + high);
    // The result may never be stored, so no allocation would see an overflow.
    if (low < 0 || high < 0 || low + high > INT32_MAX)
      b.check(padded.ge(0), "cannot pad an extent of ", size, " by ", low,
              " and ", high);
    shape.push_back(padded.getConstant() ? padded.max(0) : padded);
  }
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
      return Scalar(b, b.branch(
                            position.lt(wrapped),
                            [&] { return read(position + moved); },
                            [&] { return read(position - wrapped); })
                           .front());
    });
  }
  return x;
}

static Value lowerConcat(Lowering &b, ConcatOp op) {
  const Extents first = b.getExtents(op.getInputs().front());
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(first));
  Extents shape = first, ends;
  Index total = b.index(0);
  for (Value input : op.getInputs()) {
    Extents next = b.getExtents(input);
    for (int64_t other : llvm::seq(std::ssize(shape)))
      if (other != axis)
        shape[other] = b.unify(shape[other], next[other], "cannot join shapes ",
                               first, " and ", next, " along axis ", axis);
    total = total + next[axis];
    ends.push_back(total);
  }
  shape[axis] = total;

  Value result = b.empty(shape, b.getResultElementType());
  Index start = b.index(0);
  for (auto [input, end] : llvm::zip_equal(op.getInputs(), ends)) {
    result = b.update(
        result, b.getExtents(input), [&](ValueRange point, Value dest) {
          Indices at(point);
          at[axis] = (b.index(point[axis]) + start).getValue();
          b.store(AtomicRMWKind::assign, b.read(input, point), dest, at);
        });
    start = b.index(end);
  }
  return result;
}

void addShapeOps(LoweringTable &table) {
  table.add(lowerShapeOf);
  table.add(lowerIota);
  table.add(lowerBroadcastTo);
  table.add(lowerSumToShape);
  table.add(lowerBroadcastGradientArgs);
  table.add(lowerReshape);
  table.add(lowerExpandDims);
  table.add(lowerSqueeze);
  table.add(lowerTranspose);
  table.add(lowerReverse);
  table.add(lowerSlice);
  table.add(lowerTile);
  table.add(lowerPad);
  table.add(lowerConcat);
  table.add(lowerRoll);
}

} // namespace mlir::autodiff::lowering
