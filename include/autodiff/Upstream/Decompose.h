//===- Decompose.h - Upstream ops in terms of others ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_UPSTREAM_DECOMPOSE_H
#define AUTODIFF_UPSTREAM_DECOMPOSE_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff {

/// Replaces `op` by one `scf.for` for each of its loops, which carry the
/// shared outputs and update them with `tensor.insert_slice`.
void expandForall(RewriterBase &rewriter, scf::ForallOp op);

} // namespace mlir::autodiff

#endif // AUTODIFF_UPSTREAM_DECOMPOSE_H
