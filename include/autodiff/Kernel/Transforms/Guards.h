//===- Guards.h - Checks against undefined behaviour ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_GUARDS_H
#define AUTODIFF_KERNEL_TRANSFORMS_GUARDS_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff::kernel {

/// Inserts a run-time check for division by zero and for overflow before each
/// integer division. Upstream leaves both undefined, and the processor's trap
/// would end the host process.
void guardDivisions(Operation *root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_TRANSFORMS_GUARDS_H
