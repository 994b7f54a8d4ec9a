//===- Contractions.h - Rewrites between nests and contractions -*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_TRANSFORMS_CONTRACTIONS_H
#define AUTODIFF_LIB_KERNEL_TRANSFORMS_CONTRACTIONS_H

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::autodiff::kernel {

/// Makes the contraction that has the operand `use` read the source of `view`
/// instead. `view` is a map that only reads one tensor, and `use` is its result
/// or a slice of that. Fails if no slice and indexing map can express the read.
LogicalResult foldViewIntoContraction(NestOp view, OpOperand &use);

/// If an operand or the result of the contraction `op` is only reshaped for the
/// sake of a large transpose, splits the loops of `op` so that it needs no
/// reshape. It can then take the transpose in.
void splitLoopsAtTransposes(linalg::LinalgOp op);

/// Replaces `nest` by a contraction, if it only sums products and the GEMM does
/// that faster.
void raiseToContraction(NestOp nest, const CostModel &costs);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_KERNEL_TRANSFORMS_CONTRACTIONS_H
