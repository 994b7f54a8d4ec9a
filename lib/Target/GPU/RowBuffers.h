//===- RowBuffers.h - The memory that a team works in -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_ROWBUFFERS_H
#define AUTODIFF_LIB_TARGET_GPU_ROWBUFFERS_H

#include "Layout.h"
#include "Threads.h"

namespace mlir::autodiff::kernel {

using Layouts = DenseMap<Operation *, Layout>;

/// Places the buffers that a root nest allocates, of which each team needs its
/// own copy. They go in registers if no thread reads another's elements, else
/// in shared memory while they fit, and else in global memory.
class RowBuffers {
public:
  RowBuffers(Kernel &kernel, const Teams &teams, const StorePlans &plans,
             const Layouts &layouts)
      : kernel(kernel), teams(teams), plans(plans), layouts(layouts) {}

  void place(NestOp root, Index numBlocks);

  /// Whether `buffer` is a scalar of which each thread of a team keeps a copy.
  /// Every thread must then make every update.
  bool isReplicated(Value buffer) const { return replicated.contains(buffer); }

  /// A placeholder in a leaf nest for how many points the thread has run before
  /// this one, or null. It must be replaced by constants.
  Value getSlot(NestOp leaf) const { return slots.lookup(leaf); }

  /// Inserts the barriers that `team` needs in `block` to run it repeatedly.
  void synchronize(Block &block, const Team &team) const;

  /// The global memory, which the host must release after the launch.
  SmallVector<Value> scratch;

private:
  bool replicate(AllocOp alloc, NestOp owner);
  bool keepInRegisters(AllocOp alloc, NestOp owner);
  Value placeInMemory(AllocOp alloc, TeamSize team, Index numBlocks);

  Kernel &kernel;
  const Teams &teams;
  const StorePlans &plans;
  const Layouts &layouts;
  int64_t freeSharedBytes = 0;
  DenseSet<Value> replicated, inMemory;
  DenseMap<Operation *, Value> slots;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_ROWBUFFERS_H
