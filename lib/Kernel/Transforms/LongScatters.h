//===- LongScatters.h - Versioning of long scatters -------------*- C++ -*-===//
//-*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_TRANSFORMS_LONGSCATTERS_H
#define AUTODIFF_LIB_KERNEL_TRANSFORMS_LONGSCATTERS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Versions `nest` on a run-time estimate of whether `store` adds more than
/// `longestRun` terms to one element, which depends on indices that it loads.
/// Erases `nest` and returns the copy that runs if so. Returns null and changes
/// nothing if `store` loads no index or has too few terms.
NestOp versionLongScatter(NestOp nest, StoreOp store, int64_t longestRun);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_KERNEL_TRANSFORMS_LONGSCATTERS_H
