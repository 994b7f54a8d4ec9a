//===- Decompose.h - Upstream ops in terms of others ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_DECOMPOSE_H
#define AUTODIFF_SUPPORT_DECOMPOSE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff {

/// Replaces `op` by the ops of its only block, which has no arguments.
void inlineOnlyBlock(RewriterBase &rewriter, Operation *op);

/// Replaces `op` by sequential loops, which carry its reductions.
void expandParallel(RewriterBase &rewriter, scf::ParallelOp op);

/// Replaces `op` by one `scf.for` for each of its loops, which carry the
/// shared outputs and update them with `tensor.insert_slice`.
void expandForall(RewriterBase &rewriter, scf::ForallOp op);
/// The same, with the unit attribute `mark` on each loop.
void expandForall(RewriterBase &rewriter, scf::ForallOp op, StringRef mark);

/// Replaces `op`, on tensors, by `scf.for` loops that visit its points in order
/// and update single elements.
void expandToLoops(RewriterBase &rewriter, linalg::LinalgOp op);

/// Replace `op` by a `linalg.generic`. An index that is out of range fails an
/// assertion.
void expandToGeneric(RewriterBase &rewriter, tensor::GenerateOp op);
void expandToGeneric(RewriterBase &rewriter, tensor::PadOp op);

/// Makes explicit that a `tensor.extract` in the body of `op` reads 0 when it
/// is out of range.
void guardExtracts(linalg::LinalgOp op);

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_DECOMPOSE_H
