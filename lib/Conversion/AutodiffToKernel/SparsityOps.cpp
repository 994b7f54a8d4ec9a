//===- SparsityOps.cpp - Lowering the ops of sparse Jacobians -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::autodiff::lowering {

static Value lowerUnite(Lowering &b, UniteOp op) {
  Value updates = op.getUpdates(), indices = op.getIndices();
  return b.callLibrary("autodiffRtUnite",
                       {op.getX(), b.getExtent(op.getX(), 0), updates,
                        b.getExtent(updates, 0), indices ? indices : updates,
                        b.index(indices != nullptr)},
                       {{b.getResultShape(), b.getI64Type()}})[0];
}

static Value lowerRecallColouring(Lowering &b, RecallColouringOp op) {
  return b.callLibrary(
      "autodiffRtRecallColouring",
      {b.index(op.getSite()), op.getKey(), b.getExtent(op.getKey(), 0)},
      {{{}, b.getI64Type()}})[0];
}

static Value lowerColourPattern(Lowering &b, ColourPatternOp op) {
  int64_t method = llvm::StringSwitch<int64_t>(op.getMethod())
                       .Case("columns", 0)
                       .Case("rows", 1)
                       .Case("both", 2)
                       .Case("star", 3);
  return b.callLibrary("autodiffRtColourPattern",
                       {b.index(op.getSite()), op.getKey(),
                        b.getExtent(op.getKey(), 0), op.getSets(),
                        b.getExtent(op.getSets(), 0), op.getNumColumns(),
                        b.index(method)},
                       {{{}, b.getI64Type()}})[0];
}

/// Each result has a call of its own, which goes if the result is not used.
static SmallVector<Value> lowerReadColouring(Lowering &b, ReadColouringOp op) {
  Type i64 = b.getI64Type();
  SmallVector<Value> results =
      b.callLibrary("autodiffRtColouringSizes", {op.getTicket()},
                    {{{b.index(2)}, i64}, {{b.index(3)}, i64}});
  Value sizes = results.pop_back_val();
  auto read = [&](int64_t i) {
    return b.index(b.createOrFold<arith::IndexCastOp>(
        b.getIndexType(), b.read(sizes, b.index(i).getValue())));
  };
  Index rows = read(0), columns = read(1), entries = read(2);
  for (Index size : {rows + 1, entries, columns, rows, entries})
    results.push_back(b.callLibrary(
        "autodiffRtColouringPart",
        {op.getTicket(), b.index(std::ssize(results))},
        {{{size}, getElementTypeOrSelf(op->getResult(results.size()))}})[0]);
  return results;
}

void addSparsityOps(LoweringTable &table) {
  table.add(lowerColourPattern);
  table.add(lowerReadColouring);
  table.add(lowerRecallColouring);
  table.add(lowerUnite);
}

} // namespace mlir::autodiff::lowering
