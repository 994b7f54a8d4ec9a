//===- NetworkOps.cpp - Normalization, boxes and collectives --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
using namespace mlir;
using namespace mlir::autodiff;

static void checkGroups(Inference &inference, DenseIntElementsAttr groups) {
  // The test for a splat keeps a huge one from being expanded.
  if (groups &&
      ((groups.isSplat() && groups.size() != 1) || groups.empty() ||
       groups.getType().getRank() != 2 ||
       !isPermutationVector(llvm::to_vector(groups.getValues<int64_t>()))))
    inference.fail(
        "expects groups that are a matrix with each rank, from 0 on, once");
}

static LogicalResult inferBatchNorm(Inference &inference, ValueRange operands,
                                    double epsilon) {
  inference.checkTensors(operands, Elements::Float);
  Value x = operands.front();
  Dims shape = inference.getDims(x);
  inference.check(shape.size() >= 2,
                  "expects axes of the batch and the channels, but got shape ",
                  shape);
  if (inference.hasFailed() || !(epsilon >= 0))
    return inference.error("takes an epsilon of 0 or more");
  Dim channels = shape[1];
  const std::array names = {"a scale", "a bias", "a mean", "a variance"};
  for (auto [name, operand] : llvm::zip_equal(names, operands.drop_front()))
    inference.checkShape(name, operand, {channels});
  std::ignore = inference.yieldLike(x);
  std::ignore = inference.yield(channels, x);
  return inference.yield(channels, x);
}

LogicalResult BatchNormOp::infer(Inference &inference, Adaptor op) {
  return inferBatchNorm(inference, op.getOperands(), op.getEpsilon());
}

LogicalResult SyncBatchNormOp::infer(Inference &inference, Adaptor op) {
  checkGroups(inference, op.getGroupsAttr());
  return inferBatchNorm(inference, op.getOperands(), op.getEpsilon());
}

LogicalResult AttentionOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Float);
  Matrices q = inference.readMatrices(op.getQ(), Elements::Float),
           k = inference.readMatrices(op.getK(), Elements::Float),
           v = inference.readMatrices(op.getV(), Elements::Float);
  inference.unify(q.columns, k.columns, "has queries of length ", q.columns,
                  ", but keys of length ", k.columns);
  Dim numKeys = inference.unify(k.rows, v.rows, "has ", k.rows, " keys, but ",
                                v.rows, " values");
  q.batch = inference.broadcast(inference.broadcast(q.batch, k.batch), v.batch);
  if (op.getBias()) {
    Dims bias = inference.getDims(op.getBias());
    size_t numBatchAxes = bias.size() - std::min<size_t>(bias.size(), 2);
    inference.checkBroadcastsTo(Dims(ArrayRef(bias).drop_front(numBatchAxes)),
                                {q.rows, numKeys});
    bias.truncate(numBatchAxes);
    q.batch = inference.broadcast(q.batch, bias);
  }
  return inference.yield(q.of({q.rows, v.columns}), op.getQ());
}

LogicalResult AllReduceOp::infer(Inference &inference, Adaptor op) {
  inference.readTensor(op.getX(), Elements::Number);
  checkGroups(inference, op.getGroupsAttr());
  return inference.yieldLike(op.getX());
}

LogicalResult CallbackOp::infer(Inference &inference, Adaptor op) {
  inference.readIndices(op.getX());
  inference.checkShape("x", op.getX(), {Dim::unknown()});
  if (!getElementTypeOrSelf(op.getX()).isInteger(64))
    inference.fail("expects a vector of i64, but got ", op.getX().getType());
  Dim count = inference.readIndex("count", op.getCount());
  inference.check(count.ge(0), "count ", count, " is negative");
  return inference.yield(count, op.getX());
}

LogicalResult IouOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Float);
  auto count = [&](Value boxes) {
    return inference.checkShape("boxes", boxes, {Dim::unknown(), 4})[0];
  };
  return inference.yield({count(op.getA()), count(op.getB())}, op.getA());
}

#define GET_OP_CLASSES
#include "autodiff/IR/NetworkOps.cpp.inc"

void AutodiffDialect::addNetworkOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/NetworkOps.cpp.inc"
      >();
}
