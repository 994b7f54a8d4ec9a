//===- Stacks.h - The residuals of recursive calls --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The residuals of a recursive call include those of its callees, to any depth,
// so they cannot be a fixed list of results. Instead, all calls share two
// stacks, one of floats and one of integers. Each block that makes such a call
// pushes its residuals at the end of its forward half, and pops them at the
// start of its backward half. The stacks are ordinary tensors, so they can be
// differentiated again, and a backward half may run more than once.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_STACKS_H
#define AUTODIFF_LIB_DIFFERENTIATION_STACKS_H

#include "mlir/IR/Builders.h"

namespace mlir::autodiff {

/// The stacks as values: the floats, the integers, and the height of each.
inline constexpr size_t kNumStackValues = 4;
SmallVector<Value> createStacks(ImplicitLocOpBuilder &builder);
SmallVector<Type> getStackTypes(MLIRContext *context);

bool fitsStacks(Type type);

/// These build placeholders, which `threadStacks` replaces.
void buildPush(OpBuilder &builder, Location loc, ValueRange values);
ValueRange buildPop(OpBuilder &builder, Location loc, TypeRange types);

/// Whether `block` has a placeholder or a call that uses the stacks, at any
/// depth.
bool usesStacks(Block &block);

/// Passes `stacks` through the ops in `block` that use them, and through the
/// loops and branches around those. Returns the stacks at the block's end.
SmallVector<Value> threadStacks(Block &block, SmallVector<Value> stacks);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_STACKS_H
