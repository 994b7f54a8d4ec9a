//===- OwnedScatters.h - Scatters that tasks share by rows ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_OWNEDSCATTERS_H
#define AUTODIFF_LIB_TARGET_CPU_OWNEDSCATTERS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Lets tasks share a scatter of rows into a table that is too large for each
/// to have a copy. The updates are grouped by the part of the table that they
/// reach, and one task owns each part. An element's terms keep their order.
void groupScatterByOwners(NestOp nest);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_OWNEDSCATTERS_H
