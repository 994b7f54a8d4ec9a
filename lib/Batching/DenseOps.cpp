//===- DenseOps.cpp - Batching our ops on dense tensors -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are the ops whose rules do not follow from their traits.
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

template <typename Range>
static SmallVector<int64_t> prepend(int64_t first, const Range &rest) {
  SmallVector<int64_t> all = {first};
  llvm::append_range(all, rest);
  return all;
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static LogicalResult batchShapeOf(ShapeOfOp op, Batcher &batcher) {
  return batcher.setShared(
      op, makeShape(batcher.getBuilder(), batcher.getExtents(op.getX())));
}

/// The rule of `zeros_like` and `ones_like`.
static LogicalResult batchFill(Operation *op, Batcher &batcher) {
  Value x = op->getOperand(0);
  return batcher.setShared(
      op->getResult(0),
      broadcastTo(batcher.get(x).constant(isa<OnesLikeOp>(op)),
                  batcher.getExtents(x)));
}

static LogicalResult batchBroadcastTo(BroadcastToOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getShape()))
    return failure();
  return batcher.set(
      op, broadcastTo(batcher.getAligned(op.getX(), getRank(op)),
                      batcher.withSize(batcher.readShape(op.getShape()))));
}

static LogicalResult batchAssign(AssignOp op, Batcher &batcher) {
  Sizes extents = batcher.getExtents(op.getDest());
  Val value = batcher.getAligned(op.getValue(), getRank(op));
  return batcher.isBatched(op.getValue())
             ? batcher.set(op, broadcastTo(value, batcher.withSize(extents)))
             : batcher.setShared(op, broadcastTo(value, extents));
}

static LogicalResult batchExpectShape(ExpectShapeOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getShape()))
    return failure();
  Sizes extents = batcher.readShape(op.getShape());
  Val x = batcher.get(op.getX());
  if (isSparse(op.getX()))
    return batcher.set(
        op, x,
        expectShape(batcher.getPattern(op.getX()), extents, op.getMessage()));
  return batcher.set(
      op, expectShape(x, batcher.withSize(extents), op.getMessage()));
}

/// The shared `shape` after the batch axis and as many ones as make `rank`
/// entries of it.
static Val alignShape(Value shape, int64_t rank, Batcher &batcher) {
  Sizes extents = batcher.readShape(shape);
  extents.insert(extents.begin(), rank - extents.size(),
                 batcher.getBuilder().getIndexAttr(1));
  return makeShape(batcher.getBuilder(), batcher.withSize(extents));
}

/// Sets `result` to `x` without the axes that alignment has added.
static LogicalResult setSqueezed(Value result, Val x, Batcher &batcher) {
  while (x.getRank() > getRank(result) + 1)
    x = squeeze(x, 1);
  return batcher.set(result, x);
}

static LogicalResult batchSumToShape(SumToShapeOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getShape()))
    return failure();
  Val x = batcher.get(op.getX());
  return setSqueezed(
      op,
      x.create<SumToShapeOp>(
          x, alignShape(op.getShape(), getRank(op.getX()), batcher)),
      batcher);
}

static LogicalResult batchReshape(ReshapeOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getShape()))
    return failure();
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Sizes extents = batcher.readShape(op.getShape());
  // An empty batch would leave a -1 undetermined.
  if (auto *rest = llvm::find_if(
          extents, [](OpFoldResult x) { return isConstantIntValue(x, -1); });
      rest != extents.end()) {
    *rest = b.getIndexAttr(1);
    *rest =
        product(b, batcher.getExtents(op.getX())) / product(b, extents).max(1);
  }
  return batcher.set(
      op, reshape(batcher.get(op.getX()), batcher.withSize(extents)));
}

static LogicalResult batchTranspose(TransposeOp op, Batcher &batcher) {
  return batcher.set(
      op,
      transpose(
          batcher.get(op.getX()),
          prepend(0, llvm::map_range(op.getPermutation(), [&](int64_t axis) {
                    return normalizeAxis(axis, getRank(op)) + 1;
                  }))));
}

static LogicalResult batchTile(TileOp op, Batcher &batcher) {
  Val x = batcher.getAligned(op.getX(), getRank(op));
  return batcher.set(op, x.create<TileOp>(x, prepend(1, op.getMultiples())));
}

static LogicalResult batchPad(PadOp op, Batcher &batcher) {
  auto pad = [&](Val x, Value value) {
    return x.create<PadOp>(x, value, prepend(0, op.getLow()),
                           prepend(0, op.getHigh()));
  };
  Val x = batcher.getBatched(op.getX());
  if (!batcher.isBatched(op.getValue()))
    return batcher.set(op, pad(x, batcher.get(op.getValue())));
  Val inside = broadcastTo(x.create<arith::ConstantIntOp>(1, 1), extentsOf(x));
  return batcher.set(
      op, select(pad(inside, inside.constant(0)), pad(x, x.constant(0)),
                 batcher.getAligned(op.getValue(), getRank(op))));
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

/// The batched `indices` of a `gather` from `x`, as those of a
/// `take_along_axis`.
static Val spreadIndices(Value x, Value indices, int64_t axis,
                         Batcher &batcher) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Sizes extents = batcher.getExtents(x), own(extents.size(), b.getIndexAttr(1));
  own[axis] = extents[axis] = product(b, batcher.getExtents(indices));
  return broadcastTo(reshape(batcher.get(indices), batcher.withSize(own)),
                     batcher.withSize(extents));
}

/// The extents of a `gather` from `x`.
static Sizes getGatheredExtents(Value x, Value indices, int64_t axis,
                                Batcher &batcher) {
  Sizes extents = batcher.getExtents(x), own = batcher.getExtents(indices);
  extents.insert(extents.erase(extents.begin() + axis), own.begin(), own.end());
  return batcher.withSize(extents);
}

static LogicalResult batchGather(GatherOp op, Batcher &batcher) {
  Val x = batcher.get(op.getX()), indices = batcher.get(op.getIndices());
  int64_t axis = normalizeAxis(op.getAxis(), getRank(op.getX()));
  if (!batcher.isBatched(op.getIndices()))
    return batcher.set(op, gather(x, indices, axis + 1));
  if (!batcher.isBatched(op.getX()))
    return batcher.set(op, moveAxis(gather(x, indices, axis), axis, 0));
  Val taken = x.create<TakeAlongAxisOp>(
      x, spreadIndices(op.getX(), op.getIndices(), axis, batcher), axis + 1);
  return batcher.set(
      op, reshape(taken, getGatheredExtents(op.getX(), op.getIndices(), axis,
                                            batcher)));
}

static LogicalResult batchIndexAdd(IndexAddOp op, Batcher &batcher) {
  Val x = batcher.getBatched(op.getX()),
      updates = batcher.getBatched(op.getUpdates());
  int64_t axis = normalizeAxis(op.getAxis(), getRank(op.getX()));
  if (!batcher.isBatched(op.getIndices()))
    return batcher.set(
        op, indexAdd(x, batcher.get(op.getIndices()), updates, axis + 1));
  Val indices = spreadIndices(op.getX(), op.getIndices(), axis, batcher);
  updates = expectShape(
      updates, getGatheredExtents(op.getX(), op.getIndices(), axis, batcher),
      "the updates");
  return batcher.set(
      op, x.create<AddAlongAxisOp>(
              x, indices, reshape(updates, extentsOf(indices)), axis + 1));
}

/// Each list of coordinates in `indices`, after the number of its member.
static Val addMembers(Value indices, Batcher &batcher) {
  Val own =
      convert(batcher.getBatched(indices), batcher.getBuilder().getI64Type());
  Sizes extents = extentsOf(own);
  extents.back() = own.getBuilder().getIndexAttr(1);
  return concat({iota(makeShape(own.getBuilder(), extents), 0), own}, -1);
}

static LogicalResult batchGatherNd(GatherNdOp op, Batcher &batcher) {
  Val x = batcher.get(op.getX());
  return batcher.set(
      op, x.create<GatherNdOp>(x, batcher.isBatched(op.getX())
                                      ? addMembers(op.getIndices(), batcher)
                                      : batcher.get(op.getIndices())));
}

static LogicalResult batchScatterNd(ScatterNdOp op, Batcher &batcher) {
  Val x = batcher.getBatched(op.getX()),
      indices = addMembers(op.getIndices(), batcher);
  return batcher.set(op, x.create<ScatterNdOp>(
                             x, indices, batcher.getBatched(op.getUpdates())));
}

//===----------------------------------------------------------------------===//
// Matrices
//===----------------------------------------------------------------------===//

static LogicalResult batchMatmul(MatmulOp op, Batcher &batcher) {
  Value left = op.getA(), right = op.getB();
  Val a = batcher.get(left), b = batcher.get(right);
  bool adjointA = op.getAdjointA(), adjointB = op.getAdjointB();
  // The vectors of all members are the rows of one matrix.
  if (getRank(left) == 1 && getRank(right) <= 2 && !batcher.isBatched(right))
    return batcher.set(op, a.create<MatmulOp>(a, b, false, adjointB));
  if (getRank(right) == 1 && getRank(left) <= 2 && !batcher.isBatched(left))
    return batcher.set(op,
                       getRank(left) == 1
                           ? a.create<MatmulOp>(b, a)
                           : a.create<MatmulOp>(b, conj(a), false, !adjointA));

  int64_t rank = std::max<int64_t>({getRank(left), getRank(right), 2});
  auto toMatrices = [&](Value x, Val own, int64_t vectorAxis) {
    if (getRank(x) == 1)
      own = expandDims(own, vectorAxis);
    while (batcher.isBatched(x) && own.getRank() <= rank)
      own = expandDims(own, 1);
    return own;
  };
  a = toMatrices(left, a, -2);
  b = toMatrices(right, b, -1);
  Val products = a.create<MatmulOp>(a, b, adjointA, adjointB);
  if (getRank(left) == 1)
    products = squeeze(products, -2);
  return batcher.set(op,
                     getRank(right) == 1 ? squeeze(products, -1) : products);
}

static LogicalResult batchMatmulToShape(MatmulToShapeOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getShape()))
    return failure();
  int64_t rank =
      std::max({getRank(op.getA()), getRank(op.getB()), getRank(op)});
  Val a = batcher.getAligned(op.getA(), rank),
      b = batcher.getAligned(op.getB(), rank);
  return setSqueezed(op,
                     a.create<MatmulToShapeOp>(
                         a, b, alignShape(op.getShape(), rank - 2, batcher),
                         op.getAdjointA(), op.getAdjointB()),
                     batcher);
}

static LogicalResult batchTridiagonalSolve(TridiagonalSolveOp op,
                                           Batcher &batcher) {
  SmallVector<Value> operands;
  for (Value diagonal : op->getOperands().drop_back())
    operands.push_back(batcher.getAligned(diagonal, getRank(op) - 1));
  operands.push_back(batcher.getAligned(op.getB(), getRank(op)));
  batcher.cloneBatched(op, operands);
  return success();
}

void batching::attachDenseRules(MLIRContext &context) {
  attachBatching<AssignOp>(context, Call<batchAssign>());
  attachBatching<BroadcastToOp>(context, Call<batchBroadcastTo>());
  attachBatching<ExpectShapeOp>(context, Call<batchExpectShape>());
  attachBatching<GatherOp>(context, Call<batchGather>());
  attachBatching<GatherNdOp>(context, Call<batchGatherNd>());
  attachBatching<IndexAddOp>(context, Call<batchIndexAdd>());
  attachBatching<MatmulOp>(context, Call<batchMatmul>());
  attachBatching<MatmulToShapeOp>(context, Call<batchMatmulToShape>());
  attachBatching<PadOp>(context, Call<batchPad>());
  attachBatching<ReshapeOp>(context, Call<batchReshape>());
  attachBatching<ScatterNdOp>(context, Call<batchScatterNd>());
  attachBatching<ShapeOfOp>(context, Call<batchShapeOf>());
  attachBatching<SumToShapeOp>(context, Call<batchSumToShape>());
  attachBatching<TileOp>(context, Call<batchTile>());
  attachBatching<TransposeOp>(context, Call<batchTranspose>());
  attachBatching<TridiagonalSolveOp>(context, Call<batchTridiagonalSolve>());
  attachBatching<OnesLikeOp, ZerosLikeOp>(context, Call<batchFill>());
}
