//===- Invariants.h - Kernels that loops repeat -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_TRANSFORMS_INVARIANTS_H
#define AUTODIFF_LIB_KERNEL_TRANSFORMS_INVARIANTS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::kernel {

/// The ops that `ad-hoist-invariants` would move before `loop`, in order.
SetVector<Operation *> findInvariants(scf::ForOp loop);

/// Whether `loop` may run often enough to repay a copy of a matrix that it
/// reads, in a better layout.
bool repaysCopy(LoopLikeOpInterface loop);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_KERNEL_TRANSFORMS_INVARIANTS_H
