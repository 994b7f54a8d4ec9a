//===- Fills.h - The initial values of new buffers --------------*- C++ -*-===//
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

/// Whether `alloc` has a fill that nothing reads or changes before `kernel`,
/// and `kernel` uses the buffer only once.
bool isFilledFor(AllocOp alloc, Operation *kernel);

/// A combining store into a buffer that is filled with `fill`. If `condition`
/// holds at run time, the store writes each element exactly once. It can then
/// assign the elements, and the buffer needs no fill.
struct CoveringStore {
  StoreOp store;
  Value fill, condition;
};

/// Finds the covering stores of `nest`, and replaces the fill of each one's
/// buffer by a nest that is skipped when the condition holds. The caller must
/// then call `assignIfCovering` on each.
SmallVector<CoveringStore> takeOverFills(NestOp nest);

/// Puts the store in a branch on its condition, with a version that assigns on
/// the side where the condition holds.
void assignIfCovering(const CoveringStore &covering);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_TRANSFORMS_FILLS_H
