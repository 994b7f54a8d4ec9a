//===- ReductionOps.cpp - Reductions and scans ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult inferArgExtremum(Inference &inference, auto op) {
  int64_t axis = op.getAxis();
  return inference.yield(
      inference.reduce(inference.readTensor(op.getX(), Elements::Ordered),
                       ArrayRef(axis), /*keepDims=*/false,
                       /*needsElement=*/true),
      IntegerType::get(op.getX().getContext(), 64));
}

LogicalResult ArgmaxOp::infer(Inference &inference, Adaptor op) {
  return inferArgExtremum(inference, op);
}

LogicalResult ArgminOp::infer(Inference &inference, Adaptor op) {
  return inferArgExtremum(inference, op);
}

LogicalResult SoftmaxOp::infer(Inference &inference, Adaptor op) {
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Float);
}

LogicalResult LogSoftmaxOp::infer(Inference &inference, Adaptor op) {
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Float);
}

LogicalResult CumsumOp::infer(Inference &inference, Adaptor op) {
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Number);
}

LogicalResult CumprodOp::infer(Inference &inference, Adaptor op) {
  return inference.alongAxis(op.getX(), op.getAxis(), Elements::Number);
}

static LogicalResult inferRunningExtremum(Inference &inference, auto op) {
  std::ignore = inference.alongAxis(op.getX(), op.getAxis(), Elements::Ordered);
  return inference.yield(inference.getDims(op.getX()),
                         IntegerType::get(op.getX().getContext(), 64));
}

LogicalResult CummaxOp::infer(Inference &inference, Adaptor op) {
  return inferRunningExtremum(inference, op);
}

LogicalResult CumminOp::infer(Inference &inference, Adaptor op) {
  return inferRunningExtremum(inference, op);
}

#define GET_OP_CLASSES
#include "autodiff/IR/ReductionOps.cpp.inc"

void AutodiffDialect::addReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/ReductionOps.cpp.inc"
      >();
}
