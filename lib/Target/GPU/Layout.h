//===- Layout.h - Which thread runs which points of a nest ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_LAYOUT_H
#define AUTODIFF_LIB_TARGET_GPU_LAYOUT_H

#include "Stores.h"

namespace mlir::autodiff::kernel {

/// Loops of a nest that all its stores treat alike, and that therefore run as
/// one. Its positions are divided among blocks, steps and threads.
struct Axis {
  SmallVector<unsigned> loops;
  /// The role of these loops for each of `Layout::reductions`.
  SmallVector<Role> roles;
  /// Whether a scatter may revisit an element along the axis.
  bool isScattered = false;

  /// The number of positions. A position is one vector of points.
  OpFoldResult extent;
  OpFoldResult numBlocks, numSteps, numThreads;
  /// How far apart the numbers of threads with adjacent positions are.
  OpFoldResult stride;
  /// Whether a thread's steps are adjacent, and not spread over the axis.
  bool hasRuns = false;
  /// How many steps make one iteration of a thread's loop.
  int64_t unrolled = 1;
};

class Layout {
public:
  /// Groups the loops of `nest` into axes. They are not divided yet.
  Layout(NestOp nest, const StorePlans &plans);

  /// Divides the axes among `width` threads, of which `teamSize` run each point
  /// together.
  void divideAmongThreads(ImplicitLocOpBuilder &builder, Index width,
                          Index teamSize, int64_t maxVector);
  /// Divides a root nest among blocks as well. Reduced axes are divided only if
  /// `maySplit`. At most about `maxBlocks` blocks run a nest that has a choice.
  void divideAmongBlocks(ImplicitLocOpBuilder &builder, int64_t maxBlocks,
                         bool maySplit);

  /// Whether the threads of an inner nest end reduction `position` once for
  /// each element, and not in several steps.
  bool endsOnce(unsigned position) const;

  NestOp nest;
  bool isRoot;
  /// The stores whose reducer is this nest.
  SmallVector<StoreOp> reductions;
  /// A thread's steps are nested in this order, outermost first.
  SmallVector<Axis, 2> axes;
  /// How many adjacent points along the last loop a thread runs at once.
  int64_t vector = 1;
  /// The position in `axes` of the axis with the last loop.
  unsigned lastAxis = 0;

private:
  int64_t chooseVector(int64_t limit, int64_t minVolume);
};

/// The most points that a thread of the kernel for `root` runs at once.
int64_t chooseMaxVector(NestOp root);

/// The threads that run one point of a nest together.
struct TeamSize {
  /// A value of the host, if it depends on extents that are not static.
  OpFoldResult actual;
  int64_t least = 1;
};

/// The shape of the kernel for a root nest.
struct Teams {
  /// `host` must insert before `root`.
  Teams(ImplicitLocOpBuilder &host, NestOp root);

  int64_t blockSize;
  DenseMap<Operation *, TeamSize> sizes;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_LAYOUT_H
