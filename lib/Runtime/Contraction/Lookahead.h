//===- Lookahead.h - What to prefetch while tiles are summed ----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Packing stalls on memory, while the microkernel leaves memory idle. Each band
// of a GEMM therefore lists what the next band will read, and its microkernels
// prefetch that into the L2 cache, a little at a time. The list need not be
// exact.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_LOOKAHEAD_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_LOOKAHEAD_H

#include "Loops.h"

#include <utility>

namespace autodiff::runtime {

/// The starts of segments, of `kSegmentBytes` each, that together cover a table
/// of offsets.
template <int64_t Capacity>
class Segments {
public:
  Segments() {} // NOLINT(modernize-use-equals-default): nothing is cleared.
  Segments(const int64_t *offsets, int64_t count) { cover(offsets, count); }

  void cover(const int64_t *offsets, int64_t count) {
    int64_t start = starts[0] = offsets[0], found = 1;
    for (int64_t offset : std::span(offsets, count)) {
      auto distance = uint64_t(offset - start);
      if (distance < kSegmentBytes)
        continue;
      start = distance < 2 * kSegmentBytes ? start + kSegmentBytes : offset;
      starts[found++] = start;
    }
    size = found;
  }

  operator std::span<const int64_t>() const { return {starts, size}; }

private:
  int64_t starts[Capacity];
  size_t size = 0;
};

class Lookahead {
public:
  Lookahead() {} // NOLINT(modernize-use-equals-default): nothing is cleared.

  /// Lists `base + x + y` for each pair, as far as there is room.
  void add(const char *base, std::span<const int64_t> xs,
           std::span<const int64_t> ys) {
    if (xs.size() > ys.size())
      std::swap(xs, ys);
    for (int64_t x : xs) {
      int64_t count = std::min<int64_t>(ys.size(), kCapacity - size);
      // Integers, because the sum may lie outside the operand.
      auto start = reinterpret_cast<uintptr_t>(base) + x;
      std::transform(ys.begin(), ys.begin() + count, addresses + size,
                     [=](int64_t y) { return start + y; });
      size += count;
    }
  }

  /// Divides the list among the next `numTiles` tiles, which have the depth of
  /// `tile`.
  void spread(Tile &tile, int64_t numTiles) {
    // The branch predictor can predict the exit of a loop up to this long.
    constexpr int64_t kMostSteps = 16;
    share = std::min(divideCeil(size, numTiles), tile.depth / 2);
    tile.stepsPerSegment = share ? std::min(tile.depth / share, kMostSteps) : 0;
    tile.endOfAhead = addresses;
    end = addresses + std::exchange(size, 0);
  }

  /// Gives the next tile its part of the list.
  void advance(Tile &tile) const {
    tile.ahead = tile.endOfAhead;
    tile.endOfAhead += std::min(share, end - tile.ahead);
  }

private:
  static constexpr int64_t kCapacity = 2048;

  int64_t size = 0, share = 0;
  const uintptr_t *end = nullptr;
  uintptr_t addresses[kCapacity];
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_LOOKAHEAD_H
