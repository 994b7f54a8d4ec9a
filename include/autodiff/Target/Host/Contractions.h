//===- Contractions.h - Nests that the GEMM runs ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_CONTRACTIONS_H
#define AUTODIFF_TARGET_HOST_CONTRACTIONS_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::autodiff::kernel {

/// Replaces `op` by an `ad_kernel.contract`. Reports an error unless it is a
/// contraction on buffers.
FailureOr<ContractOp> lowerContraction(linalg::LinalgOp op);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_TARGET_HOST_CONTRACTIONS_H
