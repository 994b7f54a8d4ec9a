//===- Convolutions.cpp - Transposed convolutions -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `out[s * i + d * k] += g[i] * w[k]` is no valid structured op, since its
// tiles would overlap. It equals `out[p] += h[p + d * k] * w[K - 1 - k]`, where
// `h` is `g` with `s - 1` zeros between its elements and `d * (K - 1)` before
// them.
//
//===----------------------------------------------------------------------===//

#include "Converter.h"
#include "autodiff/Kernel/Analysis/CostModel.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using kernel::Extents;

namespace {
/// `step` times a loop, which runs along one axis of one factor.
struct Term {
  unsigned loop;
  int64_t step;
  unsigned factor, axis;
};
} // namespace

static std::optional<Term> matchTerm(AffineExpr expr, AffineMap output,
                                     ArrayRef<PreparedFactor> factors) {
  int64_t step = 1;
  if (expr.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(expr);
    step = cast<AffineConstantExpr>(product.getRHS()).getValue();
    expr = product.getLHS();
  }
  auto loop = dyn_cast<AffineDimExpr>(expr);
  if (!loop || step <= 0)
    return std::nullopt;
  // The loop must index nothing but the output's axis and that of the factor.
  int64_t uses = 0;
  for (AffineMap map : {output, factors[0].map, factors[1].map})
    uses += llvm::count_if(map.getResults(), [&](AffineExpr result) {
      return result.isFunctionOfDim(loop.getPosition());
    });
  for (unsigned factor : {0, 1})
    if (auto axis = factors[factor].map.getResultPosition(loop);
        axis && uses == 2)
      return Term{loop.getPosition(), step, factor, *axis};
  return std::nullopt;
}

bool upstream::transposeConvolution(NestBuilder &b, Extents &loops,
                                    MutableArrayRef<PreparedFactor> factors,
                                    Value init, AffineMap &outputMap) {
  struct Axis {
    unsigned position;
    Term image, filter;
  };
  SmallVector<Axis> axes;
  for (auto [position, expr] : llvm::enumerate(outputMap.getResults())) {
    if (isa<AffineDimExpr>(expr))
      continue;
    if (expr.getKind() != AffineExprKind::Add)
      return false;
    auto sum = cast<AffineBinaryOpExpr>(expr);
    std::optional<Term> image = matchTerm(sum.getLHS(), outputMap, factors),
                        filter = matchTerm(sum.getRHS(), outputMap, factors);
    if (!image || !filter || image->factor == filter->factor)
      return false;
    // The two factors are alike, so the filter is the one that is shorter.
    auto getSize = [&](const Term &term) {
      return getConstantIntValue(loops[term.loop])
          .value_or(kernel::CostModel::typicalExtent);
    };
    if (axes.empty() ? getSize(*image) < getSize(*filter)
                     : image->factor != axes[0].image.factor)
      std::swap(image, filter);
    axes.push_back({unsigned(position), *image, *filter});
  }
  if (axes.empty())
    return false;

  PreparedFactor &image = factors[axes[0].image.factor],
                 &filter = factors[axes[0].filter.factor];
  Extents given = b.getExtents(image.tensor), padded = given,
          margins(given.size(), b.index(0));
  for (auto [position, own, tap] : axes) {
    Index taps = b.index(loops[tap.loop]);
    loops[own.loop] = b.getExtent(init, position);
    margins[own.axis] = (taps - 1).max(0) * tap.step;
    padded[own.axis] = b.index(margins[own.axis]) + loops[own.loop];
    // Without a tap, nothing says that the image fits the output.
    given[own.axis] = b.index(0).where(taps.eq(0), given[own.axis]);
  }
  Type type = getElementTypeOrSelf(init);
  image.tensor =
      b.update(b.splat(padded, Scalar(b, type, 0)), given,
               [&](ValueRange point, Value dest) {
                 SmallVector<Value> place(point);
                 for (auto [position, own, tap] : axes)
                   place[own.axis] =
                       (b.index(point[own.axis]) * own.step + margins[own.axis])
                           .getValue();
                 b.store(arith::AtomicRMWKind::assign,
                         b.read(image.tensor, point), dest, place);
               });
  filter.tensor =
      b.map(b.getExtents(filter.tensor), type, [&](ValueRange point) {
        SmallVector<Value> place(point);
        for (auto [position, own, tap] : axes)
          place[tap.axis] =
              (b.index(loops[tap.loop]) - 1 - point[tap.axis]).getValue();
        return b.read(filter.tensor, place);
      });

  auto setResult = [](AffineMap &map, unsigned position, AffineExpr expr) {
    map = map.dropResult(position).insertResult(expr, position);
  };
  for (auto [position, own, tap] : axes) {
    AffineExpr pixel = b.getAffineDimExpr(own.loop);
    setResult(outputMap, position, pixel);
    setResult(image.map, own.axis,
              pixel + b.getAffineDimExpr(tap.loop) * tap.step);
  }
  return true;
}
