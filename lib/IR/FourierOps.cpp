//===- FourierOps.cpp - Fourier transforms --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;
#include "mlir/Dialect/Utils/StaticValueUtils.h"

template <typename Adaptor>
static LogicalResult checkSignal(Inference &inference, Adaptor op,
                                 Elements elements) {
  if (failed(inference.checkTensor(op.getX(), elements)))
    return failure();
  int64_t most = std::min<int64_t>(3, getRank(op.getX()));
  if (op.getSignalNdim() < 1 || op.getSignalNdim() > most)
    return inference.error(
        "takes a signal_ndim from 1 to 3 and at most the rank, but got ",
        op.getSignalNdim(), " for rank ", getRank(op.getX()));
  return success();
}

/// The last extent of the spectrum of a real signal of `length` points.
static FailureOr<int64_t> getSpectrumLength(Inference &inference,
                                            int64_t length, bool onesided) {
  if (ShapedType::isDynamic(length))
    return length;
  if (length < 1)
    return inference.error(
        "needs a signal of at least one point, but its length is ", length);
  return onesided ? length / 2 + 1 : length;
}

LogicalResult FftOp::infer(Inference &inference, Adaptor op) {
  return failed(checkSignal(inference, op, Elements::Complex))
             ? failure()
             : inference.yield(op.getX().getType());
}

LogicalResult IfftOp::infer(Inference &inference, Adaptor op) {
  return failed(checkSignal(inference, op, Elements::Complex))
             ? failure()
             : inference.yield(op.getX().getType());
}

LogicalResult RfftOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkSignal(inference, op, Elements::Part)))
    return failure();
  SmallVector<int64_t> shape(getShape(op.getX()));
  FailureOr<int64_t> length =
      getSpectrumLength(inference, shape.back(), op.getOnesided());
  if (failed(length))
    return failure();
  shape.back() = *length;
  return inference.yield(shape,
                         ComplexType::get(getElementTypeOrSelf(op.getX())));
}

LogicalResult IrfftOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkSignal(inference, op, Elements::Complex)) ||
      failed(inference.checkIndex("length", op.getLength())))
    return failure();
  int64_t length =
      getConstantIntValue(op.getLength()).value_or(ShapedType::kDynamic);
  FailureOr<int64_t> expected =
      getSpectrumLength(inference, length, op.getOnesided());
  if (failed(expected))
    return failure();
  SmallVector<int64_t> shape(getShape(op.getX()));
  shape.back() = *expected;
  if (failed(inference.checkShape("a spectrum", op.getX(), shape)))
    return failure();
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
