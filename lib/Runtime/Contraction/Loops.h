//===- Loops.h - Groups of loops that count as one --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_LOOPS_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_LOOPS_H

#include "Kernels.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace autodiff::runtime {

/// Selects an operand's stride: `&Loop::a`, `&Loop::b` or `&Loop::c`.
using Operand = int64_t Loop::*;

inline int64_t divideCeil(int64_t x, int64_t y) { return (x + y - 1) / y; }

/// A nest of loops, innermost first. Its points are numbered in that order.
class Loops {
public:
  /// This is enough: 64 loops of two or more steps could never finish.
  static constexpr int kCapacity = 64;

  // Most of the storage goes unused, so it is neither cleared nor copied.
  Loops() {} // NOLINT(modernize-use-equals-default)
  Loops(const Loops &other) { *this = other; }
  Loops &operator=(const Loops &other) {
    count = other.count;
    for (int i = 0; i < count; ++i)
      loops[i] = other.loops[i];
    return *this;
  }

  Loop *begin() { return loops; }
  Loop *end() { return loops + count; }
  const Loop *begin() const { return loops; }
  const Loop *end() const { return loops + count; }
  Loop &operator[](int i) { return loops[i]; }
  const Loop &operator[](int i) const { return loops[i]; }
  int size() const { return count; }
  bool empty() const { return count == 0; }

  void append(const Loop &loop) { loops[count++] = loop; }
  /// Removes the innermost loop. If there is none, gives one of a single step.
  Loop takeInnermost();

  int64_t getNumPoints() const {
    int64_t points = 1;
    for (const Loop &loop : *this)
      points *= loop.extent;
    return points;
  }

  /// Puts the smallest strides of `operand` innermost, and zero outermost.
  void sortBy(Operand operand);

  /// Collapses two loops into one wherever, in all operands, the stride of one
  /// is the stride of the other times its extent.
  void merge();

  /// The length of the first contiguous run: how many leading points lie `unit`
  /// bytes apart in `operand`.
  int64_t getRunLength(Operand operand, int64_t unit) const;

  /// The offsets in `operand` of `count` points, from `first` on.
  void getOffsets(Operand operand, int64_t first, int64_t count,
                  int64_t *offsets) const;

  int64_t getOffset(Operand operand, int64_t point) const {
    int64_t offset = 0;
    getOffsets(operand, point, 1, &offset);
    return offset;
  }

  /// Calls `visit(a, b, c)` with the offsets of each point.
  template <typename Visitor>
  void forEachPoint(Visitor visit) const {
    int64_t indices[kCapacity], a = 0, b = 0, c = 0;
    std::fill_n(indices, count, 0);
    while (true) {
      visit(a, b, c);
      for (int i = 0;; ++i) {
        if (i == count)
          return;
        const Loop &loop = loops[i];
        int64_t step = indices[i] + 1 < loop.extent ? 1 : -indices[i];
        indices[i] += step;
        a += step * loop.a;
        b += step * loop.b;
        c += step * loop.c;
        if (step == 1)
          break;
      }
    }
  }

private:
  int count = 0;
  Loop loops[kCapacity];
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_LOOPS_H
