//===- GradientOps.cpp - Lowers the ops that control gradients ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff::lowering {

template <typename Op>
static Value lowerIdentity(Lowering &, Op op) {
  return op.getX();
}

static Value lowerScaleGradient(Lowering &b, ScaleGradientOp op) {
  if (!isa<TensorType>(op.getType()))
    return op.getX();
  return b.broadcastTo(op.getX(), b.getResultShape());
}

static Value lowerAssign(Lowering &b, AssignOp op) {
  return b.broadcastTo(op.getValue(), b.getResultShape());
}

void addGradientOps(LoweringTable &table) {
  table.add(lowerIdentity<StopGradientOp>);
  table.add(lowerIdentity<ExpectShapeOp>);
  table.add(lowerScaleGradient);
  table.add(lowerAssign);
}

} // namespace mlir::autodiff::lowering
