//===- LongRows.h - Blocked sums over long sparse rows ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_LONGROWS_H
#define AUTODIFF_LIB_TARGET_CPU_LONGROWS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Versions each sum over a sparse row in the bufferized nest `root`. A row of
/// more than `blockSize` entries is summed in blocks of that size, which bounds
/// the rounding error.
void blockLongRows(NestOp root, int64_t blockSize);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_LONGROWS_H
