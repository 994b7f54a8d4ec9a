//===- Gradient.cpp - Rules of the ops that control gradients -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "autodiff/Rules/Partials.h"

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::attachGradientRules(MLIRContext &context) {
  attachNoGradient<StopGradientOp>(context);
  attachPartials<ScaleGradientOp>(
      context, [](Val x, Val scale) { return stopGradient(scale); },
      onlyOperands<0>);

  attachPartials<AssignOp>(
      context, [] { return Partials{0, 1}; }, onlyOperands<1>);
  attachExtents<AssignOp>(context, likeFirstOperand);

  attachPartials<ExpectShapeOp>(context, partials::ofIdentity);
  attachExtents<ExpectShapeOp>(
      context, [](ExpectShapeOp op, ExtentAnalysis &extents) {
        extents.setPartly(op, getHeldShape(extents, op.getShape()));
        extents.assumeEqual(extents.get(op), extents.get(op.getX()));
      });
}
