//===- Loops.h - Rules for the loops of other dialects ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_LOOPS_H
#define AUTODIFF_DIFFERENTIATION_LOOPS_H

#include "autodiff/Differentiation/Rule.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::autodiff {

/// Replaces `loop` by an `scf.for`. Fails unless it has one block, one
/// induction variable with bounds, and one result for each value that it
/// carries.
LogicalResult decomposeLoop(LoopLikeOpInterface loop, RewriterBase &rewriter);

/// Differentiates `Ops`, which implement `LoopLikeOpInterface`, as `scf.for`
/// loops. They get tapes, recomputation and higher derivatives.
template <typename... Ops>
void attachLoopRule(MLIRContext &context) {
  attachDecomposition<Ops...>(
      context, [](LoopLikeOpInterface loop, RewriterBase &rewriter) {
        return decomposeLoop(loop, rewriter);
      });
}

} // namespace mlir::autodiff

#endif // AUTODIFF_DIFFERENTIATION_LOOPS_H
