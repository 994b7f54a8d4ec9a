//===- SparsityOps.cpp - Finding and colouring patterns -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Checks that `value`, which an error calls `what`, holds `i64`s in `shape`.
static Dims readNumbers(Inference &inference, StringRef what, Value value,
                        const Dims &shape = {Dim::unknown()}) {
  inference.readTensor(value);
  if (!getElementTypeOrSelf(value).isInteger(64))
    inference.fail("expects ", what, " to hold i64, but got ", value.getType());
  return inference.checkShape(what, value, shape);
}

LogicalResult UniteOp::infer(Inference &inference, Adaptor op) {
  if (op.getOperands().size() > 3)
    return inference.error("expects 2 or 3 operands");
  Dims x = readNumbers(inference, "x", op.getX());
  Value indices = op.getIndices();
  readNumbers(inference, "updates", op.getUpdates(),
              indices ? readNumbers(inference, "indices", indices) : x);
  return inference.yield(x, op.getX());
}

LogicalResult ColourPatternOp::infer(Inference &inference, Adaptor op) {
  readNumbers(inference, "key", op.getKey());
  readNumbers(inference, "sets", op.getSets());
  inference.readIndex("num_columns", op.getNumColumns());
  if (!llvm::is_contained({"columns", "rows", "both", "star"}, op.getMethod()))
    inference.fail("has no method '", op.getMethod(),
                   "'; there are 'columns', 'rows', 'both' and 'star'");
  return inference.yield({}, op.getKey());
}

LogicalResult RecallColouringOp::infer(Inference &inference, Adaptor op) {
  readNumbers(inference, "key", op.getKey());
  return inference.yield({}, op.getKey());
}

LogicalResult ReadColouringOp::infer(Inference &inference, Adaptor op) {
  Value ticket = op.getTicket();
  readNumbers(inference, "ticket", ticket, {});
  Type narrow = IntegerType::get(ticket.getContext(), 32),
       wide = IntegerType::get(ticket.getContext(), 64);
  std::ignore = inference.yield(Dim(2), wide);
  for (Type type : {wide, wide, narrow, narrow})
    std::ignore = inference.yield(Dim::unknown(), type);
  return inference.yield(Dim::unknown(), wide);
}

#define GET_OP_CLASSES
#include "autodiff/IR/SparsityOps.cpp.inc"

void AutodiffDialect::addSparsityOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/SparsityOps.cpp.inc"
      >();
}
