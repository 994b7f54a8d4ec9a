//===- Gradient.cpp - Rules of the ops that control gradients -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Rules/Partials.h"

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::attachGradientRules(MLIRContext &context) {
  attachLinearity<Linear::Moves, ExpectShapeOp>(context);
  attachNoGradient<StopGradientOp>(context);
  attachPartials<ScaleGradientOp>(
      context, [](Val x, Val scale) { return stopGradient(scale); },
      onlyOperands<0>);

  attachPartials<AssignOp>(
      context, [] { return Partials{0, 1}; }, onlyOperands<1>);

  attachRule<ExpectShapeOp>(context, [](ExpectShapeOp op, Pullback &pullback) {
    if (isSparse(op.getX()))
      return pullback.accumulate(op.getX(), pullback.getCotangent());
    pullback.accumulatePartials(Partial(1));
  });
}
