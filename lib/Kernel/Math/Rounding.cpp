//===- Rounding.cpp - Narrowing floats in a chosen direction --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rounding.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::RoundingMode;

void autodiff::approx::expandRoundingMode(arith::TruncFOp op) {
  std::optional<RoundingMode> mode = op.getRoundingmode();
  op.removeRoundingmodeAttr();
  if (!mode || mode == RoundingMode::to_nearest_even)
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = op.getIn();
  Type narrow = op.getType(),
       integer = b.getIntegerType(
           getElementTypeOrSelf(narrow).getIntOrFloatBitWidth());
  if (auto vector = dyn_cast<VectorType>(narrow))
    integer = vector.clone(integer);
  auto compare = [&](CmpFPredicate predicate, Value left,
                     Value right) -> Value {
    return arith::CmpFOp::create(b, predicate, left, right);
  };
  // Neighbouring magnitudes have neighbouring bit patterns, up to infinity.
  auto step = [&](Value from, Value condition, int64_t by) -> Value {
    Value bits = arith::BitcastOp::create(b, integer, from);
    Value next = arith::AddIOp::create(
        b, bits, createScalarOrSplatConstant(b, b.getLoc(), integer, by));
    return arith::BitcastOp::create(
        b, narrow, arith::SelectOp::create(b, condition, next, bits));
  };
  auto getSize = [&](Value rounded) -> Value {
    return math::AbsFOp::create(b,
                                arith::ExtFOp::create(b, x.getType(), rounded));
  };

  Value size = math::AbsFOp::create(b, x),
        nearest = arith::TruncFOp::create(b, narrow, x);
  Value result =
      step(nearest, compare(CmpFPredicate::OGT, getSize(nearest), size), -1);
  Value isInexact = compare(CmpFPredicate::OLT, getSize(result), size);
  if (mode == RoundingMode::to_nearest_away) {
    Value outer = step(result, isInexact, 1);
    Value isTie = compare(CmpFPredicate::OEQ,
                          arith::SubFOp::create(b, size, getSize(result)),
                          arith::SubFOp::create(b, getSize(outer), size));
    result = arith::SelectOp::create(b, isTie, outer, nearest);
  } else if (mode != RoundingMode::toward_zero) {
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(x.getType()));
    Value leadsAway = compare(mode == RoundingMode::upward ? CmpFPredicate::OGT
                                                           : CmpFPredicate::OLT,
                              x, zero);
    result = step(result, arith::AndIOp::create(b, isInexact, leadsAway), 1);
  }
  op.replaceAllUsesWith(result);
  op.erase();
}
