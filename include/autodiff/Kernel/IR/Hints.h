//===- Hints.h - What a nest may promise its back end ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_HINTS_H
#define AUTODIFF_KERNEL_IR_HINTS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::autodiff::kernel {

/// On a store: points that differ in the first loop of the outermost nest never
/// reach one element, though its indices do not show that.
inline constexpr StringLiteral kExclusiveAttrName = "ad_kernel.exclusive";

/// On a read: the tensor is kept in place of a larger one, so the nest that
/// makes it must not fuse with the reader.
inline constexpr StringLiteral kResidualAttrName = "ad_kernel.residual";

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_IR_HINTS_H
