//===- Indexing.cpp - Rules of the ops that take indices ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The rule of an op that reads a few elements adds their cotangents in place,
// with index_add.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

/// `indices` into an axis of `extent` entries, as `i64`s counted from the
/// start.
static Val countFromStart(Val indices, Val extent) {
  indices = convert(indices, extent.getType());
  return select(indices < 0, indices + extent, indices);
}

/// Adds `updates` to the cotangent of `x` at `places`, which are row-major
/// linear indices into its first `numAxes` axes.
static void addAtPlaces(Pullback &pullback, Value x, int64_t numAxes,
                        Val places, Val updates) {
  SmallVector<OpFoldResult> extents = pullback.buildExtents(x);
  SmallVector<OpFoldResult> merged = {
      product(pullback.getBuilder(), ArrayRef(extents).take_front(numAxes))};
  llvm::append_range(merged, llvm::drop_begin(extents, numAxes));
  pullback.update(x, [&](Val sum) {
    return reshape(
        sum.create<IndexAddOp>(reshape(sum, merged), places, updates), extents);
  });
}

static void reverseTakeAlongAxis(TakeAlongAxisOp op, Pullback &pullback) {
  Value x = op.getX();
  int64_t rank = getRank(x), axis = normalizeAxis(op.getAxis(), rank);
  // If each row has one index and `x` has no cotangent to add to yet, a mask
  // costs no more than zeros would, and it fuses with the next rule.
  bool picksOnePerRow = llvm::all_of(llvm::seq(rank), [&](int64_t i) {
    return i == axis ? getShape(op)[i] == 1
                     : pullback.haveEqualExtents(x, op, i);
  });
  if (picksOnePerRow && !pullback.hasCotangent(x)) {
    Val picked = countFromStart(
        pullback(op.getIndices()),
        toInteger(pullback.getBuilder(), pullback.buildExtent(x, axis)));
    return pullback.accumulateCompact(
        x, select(eq(iota(pullback.buildShape(x), axis), picked),
                  pullback.getCompactCotangent(op), 0));
  }
  Val dout = pullback.getCotangent();
  pullback.update(x, [&](Val sum) {
    return sum.create<AddAlongAxisOp>(sum, op.getIndices(), dout, axis);
  });
}

/// The extents of `indices` but the last, which holds the coordinates.
static SmallVector<OpFoldResult> buildListExtents(Pullback &pullback,
                                                  Value indices) {
  SmallVector<OpFoldResult> extents = pullback.buildExtents(indices);
  extents.pop_back();
  return extents;
}

static void reverseGatherNd(GatherNdOp op, Pullback &pullback) {
  Val indices = pullback(op.getIndices()), places;
  int64_t numAxes = getShape(indices).back();
  for (int64_t i : llvm::seq(numAxes)) {
    Val extent =
        toInteger(pullback.getBuilder(), pullback.buildExtent(op.getX(), i));
    Val column = indices.create<SliceOp>(indices, -1, i, i + 1);
    Val coordinate =
        countFromStart(column.create<SqueezeOp>(column, -1), extent);
    places = places ? places * extent + coordinate : coordinate;
  }
  if (numAxes == 0)
    return pullback.accumulateSummed(op.getX(), pullback.getCotangent());
  addAtPlaces(pullback, op.getX(), numAxes, places, pullback.getCotangent());
}

/// A mask of the index lists of `op` that are the last to write their position.
/// It scatters the number of each list, gathers the numbers back, and tests
/// which are unchanged.
static Val findLastWrites(ScatterNdOp op, Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  Val indices = pullback(op.getIndices());
  SmallVector<OpFoldResult> lists = buildListExtents(pullback, indices);
  Val count = pullback(
      buildShapeTensor(builder, product(builder, lists).getFoldResult()));
  Val numbers = reshape(iota(count, 0), lists);

  SmallVector<OpFoldResult> places = pullback.buildExtents(op.getX());
  places.truncate(getShape(indices).back());
  Value unset = tensor::EmptyOp::create(builder, places, builder.getI64Type());
  Val last = indices.create<ScatterNdOp>(unset, indices, numbers);
  Val survives = eq(last.create<GatherNdOp>(last, indices), numbers);
  while (survives.getRank() < getRank(op.getUpdates()))
    survives = survives.create<ExpandDimsOp>(survives, -1);
  return survives;
}

static void reverseScatterNd(ScatterNdOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  Value indices = op.getIndices();
  Val gathered = dout.create<GatherNdOp>(dout, indices);
  if (llvm::any_of(getShape(indices).drop_back(),
                   [](int64_t extent) { return extent != 1; }))
    gathered = select(findLastWrites(op, pullback), gathered, 0);
  pullback.accumulate(op.getUpdates(), gathered);
  pullback.accumulate(op.getX(),
                      dout.create<ScatterNdOp>(
                          dout, indices, pullback.buildZeros(op.getUpdates())));
}

template <typename OpT>
static void reverseExtremumAlongAxis(OpT op, Pullback &pullback) {
  Val x = pullback(op.getX()), out = pullback(op);
  auto pick = [&](Val from) {
    return x.create<TakeAlongAxisOp>(from, op.getIndices(), op.getAxis());
  };
  Val stays = attains(x, out),
      wins = attains(pullback(op.getUpdates()), pick(out));
  Type i64 = x.getBuilder().getI64Type();
  Val ties = x.create<AddAlongAxisOp>(convert(stays, i64), op.getIndices(),
                                      convert(wins, i64), op.getAxis());
  Val dout = widenCotangent(pullback.getCotangent());
  Val share = dout / convert(ties, dout.getElementType());
  pullback.accumulate(op.getUpdates(), convert(select(wins, pick(share), 0),
                                               x.getElementType()));
  pullback.accumulate(x, convert(select(stays, share, 0), x.getElementType()));
}

/// The rule of an op whose values are the entries of `x` at its indices.
template <typename OpT>
static void reversePicks(OpT op, Pullback &pullback) {
  Val dout = pullback.getCotangent(op.getValues());
  pullback.update(op.getX(), [&](Val sum) {
    return sum.create<AddAlongAxisOp>(sum, op.getIndices(), dout, op.getAxis());
  });
}

void autodiff::attachIndexingRules(MLIRContext &context) {
  attachRule<MaxAlongAxisOp>(context,
                             Call<reverseExtremumAlongAxis<MaxAlongAxisOp>>());
  attachRule<MinAlongAxisOp>(context,
                             Call<reverseExtremumAlongAxis<MinAlongAxisOp>>());
  attachRule<CummaxOp>(context, Call<reversePicks<CummaxOp>>());
  attachRule<CumminOp>(context, Call<reversePicks<CumminOp>>());
  attachRule<TopKOp>(context, Call<reversePicks<TopKOp>>());
  attachLinearity<Linear::Moves, GatherNdOp, GatherOp, ScatterNdOp,
                  TakeAlongAxisOp>(context);
  attachLinearity<Linear::Jointly, AddAlongAxisOp, IndexAddOp>(context);
  attachRule<GatherOp>(context, [](GatherOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.update(op.getX(), [&](Val sum) {
      return sum.create<IndexAddOp>(sum, op.getIndices(), dout, op.getAxis());
    });
  });

  attachRule<IndexAddOp>(context, [](IndexAddOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(
        op.getUpdates(),
        dout.create<GatherOp>(dout, op.getIndices(), op.getAxis()));
    pullback.accumulate(op.getX(), dout);
  });

  attachRule<TakeAlongAxisOp>(context,
                              [](TakeAlongAxisOp op, Pullback &pullback) {
                                reverseTakeAlongAxis(op, pullback);
                              });

  attachRule<AddAlongAxisOp>(
      context, [](AddAlongAxisOp op, Pullback &pullback) {
        Val dout = pullback.getCotangent();
        pullback.accumulate(
            op.getUpdates(),
            dout.create<TakeAlongAxisOp>(dout, op.getIndices(), op.getAxis()));
        pullback.accumulate(op.getX(), dout);
      });
  attachRule<GatherNdOp>(context, [](GatherNdOp op, Pullback &pullback) {
    reverseGatherNd(op, pullback);
  });

  attachRule<ScatterNdOp>(context, [](ScatterNdOp op, Pullback &pullback) {
    reverseScatterNd(op, pullback);
  });
}
