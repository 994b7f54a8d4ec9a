//===- Guards.h - Checks against undefined behaviour ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_GUARDS_H
#define AUTODIFF_KERNEL_TRANSFORMS_GUARDS_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff::kernel {

/// Fails the call where an integer division is by zero, or overflows. Upstream
/// leaves both undefined, and the processor would end the host for them.
void guardDivisions(Operation *root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_TRANSFORMS_GUARDS_H
