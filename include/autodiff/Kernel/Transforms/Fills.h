//===- Fills.h - The first values of new buffers ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_FILLS_H
#define AUTODIFF_KERNEL_TRANSFORMS_FILLS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// A nest that assigns `value` to the first `count` elements of a 1-D buffer.
NestOp buildFill(ImplicitLocOpBuilder &builder, Value buffer,
                 OpFoldResult count, Value value);

/// Replaces the fill of `alloc`, if it has one, by a nest right after it.
void lowerFill(AllocOp alloc);

/// Whether `alloc` has a fill that nothing reads or changes before `nest`, and
/// `nest` uses the buffer in one op only.
bool isFilledFor(AllocOp alloc, NestOp nest);

/// A combining store into a filled buffer. If `condition` holds at run time it
/// reaches each element once, and so can assign them with no fill.
struct CoveringStore {
  StoreOp store;
  Value fill, condition;
};

/// Finds such stores in `nest`, and replaces their buffers' fills by nests that
/// do nothing where the condition holds.
SmallVector<CoveringStore> takeOverFills(NestOp nest);

/// Makes the store assign where its condition holds.
void assignIfCovering(const CoveringStore &covering);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_TRANSFORMS_FILLS_H
