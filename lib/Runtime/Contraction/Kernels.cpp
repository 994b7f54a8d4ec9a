//===- Kernels.cpp - The inner loops of contractions ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Compiled once for each instruction set, which AUTODIFF_INSTRUCTION_SET names.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "Vector.h"

using namespace autodiff::runtime;

#define UNROLLED _Pragma("GCC unroll 16")

namespace {
template <typename T>
struct KernelsFor : Vectors<T> {
  using Base = Vectors<T>;
  using Base::broadcast, Base::kLanes, Base::load, Base::loadScalar,
      Base::multiplyAdd, Base::store;
  using typename Base::Vector;

  /// Every sum reaches C through one of these three.
  static void accumulate(char *c, Vector sum, bool overwrite) {
    store(c, overwrite ? sum : sum + load(c));
  }
  static void accumulate(char *c, Vector sum, bool overwrite, int lanes) {
    store(c, overwrite ? sum : sum + load(c, lanes), lanes);
  }
  static void accumulate(char *c, T sum, bool overwrite) {
    *reinterpret_cast<T *>(c) = overwrite ? sum : sum + loadScalar(c);
  }

  //===--------------------------------------------------------------------===//
  // Tiles
  //===--------------------------------------------------------------------===//

  static constexpr int kMaxVectors = kNumRegisters / 8;

  /// Registers hold the sums, a row of B and an element of A. Each row also
  /// takes a general register, of which x86-64 has few.
  static constexpr int getMaxRows(int vectors) {
    int rows = (kNumRegisters - vectors - 1) / vectors;
    return rows < kMaxTileRows ? rows : kMaxTileRows;
  }

  template <int Rows, int Width, bool Overwrite, bool IsRagged>
  [[gnu::always_inline]] static void storeTile(const Tile &tile,
                                               Vector (&sums)[Rows][Width]) {
    char *columns[Width];
    UNROLLED for (int j = 0; j < Width; ++j) {
      columns[j] = tile.c + tile.vectorsC[j];
    }
    const int64_t *rows = tile.rowsC;
    int lastLanes = tile.lastLanes;
    UNROLLED for (int i = 0; i < Rows; ++i) {
      int64_t row = rows[i];
      UNROLLED for (int j = 0; j < Width; ++j) {
        if (IsRagged && j == Width - 1)
          accumulate(columns[j] + row, sums[i][j], Overwrite, lastLanes);
        else
          accumulate(columns[j] + row, sums[i][j], Overwrite);
      }
    }
  }

  template <int Rows, int Width>
  static void multiplyTile(const Tile &tile) {
    const char *rows[Rows];
    UNROLLED for (int i = 0; i < Rows; ++i) {
      rows[i] = tile.a + tile.rowsA[i];
      UNROLLED for (int j = 0; j < Width; ++j) {
        __builtin_prefetch(tile.c + tile.rowsC[i] + tile.vectorsC[j]);
      }
      // Keeps the compiler from adding up each address anew in the loop.
      asm("" : "+r"(rows[i]));
    }

    Vector sums[Rows][Width] = {};
    const char *b = tile.b;
    const int64_t *depth = tile.depthA, *end = depth + tile.depth;
    _Pragma("GCC unroll 1") do {
      Vector row[Width];
      UNROLLED for (int j = 0; j < Width; ++j) {
        row[j] = load(b + j * kVectorBytes);
      }
      UNROLLED for (int i = 0; i < Rows; ++i) {
        Vector a = broadcast(rows[i] + *depth);
        UNROLLED for (int j = 0; j < Width; ++j) {
          sums[i][j] = multiplyAdd(a, row[j], sums[i][j]);
        }
      }
      b += tile.strideB;
    }
    while (++depth != end)
      ;

    bool isRagged = tile.lastLanes != kLanes;
    if (tile.overwrite)
      isRagged ? storeTile<Rows, Width, true, true>(tile, sums)
               : storeTile<Rows, Width, true, false>(tile, sums);
    else
      isRagged ? storeTile<Rows, Width, false, true>(tile, sums)
               : storeTile<Rows, Width, false, false>(tile, sums);
  }

  static void scatter(const Tile &shared, int rows, const char *sums,
                      int64_t rowBytes, const Run *runs, const Run *endOfRuns) {
    const Tile tile = shared;
    for (const Run *run = runs; run != endOfRuns; ++run) {
      const char *source = sums + run->panelOffset - runs->panelOffset;
      char *c = tile.c + run->offset;
      int lanes = run->lanes;
      for (int i = 0; i < rows; ++i, source += rowBytes) {
        if (lanes == 1)
          accumulate(c + tile.rowsC[i], loadScalar(source), tile.overwrite);
        else
          accumulate(c + tile.rowsC[i], load(source, lanes), tile.overwrite,
                     lanes);
      }
    }
  }

  //===--------------------------------------------------------------------===//
  // Packing
  //===--------------------------------------------------------------------===//

  static void packRuns(const Packing &shared, const Run *runs,
                       int64_t numRuns) {
    // Few enough rows at a time that the hardware sees each as a stream.
    constexpr int64_t kRows = 8;
    const Packing packing = shared;
    for (int64_t first = 0; first < packing.depth; first += kRows) {
      int64_t last =
          first + kRows < packing.depth ? first + kRows : packing.depth;
      for (const Run *run = runs; run != runs + numRuns; ++run) {
        const char *source = packing.source + run->offset;
        char *panel = packing.panels + run->panelOffset;
        auto copyRows = [&](auto copy) {
          for (int64_t k = first; k < last; ++k)
            copy(panel + k * packing.rowBytes,
                 source + packing.depthOffsets[k]);
        };
        int lanes = run->lanes;
        if (lanes == kLanes)
          copyRows([](char *to, const char *from) { store(to, load(from)); });
        else if (run->panelOffset % kVectorBytes == 0)
          copyRows([=](char *to, const char *from) {
            store(to, load(from, lanes));
          });
        else if (lanes == 1)
          copyRows([](char *to, const char *from) {
            __builtin_memcpy(to, from, sizeof(T));
          });
        else
          copyRows([=](char *to, const char *from) {
            store(to, load(from, lanes), lanes);
          });
      }
    }
  }

  static void packTransposed(const Packing &shared, const int64_t *columns,
                             int lanes) {
    const Packing packing = shared;
    for (int64_t k = 0; k < packing.depth;) {
      const int64_t *offsets = packing.depthOffsets + k;
      int length = 1;
      while (length < kLanes && k + length < packing.depth &&
             offsets[length] == offsets[0] + length * int64_t(sizeof(T)))
        ++length;
      const char *source = packing.source + offsets[0];
      char *panel = packing.panels + k * packing.rowBytes;
      Vector square[kLanes];
      if (length == kLanes && lanes == kLanes) {
        UNROLLED for (int i = 0; i < kLanes; ++i) {
          square[i] = load(source + columns[i]);
        }
      } else {
        UNROLLED for (int i = 0; i < kLanes; ++i) {
          square[i] = i < lanes ? load(source + columns[i], length) : Vector{};
        }
      }
      Base::transpose(square);
      UNROLLED for (int i = 0; i < kLanes; ++i) {
        if (i < length)
          store(panel + i * packing.rowBytes, square[i]);
      }
      k += length;
    }
  }

  //===--------------------------------------------------------------------===//
  // Streams
  //===--------------------------------------------------------------------===//

  /// Enough independent sums to hide the latency of an addition.
  static constexpr int kStreamVectors = 4;

  /// Adds the products of `Width` vectors at `offset`, whole or cut to `lanes`.
  template <bool AVaries, int Width>
  [[gnu::always_inline]] static void addProducts(Vector *sums, const char *a,
                                                 const char *b, int64_t offset,
                                                 auto... lanes) {
    UNROLLED for (int j = 0; j < Width; ++j, offset += kVectorBytes) {
      Vector x = AVaries ? load(a + offset, lanes...) : broadcast(a);
      // An infinite element times an idle lane's zero would spoil a sum.
      if constexpr (!AVaries && sizeof...(lanes))
        x = Base::getMask(lanes...) ? x : Vector{};
      sums[j] = multiplyAdd(x, load(b + offset, lanes...), sums[j]);
    }
  }

  /// One row of a stream whose inner loop runs along C.
  template <bool AVaries>
  static void sumColumns(const Stream &stream, const char *a, const char *b,
                         char *c) {
    int64_t offset = 0, bytes = stream.inner.extent * sizeof(T);
    auto sumVectors = [&]<int Width>(auto... lanes) {
      Vector sums[Width] = {};
      for (int64_t k = 0; k < stream.depth; ++k)
        addProducts<AVaries, Width>(sums, a + stream.depthA[k],
                                    b + stream.depthB[k], offset, lanes...);
      UNROLLED for (int j = 0; j < Width; ++j, offset += kVectorBytes) {
        accumulate(c + offset, sums[j], stream.overwrite, lanes...);
      }
    };
    while (bytes - offset >= kStreamVectors * kVectorBytes)
      sumVectors.template operator()<kStreamVectors>();
    if (bytes - offset >= 2 * kVectorBytes)
      sumVectors.template operator()<2>();
    if (bytes - offset >= kVectorBytes)
      sumVectors.template operator()<1>();
    if (bytes > offset)
      sumVectors.template operator()<1>(int((bytes - offset) / sizeof(T)));
  }

  /// One row of a stream whose inner loop is summed.
  template <bool AVaries>
  static void sumAll(const Stream &stream, const char *rowA, const char *rowB,
                     char *c) {
    constexpr int64_t kStep = kStreamVectors * kVectorBytes;
    int64_t bytes = stream.inner.extent * sizeof(T);
    Vector sums[kStreamVectors] = {};
    for (int64_t k = 0; k < stream.depth; ++k) {
      const char *a = rowA + stream.depthA[k], *b = rowB + stream.depthB[k];
      int64_t offset = 0;
      for (; bytes - offset >= kStep; offset += kStep)
        addProducts<AVaries, kStreamVectors>(sums, a, b, offset);
      UNROLLED for (int j = 1; j < kStreamVectors; ++j) {
        if (bytes - offset < kVectorBytes)
          break;
        addProducts<AVaries, 1>(sums + j, a, b, offset);
        offset += kVectorBytes;
      }
      if (bytes > offset)
        addProducts<AVaries, 1>(sums, a, b, offset,
                                int((bytes - offset) / sizeof(T)));
    }
    static_assert(kStreamVectors == 4);
    accumulate(c, Base::sumLanes((sums[0] + sums[1]) + (sums[2] + sums[3])),
               stream.overwrite);
  }

  template <auto SumRow>
  [[gnu::flatten]] static void sumRows(const Stream &shared) {
    const Stream stream = shared;
    const Loop &rows = stream.rows;
    for (int64_t i = 0; i < rows.extent; ++i)
      SumRow(stream, stream.a + i * rows.a, stream.b + i * rows.b,
             stream.c + i * rows.c);
  }

  static void runStream(const Stream &stream) {
    if (stream.inner.c)
      stream.inner.a ? sumRows<sumColumns<true>>(stream)
                     : sumRows<sumColumns<false>>(stream);
    else
      stream.inner.a ? sumRows<sumAll<true>>(stream)
                     : sumRows<sumAll<false>>(stream);
  }

  //===--------------------------------------------------------------------===//
  // The table
  //===--------------------------------------------------------------------===//

  template <int Rows = 1, int Width = 1>
  static constexpr void addTiles(Kernels &kernels) {
    kernels.tiles[Width - 1][Rows - 1] = multiplyTile<Rows, Width>;
    kernels.maxRows[Width - 1] = Rows;
    if constexpr (Rows < getMaxRows(Width))
      addTiles<Rows + 1, Width>(kernels);
    else if constexpr (Width < kMaxVectors)
      addTiles<1, Width + 1>(kernels);
  }

  static consteval Kernels get() {
    Kernels kernels = {};
    kernels.elementBytes = sizeof(T);
    kernels.vectorBytes = kVectorBytes;
    kernels.lanes = kLanes;
    kernels.maxVectors = kMaxVectors;
    addTiles(kernels);
    kernels.packRuns = packRuns;
    kernels.packTransposed = packTransposed;
    kernels.scatter = scatter;
    kernels.stream = runStream;
    return kernels;
  }
};
} // namespace

const InstructionSet autodiff::runtime::AUTODIFF_INSTRUCTION_SET = {
    KernelsFor<float>::get(), KernelsFor<double>::get()};
