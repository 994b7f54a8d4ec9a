//===- Plan.h - How one thread runs a contraction ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// There are two methods. A GEMM packs B and sums tiles of C in registers. A
// stream reads its operands where they lie, which is better when little is
// reused. Each estimates its cost, and the cheaper runs.
//
// A plan fixes the order of every sum. It depends on the loops alone, and holds
// for any piece of them, so threads may share the work in any way.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_PLAN_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_PLAN_H

#include "Loops.h"

namespace autodiff::runtime {

/// `c += a * b`, with its loops grouped as in a batched matrix product.
struct Contraction {
  /// A and B trade places, and so do the rows and the columns.
  void swapOperands() {
    std::swap(a, b);
    std::swap(rows, columns);
    for (Loops *group : {&batch, &rows, &columns, &depth})
      for (Loop &loop : *group)
        std::swap(loop.a, loop.b);
  }

  const char *a, *b;
  char *c;
  /// B does not move along the rows, A along the columns, or C along the depth.
  Loops batch, rows, columns, depth;
  /// Whether two points that differ outside the depth may meet in C.
  bool overlaps;
  /// Whether C counts as zero. Never set together with `overlaps`.
  bool overwrite;
};

struct Plan {
  /// Runs the planned contraction, or a piece of it.
  void (*run)(const Plan &, const Contraction &, char *scratch);
  const Kernels *kernels;
  int64_t scratchBytes;
  /// A rough count of the cycles on one core.
  double cycles;

  /// Pieces should be multiples of these along the innermost loop of a group.
  int64_t rowStep, columnStep;
  /// A piece with less depth spends too long on storing its sums.
  int64_t leastDepth;

  /// How much is summed before it is added to C.
  int64_t blockDepth;
  /// For a GEMM: the columns of B to pack at once, the rows of A that sweep
  /// them together, and whether to pack those too.
  int64_t blockColumns, bandRows;
  bool packsA;
  /// Whether the operands are large enough to be worth prefetching.
  bool looksAhead;
  /// Tiles that read B where it lies may read any of it that is below this.
  const char *endOfB;
};

/// What it costs to plan a GEMM and fill its tables.
constexpr double kGemmSetUpCycles = 500;

/// Each rearranges the contraction to suit the plan. `cacheBytes` is the size
/// of the second-level cache.
Plan planGemm(Contraction &contraction, const Kernels &kernels,
              int64_t cacheBytes);
Plan planStream(Contraction &contraction, const Kernels &kernels);

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_PLAN_H
