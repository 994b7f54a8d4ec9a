//===- Stores.h - How threads share the updates of a buffer -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_STORES_H
#define AUTODIFF_LIB_TARGET_GPU_STORES_H

#include "Kernel.h"

namespace mlir::autodiff::kernel {

/// How the element that a combining store updates depends on a loop.
enum class Role : uint8_t {
  /// Each iteration has an element of its own.
  Kept,
  /// All iterations have the same element.
  Reduced,
  /// One of those two, as a `broadcast_index` decides at run time.
  Broadcast,
  /// Iterations may share elements in any pattern.
  Scattered,
};

/// The role of `inductionVar`, a loop of a nest around `store`.
Role getRole(StoreOp store, BlockArgument inductionVar);

/// The `broadcast_index` of `inductionVar` among `indices`, or null.
BroadcastIndexOp findBroadcast(ValueRange indices, Value inductionVar);

/// The nests around `store` whose iterations share its buffer, outermost first.
SmallVector<NestOp> getSharingNests(StoreOp store);

/// How a combining store is carried out.
struct StorePlan {
  /// Updates the element at `indices` of `dest` with `value`.
  void buildUpdate(ImplicitLocOpBuilder &builder, arith::AtomicRMWKind kind,
                   Value value, Value dest, ValueRange indices) const;

  /// The nest whose threads accumulate in registers, and then combine their
  /// totals. It is null if each term goes to memory.
  NestOp reducer;
  /// Where this holds, one thread makes all the updates of an element, and
  /// needs no atomics.
  Value isExclusive;
  /// Where `replacesFill` holds, the buffer was left uninitialized, and each
  /// element is written once, starting from `fill`. Both may be null.
  Value fill, replacesFill;
};
using StorePlans = DenseMap<StoreOp, StorePlan>;

/// Plans the combining stores in `root`, whose nests have no ordered loops.
StorePlans planStores(NestOp root);

/// Replaces the fill of `alloc` by a nest just before the buffer's first use.
void buildFillNest(AllocOp alloc);
bool isFillNest(Operation *op);

/// Lets `store` replace the fill nest of its buffer, if it reaches every
/// element. The caller promises that its reducer writes no element twice.
void takeOverFill(StoreOp store, StorePlan &plan);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_STORES_H
