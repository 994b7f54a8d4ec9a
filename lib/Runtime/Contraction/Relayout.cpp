//===- Relayout.cpp - Results that are computed in another layout ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A GEMM stores vectors, so it is slow if no long loop is contiguous in C. That
// is so for the gradient of a convolution's image, if the convolution has a
// stride or the image is small. There are two ways around it:
//
// - Transposing. C is computed with one loop, such as the channels, innermost,
//   from a copy of B that is laid out likewise.
// - Unfolding. Each point outside the depth gets an element of its own, and
//   those are added to C afterwards. This suits a B that is large, and a C that
//   is small.
//
// It is also slow if the contiguous loop is one of the batch, since no register
// tile then reuses its operands. Copies with that loop outermost avoid that.
//
//===----------------------------------------------------------------------===//

#include "../Call.h"
#include "Contract.h"
#include "Plan.h"

#include <optional>
#include <tuple>

using namespace autodiff::runtime;

/// What it takes to transpose one vector, and to add one element to C.
static constexpr double kTransposeCycles = 8, kFoldCycles = 3;
/// The estimates are rough, so a detour must be clearly shorter.
static constexpr double kMostDetour = 0.85;

namespace {
/// An operand as a stack of matrices, whose rows one loop counts.
struct Stack {
  int64_t size() const { return count * rows * columns; }
  Stack getTransposed() const { return {count, columns, rows}; }
  double estimateCycles(const Kernels &kernels) const {
    return kTransposeCycles *
           double(count * divideCeil(rows, kernels.lanes) *
                  divideCeil(columns, kernels.lanes) * kernels.lanes);
  }

  int64_t count, rows, columns;
};

struct Transposition {
  Loops loops;
  Stack b, c;
};
} // namespace

/// Gives `operand` the strides that it has when `inner` is its innermost loop.
/// The result describes the original, which must have `size` elements, or with
/// 0 as many as the loops reach.
static std::optional<Stack> moveInnermost(Loops &loops, Loop &inner,
                                          Operand operand, int64_t unit,
                                          int64_t size) {
  int64_t rowBytes = inner.*operand, matrixBytes = rowBytes * inner.extent;
  int64_t lastColumn = 0, lastMatrix = 0;
  for (Loop &loop : loops) {
    int64_t &stride = loop.*operand;
    if (stride < 0 ||
        (&loop != &inner && stride >= rowBytes && stride % matrixBytes))
      return std::nullopt;
    if (&loop == &inner)
      continue;
    (stride < rowBytes ? lastColumn : lastMatrix) += stride * (loop.extent - 1);
    stride *= stride < rowBytes ? inner.extent : 1;
  }
  inner.*operand = unit;
  if (size ? lastColumn >= rowBytes || size * unit % matrixBytes
           : lastColumn + unit != rowBytes)
    return std::nullopt;
  return Stack{size ? size * unit / matrixBytes : lastMatrix / matrixBytes + 1,
               inner.extent, rowBytes / unit};
}

static void transpose(const Kernels &kernels, const char *from, char *to,
                      Stack stack) {
  constexpr int64_t kTaskElements = 16 << 10;
  int64_t unit = kernels.elementBytes, size = stack.rows * stack.columns;
  // A task takes several matrices, or a piece of the longer side of one.
  int64_t matrices = divideCeil(kTaskElements, size);
  bool isTall = stack.rows > stack.columns;
  int64_t length =
      kernels.lanes *
      divideCeil(kTaskElements,
                 std::min(stack.rows, stack.columns) * kernels.lanes);
  int64_t parts = divideCeil(std::max(stack.rows, stack.columns), length);
  launch(
      divideCeil(stack.count, matrices) * parts, 0, [=](int64_t task, void *) {
        int64_t first = task / parts * matrices, start = task % parts * length;
        int64_t row = isTall ? start : 0, column = isTall ? 0 : start;
        for (int64_t i = first; i < std::min(first + matrices, stack.count);
             ++i)
          kernels.transpose(
              from + (i * size + row * stack.columns + column) * unit,
              stack.columns * unit,
              to + (i * size + column * stack.rows + row) * unit,
              stack.rows * unit,
              isTall ? std::min(length, stack.rows - row) : stack.rows,
              isTall ? stack.columns
                     : std::min(length, stack.columns - column));
      });
}

static void runTransposed(const Kernels &kernels, const char *a, const char *b,
                          char *c, const Transposition &plan) {
  int64_t unit = kernels.elementBytes;
  bool copiesB = plan.b.columns > 1;
  Temporary<char> ownB(copiesB * plan.b.size() * unit),
      ownC(plan.c.size() * unit);
  if (!ownB || !ownC)
    return;
  if (copiesB)
    transpose(kernels, b, ownB, plan.b);
  contractInPlace(kernels, a, copiesB ? ownB : b, ownC, plan.loops,
                  plan.c.size());
  transpose(kernels, ownC, c, plan.c.getTransposed());
}

/// Gives `operand` the strides that it has when `outer` is its outermost loop
/// instead of its innermost. The result describes the original.
static std::optional<Stack> moveOutermost(Loops &loops, Loop &outer,
                                          Operand operand, int64_t unit) {
  if (outer.*operand != unit)
    return std::nullopt;
  Loops moved = loops;
  int64_t rowBytes = outer.extent * unit, rows = 1;
  for (int i = 0; i < loops.size(); ++i) {
    int64_t &stride = moved[i].*operand;
    if (&loops[i] == &outer)
      continue;
    if (stride < 0 || stride % rowBytes)
      return std::nullopt;
    rows += stride / rowBytes * (loops[i].extent - 1);
    stride /= outer.extent;
  }
  loops = moved;
  outer.*operand = rows * unit;
  return Stack{1, rows, outer.extent};
}

/// Computes `c` from copies in which the batch is outermost, if it is innermost
/// in some operand and that is faster.
static bool contractByBatches(const Kernels &kernels, const char *a,
                              const char *b, char *c, const Loops &given,
                              int64_t count) {
  int64_t unit = kernels.elementBytes;
  Loops loops = given;
  Loop *batch = std::ranges::find_if(loops, [&](const Loop &loop) {
    return loop.a && loop.b && loop.c &&
           (loop.a == unit || loop.b == unit || loop.c == unit);
  });
  if (batch == loops.end())
    return false;
  std::optional<Stack> stackA = moveOutermost(loops, *batch, &Loop::a, unit),
                       stackB = moveOutermost(loops, *batch, &Loop::b, unit),
                       stackC = moveOutermost(loops, *batch, &Loop::c, unit);
  double cycles = estimateCycles(kernels, loops);
  for (const std::optional<Stack> &stack : {stackA, stackB, stackC})
    cycles += stack ? stack->estimateCycles(kernels) : 0;
  if ((stackC && stackC->size() != count) ||
      cycles >= kMostDetour * estimateCycles(kernels, given))
    return false;

  Temporary<char> ownA(stackA ? stackA->size() * unit : 0),
      ownB(stackB ? stackB->size() * unit : 0), ownC(stackC ? count * unit : 0);
  if (!ownA || !ownB || !ownC)
    return true;
  if (stackA)
    transpose(kernels, a, ownA, *stackA);
  if (stackB)
    transpose(kernels, b, ownB, *stackB);
  contractInPlace(kernels, stackA ? ownA : a, stackB ? ownB : b,
                  stackC ? ownC : c, loops, count);
  if (stackC)
    transpose(kernels, ownC, c, stackC->getTransposed());
  return true;
}

/// Gives C a dense layout whose columns are in the order of B. Returns the
/// loops that add such an array, as their operand B, to the original C.
static Loops unfold(Loops &loops, int64_t unit) {
  loops.sortBy(&Loop::b);
  Loops addition;
  for (Loop &loop : loops) {
    if (!loop.c)
      continue;
    int64_t stride = unit * addition.getNumPoints();
    addition.append({loop.extent, 0, stride, std::exchange(loop.c, stride)});
  }
  return addition;
}

bool autodiff::runtime::contractByRelayout(const Kernels &kernels,
                                           const char *a, const char *b,
                                           char *c, Loops loops,
                                           int64_t count) {
  if (contractByBatches(kernels, a, b, c, loops, count))
    return true;
  int64_t unit = kernels.elementBytes;
  auto isLong = [&](const Loop &loop) { return loop.extent >= kernels.lanes; };
  if (std::ranges::any_of(loops, [&](const Loop &loop) {
        return loop.c < 0 || (loop.c == unit && isLong(loop));
      }))
    return false;
  double least = kMostDetour * estimateCycles(kernels, loops);
  std::optional<Transposition> transposition;
  std::optional<Loops> unfolded;
  bool isSwapped = false;
  for (bool swaps : {false, true}) {
    Loops own = loops;
    Loops addition = unfold(own, unit);
    if (double cycles = estimateCycles(kernels, own) +
                        kFoldCycles * double(addition.getNumPoints());
        cycles < least) {
      std::tie(least, isSwapped, unfolded) = std::tuple(cycles, swaps, loops);
      transposition.reset();
    }
    for (int i = 0; i < loops.size(); ++i) {
      if (loops[i].a || loops[i].b <= 0 || !loops[i].c || !isLong(loops[i]))
        continue;
      own = loops;
      auto stackB = moveInnermost(own, own[i], &Loop::b, unit, /*size=*/0);
      auto stackC = moveInnermost(own, own[i], &Loop::c, unit, count);
      if (!stackB || !stackC)
        continue;
      double cycles = estimateCycles(kernels, own) +
                      stackC->estimateCycles(kernels) +
                      (stackB->columns > 1) * stackB->estimateCycles(kernels);
      if (cycles < least) {
        std::tie(least, isSwapped) = std::pair(cycles, swaps);
        transposition = {own, *stackB, *stackC};
      }
    }
    for (Loop &loop : loops)
      std::swap(loop.a, loop.b);
  }

  if (isSwapped)
    std::swap(a, b);
  if (transposition) {
    runTransposed(kernels, a, b, c, *transposition);
  } else if (unfolded) {
    Loops addition = unfold(*unfolded, unit);
    if (Temporary<char> own(addition.getNumPoints() * unit); own) {
      contractInPlace(kernels, a, b, own, *unfolded, addition.getNumPoints());
      addArray(kernels, own, c, addition, count);
    }
  }
  return transposition || unfolded;
}
