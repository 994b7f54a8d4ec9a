//===- LoopShapes.cpp - The extents that a loop keeps ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/LoopShapes.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Visits the ops of `block`, and returns the operands of its terminator.
static ValueRange visitBlock(Block &block, ExtentAnalysis &extents) {
  for (Operation &op : block.without_terminator())
    extents.visit(&op);
  return block.back().getOperands();
}

SmallVector<PartialShape>
autodiff::getInvariantShapes(scf::ForOp loop, ExtentAnalysis &extents) {
  return extents.findInvariantShapes(
      loop.getInitArgs(), loop.getRegionIterArgs(),
      [&] { return visitBlock(*loop.getBody(), extents); });
}

WhileShapes autodiff::getInvariantShapes(scf::WhileOp loop,
                                         ExtentAnalysis &extents) {
  WhileShapes shapes;
  auto visitTrip = [&] {
    shapes.after.clear();
    for (auto [passed, argument] :
         llvm::zip(visitBlock(*loop.getBeforeBody(), extents).drop_front(),
                   loop.getAfterArguments())) {
      shapes.after.push_back(extents.getKnownBefore(passed, loop));
      extents.set(argument, extents.get(passed));
    }
    return visitBlock(*loop.getAfterBody(), extents);
  };
  shapes.before = extents.findInvariantShapes(
      loop.getInits(), loop.getBeforeArguments(), visitTrip);
  return shapes;
}
