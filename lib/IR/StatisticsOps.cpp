//===- StatisticsOps.cpp - Norms, order statistics and scans --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult checkOrder(Inference &inference, double p) {
  return std::isnan(p) ? inference.error("takes a p that is a number")
                       : success();
}

static LogicalResult inferNorm(Inference &inference, Value x,
                               std::optional<ArrayRef<int64_t>> axes,
                               bool keepDims,
                               Elements elements = Elements::Inexact) {
  if (failed(inference.checkTensor(x, elements)))
    return failure();
  FailureOr<SmallVector<int64_t>> shape =
      inference.reduce(getShape(x), axes, keepDims);
  return failed(shape)
             ? failure()
             : inference.yield(*shape, getRealType(getElementTypeOrSelf(x)));
}

static LogicalResult yieldPositions(Inference &inference,
                                    ArrayRef<int64_t> shape, Value x) {
  return inference.yield(shape, IntegerType::get(x.getContext(), 64));
}

LogicalResult LpNormOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkOrder(inference, op.getP())))
    return failure();
  return inferNorm(inference, op.getX(), op.getAxes(), op.getKeepDims());
}

LogicalResult EuclideanNormOp::infer(Inference &inference, Adaptor op) {
  return inferNorm(inference, op.getX(), op.getAxes(), op.getKeepDims());
}

LogicalResult ReduceStdOp::infer(Inference &inference, Adaptor op) {
  if (failed(inferNorm(inference, op.getX(), op.getAxes(), op.getKeepDims(),
                       Elements::Float)))
    return failure();
  return inference.yield(inference.getResults().front());
}

LogicalResult RenormOp::infer(Inference &inference, Adaptor op) {
  if (!(op.getP() > 0 && op.getMaxNorm() >= 0))
    return inference.error("takes a p above 0, and a max_norm of 0 or more");
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Inexact);
}

LogicalResult CdistOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands(), Elements::Inexact)) ||
      failed(checkOrder(inference, op.getP())))
    return failure();
  FailureOr<Matrices> a = inference.readMatrices(op.getA(), Elements::Inexact);
  FailureOr<Matrices> b =
      failed(a) ? a : inference.readMatrices(op.getB(), Elements::Inexact);
  if (failed(b) || failed(inference.checkShape("b", op.getB(),
                                               b->of({b->rows, a->columns}))))
    return failure();
  FailureOr<SmallVector<int64_t>> shape =
      inference.broadcast(a->batch, b->batch);
  if (failed(shape))
    return failure();
  shape->append({a->rows, b->rows});
  return inference.yield(*shape, getRealType(getElementTypeOrSelf(op.getA())));
}

LogicalResult ArgsortOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX(), Elements::Ordered)) ||
      failed(inference.checkAxis(op.getAxis(), getRank(op.getX()))))
    return failure();
  return yieldPositions(inference, getShape(op.getX()), op.getX());
}

LogicalResult SortOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.alongAxis(op.getX(), op.getAxis(), Elements::Ordered)))
    return failure();
  return yieldPositions(inference, getShape(op.getX()), op.getX());
}

LogicalResult MedianOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX(), Elements::Ordered)))
    return failure();
  std::optional<int64_t> axis = op.getAxis();
  FailureOr<SmallVector<int64_t>> shape = inference.reduce(
      getShape(op.getX()), axis ? std::optional(ArrayRef(*axis)) : std::nullopt,
      op.getKeepDims(), /*needsElement=*/true);
  if (failed(shape) || failed(inference.yield(*shape, op.getX())))
    return failure();
  return yieldPositions(inference, *shape, op.getX());
}

LogicalResult CumulativeLogsumexpOp::infer(Inference &inference, Adaptor op) {
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Float);
}

LogicalResult LinearScanOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands(), Elements::Inexact)) ||
      failed(inference.checkShape("b", op.getB(), getShape(op.getA()))))
    return failure();
  return inference.alongAxis(op.getA(), op.getAxis(), Elements::Inexact);
}

#define GET_OP_CLASSES
#include "autodiff/IR/StatisticsOps.cpp.inc"

void AutodiffDialect::addStatisticsOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/StatisticsOps.cpp.inc"
      >();
}
