//===- Reduction.cpp - Rules of the reductions and scans ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "autodiff/Rules/Partials.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// The values that the rule of any reduction reads. `out` and `dout` broadcast
/// to `x`, and `dout` has at least single precision.
struct Reduction {
  template <typename OpT>
  Reduction(OpT op, Pullback &pullback)
      : pullback(pullback), axes(op.getReducedAxes()), x(pullback(op.getX())),
        out(align(pullback(op), op)),
        dout(align(widenCotangent(pullback.getCompactCotangent(op)), op)) {}

  /// The extents of the reduced axes.
  SmallVector<OpFoldResult> buildReducedExtents() const {
    return llvm::map_to_vector(
        axes, [&](int64_t axis) { return pullback.buildExtent(x, axis); });
  }

  /// Adds `gradient` to the cotangent of `x`. It may have a wider type than
  /// `x`, and need only broadcast to it.
  void finish(Val gradient) const {
    pullback.accumulateCompact(x, convert(gradient, x.getElementType()));
  }

  Pullback &pullback;
  SmallVector<int64_t> axes;
  Val x, out, dout;

private:
  /// Reinserts the reduced axes of `y` as unit axes, except for leading ones,
  /// which broadcasting supplies.
  Val align(Val y, Value result) const {
    if (getRank(result) == x.getRank())
      return y;
    for (int64_t axis : llvm::reverse(axes))
      if (int64_t fromEnd = x.getRank() - axis; fromEnd <= y.getRank())
        y = y.create<ExpandDimsOp>(y, -fromEnd);
    return y;
  }
};
} // namespace

static void reverseMean(const Reduction &mean) {
  ImplicitLocOpBuilder &builder = mean.pullback.getBuilder();
  Index count = autodiff::product(builder, mean.buildReducedExtents());
  Val dout = mean.dout;
  if (std::optional<int64_t> known = count.getConstant())
    return mean.finish(dout / static_cast<double>(*known));
  Val number =
      dout.create<arith::IndexCastOp>(builder.getI64Type(), count.getValue());
  mean.finish(dout / convert(number, dout.getElementType()));
}

/// Ties share the cotangent equally. If the result is NaN, the NaN entries
/// share it.
static void reverseExtremum(const Reduction &max) {
  Val dout = max.dout;
  Val wins = eq(max.x, max.out) | isNan(max.x);
  Val count = sumKeeping(convert(wins, dout.getElementType()), max.axes);
  max.finish(select(wins, dout / count, 0));
}

static void reverseLogsumexp(const Reduction &sum) {
  // Where every entry is -inf, each weight comes out as 0.
  Val out = widen(sum.out);
  Val weights =
      exp(widen(sum.x) - select(eq(out, -partials::infinity), 0, out));
  // The weights would sum to 1 but for the rounding error of `out`, which can
  // be large, so they are normalized again.
  Val total = stopGradient(sumKeeping(weights, sum.axes));
  sum.finish(sum.dout / partials::nonzero(total) * weights);
}

/// Multiplies each element of `products`, a matrix, by those of `x` that come
/// before it in its row, or with `backward` by those after it.
static Value multiplyByScan(Val products, Val x, Index numRows,
                            Index numColumns, bool backward) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Value zero = Index(builder, 0).getValue(), one = Index(builder, 1).getValue();
  Value end = numColumns.getValue();
  Value unit = x.create<tensor::ExtractOp>(x.constant(1), ValueRange());
  auto scanRow = [&](OpBuilder &, Location, Value row, ValueRange outer) {
    auto step = [&](OpBuilder &, Location, Value i, ValueRange inner) {
      SmallVector<Value> place = {
          row, backward ? (numColumns - 1 - i).getValue() : i};
      Val running = x.wrap(inner[1]);
      Val product = running * x.create<tensor::ExtractOp>(inner[0], place);
      Value updated = x.create<tensor::InsertOp>(product, inner[0], place);
      Value next = running * x.create<tensor::ExtractOp>(x, place);
      scf::YieldOp::create(builder, ValueRange{updated, next});
    };
    auto loop = scf::ForOp::create(builder, zero, end, one,
                                   ValueRange{outer[0], unit}, step);
    scf::YieldOp::create(builder, loop.getResult(0));
  };
  return scf::ForOp::create(builder, zero, numRows.getValue(), one,
                            products.getValue(), scanRow)
      .getResult(0);
}

/// The derivative for each entry is the product of the other entries, computed
/// as a prefix product times a suffix product. Dividing `out` by the entry
/// would fail at a zero, and where `out` underflows.
static void reverseProduct(const Reduction &product) {
  Pullback &pullback = product.pullback;
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  SmallVector<int64_t> order =
      llvm::filter_to_vector(llvm::seq(product.x.getRank()), [&](int64_t axis) {
        return !llvm::is_contained(product.axes, axis);
      });
  order.append(product.axes);
  SmallVector<OpFoldResult> extents =
      applyPermutation(pullback.buildExtents(product.x), order);
  Index numRows = autodiff::product(
      builder, ArrayRef(extents).drop_back(product.axes.size()));
  Index numColumns = autodiff::product(builder, product.buildReducedExtents());
  // Work in `f64`, since the product of the other entries may overflow or
  // underflow even though the gradient fits.
  Type wide = builder.getF64Type();
  if (product.x.isComplex())
    wide = ComplexType::get(wide);
  Val rows = reshape(transpose(convert(product.x, wide), order),
                     {numRows, numColumns});
  Val others = rows.create<OnesLikeOp>(rows);
  for (bool backward : {false, true})
    others =
        pullback(multiplyByScan(others, rows, numRows, numColumns, backward));
  others = transpose(reshape(others, extents), invertPermutationVector(order));
  product.finish(convert(product.dout, wide) * conj(others));
}

template <typename OpT, void (*Reverse)(const Reduction &)>
static void attachReduction(MLIRContext &context) {
  attachRule<OpT>(context, [](OpT op, Pullback &pullback) {
    Reverse(Reduction(op, pullback));
  });
}

static void reverseSum(const Reduction &sum) { sum.finish(sum.dout); }

template <typename OpT>
static void finishSoftmax(OpT op, Pullback &pullback, Val weights,
                          Val gradient) {
  gradient = correctDominantEntry(
      weights, gradient, [&](Val x) { return sumKeeping(x, op.getAxis()); });
  pullback.accumulate(op.getX(), convertLike(gradient, op));
}

/// A later product has the factors before an entry, the entry, and those after
/// it. The scan sums the cotangents times those last factors.
static void reverseCumprod(CumprodOp op, Pullback &pullback) {
  int64_t axis = op.getAxis();
  Val x = widen(pullback(op.getX()));
  Val before = shift(pullback.getWide(op), axis, /*isForward=*/true, 1);
  Val after = x.create<LinearScanOp>(shift(conj(x), axis, /*isForward=*/false),
                                     widenCotangent(pullback.getCotangent()),
                                     axis, /*reverse=*/true);
  pullback.accumulate(op.getX(), convertLike(after * conj(before), op));
}

void autodiff::attachReductionRules(MLIRContext &context) {
  attachRule<CumprodOp>(context, Call<reverseCumprod>());
  attachLinearity<Linear::Jointly, CumsumOp, ReduceMeanOp, ReduceSumOp>(
      context);
  attachReduction<ReduceSumOp, reverseSum>(context);
  attachReduction<ReduceMeanOp, reverseMean>(context);
  attachReduction<ReduceProdOp, reverseProduct>(context);
  attachReduction<ReduceMaxOp, reverseExtremum>(context);
  attachReduction<ReduceMinOp, reverseExtremum>(context);
  attachReduction<LogsumexpOp, reverseLogsumexp>(context);

  attachRule<SoftmaxOp>(context, [](SoftmaxOp op, Pullback &pullback) {
    Val out = pullback.getWide(op),
        dout = widenCotangent(pullback.getCompactCotangent(op));
    finishSoftmax(op, pullback, out,
                  out * (dout - sumKeeping(dout * out, op.getAxis())));
  });
  attachRule<LogSoftmaxOp>(context, [](LogSoftmaxOp op, Pullback &pullback) {
    Val weights = exp(pullback.getWide(op)),
        dout = widenCotangent(pullback.getCotangent());
    finishSoftmax(op, pullback, weights,
                  dout - weights * sumKeeping(dout, op.getAxis()));
  });
  attachRule<CumsumOp>(context, [](CumsumOp op, Pullback &pullback) {
    Val dout = widenCotangent(pullback.getCotangent());
    pullback.accumulate(
        op.getX(),
        convertLike(dout.create<CumsumOp>(dout, op.getAxis(), op.getExclusive(),
                                          !op.getReverse()),
                    op));
  });
}
