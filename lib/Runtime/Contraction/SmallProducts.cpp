//===- SmallProducts.cpp - Products that are quicker than a plan ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Planning a GEMM and filling its tables takes as long as a product of 32 x 32
// matrices does. This runs the same microkernels on plain small matrices, on
// one thread and from the stack.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include <tuple>

using namespace autodiff::runtime;

/// The multiplications, times the size of an element, that take a few
/// microseconds.
static constexpr int64_t kMostWork = 1 << 20;
static constexpr int64_t kMostDepth = 128;
static constexpr int64_t kPanelRowBytes =
    int64_t(kMaxTileVectors) * kMaxVectorBytes;

static void fillOffsets(int64_t *offsets, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i)
    offsets[i] = i * stride;
}

/// Packs `width` columns of B, from `packing.source` on, into one panel.
static void packPanel(const Kernels &kernels, Packing packing, int64_t width,
                      int64_t columnStride) {
  int64_t offsets[kMaxVectorBytes / sizeof(float)];
  fillOffsets(offsets, kernels.lanes, columnStride);
  for (int64_t column = 0; column < width; column += kernels.lanes) {
    Run run = {0, 0, int(std::min(kernels.lanes, width - column))};
    if (columnStride == kernels.elementBytes)
      kernels.packRuns(packing, &run, 1);
    else
      kernels.packTransposed(packing, offsets, run.lanes);
    packing.source += kernels.lanes * columnStride;
    packing.panels += kernels.vectorBytes;
  }
}

static void multiplySmall(const Contraction &contraction,
                          const Kernels &kernels) {
  const Loop &rows = contraction.rows[0], &columns = contraction.columns[0],
             &depth = contraction.depth[0];
  int64_t unit = kernels.elementBytes;
  int64_t depthA[kMostDepth], depthB[kMostDepth], rowsA[kMaxTileRows],
      rowsC[kMaxTileRows], vectorsC[kMaxTileVectors];
  alignas(kMaxVectorBytes) char panel[kMostDepth * kPanelRowBytes];
  fillOffsets(depthA, depth.extent, depth.a);
  fillOffsets(depthB, depth.extent, depth.b);
  fillOffsets(rowsA, kMaxTileRows, rows.a);
  fillOffsets(rowsC, kMaxTileRows, rows.c);
  fillOffsets(vectorsC, kMaxTileVectors, kernels.vectorBytes);
  Tile tile = {};
  std::tie(tile.rowsA, tile.depthA, tile.rowsC, tile.vectorsC) =
      std::tuple(rowsA, depthA, rowsC, vectorsC);
  tile.depth = depth.extent;
  tile.overwrite = contraction.overwrite;
  tile.negates = contraction.negates;

  int64_t numVectors = divideCeil(columns.extent, kernels.lanes);
  int64_t step =
      kernels.lanes *
      divideCeil(numVectors, divideCeil(numVectors, kernels.maxVectors));
  contraction.batch.forEachPoint([&](int64_t a, int64_t b, int64_t c) {
    for (int64_t column = 0; column < columns.extent; column += step) {
      int64_t width = std::min(step, columns.extent - column);
      int64_t vectors = divideCeil(width, kernels.lanes);
      tile.lastLanes = int(width - (vectors - 1) * kernels.lanes);
      tile.b = contraction.b + b + column * columns.b;
      tile.strideB = depth.b;
      if (columns.b != unit || tile.lastLanes != kernels.lanes) {
        tile.strideB = vectors * kernels.vectorBytes;
        packPanel(kernels, {tile.b, depthB, depth.extent, panel, tile.strideB},
                  width, columns.b);
        tile.b = panel;
      }
      for (int64_t row = 0, height; row < rows.extent; row += height) {
        height =
            chooseTileRows(rows.extent - row, kernels.maxRows[vectors - 1]);
        tile.a = contraction.a + a + row * rows.a;
        tile.c = contraction.c + c + row * rows.c + column * unit;
        kernels.tiles[vectors - 1][height - 1](tile);
      }
    }
  });
}

bool autodiff::runtime::runSmallProduct(Contraction &contraction,
                                        const Kernels &kernels) {
  int64_t unit = kernels.elementBytes;
  if (contraction.overlaps || contraction.rows.size() != 1 ||
      contraction.columns.size() != 1 || contraction.depth.size() != 1)
    return false;
  if (contraction.rows[0].c == unit)
    contraction.swapOperands();
  const Loop &columns = contraction.columns[0], &depth = contraction.depth[0];
  int64_t points = contraction.batch.getNumPoints() *
                   contraction.rows[0].extent * columns.extent * depth.extent;
  // Few columns leave lanes idle, but a dot product ends in a horizontal sum.
  bool isBetterAsDots =
      2 * columns.extent < kernels.lanes && depth.extent > 32 * columns.extent;
  if (points > kMostWork / unit || depth.extent > kMostDepth ||
      columns.c != unit || isBetterAsDots ||
      (columns.b != unit && depth.b != unit))
    return false;
  multiplySmall(contraction, kernels);
  return true;
}
