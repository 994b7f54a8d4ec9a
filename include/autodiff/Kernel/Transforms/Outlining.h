//===- Outlining.h - Preparing a nest for outlining -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_OUTLINING_H
#define AUTODIFF_KERNEL_TRANSFORMS_OUTLINING_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Marks a function that was outlined from another. Only calls and launches
/// refer to it.
inline constexpr llvm::StringLiteral outlinedAttrName = "ad_kernel.outlined";

/// Marks a function that only starts kernels, and is not worth optimizing.
inline constexpr llvm::StringLiteral glueAttrName = "ad_kernel.glue";

SmallVector<NestOp> getOutermostNests(Operation *root);

/// Merges loops that together walk contiguous memory. An index may then exceed
/// its axis, so the accesses have to be flattened.
void collapseLoops(NestOp root);

/// Rewrites each access of a row-major buffer to use a single index into a 1-D
/// view.
void flattenAccesses(Operation *root);

/// Isolates `region` from above: clones the constants that it uses, and adds a
/// block argument for each other captured value. Returns the captured values.
SmallVector<Value> isolate(Region &region);

/// Replaces each `cf.assert` by an `ad_kernel.check`, since upstream's lowering
/// would abort the host.
void replaceAssertions(Operation *root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_TRANSFORMS_OUTLINING_H
