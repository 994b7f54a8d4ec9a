//===- Rounding.cpp - Narrowing floats in a chosen direction --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rounding.h"

#include "autodiff/Support/Scalar.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::RoundingMode;

void autodiff::approx::expandRoundingMode(arith::TruncFOp op) {
  std::optional<RoundingMode> mode = op.getRoundingmode();
  op.removeRoundingmodeAttr();
  if (!mode || mode == RoundingMode::to_nearest_even)
    return;

  ScalarBuilder b(op.getLoc(), op);
  Scalar x(b, op.getIn());
  Type narrow = getElementTypeOrSelf(op.getType());
  // Neighbouring magnitudes have neighbouring bit patterns, up to infinity.
  auto step = [&](Scalar from, Scalar condition, int64_t by) {
    Scalar bits =
        from.bitcast(b.getIntegerType(narrow.getIntOrFloatBitWidth()));
    return select(condition, bits + by, bits).bitcast(narrow);
  };
  auto getSize = [&](Scalar rounded) {
    return rounded.to(x.getElementType()).apply<math::AbsFOp>();
  };

  Scalar size = getSize(x),
         nearest(b, arith::TruncFOp::create(b, op.getType(), op.getIn()));
  Scalar result = step(nearest, getSize(nearest) > size, -1);
  Scalar isInexact = getSize(result) < size;
  if (mode == RoundingMode::to_nearest_away) {
    Scalar outer = step(result, isInexact, 1);
    result =
        select(size - getSize(result) == getSize(outer) - size, outer, nearest);
  } else if (mode != RoundingMode::toward_zero) {
    Scalar leadsAway = mode == RoundingMode::upward ? x > 0 : x < 0;
    result = step(result, isInexact & leadsAway, 1);
  }
  op.replaceAllUsesWith(Value(result));
  op.erase();
}
