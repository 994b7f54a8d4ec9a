//===- LongScatters.h - Scatters that add many terms to one element *- C++
//-*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_TRANSFORMS_LONGSCATTERS_H
#define AUTODIFF_LIB_KERNEL_TRANSFORMS_LONGSCATTERS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Puts `nest` in a branch on whether one element may get more than
/// `longestRun` terms from `store`, which only the indices that it looks up can
/// tell. Returns a copy of the nest on the side for which that is so. Returns
/// null, and changes nothing, if `store` looks up no index or has too few
/// terms.
NestOp versionLongScatter(NestOp nest, StoreOp store, int64_t longestRun);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_KERNEL_TRANSFORMS_LONGSCATTERS_H
