//===- SequenceOps.cpp - Ops on sequences ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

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
  if (type)
    inference.checkElementType(type.getItemType().getElementType(), elements);
  else
    inference.fail("expects a sequence, but got ", s.getType());
  return inference.hasFailed() ? nullptr : type.getItemType();
}

static void checkFits(Inference &inference, Type expected, Type item) {
  if (!inference.hasFailed() && !areCompatible(expected, item))
    inference.fail("expects items of type ", expected, ", but got ", item);
}

/// Checks the sequence `s`, an optional `item` for it, and `positions`. Then
/// yields `result`.
static LogicalResult inferFrom(Inference &inference, Value s, Value item,
                               ValueRange positions, Type result) {
  RankedTensorType type = readItemType(inference, s);
  if (item) {
    inference.readTensor(item);
    checkFits(inference, type, item.getType());
  }
  for (Value position : positions)
    inference.readIndex("position or count", position);
  return inference.yield(result);
}

static void checkPair(Inference &inference, Value s, Value t,
                      Elements elements) {
  RankedTensorType first = readItemType(inference, s, elements);
  checkFits(inference, first, readItemType(inference, t, elements));
}

static LogicalResult inferComparison(Inference &inference, Value s, Value t,
                                     Elements elements) {
  checkPair(inference, s, t, elements);
  return inference.yield(IntegerType::get(s.getContext(), 1));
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
    inference.checkElementType(type.getItemType().getElementType(),
                               Elements::Any);
    return inference.yield(type);
  }
  inference.checkTensors(op.getItems());
  if (inference.hasFailed())
    return failure();
  Value first = op.getItems().front();
  for (Value item : op.getItems()) {
    checkFits(inference, first.getType(), item.getType());
    inference.checkShape("items", item, inference.getDims(first));
  }
  return inference.yield(SequenceType::get(
      first.getContext(), cast<RankedTensorType>(first.getType())));
}

LogicalResult TensorToSeqOp::infer(Inference &inference, Adaptor op) {
  inference.readAxis(0, std::ssize(inference.readTensor(op.getX())));
  if (inference.hasFailed())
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
  RankedTensorType type = readItemType(inference, op.getS());
  inference.readIndex("position", op.getI());
  return type ? inference.yield(type) : failure();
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
  checkPair(inference, op.getS(), op.getT(), Elements::Any);
  return inference.yield(op.getS().getType());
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
