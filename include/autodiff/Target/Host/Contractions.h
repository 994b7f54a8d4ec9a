//===- Contractions.h - Nests that the GEMM runs ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_CONTRACTIONS_H
#define AUTODIFF_TARGET_HOST_CONTRACTIONS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Replaces `nest` by an `ad_kernel.contract`, if it is a contraction.
FailureOr<ContractOp> lowerContraction(NestOp nest);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_TARGET_HOST_CONTRACTIONS_H
