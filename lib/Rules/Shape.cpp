//===- Shape.cpp - Rules of the ops that rearrange ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "autodiff/Rules/Partials.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

static SmallVector<int64_t> negate(ArrayRef<int64_t> numbers) {
  return llvm::map_to_vector(numbers, std::negate());
}

static SmallVector<int64_t> getPermutation(TransposeOp op) {
  return llvm::map_to_vector(op.getPermutation(), [&](int64_t axis) {
    return normalizeAxis(axis, getRank(op));
  });
}

//===----------------------------------------------------------------------===//
// Parts of an axis
//===----------------------------------------------------------------------===//

namespace {
/// The entries of a tensor at `first`, `first + step` and so on, on one axis.
struct Part {
  Part(Builder &builder, ArrayRef<OpFoldResult> sizes, int64_t axis,
       OpFoldResult first, int64_t step = 1)
      : offsets(sizes.size(), builder.getIndexAttr(0)), sizes(sizes),
        strides(sizes.size(), builder.getIndexAttr(1)) {
    offsets[axis] = first;
    strides[axis] = builder.getIndexAttr(step);
  }

  Val read(Val whole) const {
    return whole.create<tensor::ExtractSliceOp>(whole, offsets, sizes, strides);
  }

  Val add(Val whole, Val update) const {
    Val old = read(whole), sum = old + update;
    if (sum.getType() != old.getType())
      sum = sum.create<tensor::CastOp>(old.getType(), sum);
    return whole.create<tensor::InsertSliceOp>(sum, whole, offsets, sizes,
                                               strides);
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
};
} // namespace

/// The first position that `op` takes from an axis of `extent` entries.
static Index buildStart(SliceOp op, Index extent, Index zero) {
  bool forward = op.getStep() > 0;
  Index last = forward ? extent : extent - 1;
  std::optional<int64_t> start = op.getStart();
  if (!start)
    return forward ? zero : last;
  return *start < 0 ? (extent + *start).max(0) : last.min(*start);
}

static void reverseSlice(SliceOp op, Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  Val dout = pullback.getCotangent();
  int64_t rank = dout.getRank(), axis = normalizeAxis(op.getAxis(), rank);
  // A pad fuses with its neighbours, but costs as much as the whole tensor.
  auto padBy = [&](int64_t before, int64_t after) {
    SmallVector<int64_t> low(rank), high(rank);
    low[axis] = before;
    high[axis] = after;
    pullback.accumulate(op.getX(),
                        dout.create<PadOp>(dout, dout.constant(0), low, high));
  };
  // A slice that trims a dynamic axis is most of it.
  if (std::optional<int64_t> trimmed =
          pullback.getExtentDifference(op.getX(), op, axis)) {
    int64_t start = op.getStart().value_or(0), stop = op.getStop().value_or(0);
    if (op.getStep() == 1 && start >= 0 && (!op.getStop() || stop < 0) &&
        start <= *trimmed && start - *trimmed == stop)
      return padBy(start, -stop);
  }
  Index extent(builder, pullback.buildExtent(op.getX(), axis));
  Index length(builder, pullback.buildExtent(op, axis));
  if (length.is(0))
    return;

  // A step above any possible extent takes one entry, so clamping it changes
  // nothing and avoids overflow.
  int64_t step = std::clamp<int64_t>(op.getStep(), -(1L << 48), 1L << 48);
  Index first = buildStart(op, extent, {builder, 0});
  if (step < 0) {
    first = (first + (length - 1).max(0) * step).max(0);
    dout = dout.create<ReverseOp>(dout, axis);
    step = -step;
  }

  // A static slice is padded if there is no cotangent to add to, or if it is a
  // large part.
  constexpr int64_t kMostPadding = 4;
  std::optional<int64_t> whole = extent.getConstant(),
                         part = length.getConstant();
  if (step == 1 && whole && part &&
      (!pullback.hasCotangent(op.getX()) || *whole <= *part * kMostPadding))
    return padBy(*first.getConstant(), *whole - *part - *first.getConstant());
  Part taken(builder, pullback.buildExtents(op), axis, first, step);
  pullback.update(op.getX(), [&](Val sum) { return taken.add(sum, dout); });
}

static void reverseConcat(ConcatOp op, Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  Val dout = pullback.getCotangent();
  int64_t axis = normalizeAxis(op.getAxis(), dout.getRank());
  Index start(builder, 0);
  for (Value input : op.getInputs()) {
    SmallVector<OpFoldResult> sizes = pullback.buildExtents(input);
    Index stop = start + sizes[axis];
    pullback.accumulate(
        input, stop.getConstant()
                   ? dout.create<SliceOp>(dout, axis, start.getConstant(),
                                          stop.getConstant())
                   : Part(builder, sizes, axis, start).read(dout));
    start = stop;
  }
}

static void reversePad(PadOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  pullback.accumulate(op.getX(), dout.create<PadOp>(dout, dout.constant(0),
                                                    negate(op.getLow()),
                                                    negate(op.getHigh())));
  if (!pullback.isActive(op.getValue()))
    return;
  Val border = dout.create<PadOp>(pullback.buildZeros(op.getX()),
                                  dout.constant(1), op.getLow(), op.getHigh());
  pullback.accumulateSummed(op.getValue(), select(ne(border, 0), dout, 0));
}

/// Splits each axis into the number of the copy and the position within it, and
/// sums over the copies.
static void reverseTile(TileOp op, Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  SmallVector<OpFoldResult> own = pullback.buildExtents(op.getX()), split;
  SmallVector<int64_t> copies;
  size_t leading = op.getMultiples().size() - own.size();
  for (auto [axis, multiple] : llvm::enumerate(op.getMultiples())) {
    copies.push_back(std::ssize(split));
    split.push_back(builder.getIndexAttr(multiple));
    if (axis >= leading)
      split.push_back(own[axis - leading]);
  }
  Val parts = reshape(pullback.getCotangent(), split);
  pullback.accumulate(op.getX(), parts.create<ReduceSumOp>(parts, copies));
}

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

static Val defineNarrow(NarrowOp op, Definition val) {
  Val x = val(op.getX());
  Index start(val.builder, op.getStart()), count(val.builder, op.getCount());
  return narrow(x, op.getAxis(),
                start.where(start.ge(0), start + extentOf(x, op.getAxis())),
                count);
}

void autodiff::attachShapeRules(MLIRContext &context) {
  attachDefinition<NarrowOp>(context, Call<defineNarrow>());
  attachLinearity<Linear::Moves, BroadcastToOp, ConcatOp, ExpandDimsOp, PadOp,
                  ReshapeOp, ReverseOp, RollOp, SliceOp, SqueezeOp, TileOp,
                  TransposeOp>(context);
  attachLinearity<Linear::Jointly, SumToShapeOp>(context);
  attachPartials<BroadcastToOp>(context, partials::ofIdentity);
  attachRule<SumToShapeOp>(context, [](SumToShapeOp op, Pullback &pullback) {
    pullback.accumulateCompact(op.getX(), pullback.getCompactCotangent(op));
  });
  attachRule<ReshapeOp>(context, [](ReshapeOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(), dout.create<ReshapeOp>(
                                       dout, pullback.buildShape(op.getX())));
  });
  attachRule<TransposeOp>(context, [](TransposeOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(),
                        dout.create<TransposeOp>(
                            dout, invertPermutationVector(getPermutation(op))));
  });
  attachRule<ExpandDimsOp>(context, [](ExpandDimsOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(), dout.create<SqueezeOp>(dout, op.getAxis()));
  });
  attachRule<SqueezeOp>(context, [](SqueezeOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(),
                        dout.create<ExpandDimsOp>(dout, op.getAxis()));
  });
  attachRule<ReverseOp>(context, [](ReverseOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(), dout.create<ReverseOp>(dout, op.getAxes()));
  });
  attachRule<RollOp>(context, [](RollOp op, Pullback &pullback) {
    // A shift of INT64_MIN cannot be negated, so it is undone by two shifts.
    SmallVector<int64_t> shifts, axes;
    for (auto [shift, axis] : llvm::zip(op.getShifts(), op.getAxes())) {
      if (shift == INT64_MIN)
        shifts.append({INT64_MAX, 1});
      else
        shifts.push_back(-shift);
      axes.resize(shifts.size(), axis);
    }
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(), dout.create<RollOp>(dout, shifts, axes));
  });
  attachRule<SliceOp>(context, [](SliceOp op, Pullback &pullback) {
    reverseSlice(op, pullback);
  });
  attachRule<ConcatOp>(context, [](ConcatOp op, Pullback &pullback) {
    reverseConcat(op, pullback);
  });
  attachRule<PadOp>(
      context, [](PadOp op, Pullback &pullback) { reversePad(op, pullback); });
  attachRule<TileOp>(context, [](TileOp op, Pullback &pullback) {
    reverseTile(op, pullback);
  });
}
