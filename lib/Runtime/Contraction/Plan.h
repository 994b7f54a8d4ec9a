//===- Plan.h - How one thread runs a contraction ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// There are two methods. A GEMM packs B and accumulates tiles of C in
// registers. A stream reads its operands in place, which is faster when little
// is reused. Each method estimates its cost, and the cheaper one runs.
//
// A plan fixes the order of every sum. It depends on the loops alone, and holds
// for any piece of them, so threads may share the work in any way.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_PLAN_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_PLAN_H

#include "Loops.h"

namespace autodiff::runtime {

class Epilogue;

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
  /// The depth is the loops that are summed over. B has stride 0 along the
  /// rows, A along the columns, and C along the depth.
  Loops batch, rows, columns, depth;
  /// Whether points that differ outside the depth may write the same element of
  /// C.
  bool overlaps;
  /// Whether to overwrite C instead of adding to it. This is never set together
  /// with `overlaps`.
  bool overwrite;
  /// Whether the product counts as negative.
  bool negates = false;
  /// What a GEMM runs on each finished band of C, or null.
  const Epilogue *epilogue = nullptr;
};

struct Plan {
  /// Runs the planned contraction, or a piece of it.
  void (*run)(const Plan &, const Contraction &, char *scratch);
  const Kernels *kernels;
  int64_t scratchBytes;
  /// A rough count of the cycles on one core.
  double cycles;

  /// A piece's extent along the innermost loop of the rows or the columns
  /// should be a multiple of these.
  int64_t rowStep, columnStep;
  /// A piece with less depth spends too long on storing its sums.
  int64_t leastDepth;

  /// How many steps of the depth are summed before the sum is added to C.
  int64_t blockDepth;
  /// For a GEMM: how many columns of B are packed at once, how many rows of A
  /// form a band, and whether A is packed too.
  int64_t blockColumns, bandRows;
  bool packsA;
  /// Whether the operands are large enough to be worth prefetching.
  bool looksAhead;
  /// The end of B. Tiles that read B in place may load unused lanes up to here.
  const char *endOfB;
  /// Whether the method is a GEMM.
  bool isGemm;
};

/// The cost of planning a GEMM and filling its offset tables.
constexpr double kGemmSetUpCycles = 500;

/// Both planners rearrange `contraction` to suit their plan. `cacheBytes` is
/// the size of the L2 cache.
Plan planGemm(Contraction &contraction, const Kernels &kernels,
              int64_t cacheBytes);
Plan planStream(Contraction &contraction, const Kernels &kernels);

/// Runs a product of small, plain matrices without a plan. For any other it
/// returns false, and may have swapped the operands.
bool runSmallProduct(Contraction &contraction, const Kernels &kernels);

/// The height of the next tile, when `left` rows remain. Two tiles of medium
/// height are faster than a full one and a thin one.
inline int64_t chooseTileRows(int64_t left, int64_t most) {
  return left >= 2 * most ? most : left > most ? (left + 1) / 2 : left;
}

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_PLAN_H
