//===- LinearAlgebraOps.cpp - Lowers ops on matrices ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"

namespace mlir::autodiff::lowering {

namespace {
/// The loops of a matrix product, other than those over the batch.
enum Loop : uint8_t { Row, Inner, Column };

/// An operand of `matmul`, ready to be read by a plain contraction.
struct Factor {
  /// `free` is the loop that this factor shares with the result.
  Factor(Lowering &b, Value operand, Loop free, bool adjoint)
      : tensor(b.widen(operand)), shape(b.getExtents(operand)), loops{Inner} {
    if (shape.size() > 1)
      loops.insert((free == Row) != adjoint ? loops.begin() : loops.end(),
                   free);
    batch.assign(shape.begin(), shape.end() - loops.size());
    Type type = getElementTypeOrSelf(tensor);
    if (adjoint && isa<ComplexType>(type))
      tensor = b.elementwise(tensor, type,
                             [](ArrayRef<Scalar> z) { return conj(z[0]); });
  }

  /// The extent of `loop`, or null if this factor lacks it.
  OpFoldResult getExtent(Loop loop) const {
    const auto *found = llvm::find(loops, loop);
    return found == loops.end() ? OpFoldResult()
                                : shape[batch.size() + (found - loops.begin())];
  }

  Value tensor;
  Extents shape, batch;
  /// The loop along each axis after the batch.
  SmallVector<Loop, 2> loops;
};
} // namespace

template <typename Op>
static Value lowerMatmul(Lowering &b, Op op) {
  Factor left(b, op.getA(), Row, op.getAdjointA());
  Factor right(b, op.getB(), Column, op.getAdjointB());
  const std::array extents = {left.getExtent(Row), left.getExtent(Inner),
                              right.getExtent(Column)};
  auto free = llvm::filter_to_vector(std::array{Row, Column},
                                     [&](Loop loop) { return extents[loop]; });
  const Extents shape = b.getResultShape();
  // `matmul_to_shape` sums or broadcasts the products to its own batch shape.
  Extents loops = b.broadcast(b.broadcast(left.batch, right.batch),
                              Extents(ArrayRef(shape).drop_back(free.size())));
  size_t numBatch = loops.size();

  // The innermost loops follow the memory order of the last matrix.
  SmallVector<Loop, 2> order = extents[Column] ? right.loops : left.loops;
  if (extents[Row] && extents[Column])
    order.insert(order.begin(), Row);
  for (Loop loop : order)
    loops.push_back(extents[loop]);

  Type type = getElementTypeOrSelf(left.tensor);
  SmallVector<Value> operands = {left.tensor, right.tensor,
                                 b.splat(shape, Scalar(b, type, 0))};
  SmallVector<AffineMap> maps;
  for (auto [operand, own] : llvm::zip_equal(
           operands,
           std::array<ArrayRef<Loop>, 3>{left.loops, right.loops, free})) {
    auto axes = llvm::to_vector(llvm::seq<unsigned>(
        numBatch + own.size() - getRank(operand), numBatch));
    for (Loop loop : own)
      axes.push_back(numBatch + (llvm::find(order, loop) - order.begin()));
    maps.push_back(AffineMap::getMultiDimMapWithTargets(loops.size(), axes,
                                                        b.getContext()));
  }

  Value sums = b.tryContraction(loops, operands, maps);
  if (!sums)
    sums = b.update(operands[2], loops, [&](ValueRange point, Value dest) {
      auto locate = [&](unsigned i) {
        return b.unbroadcast(
            applyPermutationMap<Value>(maps[i], Indices(point)),
            applyPermutationMap<OpFoldResult>(maps[i], loops),
            b.getExtents(operands[i]));
      };
      Scalar x = b.read(left.tensor, locate(0));
      Scalar y = b.read(right.tensor, locate(1));
      b.store(getAddKind(type), x * y, dest, locate(2));
    });
  return b.convert(sums, b.getResultElementType());
}

/// The row and the column of entry `i` of the diagonal at `offset`.
static Indices locateInDiagonal(Lowering &b, int64_t offset, Value i) {
  return b.materialize({b.index(i) - std::clamp<int64_t>(offset, -INT64_MAX, 0),
                        b.index(i) + std::max<int64_t>(offset, 0)});
}

static Value lowerDiagonal(Lowering &b, DiagonalOp op) {
  int64_t rank = getRank(op.getX()), first = normalizeAxis(op.getAxis1(), rank),
          second = normalizeAxis(op.getAxis2(), rank);
  return b.map(
      b.getResultShape(), b.getResultElementType(), [&](ValueRange point) {
        Indices entry = locateInDiagonal(b, op.getOffset(), point.back()), at;
        auto next = point.begin();
        for (int64_t axis : llvm::seq(rank))
          at.push_back(axis == first    ? entry[0]
                       : axis == second ? entry[1]
                                        : *next++);
        return b.read(op.getX(), at);
      });
}

static Value lowerSetDiagonal(Lowering &b, SetDiagonalOp op) {
  return b.update(op.getX(), b.getExtents(op.getValues()),
                  [&](ValueRange point, Value dest) {
                    Indices at(point.drop_back());
                    at.append(
                        locateInDiagonal(b, op.getOffset(), point.back()));
                    b.store(arith::AtomicRMWKind::assign,
                            b.read(op.getValues(), point), dest, at);
                  });
}

static Value lowerBandPart(Lowering &b, BandPartOp op) {
  return b.map(
      b.getExtents(op.getX()), b.getResultElementType(), [&](ValueRange point) {
        Index offset = b.index(point.back()) - point.drop_back().back();
        Scalar x = b.read(op.getX(), point);
        if (op.getLower() >= 0)
          x = select({b, offset.lt(-op.getLower())}, 0, x);
        return op.getUpper() < 0 ? x
                                 : select({b, offset.gt(op.getUpper())}, 0, x);
      });
}

void addLinearAlgebraOps(LoweringTable &table) {
  table.add(lowerMatmul<MatmulOp>);
  table.add(lowerMatmul<MatmulToShapeOp>);
  table.add(lowerDiagonal);
  table.add(lowerSetDiagonal);
  table.add(lowerBandPart);
}

} // namespace mlir::autodiff::lowering
