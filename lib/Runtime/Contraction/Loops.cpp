//===- Loops.cpp - Groups of loops that count as one ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Loops.h"

using namespace autodiff::runtime;

Loop Loops::takeInnermost() {
  if (empty())
    return {1, 0, 0, 0};
  Loop innermost = loops[0];
  std::copy(begin() + 1, end(), begin());
  --count;
  return innermost;
}

void Loops::sortBy(Operand operand) {
  auto getKey = [=](const Loop &loop) {
    return uint64_t(std::abs(loop.*operand)) - 1;
  };
  for (int i = 1; i < count; ++i)
    for (int j = i; j > 0 && getKey(loops[j]) < getKey(loops[j - 1]); --j)
      std::swap(loops[j], loops[j - 1]);
}

void Loops::merge() {
  for (int i = 0; i < count; ++i) {
    Loop &inner = loops[i];
    Loop *outer = std::find_if(begin(), end(), [&](const Loop &loop) {
      return &loop != &inner && loop.a == inner.a * inner.extent &&
             loop.b == inner.b * inner.extent &&
             loop.c == inner.c * inner.extent;
    });
    if (outer == end())
      continue;
    inner.extent *= outer->extent;
    std::copy(outer + 1, end(), outer);
    --count;
    i = -1;
  }
}

int64_t Loops::getRunLength(Operand operand, int64_t unit) const {
  int64_t length = 1;
  for (const Loop &loop : *this) {
    if (loop.*operand != length * unit)
      break;
    length *= loop.extent;
  }
  return length;
}

void Loops::getOffsets(Operand operand, int64_t first, int64_t numOffsets,
                       int64_t *offsets) const {
  if (empty()) {
    *offsets = 0;
    return;
  }
  int64_t indices[kCapacity], offset = 0;
  for (int i = 0; i < count; ++i) {
    indices[i] = first ? first % loops[i].extent : 0;
    first = first ? first / loops[i].extent : 0;
    offset += indices[i] * (loops[i].*operand);
  }
  const int64_t stride = loops[0].*operand;
  while (numOffsets) {
    int64_t steps = std::min(numOffsets, loops[0].extent - indices[0]);
    for (int64_t step = 0; step < steps; ++step, offset += stride)
      *offsets++ = offset;
    numOffsets -= steps;
    indices[0] += steps;
    for (int i = 0; i + 1 < count && indices[i] == loops[i].extent; ++i) {
      offset += loops[i + 1].*operand - indices[i] * (loops[i].*operand);
      indices[i] = 0;
      ++indices[i + 1];
    }
  }
}
