//===- Outlining.h - Readying a nest to be a function -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_OUTLINING_H
#define AUTODIFF_KERNEL_TRANSFORMS_OUTLINING_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Marks a function that was cut out of another. Only calls and launches name
/// it.
inline constexpr llvm::StringLiteral outlinedAttrName = "ad_kernel.outlined";

/// Marks a function that only starts kernels, and is not worth optimizing.
inline constexpr llvm::StringLiteral glueAttrName = "ad_kernel.glue";

SmallVector<NestOp> getOutermostNests(Operation *root);

/// Merges loops that together walk contiguous memory. An index may then exceed
/// its axis, so the accesses have to be flattened.
void collapseLoops(NestOp root);

/// Gives each access of a row-major buffer one index, into a flat view.
void flattenAccesses(NestOp root);

/// Gives `region` its own constants, and a further argument for each other
/// value from outside. Returns those values.
SmallVector<Value> isolate(Region &region);

/// Makes each `cf.assert` a check. Upstream's lowering would abort the host.
void replaceAssertions(Operation *root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_TRANSFORMS_OUTLINING_H
