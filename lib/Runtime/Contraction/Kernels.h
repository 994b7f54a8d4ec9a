//===- Kernels.h - The inner loops of contractions --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Only these know the element type and the instruction set. Every stride and
// offset counts bytes.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_KERNELS_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_KERNELS_H

#include <cstdint>

namespace autodiff::runtime {

/// One loop of a contraction, with its stride in each operand.
struct Loop {
  int64_t extent, a, b, c;
};

/// The largest register tile of any instruction set.
constexpr int kMaxTileRows = 8, kMaxTileVectors = 4, kMaxVectorBytes = 64;

/// How much is prefetched at once.
constexpr int kSegmentBytes = 256;

/// A few rows of C, a few vectors wide, summed in registers:
/// `c[rowsC[i] + vectorsC[j]] += a[rowsA[i] + depthA[k]] * b[k * strideB][j]`.
/// A is read through tables, so it need not be packed whatever its layout.
struct Tile {
  const char *a;
  const int64_t *rowsA, *depthA;
  const char *b;
  int64_t strideB, depth;
  char *c;
  const int64_t *rowsC, *vectorsC;
  /// How many lanes of the last vector C has. B has them all.
  int lastLanes;
  /// Whether C counts as zero.
  bool overwrite;
  /// Segments to prefetch, one for every so many steps of the depth.
  const uintptr_t *ahead, *endOfAhead;
  int64_t stepsPerSegment;
};

/// Columns that are adjacent both in an operand and in one vector of a panel.
struct Run {
  int64_t offset;
  /// Where they lie in the first row of their panel.
  int64_t panelOffset;
  int lanes;
};

/// A copy of `source[depthOffsets[k] + column]` into panels, whose rows are
/// `rowBytes` apart. Vectors are filled up with zeros.
struct Packing {
  const char *source;
  const int64_t *depthOffsets;
  int64_t depth;
  char *panels;
  int64_t rowBytes;
};

/// A contraction that has no reuse to exploit, vectorized along `inner`. There
/// B has unit stride, and A and C have that or zero. Each of the `rows` sums
/// over the `depth` offsets.
struct Stream {
  const char *a, *b;
  char *c;
  Loop rows, inner;
  const int64_t *depthA, *depthB;
  int64_t depth;
  bool overwrite;
};

/// The kernels for one element type and instruction set.
struct Kernels {
  int64_t elementBytes, vectorBytes, lanes;
  int maxVectors;
  /// The most rows of a tile, by its number of vectors less one.
  int maxRows[kMaxTileVectors];
  /// By the numbers of vectors and rows, each less one.
  void (*tiles[kMaxTileVectors][kMaxTileRows])(const Tile &);

  /// Packs a source whose columns lie in runs.
  void (*packRuns)(const Packing &, const Run *runs, int64_t numRuns);
  /// Packs runs of one element, or of `kMaxTileRows`, and adds no zeros.
  void (*packWindows)(const Packing &, const Run *runs, int64_t numRuns);
  /// Packs one vector's columns of a source that is contiguous along the depth.
  void (*packTransposed)(const Packing &, const int64_t *columns, int lanes);
  /// Does what a tile does with its sums, for columns that lie anywhere in C.
  /// The rows of `sums` are `rowBytes` apart. `panelOffset` is its runs' first.
  void (*scatter)(const Tile &, int rows, const char *sums, int64_t rowBytes,
                  const Run *runs, const Run *endOfRuns);
  void (*stream)(const Stream &);
};

struct InstructionSet {
  Kernels f32, f64;
};

extern const InstructionSet kAvx512, kAvx2, kPortable;

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_KERNELS_H
