//===- Tasks.h - Cutting a nest into tasks ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_TASKS_H
#define AUTODIFF_LIB_TARGET_CPU_TASKS_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::autodiff::kernel {

/// What `launchTasks` needs to know about a nest. It is computed beforehand,
/// because flattening and strip-mining obscure it.
struct TaskPlan {
  /// A buffer in which different iterations may update the same element.
  struct Shared {
    /// One of the buffer's stores, which all have the same combining kind.
    StoreOp store;
    /// For each loop, a run-time condition under which different iterations
    /// reach different elements.
    SmallVector<Value> isDisjoint;
  };
  SmallVector<Shared> shared;
  /// How many leading loops may be split into tasks.
  unsigned numLoops = 0;
  /// An estimate of the number of scalar operations in the whole nest.
  OpFoldResult work;
  /// The `indptr` whose rows the first loop runs over, if there is one.
  Value indptr;
};

/// Fails if the nest has effects that only the calling thread may have.
FailureOr<TaskPlan> planTasks(NestOp nest);

/// How many tasks this many scalar operations are worth. It may be 0.
Index countTasks(Index work);
/// How many private copies of `size` elements they are worth. `size` is not 0.
Index countCopies(Index work, Index size);

/// Moves the block of `holder`, which has no terminator, into a new function.
/// The values that it captures become further arguments, and are appended to
/// `captures`.
func::FuncOp outlineTask(scf::ExecuteRegionOp holder, StringRef name,
                         SymbolTable &symbols,
                         SmallVectorImpl<Value> &captures);

/// Replaces `nest` by a launch of parallel tasks, unless it is known to be
/// small. Its accesses must have been flattened to one index. Each task runs a
/// fixed range of the iterations of the leading loops. If tasks share a buffer,
/// all but the first accumulate into private copies, which are then merged in
/// order.
void launchTasks(NestOp nest, const TaskPlan &plan, StringRef name,
                 SymbolTable &symbols);

/// How many points of `leaf` are worth a task.
double countPointsPerTask(NestOp leaf);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_TASKS_H
