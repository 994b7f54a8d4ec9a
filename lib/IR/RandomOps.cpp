//===- RandomOps.cpp - Random numbers -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"

using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult checkKey(Inference &inference, Value key) {
  if (failed(inference.checkTensorOrScalar(key)))
    return failure();
  if (getRank(key) != 0 || !getElementTypeOrSelf(key).isInteger(64))
    return inference.error("expects a key of type i64 or tensor<i64>, but got ",
                           key.getType());
  return success();
}

static LogicalResult inferRandom(Inference &inference, Value shape, Value key) {
  FailureOr<SmallVector<int64_t>> extents = inference.readShape(shape);
  if (failed(extents) || failed(checkKey(inference, key)))
    return failure();
  FailureOr<Type> type = inference.readChosenElementType();
  if (failed(type) ||
      failed(inference.checkElementType(*type, Elements::Float)))
    return failure();
  return inference.yield(*extents, *type);
}

LogicalResult BernoulliOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getP(), Elements::Float)) ||
      failed(checkKey(inference, op.getKey())))
    return failure();
  return inference.yield(op.getP().getType());
}

#define GET_OP_CLASSES
#include "autodiff/IR/RandomOps.cpp.inc"

void AutodiffDialect::addRandomOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/RandomOps.cpp.inc"
      >();
}
