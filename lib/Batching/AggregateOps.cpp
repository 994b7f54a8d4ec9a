//===- AggregateOps.cpp - Batching sparse tensors and sequences -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

/// The rule of an op that reads only the structure of its first operand.
static LogicalResult batchQuery(Operation *op, Batcher &batcher) {
  if (!batcher.areShared(op->getOperands().drop_front()))
    return failure();
  Operation *copy = batcher.getBuilder().clone(*op);
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(isSparse(operand.get()) ? batcher.getPattern(operand.get())
                                        : batcher.get(operand.get()));
  return batcher.setShared(op->getResult(0), copy->getResult(0));
}

//===----------------------------------------------------------------------===//
// Sparse tensors
//===----------------------------------------------------------------------===//

static LogicalResult batchSparseValues(SparseValuesOp op, Batcher &batcher) {
  return batcher.set(op, batcher.get(op.getA()));
}

static LogicalResult batchWithValues(WithValuesOp op, Batcher &batcher) {
  if (!batcher.isBatched(op.getValues()))
    return batchQuery(op, batcher);
  Val pattern = batcher.getPattern(op.getLike());
  Sizes extents = extentsOf(pattern.create<SparseValuesOp>(pattern));
  return batcher.set(op,
                     expectShape(batcher.get(op.getValues()),
                                 batcher.withSize(extents), "the values"),
                     pattern);
}

/// For each stored element of `pattern`, its row-major position in a tensor of
/// `extents` that broadcasts to it.
static Val findPlaces(Val pattern, ArrayRef<OpFoldResult> extents) {
  ImplicitLocOpBuilder &b = pattern.getBuilder();
  Val sampled = pattern.create<SparseSampleOp>(
      pattern, reshape(range(b, product(b, extents)), extents));
  return sampled.create<SparseValuesOp>(sampled);
}

static LogicalResult batchSparseSample(SparseSampleOp op, Batcher &batcher) {
  if (!batcher.isBatched(op.getDense()))
    return batchQuery(op, batcher);
  Val pattern = batcher.getPattern(op.getLike());
  Sizes extents = batcher.getExtents(op.getDense());
  Val rows =
      reshape(batcher.get(op.getDense()),
              batcher.withSize({product(pattern.getBuilder(), extents)}));
  return batcher.set(op, gather(rows, findPlaces(pattern, extents), 1),
                     pattern);
}

static LogicalResult batchSparseSumToShape(SparseSumToShapeOp op,
                                           Batcher &batcher) {
  if (batcher.isBatched(op.getShape()))
    return failure();
  Val values = batcher.get(op.getA()), terms = widen(values);
  Sizes extents = batcher.readShape(op.getShape());
  Val start =
      zeros(terms, batcher.withSize({product(values.getBuilder(), extents)}));
  Val sums = indexAdd(start, findPlaces(batcher.getPattern(op.getA()), extents),
                      terms, 1);
  return batcher.set(op, reshape(convert(sums, values.getElementType()),
                                 batcher.withSize(extents)));
}

/// Applies a linear map to the columns of all members of `b`, as those of one
/// matrix.
static Val applyToColumns(Val b, function_ref<Val(Val)> apply) {
  b = moveAxis(b, 0, 1);
  Sizes extents = extentsOf(b);
  Val images =
      apply(reshape(b, {extents[0], product(b.getBuilder(),
                                            ArrayRef(extents).drop_front())}));
  extents[0] = extentOf(images, 0);
  return moveAxis(reshape(images, extents), 1, 0);
}

/// Members with matrices of their own are factored one by one.
static LogicalResult batchSparseSolve(SparseSolveOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getA()))
    return failure();
  return batcher.set(op, applyToColumns(batcher.get(op.getB()), [&](Val b) {
                       return b.create<SparseSolveOp>(batcher.get(op.getA()), b,
                                                      op.getAdjoint(),
                                                      op.getDefinite());
                     }));
}

static LogicalResult batchProductPattern(ProductPatternOp op,
                                         Batcher &batcher) {
  Val a = batcher.getPattern(op.getA());
  return batcher.setShared(
      op, a.create<ProductPatternOp>(a, batcher.getPattern(op.getB())));
}

static LogicalResult batchSparseMatmul(SparseMatmulOp op, Batcher &batcher) {
  Val a = batcher.get(op.getA()), b = batcher.get(op.getB());
  if (op.getAdjointB())
    b = adjoint(b);
  bool isVector = getRank(op.getB()) == 1;
  if (!batcher.isBatched(op.getA())) {
    return batcher.set(op, applyToColumns(b, [&](Val columns) {
                         return a.create<SparseMatmulOp>(a, columns,
                                                         op.getAdjointA());
                       }));
  }

  // Each entry adds its multiple of a row of `b` to a row of the result.
  Val pattern = batcher.getPattern(op.getA()),
      places = pattern.create<SparseCoordinatesOp>(pattern);
  bool isAdjoint = op.getAdjointA();
  int64_t axis = isVector ? -1 : -2;
  Sizes extents = extentsOf(b);
  extents.end()[axis] = extentOf(pattern, !isAdjoint);
  Val rows = gather(widen(expectShape(b, extents, "the dense factor")),
                    column(places, !isAdjoint), axis);
  a = widen(isAdjoint ? conj(a) : a);
  Val terms = (isVector ? a : expandDims(a, -1)) * rows;
  extents = extentsOf(terms);
  extents[1] = extentOf(pattern, isAdjoint);
  return batcher.set(op, convert(indexAdd(zeros(terms, extents),
                                          column(places, isAdjoint), terms, 1),
                                 b.getElementType()));
}

/// Each entry is the product of a row of `a` and a column of `b`.
static LogicalResult batchSddmm(SddmmOp op, Batcher &batcher) {
  if (batcher.areShared({op.getA(), op.getB()}))
    return batchQuery(op, batcher);
  Val pattern = batcher.getPattern(op.getLike()),
      places = pattern.create<SparseCoordinatesOp>(pattern);
  Val rows = batcher.get(op.getA()), columns = batcher.get(op.getB());
  rows = op.getAdjointA() ? adjoint(rows) : rows;
  columns = op.getAdjointB() ? conj(columns) : transpose(columns);
  auto read = [&](Val lines, int64_t axis) {
    Sizes extents = extentsOf(lines);
    extents.end()[-2] = extentOf(pattern, axis);
    extents.back() = extentOf(rows, -1);
    return gather(widen(expectShape(lines, extents, "a factor")),
                  column(places, axis), -2);
  };
  Val left = read(rows, 0), right = read(columns, 1);
  return batcher.set(op, convert(sum(left * right, -1), rows.getElementType()),
                     pattern);
}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

/// The rule of an op that moves whole items, at shared positions.
static LogicalResult batchItems(Operation *op, Batcher &batcher) {
  SmallVector<Value> operands;
  for (Value x : op->getOperands()) {
    bool isPosition = x.getType().isIndex();
    if (isPosition && batcher.isBatched(x))
      return failure();
    operands.push_back(isPosition ? batcher.get(x) : batcher.getBatched(x));
  }
  batcher.cloneBatched(op, operands);
  return success();
}

static LogicalResult batchSeqToTensor(SeqToTensorOp op, Batcher &batcher) {
  Val s = batcher.get(op.getS()), items = s.create<SeqToTensorOp>(s);
  // An empty sequence may have lost the shape of its items.
  Sizes extents = extentsOf(items);
  extents[1] = batcher.getSize();
  return batcher.set(op, moveAxis(reshape(items, extents), 1, 0));
}

static LogicalResult batchTensorToSeq(TensorToSeqOp op, Batcher &batcher) {
  Val x = batcher.get(op.getX());
  return batcher.set(op, x.create<TensorToSeqOp>(moveAxis(x, 0, 1)));
}

void batching::attachAggregateRules(MLIRContext &context) {
  attachBatching<SeqLenOp, SparseCoordinatesOp, SparseFindOp, SparseIndicesOp,
                 SparseIndptrOp>(context, Call<batchQuery>());
  attachBatching<SeqAppendOp, SeqConcatOp, SeqGetOp, SeqInsertOp, SeqMakeOp,
                 SeqSetOp, SeqSliceOp>(context, Call<batchItems>());
  attachBatching<ProductPatternOp>(context, Call<batchProductPattern>());
  attachBatching<SddmmOp>(context, Call<batchSddmm>());
  attachBatching<SeqToTensorOp>(context, Call<batchSeqToTensor>());
  attachBatching<SparseMatmulOp>(context, Call<batchSparseMatmul>());
  attachBatching<SparseSampleOp>(context, Call<batchSparseSample>());
  attachBatching<SparseSolveOp>(context, Call<batchSparseSolve>());
  attachBatching<SparseSumToShapeOp>(context, Call<batchSparseSumToShape>());
  attachBatching<SparseValuesOp>(context, Call<batchSparseValues>());
  attachBatching<TensorToSeqOp>(context, Call<batchTensorToSeq>());
  attachBatching<WithValuesOp>(context, Call<batchWithValues>());
}
