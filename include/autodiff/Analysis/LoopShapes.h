//===- LoopShapes.h - The extents that a loop keeps -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_LOOPSHAPES_H
#define AUTODIFF_ANALYSIS_LOOPSHAPES_H

#include "autodiff/Analysis/Extents.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {

/// The loop-invariant extents of each value that `loop` carries.
SmallVector<PartialShape> getInvariantShapes(scf::ForOp loop,
                                             ExtentAnalysis &extents);

/// The same for the arguments of each region of an `scf.while`.
struct WhileShapes {
  SmallVector<PartialShape> before, after;
};
WhileShapes getInvariantShapes(scf::WhileOp loop, ExtentAnalysis &extents);

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_LOOPSHAPES_H
