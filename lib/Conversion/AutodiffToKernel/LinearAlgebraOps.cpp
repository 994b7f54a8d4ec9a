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

/// Builds the matrix products of `op`. If `wanted` is given, they are summed or
/// broadcast to that batch shape.
template <typename Op>
static Value buildProducts(Lowering &b, Op op,
                           const std::optional<Extents> &wanted) {
  Factor left(b, op.getA(), Row, op.getAdjointA());
  Factor right(b, op.getB(), Column, op.getAdjointB());
  OpFoldResult inner = b.unify(
      left.getExtent(Inner), right.getExtent(Inner), "cannot multiply shapes ",
      left.shape, " and ", right.shape, ": inner extents ",
      left.getExtent(Inner), " and ", right.getExtent(Inner), " differ");
  const std::array extents = {left.getExtent(Row), inner,
                              right.getExtent(Column)};
  Extents batch = b.broadcast(left.batch, right.batch);
  const Extents resultBatch = wanted.value_or(batch);
  batch = b.broadcast(batch, resultBatch);

  // The innermost loops follow the memory order of the last matrix.
  SmallVector<Loop, 2> order = extents[Column] ? right.loops : left.loops;
  if (extents[Row] && extents[Column])
    order.insert(order.begin(), Row);
  Extents loops = batch, shape = resultBatch;
  for (Loop loop : order)
    loops.push_back(extents[loop]);
  SmallVector<Loop> free;
  for (Loop loop : {Row, Column}) {
    if (!extents[loop])
      continue;
    free.push_back(loop);
    shape.push_back(extents[loop]);
  }

  Type type = getElementTypeOrSelf(left.tensor);
  Value zeros = b.splat(shape, Scalar(b, type, 0));
  Value sums = b.update(zeros, loops, [&](ValueRange point, Value dest) {
    auto locate = [&](const Extents &ownBatch, ArrayRef<Loop> ownLoops) {
      Indices at =
          b.unbroadcast(point.take_front(batch.size()), batch, ownBatch);
      for (Loop loop : ownLoops)
        at.push_back(
            point[batch.size() + (llvm::find(order, loop) - order.begin())]);
      return at;
    };
    Scalar x = b.read(left.tensor, locate(left.batch, left.loops));
    Scalar y = b.read(right.tensor, locate(right.batch, right.loops));
    b.store(getAddKind(type), x * y, dest, locate(resultBatch, free));
  });
  return b.convert(sums, b.getResultElementType());
}

static Value lowerMatmul(Lowering &b, MatmulOp op) {
  return buildProducts(b, op, std::nullopt);
}

static Value lowerMatmulToShape(Lowering &b, MatmulToShapeOp op) {
  return buildProducts(b, op, b.readShape(op.getShape()));
}

namespace {
/// Where a diagonal starts, and how long it is.
struct Diagonal {
  Diagonal(Lowering &b, OpFoldResult rows, OpFoldResult columns, int64_t offset)
      : row(b.index(-std::clamp<int64_t>(offset, -INT64_MAX, 0))),
        column(b.index(std::max<int64_t>(offset, 0))),
        length((b.index(rows) - row).min(b.index(columns) - column).max(0)) {}

  Index row, column, length;
};
} // namespace

static Value lowerDiagonal(Lowering &b, DiagonalOp op) {
  Extents whole = b.getExtents(op.getX()), shape;
  int64_t rank = std::ssize(whole), first = normalizeAxis(op.getAxis1(), rank),
          second = normalizeAxis(op.getAxis2(), rank);
  Diagonal diagonal(b, whole[first], whole[second], op.getOffset());
  for (int64_t axis : llvm::seq(rank))
    if (axis != first && axis != second)
      shape.push_back(whole[axis]);
  shape.push_back(diagonal.length);
  return b.map(shape, b.getResultElementType(), [&](ValueRange point) {
    Indices at;
    auto next = point.begin();
    for (int64_t axis : llvm::seq(rank))
      at.push_back(axis == first || axis == second
                       ? ((axis == first ? diagonal.row : diagonal.column) +
                          point.back())
                             .getValue()
                       : *next++);
    return b.read(op.getX(), at);
  });
}

static Value lowerSetDiagonal(Lowering &b, SetDiagonalOp op) {
  Extents shape = b.getExtents(op.getX());
  OpFoldResult columns = shape.pop_back_val();
  Diagonal diagonal(b, shape.back(), columns, op.getOffset());
  shape.back() = diagonal.length;
  b.checkShape("values", op.getValues(), shape);
  return b.update(op.getX(), shape, [&](ValueRange point, Value dest) {
    Indices at(point.drop_back());
    at.append({(diagonal.row + point.back()).getValue(),
               (diagonal.column + point.back()).getValue()});
    b.store(arith::AtomicRMWKind::assign, b.read(op.getValues(), point), dest,
            at);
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
  table.add(lowerMatmul);
  table.add(lowerMatmulToShape);
  table.add(lowerDiagonal);
  table.add(lowerSetDiagonal);
  table.add(lowerBandPart);
}

} // namespace mlir::autodiff::lowering
