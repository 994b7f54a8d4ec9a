//===- Tasks.h - Cutting a nest into tasks ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_TASKS_H
#define AUTODIFF_LIB_TARGET_CPU_TASKS_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::autodiff::kernel {

/// What tasks need to know of a nest that a later change to it obscures.
struct TaskPlan {
  /// A buffer into which different points may combine at one element.
  struct Shared {
    /// One of the stores, all of which are of one kind.
    StoreOp store;
    /// For each loop, a run-time condition under which different iterations
    /// reach different elements.
    SmallVector<Value> isDisjoint;
  };
  SmallVector<Shared> shared;
  /// The leading loops that may be cut.
  unsigned numLoops = 0;
  /// Roughly the scalar operations of the whole nest.
  OpFoldResult work;
  /// The `indptr` whose rows the first loop runs over, if there is one.
  Value indptr;
};

/// Fails if the nest has effects that only the calling thread may have.
FailureOr<TaskPlan> planTasks(NestOp nest);

/// Replaces `nest`, whose accesses have one index, by a launch, unless it is
/// known to be small. Each task runs a fixed range of the leading loops'
/// points. Where tasks share a buffer, all but the first combine into copies of
/// their own, which are then merged in order.
void launchTasks(NestOp nest, const TaskPlan &plan, StringRef name,
                 SymbolTable &symbols);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_TASKS_H
