//===- Nests.h - Two ways to express a nest upstream ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_NESTS_H
#define AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_NESTS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Replaces `nest` by a structured op, between slices if need be. Fails, and
/// leaves the nest, if it is ordered or stores at indices that are not affine.
LogicalResult replaceByStructured(NestOp nest);

/// Replaces `nest` by `scf.for` loops that carry its results. Reports its own
/// error.
LogicalResult replaceByLoops(NestOp nest);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_NESTS_H
