//===- Matrix.cpp - Rules of diagonals, powers and small products ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numbers>

using namespace mlir;
using namespace mlir::autodiff;

static void reverseDiagonal(DiagonalOp op, Pullback &pullback) {
  int64_t rank = getRank(op.getX()), first = normalizeAxis(op.getAxis1(), rank),
          second = normalizeAxis(op.getAxis2(), rank);
  SmallVector<int64_t> order =
      llvm::filter_to_vector(llvm::seq(rank), [&](int64_t axis) {
        return axis != first && axis != second;
      });
  order.append({first, second});
  Val dout = pullback.getCotangent();
  pullback.update(op.getX(), [&](Val running) {
    Val x = transpose(running, order);
    return transpose(
        x.create<SetDiagonalOp>(
            x, x.create<DiagonalOp>(x, op.getOffset()) + dout, op.getOffset()),
        invertPermutationVector(order));
  });
}

static void reverseSetDiagonal(SetDiagonalOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent(),
      own = dout.create<DiagonalOp>(dout, op.getOffset());
  pullback.accumulate(op.getValues(), own);
  pullback.accumulate(op.getX(), dout.create<SetDiagonalOp>(
                                     dout, zerosLike(own), op.getOffset()));
}

static Val defineCross(CrossOp op, Definition val) {
  Val a = widen(val(op.getA())), b = widen(val(op.getB())),
      both = zerosLike(a + b);
  Val shape = shapeOf(expectShape(
      both, extentsWith(both, op.getAxis(), val.builder.getIndexAttr(3)),
      "the operands of 'autodiff.cross'"));
  auto roll = [&](Val x, int64_t by) {
    return x.create<RollOp>(x.create<BroadcastToOp>(x, shape), by,
                            op.getAxis());
  };
  return convertLike(roll(a, -1) * roll(b, 1) - roll(a, 1) * roll(b, -1), op);
}

static Val defineMatrixPower(MatrixPowerOp op, Definition val) {
  Val base = expectSquare(widen(val(op.getA()))), power;
  if (op.getN() == 0)
    return convertLike(broadcastTo(identityLike(base), extentsOf(base)), op);
  if (op.getN() < 0)
    base = base.create<InverseOp>(base);
  for (uint64_t bits = llvm::AbsoluteValue(op.getN()); bits; bits /= 2) {
    if (bits % 2)
      power = power ? matmul(power, base) : base;
    base = bits > 1 ? matmul(base, base) : base;
  }
  return convertLike(power, op);
}

/// Scaling and squaring, with Paterson and Stockmeyer's evaluation of the
/// Taylor polynomial (Higham, "Functions of Matrices", sections 4.2 and 10.3).
static Val defineMatrixExp(MatrixExpOp op, Definition val) {
  ImplicitLocOpBuilder &builder = val.builder;
  Val a = expectSquare(widen(val(op.getA())));
  Val norm = a.create<LpNormOp>(
      stopGradient(a), 2.0, ArrayRef<int64_t>({-2, -1}), /*keep_dims=*/true);
  Val squarings = select((norm > 1) & isFinite(norm),
                         a.create<CeilOp>(log(norm) * std::numbers::log2e), 0);
  a = a * convertLike(pow(0.5, squarings), a);

  constexpr int kBlock = 4;
  SmallVector<Val> powers = {identityLike(a), a};
  while (powers.size() <= kBlock)
    powers.push_back(matmul(powers.back(), a));
  Val sum;
  for (int degree = norm.getElementType().isF64() ? 19 : 11; degree >= 0;
       --degree) {
    Val term = powers[degree % kBlock] * (1 / std::tgamma(degree + 1));
    sum = !sum ? term
               : (degree % kBlock == kBlock - 1 ? matmul(sum, powers[kBlock])
                                                : sum) +
                     term;
  }

  Val most =
      convert(a.create<LpNormOp>(squarings, HUGE_VAL), builder.getI64Type());
  auto square = [&](OpBuilder &, Location, Value step, ValueRange state) {
    Val x = val(state[0]), continues = convertLike(toInteger(builder, step),
                                                   squarings) < squarings;
    scf::YieldOp::create(
        builder,
        castTo(builder, select(continues, matmul(x, x), x), x.getType()));
  };
  Index zero(builder, 0);
  Value end = readIndex(expandDims(most, 0), zero).getValue();
  return convertLike(
      val(scf::ForOp::create(builder, zero.getValue(), end,
                             (zero + 1).getValue(), sum.getValue(), square)
              .getResult(0)),
      op);
}

static Val defineTridiagonalMatmul(TridiagonalMatmulOp op, Definition val) {
  Val b = widen(val(op.getB()));
  auto asColumn = [&](Value given) {
    Val x = widen(val(given));
    return expandDims(
        expectShape(x, extentsWith(x, -1, extentOf(b, -2)), "a diagonal"), -1);
  };
  // Each product is shifted after the multiplication, so that the unused entry
  // of each diagonal drops out.
  Val above = shift(shift(asColumn(op.getUpper()), -2, /*isForward=*/true) * b,
                    -2, /*isForward=*/false);
  Val below = shift(shift(asColumn(op.getLower()), -2, /*isForward=*/false) * b,
                    -2, /*isForward=*/true);
  return convertLike(asColumn(op.getMain()) * b + above + below, op);
}

void autodiff::attachMatrixRules(MLIRContext &context) {
  attachLinearity<Linear::Moves, BandPartOp, DiagonalOp, SetDiagonalOp>(
      context);
  attachRule<DiagonalOp>(context, Call<reverseDiagonal>());
  attachRule<SetDiagonalOp>(context, Call<reverseSetDiagonal>());
  attachRule<BandPartOp>(context, [](BandPartOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(
        op.getX(), dout.create<BandPartOp>(dout, op.getLower(), op.getUpper()));
  });
  attachDefinition<GerOp>(context, [](GerOp op, Definition val) {
    return expandDims(val(op.getX()), 1) * expandDims(val(op.getY()), 0);
  });
  attachDefinition<TraceOp>(context, [](TraceOp op, Definition val) {
    return sum(diagonal(val(op.getA())), -1);
  });
  attachDefinition<CrossOp>(context, Call<defineCross>());
  attachDefinition<MatrixPowerOp>(context, Call<defineMatrixPower>());
  attachDefinition<MatrixExpOp>(context, Call<defineMatrixExp>());
  attachDefinition<TridiagonalMatmulOp>(context,
                                        Call<defineTridiagonalMatmul>());
}
