//===- Prefetches.h - Fetching rows that an index array names ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_PREFETCHES_H
#define AUTODIFF_LIB_TARGET_CPU_PREFETCHES_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Where an innermost loop of `root` reads at a place that it, or an outer
/// loop, looks up, asks for the place of a later iteration. Accesses have one
/// index.
void addPrefetches(NestOp root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_PREFETCHES_H
