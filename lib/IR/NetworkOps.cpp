//===- NetworkOps.cpp - Normalization, boxes and collectives --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult checkGroups(Inference &inference,
                                 DenseIntElementsAttr groups) {
  if (!groups)
    return success();
  // The first test keeps a huge splat from being expanded.
  if ((groups.isSplat() && groups.size() != 1) || groups.empty() ||
      groups.getType().getRank() != 2 ||
      !isPermutationVector(llvm::to_vector(groups.getValues<int64_t>())))
    return inference.error(
        "expects groups that are a matrix with each rank, from 0 on, once");
  return success();
}

static LogicalResult inferBatchNorm(Inference &inference, ValueRange operands,
                                    double epsilon) {
  if (failed(inference.checkTensors(operands, Elements::Float)))
    return failure();
  Value x = operands.front();
  if (getRank(x) < 2)
    return inference.error(
        "expects axes of the batch and the channels, but got shape ",
        formatShape(getShape(x)));
  if (!(epsilon >= 0))
    return inference.error("takes an epsilon of 0 or more");
  int64_t channels = getShape(x)[1];
  const std::array names = {"a scale", "a bias", "a mean", "a variance"};
  for (auto [name, operand] : llvm::zip_equal(names, operands.drop_front()))
    if (failed(inference.checkShape(name, operand, channels)))
      return failure();
  return success(succeeded(inference.yield(x.getType())) &&
                 succeeded(inference.yield(channels, x)) &&
                 succeeded(inference.yield(channels, x)));
}

LogicalResult BatchNormOp::infer(Inference &inference, Adaptor op) {
  return inferBatchNorm(inference, op.getOperands(), op.getEpsilon());
}

LogicalResult SyncBatchNormOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkGroups(inference, op.getGroupsAttr())))
    return failure();
  return inferBatchNorm(inference, op.getOperands(), op.getEpsilon());
}

LogicalResult AllReduceOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX(), Elements::Number)) ||
      failed(checkGroups(inference, op.getGroupsAttr())))
    return failure();
  return inference.yield(op.getX().getType());
}

LogicalResult IouOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands(), Elements::Float)))
    return failure();
  for (Value boxes : op.getOperands())
    if (failed(inference.checkShape("boxes", boxes, {ShapedType::kDynamic, 4})))
      return failure();
  return inference.yield({getShape(op.getA())[0], getShape(op.getB())[0]},
                         op.getA());
}

#define GET_OP_CLASSES
#include "autodiff/IR/NetworkOps.cpp.inc"

void AutodiffDialect::addNetworkOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/NetworkOps.cpp.inc"
      >();
}
