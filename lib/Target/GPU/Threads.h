//===- Threads.h - Threads that work together -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_THREADS_H
#define AUTODIFF_LIB_TARGET_GPU_THREADS_H

#include "Kernel.h"

namespace mlir::autodiff::kernel {

/// Consecutive threads that execute the same control flow. Their number is a
/// power of two: at most a warp, or else the whole block.
class Team {
public:
  Team(Kernel &kernel, OpFoldResult size)
      : size(kernel.builder, size), kernel(kernel), builder(kernel.builder) {}

  /// The position of this thread in its team.
  Index getRank() const;

  // All threads of the team must reach each of the following together.

  /// Orders the team's earlier accesses before its later ones.
  void synchronize() const;
  /// Exits if a thread of the team has exited after a failed check.
  void leaveIfIncomplete() const;
  /// Combines each of `values` over the threads whose ranks differ only in
  /// `bits`. Those in which `needsTotal` holds get the total.
  void reduce(arith::AtomicRMWKind kind, MutableArrayRef<Value> values,
              Index bits, Value needsTotal) const;
  /// Combines `values[i]` over each group of as many adjacent lanes as there
  /// are values, and returns that total in lane `i`. This takes fewer shuffles
  /// than to give each lane every total.
  Value reduceScatter(arith::AtomicRMWKind kind,
                      SmallVector<Value> values) const;

  const Index size;

private:
  /// A bit for each lane of this warp that is in the team.
  Value getMask() const;
  void reduceAcrossWarps(arith::AtomicRMWKind kind,
                         MutableArrayRef<Value> values, Index bits,
                         Value needsTotal) const;

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
};

/// The bitwise `and` of two indices.
Index maskBits(ImplicitLocOpBuilder &builder, Index a, Index::Operand b);

/// Saves atomic updates in a scatter. Each thread accumulates in a register for
/// as long as the element stays the same, as it does along a sparse row.
class Combiner {
public:
  /// Replaces `store`. The kernel's builder must be positioned before the loops
  /// around it.
  Combiner(Kernel &kernel, StoreOp store);

  /// Merges each run of neighbouring lanes with the same element into the run's
  /// first lane. All threads of a warp must reach this together.
  void mergeLanes();
  /// Updates memory with this thread's total.
  void commit();

private:
  Kernel &kernel;
  arith::AtomicRMWKind kind;
  /// The destination, with one axis.
  Value buffer;
  /// Per-thread variables. An element of -1 means that there is no total.
  Value total, element;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_THREADS_H
