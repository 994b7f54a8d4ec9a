//===- Gemm.cpp - Contractions as packed matrix products ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each group of loops is one index of a matrix, found through a table of
// offsets, so any layout and any convolution is a GEMM. (The idea is that of
// Matthews's TBLIS.) Vectors run along the columns. A block of B is packed into
// panels one tile wide, stays in the second-level cache, and is swept by a few
// rows of A at a time.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include <memory>

using namespace autodiff::runtime;

static constexpr int64_t kMaxBlockDepth = 1024, kMaxBlockColumns = 512;
/// A multiple of the lanes of every vector and of the rows of every tile.
static constexpr int64_t kPanelRows = 48;
static constexpr int64_t kBlockRows = 8 * kPanelRows;
/// With no more rows than this, B is read too seldom for packing to pay.
static constexpr int64_t kFewRows = 16;

namespace {
/// Some points of a group, as they lie in one operand.
template <int64_t Capacity>
struct Columns {
  /// Finds the runs of the first `count` offsets, for panels of `panelColumns`
  /// that lie `panelBytes` apart.
  void findRuns(const Kernels &kernels, int64_t count, int64_t panelColumns,
                int64_t panelBytes) {
    int64_t unit = kernels.elementBytes;
    numRuns = 0;
    for (int64_t first = 0, panel = 0; first < count;
         first += panelColumns, panel += panelBytes) {
      int64_t end = std::min(count, first + panelColumns);
      for (int64_t i = first; i < end;) {
        int64_t start = i++;
        int64_t limit = std::min(end, (start | (kernels.lanes - 1)) + 1);
        while (i < limit && offsets[i] == offsets[i - 1] + unit)
          ++i;
        runs[numRuns++] = {offsets[start], panel + (start - first) * unit,
                           int(i - start)};
      }
    }
  }

  int64_t offsets[Capacity];
  Run runs[Capacity];
  int64_t numRuns;
};

/// The columns of one tile.
struct Panel {
  int vectors, lastLanes;
  /// Where each vector lies in C, unless one has several runs.
  bool isScattered;
  int64_t vectorsC[kMaxTileVectors];
  const Run *runsC, *endOfRunsC;
};

/// One thread's tables. Packed B follows them in its scratch memory, and then
/// packed A.
class alignas(kMaxVectorBytes) Gemm {
public:
  Gemm(const Plan &plan, const Contraction &contraction)
      : plan(plan), kernels(*plan.kernels), contraction(contraction),
        numRows(contraction.rows.getNumPoints()),
        panelRowBytes(plan.columnStep * kernels.elementBytes),
        panelBytes(panelRowBytes * plan.blockDepth) {}

  void run();

private:
  void selectColumns(int64_t first, int64_t count);
  void selectDepth(int64_t first, int64_t count);
  void selectRows(int64_t first, int64_t count);
  void packB(const char *b);
  void packA(const char *a, int64_t firstRow, int64_t count);
  void multiplyBlock(const char *a, const char *b, char *c);
  void multiplyRows(Tile &tile, int rows, const char *b);
  void multiplyScattered(const Tile &tile, int rows, const Panel &panel);

  char *getPackedB() { return reinterpret_cast<char *>(this + 1); }
  char *getPackedA() {
    return getPackedB() + plan.blockColumns / plan.columnStep * panelBytes;
  }

  const Plan &plan;
  const Kernels &kernels;
  const Contraction &contraction;
  const int64_t numRows, panelRowBytes, panelBytes;

  /// The current block.
  int64_t blockColumns = 0, blockDepth = 0, numPanels = 0, firstRow = -1;
  bool overwrite = false;
  /// Whether tiles read B where it lies.
  bool isBInPlace = false;

  Panel panels[kMaxBlockColumns / 4];
  Columns<kMaxBlockColumns> columnsB, columnsC;
  int64_t rowsA[kBlockRows], rowsC[kBlockRows];
  int64_t depthA[kMaxBlockDepth], depthB[kMaxBlockDepth];
  int64_t packedRowsA[kPanelRows], packedDepthA[kMaxBlockDepth];
};
} // namespace

/// Whether B is best packed by transposing squares of it.
static bool transposesB(const Contraction &contraction, int64_t unit) {
  return contraction.depth.getRunLength(&Loop::b, unit) > 2 &&
         contraction.columns.getRunLength(&Loop::b, unit) < 4;
}

void Gemm::selectColumns(int64_t first, int64_t count) {
  int64_t unit = kernels.elementBytes;
  blockColumns = count;
  contraction.columns.getOffsets(&Loop::b, first, count, columnsB.offsets);
  contraction.columns.getOffsets(&Loop::c, first, count, columnsC.offsets);
  columnsB.findRuns(kernels, count, plan.columnStep, panelBytes);
  columnsC.findRuns(kernels, count, plan.columnStep, panelBytes);

  numPanels = 0;
  const Run *run = columnsC.runs;
  for (int64_t column = 0; column < count; column += plan.columnStep) {
    Panel &panel = panels[numPanels++];
    int64_t width = std::min(plan.columnStep, count - column);
    panel.vectors = int(divideCeil(width, kernels.lanes));
    panel.lastLanes = int(width - (panel.vectors - 1) * kernels.lanes);
    for (int j = 0; j < panel.vectors; ++j)
      panel.vectorsC[j] = columnsC.offsets[column + j * kernels.lanes];
    panel.runsC = run;
    while (width)
      width -= run++->lanes;
    panel.endOfRunsC = run;
    panel.isScattered = run - panel.runsC != panel.vectors;
  }

  isBInPlace = numRows <= kFewRows && contraction.depth.size() == 1 &&
               count % kernels.lanes == 0 &&
               contraction.columns.getRunLength(&Loop::b, unit) ==
                   contraction.columns.getNumPoints();
}

void Gemm::selectDepth(int64_t first, int64_t count) {
  blockDepth = count;
  overwrite = contraction.overwrite && first == 0;
  contraction.depth.getOffsets(&Loop::a, first, count, depthA);
  contraction.depth.getOffsets(&Loop::b, first, count, depthB);
}

void Gemm::selectRows(int64_t first, int64_t count) {
  if (first == firstRow)
    return;
  firstRow = first;
  contraction.rows.getOffsets(&Loop::a, first, count, rowsA);
  contraction.rows.getOffsets(&Loop::c, first, count, rowsC);
}

void Gemm::packB(const char *b) {
  Packing packing = {b, depthB, blockDepth, getPackedB(), panelRowBytes};
  if (!transposesB(contraction, kernels.elementBytes)) {
    kernels.packRuns(packing, columnsB.runs, columnsB.numRuns);
    return;
  }
  const int64_t *columns = columnsB.offsets;
  for (int64_t i = 0; i < numPanels; ++i) {
    const Panel &panel = panels[i];
    for (int j = 0; j < panel.vectors; ++j, columns += kernels.lanes) {
      packing.panels = getPackedB() + i * panelBytes + j * kernels.vectorBytes;
      kernels.packTransposed(packing, columns,
                             j + 1 < panel.vectors ? int(kernels.lanes)
                                                   : panel.lastLanes);
    }
  }
}

void Gemm::packA(const char *a, int64_t first, int64_t count) {
  Columns<kPanelRows> rows;
  std::copy_n(rowsA + first, count, rows.offsets);
  rows.findRuns(kernels, count, kPanelRows, 0);
  kernels.packRuns(
      {a, depthA, blockDepth, getPackedA(), kPanelRows * kernels.elementBytes},
      rows.runs, rows.numRuns);
}

/// Sums into a dense tile, and adds that to C run by run.
void Gemm::multiplyScattered(const Tile &tile, int rows, const Panel &panel) {
  constexpr int64_t kRowBytes = int64_t(kMaxTileVectors) * kMaxVectorBytes;
  alignas(kMaxVectorBytes) char sums[kMaxTileRows * kRowBytes];
  int64_t rowOffsets[kMaxTileRows], vectorOffsets[kMaxTileVectors];
  for (int i = 0; i < kMaxTileRows; ++i)
    rowOffsets[i] = i * kRowBytes;
  for (int j = 0; j < kMaxTileVectors; ++j)
    vectorOffsets[j] = j * kernels.vectorBytes;
  Tile dense = tile;
  dense.c = sums;
  dense.rowsC = rowOffsets;
  dense.vectorsC = vectorOffsets;
  dense.overwrite = true;
  kernels.tiles[panel.vectors - 1][rows - 1](dense);
  kernels.scatter(tile, rows, sums, kRowBytes, panel.runsC, panel.endOfRunsC);
}

void Gemm::multiplyRows(Tile &tile, int rows, const char *b) {
  for (int64_t i = 0; i < numPanels; ++i) {
    const Panel &panel = panels[i];
    tile.b = b + i * (isBInPlace ? panelRowBytes : panelBytes);
    tile.vectorsC = panel.vectorsC;
    tile.lastLanes = panel.lastLanes;
    if (panel.isScattered)
      multiplyScattered(tile, rows, panel);
    else
      kernels.tiles[panel.vectors - 1][rows - 1](tile);
  }
}

void Gemm::multiplyBlock(const char *a, const char *b, char *c) {
  Tile tile;
  tile.a = plan.packsA ? getPackedA() : a;
  tile.depthA = plan.packsA ? packedDepthA : depthA;
  tile.strideB = isBInPlace ? contraction.depth[0].b : panelRowBytes;
  tile.depth = blockDepth;
  tile.c = c;
  tile.overwrite = overwrite;
  if (!isBInPlace)
    packB(b);
  b = isBInPlace ? b + columnsB.offsets[0] + depthB[0] : getPackedB();

  for (int64_t block = 0; block < numRows; block += kBlockRows) {
    int64_t blockRows = std::min(kBlockRows, numRows - block);
    selectRows(block, blockRows);
    for (int64_t panel = 0; panel < blockRows; panel += kPanelRows) {
      int64_t panelRows = std::min(kPanelRows, blockRows - panel);
      if (plan.packsA)
        packA(a, panel, panelRows);
      for (int64_t row = 0; row < panelRows;) {
        // Two middling tiles are faster than a full one and a sliver.
        int64_t left = panelRows - row;
        int64_t rows = left >= 2 * plan.rowStep ? plan.rowStep
                       : left > plan.rowStep    ? (left + 1) / 2
                                                : left;
        tile.rowsA = plan.packsA ? packedRowsA + row : rowsA + panel + row;
        tile.rowsC = rowsC + panel + row;
        multiplyRows(tile, int(rows), b);
        row += rows;
      }
    }
  }
}

void Gemm::run() {
  if (plan.packsA) {
    for (int64_t i = 0; i < kPanelRows; ++i)
      packedRowsA[i] = i * kernels.elementBytes;
    for (int64_t k = 0; k < plan.blockDepth; ++k)
      packedDepthA[k] = k * kPanelRows * kernels.elementBytes;
  }
  int64_t numColumns = contraction.columns.getNumPoints();
  int64_t numDepths = contraction.depth.getNumPoints();
  // Blocks of equal width.
  int64_t step =
      divideCeil(numColumns, divideCeil(numColumns, plan.blockColumns));
  step = divideCeil(step, plan.columnStep) * plan.columnStep;
  for (int64_t column = 0; column < numColumns; column += step) {
    selectColumns(column, std::min(step, numColumns - column));
    for (int64_t k = 0; k < numDepths; k += plan.blockDepth) {
      selectDepth(k, std::min(plan.blockDepth, numDepths - k));
      contraction.batch.forEachPoint([&](int64_t a, int64_t b, int64_t c) {
        multiplyBlock(contraction.a + a, contraction.b + b, contraction.c + c);
      });
    }
  }
}

//===----------------------------------------------------------------------===//
// Planning
//===----------------------------------------------------------------------===//

/// Orders each group so that its runs are as long as can be.
static void orderLoops(Contraction &contraction, int64_t unit) {
  contraction.batch.sortBy(&Loop::c);
  contraction.columns.sortBy(&Loop::c);
  if (contraction.columns.getRunLength(&Loop::c, unit) == 1)
    contraction.columns.sortBy(&Loop::b);
  contraction.depth.sortBy(&Loop::b);
  if (!transposesB(contraction, unit))
    contraction.depth.sortBy(&Loop::a);
  contraction.rows.sortBy(contraction.overlaps ? &Loop::c : &Loop::a);
  // A load that partly overlaps a recent store must wait for it, so the rows of
  // a tile should lie far apart.
  if (contraction.overlaps)
    std::reverse(contraction.rows.begin(), contraction.rows.end());
}

static double estimateCycles(const Contraction &contraction,
                             const Kernels &kernels) {
  int64_t unit = kernels.elementBytes;
  int64_t columns = contraction.columns.getNumPoints();
  auto rows = double(contraction.rows.getNumPoints());
  auto depth = double(contraction.depth.getNumPoints());
  auto vectors = double(divideCeil(columns, kernels.lanes));
  auto lanes = double(kernels.lanes);
  // How many runs of this length there are in the columns' vectors.
  auto countRuns = [&](int64_t length) {
    return double(columns) / double(length) *
           double(divideCeil(length, kernels.lanes));
  };

  double perTile = vectors == 1 ? 0.7 : vectors == 2 ? 0.55 : 0.5;
  double multiplying = std::max(rows * vectors * perTile, 4.0) * depth;
  double packing =
      2 * depth * countRuns(contraction.columns.getRunLength(&Loop::b, unit));
  if (transposesB(contraction, unit))
    packing = 4 * depth * vectors *
              std::max(1.0, lanes / double(contraction.depth.getRunLength(
                                        &Loop::b, unit)));
  double storing = 2 * rows * (1 + depth / kMaxBlockDepth) *
                   countRuns(contraction.columns.getRunLength(&Loop::c, unit));
  constexpr double kSetUp = 300, kPerMatrix = 60;
  return kSetUp + double(contraction.batch.getNumPoints()) *
                      (kPerMatrix + multiplying + packing + storing);
}

Plan autodiff::runtime::planGemm(Contraction &contraction,
                                 const Kernels &kernels, int64_t blockBytes) {
  int64_t unit = kernels.elementBytes;
  Contraction swapped = contraction;
  swapped.swapOperands();
  orderLoops(contraction, unit);
  orderLoops(swapped, unit);

  Plan plan = {};
  plan.kernels = &kernels;
  plan.run = [](const Plan &plan, const Contraction &piece, char *scratch) {
    (new (scratch) Gemm(plan, piece))->run();
  };
  plan.cycles = estimateCycles(contraction, kernels);
  if (double cycles = estimateCycles(swapped, kernels); cycles < plan.cycles) {
    plan.cycles = cycles;
    contraction = swapped;
  }

  int64_t columns = contraction.columns.getNumPoints();
  int64_t vectors = divideCeil(columns, kernels.lanes);
  int64_t tileVectors =
      divideCeil(vectors, divideCeil(vectors, kernels.maxVectors));
  plan.columnStep = tileVectors * kernels.lanes;
  plan.rowStep = kernels.maxRows[tileVectors - 1];
  plan.leastDepth = kMaxBlockDepth;

  // Where each step of the depth is in another cache line of A, the lines of a
  // tile tend to fall in the same few sets.
  int64_t depth = contraction.depth.getNumPoints();
  plan.packsA = depth > 64 && tileVectors > 1 &&
                std::abs(contraction.depth[0].a) >= 512 &&
                contraction.rows.getRunLength(&Loop::a, unit) >= kernels.lanes;
  int64_t mostDepth = plan.packsA || depth > kMaxBlockDepth ? kMaxBlockDepth / 2
                                                            : kMaxBlockDepth;
  plan.blockDepth = divideCeil(depth, divideCeil(depth, mostDepth));

  int64_t panelBytes = plan.columnStep * unit * plan.blockDepth;
  int64_t numPanels = std::min({std::max<int64_t>(blockBytes / panelBytes, 1),
                                kMaxBlockColumns / plan.columnStep,
                                divideCeil(columns, plan.columnStep)});
  plan.blockColumns = numPanels * plan.columnStep;
  plan.scratchBytes = int64_t(sizeof(Gemm)) + numPanels * panelBytes +
                      (plan.packsA ? kPanelRows * unit * plan.blockDepth : 0);
  return plan;
}
