//===- Statistics.cpp - Rules of norms, sorting and scans -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "autodiff/Rules/Partials.h"

using namespace mlir;
using namespace mlir::autodiff;

using Results = SmallVector<Val>;

static void reverseLpNorm(LpNormOp op, Pullback &pullback) {
  double p = op.getP();
  if (p == 0)
    return;
  SmallVector<int64_t> axes = op.getReducedAxes();
  Val x = widen(pullback(op.getX())), out = pullback.getWide(op),
      dout = widenCotangent(pullback.getCotangent());
  for (int64_t axis : op.getKeepDims() ? ArrayRef<int64_t>() : axes) {
    out = expandDims(out, axis);
    dout = expandDims(dout, axis);
  }
  Val length = partials::nonzero(out), slope = sign(x);
  if (std::isinf(p)) {
    Val wins = convertLike(eq(abs(x), out) | isNan(x), out);
    slope = slope * convertLike(wins / sumKeeping(wins, axes), x);
  } else if (p == 2) {
    slope = x / convertLike(length, x);
  } else if (p > 0 && std::fmod(p, 2) == 0 && !x.isComplex()) {
    // An even power is smooth at an entry of 0.
    slope = pow(x / length, p - 1);
  } else if (p != 1) {
    slope =
        slope * convertLike(pow(partials::nonzero(abs(x) / length), p - 1), x);
  }
  pullback.accumulate(
      op.getX(),
      convertLike(convertLike(select(eq(out, 0), 0, dout), x) * slope,
                  op.getX()));
}

static Results defineStd(ReduceStdOp op, Definition val) {
  Val x = widen(val(op.getX()));
  SmallVector<int64_t> axes = normalizeAxes(op.getAxes(), x.getRank());
  Val mean = x.create<ReduceMeanOp>(x, axes, /*keep_dims=*/true);
  Val norm = x.create<LpNormOp>(x - mean, 2.0, axes, op.getKeepDims());
  Val count = convertLike(countAlong(x, axes), x) - op.getUnbiased();
  for (int64_t axis :
       llvm::reverse(op.getKeepDims() ? ArrayRef<int64_t>() : axes))
    mean = squeeze(mean, axis);
  return {convertLike(norm / sqrt(count), op.getX()),
          convertLike(mean, op.getX())};
}

static Val defineRenorm(RenormOp op, Definition val) {
  Val x = widen(val(op.getX()));
  Val norm = x.create<LpNormOp>(x, op.getP(), allAxesBut(x, op.getAxis()),
                                /*keep_dims=*/true);
  Val isOver = norm > op.getMaxNorm();
  return convertLike(
      x * convertLike(select(isOver,
                             op.getMaxNorm() / (select(isOver, norm, 1) + 1e-7),
                             1),
                      x),
      op.getX());
}

/// The pairwise differences are cheap, so the back end computes each where it
/// is used and never stores them.
static Val defineCdist(CdistOp op, Definition val) {
  Val a = widen(val(op.getA())), b = widen(val(op.getB()));
  b = expectShape(b, extentsWith(b, -1, extentOf(a, -1)),
                  "b of 'autodiff.cdist'");
  return convertLike(a.create<LpNormOp>(expandDims(a, -2) - expandDims(b, -3),
                                        op.getP(), ArrayRef<int64_t>(-1)),
                     op);
}

static Results defineMedian(MedianOp op, Definition val) {
  Val x = val(op.getX());
  int64_t rank = x.getRank(),
          axis = normalizeAxis(op.getAxis().value_or(0), rank);
  if (!op.getAxis())
    x = reshape(x, {product(val.builder, extentsOf(x))});
  Val middle = countAlong(x, axis);
  Val index = gather(x.create<ArgsortOp>(x, axis),
                     expandDims((middle - 1) / 2, 0), axis);
  Results results = {x.create<TakeAlongAxisOp>(x, index, axis), index};
  for (Val &result : results) {
    if (!op.getKeepDims())
      result = squeeze(result, axis);
    else if (!op.getAxis())
      result = reshape(result, Sizes(rank, val.builder.getIndexAttr(1)));
  }
  return results;
}

/// Entry `i` has the weight `exp(x[i] - out[j])` in each later result `j`. That
/// is its weight in its own sum times the ratios of the sums in between, none
/// of which exceeds 1. The rounding error of a large `out` would make the
/// weights inaccurate, so `out` serves only as an offset, and the weights are
/// divided by their own sums.
static void reverseCumulativeLogsumexp(CumulativeLogsumexpOp op,
                                       Pullback &pullback) {
  int64_t axis = op.getAxis();
  bool isReversed = op.getReverse();
  Val x = widen(pullback(op.getX())), out = widen(stopGradient(pullback(op))),
      dout = widenCotangent(pullback.getCotangent());
  if (op.getExclusive())
    x = shift(x, axis, !isReversed, -partials::infinity);
  Val level = select(eq(out, -partials::infinity), 0, out);
  Val weights = exp(x - level),
      ratios = exp(shift(out, axis, !isReversed, -partials::infinity) - level);
  Val totals = x.create<LinearScanOp>(ratios, weights, axis, isReversed);
  Val gradient =
      weights * x.create<LinearScanOp>(shift(ratios, axis, isReversed),
                                       dout / partials::nonzero(totals), axis,
                                       !isReversed);
  pullback.accumulate(op.getX(),
                      convertLike(op.getExclusive()
                                      ? shift(gradient, axis, isReversed)
                                      : gradient,
                                  op.getX()));
}

static void reverseLinearScan(LinearScanOp op, Pullback &pullback) {
  int64_t axis = op.getAxis();
  Val a = pullback(op.getA());
  Val db =
      a.create<LinearScanOp>(shift(conj(a), axis, op.getReverse()),
                             pullback.getCotangent(), axis, !op.getReverse());
  pullback.accumulate(op.getB(), db);
  pullback.accumulate(a,
                      db * shift(conj(pullback(op)), axis, !op.getReverse()));
}

void autodiff::attachStatisticsRules(MLIRContext &context) {
  attachRule<LpNormOp>(context, Call<reverseLpNorm>());
  attachDefinition<EuclideanNormOp>(
      context, [](EuclideanNormOp op, Definition val) {
        return val(op.getX()).create<LpNormOp>(op.getX(), 2.0, op.getAxes(),
                                               op.getKeepDims());
      });
  attachDefinition<ReduceStdOp>(context, Call<defineStd>());
  attachDefinition<RenormOp>(context, Call<defineRenorm>());
  attachDefinition<CdistOp>(context, Call<defineCdist>());
  attachDefinition<SortOp>(context, [](SortOp op, Definition val) {
    Val x = val(op.getX()),
        order = x.create<ArgsortOp>(x, op.getAxis(), op.getDescending());
    return Results{x.create<TakeAlongAxisOp>(x, order, op.getAxis()), order};
  });
  attachDefinition<MedianOp>(context, Call<defineMedian>());
  attachRule<CumulativeLogsumexpOp>(context,
                                    Call<reverseCumulativeLogsumexp>());
  attachRule<LinearScanOp>(context, Call<reverseLinearScan>());
}
