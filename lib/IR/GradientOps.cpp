//===- GradientOps.cpp - Requests and gradient control --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Requests.h"

#include "autodiff/IR/SparseFormat.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::requests;
using autodiff::detail::foldTo;

LogicalResult AssignOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands());
  inference.checkBroadcastsTo(inference.getDims(op.getValue()),
                              inference.getDims(op.getDest()));
  return inference.yieldLike(op.getDest());
}

LogicalResult ExpectShapeOp::infer(Inference &inference, Adaptor op) {
  Type type = op.getX().getType();
  Dims actual = SparseFormat::get(type) ? inference.getDims(op.getX())
                                        : inference.readTensor(op.getX());
  Dims shape = inference.readShape(op.getShape());
  return inference.yield(
      inference.unifyShapes(shape, actual, op.getMessage(), ": expected shape ",
                            shape, ", but got ", actual),
      getElementTypeOrSelf(type), sparse_tensor::getSparseTensorEncoding(type));
}

OpFoldResult ExpectShapeOp::fold(FoldAdaptor) {
  return hasShape(getX(), getShape()) ? foldTo(*this, getX()) : nullptr;
}

#define GET_OP_CLASSES
#include "autodiff/IR/GradientOps.cpp.inc"

void AutodiffDialect::addGradientOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/GradientOps.cpp.inc"
      >();
}
