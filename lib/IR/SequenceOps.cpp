//===- SequenceOps.cpp - Ops on sequences ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Inference
//===----------------------------------------------------------------------===//

/// The item type of `s`. Reports an error and returns null unless `s` is a
/// sequence of `elements`.
static RankedTensorType readItemType(Inference &inference, Value s,
                                     Elements elements = Elements::Any) {
  auto type = dyn_cast<SequenceType>(s.getType());
  if (!type)
    std::ignore = inference.error("expects a sequence, but got ", s.getType());
  else if (succeeded(inference.checkElementType(
               type.getItemType().getElementType(), elements)))
    return type.getItemType();
  return nullptr;
}

static LogicalResult checkFits(Inference &inference, RankedTensorType expected,
                               Type item) {
  if (!areCompatible(expected, item))
    return inference.error("expects items of type ", expected, ", but got ",
                           item);
  return success();
}

/// Checks the sequence `s`, an optional `item` for it, and `positions`. Then
/// yields `result`.
static LogicalResult inferFrom(Inference &inference, Value s, Value item,
                               ValueRange positions, Type result) {
  RankedTensorType type = readItemType(inference, s);
  if (!type || (item && (failed(inference.checkTensor(item)) ||
                         failed(checkFits(inference, type, item.getType())))))
    return failure();
  for (Value position : positions)
    if (failed(inference.checkIndex("position or count", position)))
      return failure();
  return inference.yield(result);
}

static LogicalResult checkPair(Inference &inference, Value s, Value t,
                               Elements elements) {
  RankedTensorType first = readItemType(inference, s, elements),
                   second =
                       first ? readItemType(inference, t, elements) : first;
  return second ? checkFits(inference, first, second) : failure();
}

static LogicalResult inferComparison(Inference &inference, Value s, Value t,
                                     Elements elements) {
  return failed(checkPair(inference, s, t, elements))
             ? failure()
             : inference.yield(IntegerType::get(s.getContext(), 1));
}

static LogicalResult yieldItem(Inference &inference, Value s,
                               Elements elements) {
  RankedTensorType type = readItemType(inference, s, elements);
  return type ? inference.yield(type) : failure();
}

static Type getIndexType(Value value) {
  return IndexType::get(value.getContext());
}

LogicalResult SeqMakeOp::infer(Inference &inference, Adaptor op) {
  if (op.getItems().empty()) {
    auto type = dyn_cast_or_null<SequenceType>(inference.getWritten());
    if (!type)
      return inference.error(
          "without items needs a sequence as its written type");
    return failed(inference.checkElementType(
               type.getItemType().getElementType(), Elements::Any))
               ? failure()
               : inference.yield(type);
  }
  if (failed(inference.checkTensors(op.getItems())))
    return failure();
  auto type = cast<RankedTensorType>(op.getItems().front().getType());
  for (Value item : op.getItems())
    if (failed(checkFits(inference, type, item.getType())))
      return failure();
  return inference.yield(SequenceType::get(type.getContext(), type));
}

LogicalResult TensorToSeqOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())) ||
      failed(inference.checkAxis(0, getRank(op.getX()))))
    return failure();
  auto type = cast<RankedTensorType>(op.getX().getType());
  return inference.yield(SequenceType::get(
      type.getContext(), RankedTensorType::Builder(type).dropDim(0)));
}

LogicalResult SeqToTensorOp::infer(Inference &inference, Adaptor op) {
  if (!readItemType(inference, op.getS()))
    return failure();
  return inference.yield(
      cast<SequenceType>(op.getS().getType()).getStackedType());
}

LogicalResult SeqLenOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), nullptr, {}, getIndexType(op.getS()));
}

LogicalResult SeqGetOp::infer(Inference &inference, Adaptor op) {
  return failed(yieldItem(inference, op.getS(), Elements::Any))
             ? failure()
             : inference.checkIndex("position", op.getI());
}

LogicalResult SeqSetOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), op.getItem(), op.getI(),
                   op.getS().getType());
}

LogicalResult SeqAppendOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), op.getItem(), {}, op.getS().getType());
}

LogicalResult SeqInsertOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), op.getItem(), op.getI(),
                   op.getS().getType());
}

LogicalResult SeqConcatOp::infer(Inference &inference, Adaptor op) {
  return failed(checkPair(inference, op.getS(), op.getT(), Elements::Any))
             ? failure()
             : inference.yield(op.getS().getType());
}

LogicalResult SeqRepeatOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), nullptr, op.getCount(),
                   op.getS().getType());
}

LogicalResult SeqSliceOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), nullptr, op.getOperands().drop_front(),
                   op.getS().getType());
}

LogicalResult SeqCountOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), op.getItem(), {},
                   getIndexType(op.getS()));
}

LogicalResult SeqContainsOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), op.getItem(), {},
                   IntegerType::get(op.getS().getContext(), 1));
}

LogicalResult SeqIndexOp::infer(Inference &inference, Adaptor op) {
  return inferFrom(inference, op.getS(), op.getItem(),
                   op.getOperands().take_back(2), getIndexType(op.getS()));
}

#define GET_OP_CLASSES
#include "autodiff/IR/SequenceOps.cpp.inc"

void AutodiffDialect::addSequenceOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/SequenceOps.cpp.inc"
      >();
}
