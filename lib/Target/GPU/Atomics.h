//===- Atomics.h - Atomic updates of one element ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_ATOMICS_H
#define AUTODIFF_LIB_TARGET_GPU_ATOMICS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// These convert between a real `value` and an integer with the same
/// representation in memory.
Value toBits(ImplicitLocOpBuilder &builder, Value value);
Value fromBits(ImplicitLocOpBuilder &builder, Value bits, Type type);

/// Whether an element of `type` can be updated atomically with `kind`.
bool hasAtomic(arith::AtomicRMWKind kind, Type type);

/// Marks a combining store for `lowerAtomicStores`.
void makeAtomic(StoreOp store);
/// Replaces the marked stores in `root`, which must have one index each.
void lowerAtomicStores(Operation *root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_ATOMICS_H
