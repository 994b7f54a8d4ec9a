//===- FourierOps.cpp - Fourier transforms --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;
#include "mlir/Dialect/Utils/StaticValueUtils.h"

static Dims readSignal(Inference &inference, auto op, Elements elements) {
  Dims shape = inference.readTensor(op.getX(), elements);
  if (op.getSignalNdim() < 1 ||
      op.getSignalNdim() > std::min<int64_t>(3, std::ssize(shape)))
    inference.fail(
        "takes a signal_ndim from 1 to 3 and at most the rank, but got ",
        op.getSignalNdim(), " for rank ", shape.size());
  return shape;
}

/// The last extent of the spectrum of a real signal of `length` points.
static Dim getSpectrumLength(Inference &inference, Dim length, bool onesided) {
  inference.check(length.ge(1),
                  "needs a signal of at least one point, but its length is ",
                  length);
  return onesided ? length / 2 + 1 : length;
}

LogicalResult FftOp::infer(Inference &inference, Adaptor op) {
  readSignal(inference, op, Elements::Complex);
  return inference.yieldLike(op.getX());
}

LogicalResult IfftOp::infer(Inference &inference, Adaptor op) {
  readSignal(inference, op, Elements::Complex);
  return inference.yieldLike(op.getX());
}

LogicalResult RfftOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readSignal(inference, op, Elements::Part);
  if (inference.hasFailed())
    return failure();
  shape.back() = getSpectrumLength(inference, shape.back(), op.getOnesided());
  return inference.yield(shape,
                         ComplexType::get(getElementTypeOrSelf(op.getX())));
}

LogicalResult IrfftOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readSignal(inference, op, Elements::Complex);
  Dim length = inference.readIndex("length", op.getLength());
  if (inference.hasFailed())
    return failure();
  shape.back() = getSpectrumLength(inference, length, op.getOnesided());
  inference.checkShape("a spectrum", op.getX(), shape);
  shape.back() = length;
  return inference.yield(shape, getRealType(getElementTypeOrSelf(op.getX())));
}

#define GET_OP_CLASSES
#include "autodiff/IR/FourierOps.cpp.inc"

void AutodiffDialect::addFourierOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/FourierOps.cpp.inc"
      >();
}
