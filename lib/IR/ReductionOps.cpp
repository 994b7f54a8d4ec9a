//===- ReductionOps.cpp - Reductions and scans ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;

/// The shape that reducing `x` leaves.
static FailureOr<SmallVector<int64_t>>
reduceShape(Inference &inference, Value x,
            std::optional<ArrayRef<int64_t>> axes, bool keepDims,
            Elements elements, bool needsElement) {
  if (failed(inference.checkTensor(x, elements)))
    return failure();
  return inference.reduce(getShape(x), axes, keepDims, needsElement);
}

static LogicalResult inferReduction(Inference &inference, Value x,
                                    std::optional<ArrayRef<int64_t>> axes,
                                    bool keepDims, Elements elements,
                                    bool needsElement) {
  FailureOr<SmallVector<int64_t>> shape =
      reduceShape(inference, x, axes, keepDims, elements, needsElement);
  return failed(shape) ? failure() : inference.yield(*shape, x);
}

LogicalResult ArgmaxOp::infer(Inference &inference, Adaptor op) {
  int64_t axis = op.getAxis();
  FailureOr<SmallVector<int64_t>> shape =
      reduceShape(inference, op.getX(), ArrayRef(axis), /*keepDims=*/false,
                  Elements::Ordered, /*needsElement=*/true);
  if (failed(shape))
    return failure();
  return inference.yield(*shape, IntegerType::get(op.getX().getContext(), 64));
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

#define GET_OP_CLASSES
#include "autodiff/IR/ReductionOps.cpp.inc"

void AutodiffDialect::addReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/ReductionOps.cpp.inc"
      >();
}
