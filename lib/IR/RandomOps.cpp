//===- RandomOps.cpp - Random numbers -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"

using namespace mlir;
using namespace mlir::autodiff;

static void checkKey(Inference &inference, Value key) {
  if (!inference.readTensorOrScalar(key).empty() ||
      !getElementTypeOrSelf(key).isInteger(64))
    inference.fail("expects a key of type i64 or tensor<i64>, but got ",
                   key.getType());
}

static LogicalResult inferRandom(Inference &inference, Value shape, Value key) {
  Dims extents = inference.readShape(shape);
  checkKey(inference, key);
  Type type = inference.readChosenElementType();
  if (type)
    inference.checkElementType(type, Elements::Float);
  return inference.yield(extents, type);
}

LogicalResult BernoulliOp::infer(Inference &inference, Adaptor op) {
  inference.readTensor(op.getP(), Elements::Float);
  checkKey(inference, op.getKey());
  return inference.yieldLike(op.getP());
}

#define GET_OP_CLASSES
#include "autodiff/IR/RandomOps.cpp.inc"

void AutodiffDialect::addRandomOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/RandomOps.cpp.inc"
      >();
}
