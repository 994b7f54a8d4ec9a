//===- GradientOps.cpp - Lowers the ops that control gradients ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff::lowering {

static Value lowerStopGradient(Lowering &, StopGradientOp op) {
  return op.getX();
}

static Value lowerScaleGradient(Lowering &b, ScaleGradientOp op) {
  if (!isa<TensorType>(op.getType()))
    return op.getX();
  Extents shape = b.getExtents(op.getX());
  return b.broadcastTo(op.getX(),
                       b.broadcast(shape, b.getExtents(op.getScale())));
}

static Value lowerAssign(Lowering &b, AssignOp op) {
  return b.broadcastTo(op.getValue(), b.getExtents(op.getDest()));
}

static Value lowerExpectShape(Lowering &b, ExpectShapeOp op) {
  Extents expected = b.readShape(op.getShape());
  Extents actual = b.getExtents(op.getX());
  for (auto [wanted, extent] : llvm::zip_equal(expected, actual))
    b.unify(wanted, extent, op.getMessage(), ": expected shape ", expected,
            ", but got ", actual);
  return op.getX();
}

void addGradientOps(LoweringTable &table) {
  table.add(lowerStopGradient);
  table.add(lowerScaleGradient);
  table.add(lowerAssign);
  table.add(lowerExpectShape);
}

} // namespace mlir::autodiff::lowering
