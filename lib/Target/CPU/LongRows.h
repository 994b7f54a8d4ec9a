//===- LongRows.h - Blocked sums over long sparse rows ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_LONGROWS_H
#define AUTODIFF_LIB_TARGET_CPU_LONGROWS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Gives each sum over a sparse row within `root`, a nest on buffers, a second
/// version for a row of more than `blockSize` entries. That sums each block of
/// so many entries on its own, which bounds the rounding error.
void blockLongRows(NestOp root, int64_t blockSize);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_LONGROWS_H
