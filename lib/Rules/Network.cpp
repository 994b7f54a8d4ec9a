//===- Network.cpp - Rules of normalization, boxes and collectives --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Defines batch normalization. `total` sums a value over the processes. The
/// data is first centred on a constant near its mean. The moments about that
/// constant suffer no cancellation, and their gradient needs only one more pass
/// over the data.
template <typename OpT>
static SmallVector<Val> normalize(OpT op, Definition val,
                                  function_ref<Val(Val)> total) {
  Val x = widen(val(op.getX()));
  auto perChannel = [&](Value given, StringRef what) {
    return widen(expectShape(val(given), {extentOf(x, 1)}, what));
  };
  auto spread = [&](Val each) {
    while (each.getRank() + 1 < x.getRank())
      each = expandDims(each, -1);
    return each;
  };
  Val mean = perChannel(op.getMean(), "the mean"),
      variance = perChannel(op.getVariance(), "the variance");
  Val newMean = stopGradient(mean), newVariance = stopGradient(variance);
  if (op.getTraining()) {
    SmallVector<int64_t> axes = allAxesBut(x, 1);
    Val count = convertLike(total(countAlong(x, axes)), x);
    Val centre = total(sum(stopGradient(x), axes)) / count;
    x = x - spread(centre);
    Val moments = total(stack({sum(x, axes), sum(square(x), axes)})) / count;
    mean = column(moments, 0);
    variance = column(moments, 1) - square(mean);
    variance = select(variance < 0, 0, variance);
    auto follow = [&](Val old, Val fresh) {
      return old + op.getMomentum() * (stopGradient(fresh) - old);
    };
    newMean = follow(newMean, centre + mean);
    newVariance = follow(newVariance, variance * count / (count - 1));
  }
  Val gain = rsqrt(variance + op.getEpsilon()) *
             perChannel(op.getScale(), "the scale");
  Val result = (x - spread(mean)) * spread(gain) +
               spread(perChannel(op.getBias(), "the bias"));
  return llvm::map_to_vector(
      ArrayRef({result, newMean, newVariance}),
      [&](Val each) { return convertLike(each, op.getX()); });
}

static Val defineIou(IouOp op, Definition val) {
  auto read = [&](Value boxes, int64_t axis) {
    Val x = widen(val(boxes));
    return expandDims(
        expectShape(x, extentsWith(x, 1, val.builder.getIndexAttr(4)), "boxes"),
        axis);
  };
  Val a = read(op.getA(), 1), b = read(op.getB(), 0);
  auto getArea = [](Val box) {
    return (column(box, 2) - column(box, 0)) *
           (column(box, 3) - column(box, 1));
  };
  auto getOverlap = [&](int64_t axis) {
    Val end = a.create<MinimumOp>(column(a, axis + 2), column(b, axis + 2));
    return a.create<ReluOp>(
        end - a.create<MaximumOp>(column(a, axis), column(b, axis)));
  };
  Val shared = getOverlap(0) * getOverlap(1);
  return convertLike(divNoNan(shared, op.getForeground()
                                          ? getArea(b)
                                          : getArea(a) + getArea(b) - shared),
                     op);
}

void autodiff::attachNetworkRules(MLIRContext &context) {
  attachLinearity<Linear::Jointly, AllReduceOp>(context);
  attachDefinition<BatchNormOp>(context, [](BatchNormOp op, Definition val) {
    return normalize(op, val, [](Val x) { return x; });
  });
  attachDefinition<SyncBatchNormOp>(
      context, [](SyncBatchNormOp op, Definition val) {
        return normalize(op, val, [&](Val x) {
          return x.create<AllReduceOp>(x, op.getGroupsAttr());
        });
      });
  attachDefinition<IouOp>(context, Call<defineIou>());
  attachRule<AllReduceOp>(context, [](AllReduceOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getX(),
                        dout.create<AllReduceOp>(dout, op.getGroupsAttr()));
  });
}
