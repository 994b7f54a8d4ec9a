//===- StatisticsOps.cpp - Norms, order statistics and scans --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;

static void checkOrder(Inference &inference, double p) {
  if (std::isnan(p))
    inference.fail("takes a p that is a number");
}

static LogicalResult inferNorm(Inference &inference, auto op,
                               Elements elements = Elements::Inexact) {
  return inference.yield(
      inference.reduce(inference.readTensor(op.getX(), elements), op.getAxes(),
                       op.getKeepDims()),
      getRealType(getElementTypeOrSelf(op.getX())));
}

static LogicalResult yieldPositions(Inference &inference, const Dims &shape,
                                    Value x) {
  return inference.yield(shape, IntegerType::get(x.getContext(), 64));
}

LogicalResult LpNormOp::infer(Inference &inference, Adaptor op) {
  checkOrder(inference, op.getP());
  return inferNorm(inference, op);
}

LogicalResult EuclideanNormOp::infer(Inference &inference, Adaptor op) {
  return inferNorm(inference, op);
}

LogicalResult ReduceStdOp::infer(Inference &inference, Adaptor op) {
  std::ignore = inferNorm(inference, op, Elements::Float);
  return inferNorm(inference, op, Elements::Float);
}

LogicalResult RenormOp::infer(Inference &inference, Adaptor op) {
  if (!(op.getP() > 0 && op.getMaxNorm() >= 0))
    return inference.error("takes a p above 0, and a max_norm of 0 or more");
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Inexact);
}

LogicalResult CdistOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Inexact);
  checkOrder(inference, op.getP());
  Matrices a = inference.readMatrices(op.getA(), Elements::Inexact),
           b = inference.readMatrices(op.getB(), Elements::Inexact);
  inference.checkShape("b", op.getB(), b.of({b.rows, a.columns}));
  a.batch = inference.broadcast(a.batch, b.batch);
  return inference.yield(a.of({a.rows, b.rows}),
                         getRealType(getElementTypeOrSelf(op.getA())));
}

LogicalResult ArgsortOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX(), Elements::Ordered);
  inference.readAxis(op.getAxis(), std::ssize(shape));
  return yieldPositions(inference, shape, op.getX());
}

LogicalResult SortOp::infer(Inference &inference, Adaptor op) {
  std::ignore = inference.alongAxis(op.getX(), op.getAxis(), Elements::Ordered);
  return yieldPositions(inference, inference.getDims(op.getX()), op.getX());
}

LogicalResult TopKOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX(), Elements::Ordered);
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(shape));
  if (inference.hasFailed() || op.getK() < 0 || op.getK() > INT32_MAX)
    return inference.error("takes a k from 0 to ", INT32_MAX);
  inference.check(shape[axis].ge(op.getK()), "cannot take ", Dim(op.getK()),
                  " entries of an axis of extent ", shape[axis]);
  shape[axis] = op.getK();
  std::ignore = inference.yield(shape, op.getX());
  return yieldPositions(inference, shape, op.getX());
}

LogicalResult SearchsortedOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Ordered);
  const Dims sorted = inference.getDims(op.getSorted()),
             values = inference.getDims(op.getValues());
  if (inference.hasFailed() || sorted.empty())
    return inference.error("needs an axis to search along");
  Dims batch(sorted.begin(), sorted.end() - 1);
  inference.unifyShapes(batch, ArrayRef(values).take_front(batch.size()),
                        "expects values that begin with the axes ", batch,
                        ", but got shape ", values);
  return yieldPositions(inference, values, op.getValues());
}

LogicalResult MedianOp::infer(Inference &inference, Adaptor op) {
  std::optional<int64_t> axis = op.getAxis();
  Dims shape =
      inference.reduce(inference.readTensor(op.getX(), Elements::Ordered),
                       axis ? std::optional(ArrayRef(*axis)) : std::nullopt,
                       op.getKeepDims(), /*needsElement=*/true);
  std::ignore = inference.yield(shape, op.getX());
  return yieldPositions(inference, shape, op.getX());
}

LogicalResult CumulativeLogsumexpOp::infer(Inference &inference, Adaptor op) {
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Float);
}

LogicalResult LinearScanOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Inexact);
  inference.checkShape("b", op.getB(), inference.getDims(op.getA()));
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
