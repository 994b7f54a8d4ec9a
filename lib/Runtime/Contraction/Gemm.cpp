//===- Gemm.cpp - Contractions as packed matrix products ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each group of loops acts as one index of a matrix, through a table of
// offsets, so any layout and any convolution is a GEMM. (The idea is that of
// Matthews's TBLIS.) Vectors run along the columns.
//
// A block of B is packed into panels, each one register tile wide, and stays in
// the L2 cache. The rows of A are taken in bands, each a few tiles high, and
// each band is multiplied by the whole block.
//
//===----------------------------------------------------------------------===//

#include "Epilogue.h"
#include "Lookahead.h"
#include "Plan.h"

#include <memory>

using namespace autodiff::runtime;

static constexpr int64_t kMaxBlockDepth = 1024, kMaxBlockColumns = 512;
/// This and its half are both multiples of the height of every full tile.
static constexpr int64_t kMaxBandRows = 96;
static_assert(kMaxBandRows / 2 % AutodiffRtMostEpilogueRowStep == 0);
/// A full tile has at least six rows.
static constexpr int64_t kMaxBandTiles = kMaxBandRows / 6;
/// With at most this many rows, B is reused too little to be worth packing.
static constexpr int64_t kFewRows = 16;

namespace {
/// The byte offsets of a block's columns in one operand, and their runs.
struct Columns {
  /// Appends the runs of a panel that is packed at `panelOffset`.
  std::span<const Run> addRuns(const Kernels &kernels, int64_t first,
                               int64_t count, int64_t panelOffset) {
    int64_t unit = kernels.elementBytes, end = first + count;
    Run *firstRun = runs + numRuns;
    for (int64_t i = first; i < end;) {
      int64_t start = i++;
      int64_t limit = std::min(end, (start | (kernels.lanes - 1)) + 1);
      while (i < limit && offsets[i] == offsets[i - 1] + unit)
        ++i;
      runs[numRuns++] = {offsets[start], panelOffset + (start - first) * unit,
                         int(i - start)};
    }
    return {firstRun, runs + numRuns};
  }

  int64_t offsets[kMaxBlockColumns];
  Run runs[kMaxBlockColumns];
  int64_t numRuns;
};

/// The columns of one tile.
struct Panel {
  int vectors, lastLanes;
  /// Whether some vector is not contiguous in C. If all are, `vectorsC` has
  /// their offsets.
  bool isScattered;
  int64_t vectorsC[kMaxTileVectors];
  const Run *runsC, *endOfRunsC;
};

/// The rows of a few tiles.
struct Band {
  int64_t first = -1, numRows, numTiles;
  int64_t rowsA[kMaxBandRows], rowsC[kMaxBandRows];
  /// The first row of each tile, followed by the end of the last tile.
  int64_t tiles[kMaxBandTiles + 1];
};

/// The three matrices at one point of the batch.
struct Matrices {
  const char *a, *b;
  char *c;
};

/// One thread's state and offset tables. It lies at the start of the thread's
/// scratch memory, followed by packed B and then packed A.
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
  void selectBand(Band &band, int64_t first);
  void packB(const char *b);
  void packA(const char *a, const Band &band);
  void lookAhead(const Matrices &matrices);
  void multiplyBlock(const Matrices &current, const Matrices &next);
  Matrices guessNextBlock(int64_t column, int64_t step, int64_t k) const;
  void multiplyBand(const char *b, int64_t panelStride);
  void multiplyScattered(int rows, const Panel &panel);

  char *getPackedB() { return reinterpret_cast<char *>(this + 1); }
  char *getPackedA() {
    return getPackedB() + plan.blockColumns / plan.columnStep * panelBytes;
  }

  const Plan &plan;
  const Kernels &kernels;
  const Contraction &contraction;
  const int64_t numRows, panelRowBytes, panelBytes;

  /// The current block.
  int64_t blockColumns = 0, numPanels = 0;
  /// Whether tiles should read B in place, without packing. If they do, their
  /// whole-vector loads end at the byte offset `reachB`.
  bool isBInPlace = false;
  int64_t reachB = 0, panelStrideB = 0;
  Tile tile;
  /// Whether the block has the last steps of the depth.
  bool isLastInDepth = false;

  Band bands[2], *band = &bands[0], *nextBand = &bands[1];
  Panel panels[kMaxBlockColumns / 4];
  Columns columnsB, columnsC;
  int64_t depthA[kMaxBlockDepth], depthB[kMaxBlockDepth];
  int64_t packedRowsA[kMaxBandRows], packedDepthA[kMaxBlockDepth];
  Segments<kMaxBlockDepth> depthSegmentsA, depthSegmentsB;
  Segments<kMaxBlockColumns> columnSegmentsB, columnSegmentsC;
  Lookahead lookahead;
};
} // namespace

/// Whether B is best packed by transposing square blocks in registers.
static bool transposesB(const Contraction &contraction, int64_t unit) {
  int64_t run = contraction.depth.getRunLength(&Loop::b, unit);
  return run > 2 && run * contraction.columns.getNumPoints() * unit > 128 &&
         contraction.columns.getRunLength(&Loop::b, unit) < 4;
}

/// Whether B is laid out in panels already, as `ad-pack-invariants` does it.
static bool isPrepacked(const Contraction &contraction,
                        const Kernels &kernels) {
  const Loops &columns = contraction.columns, &depth = contraction.depth;
  return columns.size() == 2 && depth.size() == 1 &&
         columns[0].extent == kernels.maxVectors * kernels.lanes &&
         columns[0].b == kernels.elementBytes && columns[1].b > 0 &&
         depth[0].b == columns[0].extent * kernels.elementBytes;
}

/// The size of a window, which is the packed copy of one tile's rows of A.
static int64_t getWindowBytes(const Plan &plan) {
  // An extra cache line keeps the windows out of each other's cache sets.
  return kMaxTileRows * plan.kernels->elementBytes * plan.blockDepth +
         kMaxVectorBytes;
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

void Gemm::selectColumns(int64_t first, int64_t count) {
  blockColumns = count;
  contraction.columns.getOffsets(&Loop::b, first, count, columnsB.offsets);
  contraction.columns.getOffsets(&Loop::c, first, count, columnsC.offsets);
  columnsB.numRuns = columnsC.numRuns = numPanels = 0;
  for (int64_t column = 0; column < count; column += plan.columnStep) {
    int64_t width = std::min(plan.columnStep, count - column);
    columnsB.addRuns(kernels, column, width, numPanels * panelBytes);
    auto runsC = columnsC.addRuns(kernels, column, width, 0);
    Panel &panel = panels[numPanels++];
    panel.vectors = 0;
    for (int64_t j = 0; j < width; j += kernels.lanes)
      panel.vectorsC[panel.vectors++] = columnsC.offsets[column + j];
    panel.lastLanes = int(width - (panel.vectors - 1) * kernels.lanes);
    panel.isScattered = std::ssize(runsC) != panel.vectors;
    panel.runsC = runsC.data();
    panel.endOfRunsC = runsC.data() + runsC.size();
  }

  if (plan.looksAhead) {
    columnSegmentsB.cover(columnsB.offsets, count);
    columnSegmentsC.cover(columnsC.offsets, count);
  }

  // Packing gains nothing if the rows of B are close and aligned already.
  const Loops &depth = contraction.depth;
  auto isPacked = [&] {
    auto bits = reinterpret_cast<intptr_t>(contraction.b) | depth[0].b;
    return depth[0].b <= panelRowBytes &&
           (bits & (kernels.vectorBytes - 1)) == 0;
  };
  bool hasPanels = isPrepacked(contraction, kernels);
  panelStrideB = hasPanels ? contraction.columns[1].b : panelRowBytes;
  isBInPlace =
      hasPanels ||
      (depth.size() == 1 && depth[0].b >= 0 &&
       (numRows <= kFewRows || isPacked()) &&
       contraction.columns.getRunLength(&Loop::b, kernels.elementBytes) ==
           contraction.columns.getNumPoints());
}

void Gemm::selectDepth(int64_t first, int64_t count) {
  tile.depth = count;
  tile.overwrite = contraction.overwrite && first == 0;
  isLastInDepth = first + count == contraction.depth.getNumPoints();
  contraction.depth.getOffsets(&Loop::a, first, count, depthA);
  contraction.depth.getOffsets(&Loop::b, first, count, depthB);
  int64_t idleLanes = kernels.lanes - panels[numPanels - 1].lastLanes;
  reachB = depthB[count - 1] + columnsB.offsets[blockColumns - 1] +
           (1 + idleLanes) * kernels.elementBytes;
  if (plan.looksAhead) {
    depthSegmentsA.cover(depthA, count);
    depthSegmentsB.cover(depthB, count);
  }
}

void Gemm::selectBand(Band &selected, int64_t first) {
  if (first == selected.first)
    return;
  int64_t count = std::min(plan.bandRows, numRows - first);
  selected.first = first;
  selected.numRows = count;
  contraction.rows.getOffsets(&Loop::a, first, count, selected.rowsA);
  contraction.rows.getOffsets(&Loop::c, first, count, selected.rowsC);
  selected.tiles[selected.numTiles = 0] = 0;
  for (int64_t left = count; left;) {
    left -= chooseTileRows(left, plan.rowStep);
    selected.tiles[++selected.numTiles] = count - left;
  }
}

//===----------------------------------------------------------------------===//
// Packing
//===----------------------------------------------------------------------===//

void Gemm::packB(const char *b) {
  Packing packing = {b, depthB, tile.depth, getPackedB(), panelRowBytes};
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

/// Packs one window for each tile. A window always has `kMaxTileRows` rows,
/// which include the tile's own, so that adjacent rows take one copy of fixed
/// size.
void Gemm::packA(const char *a, const Band &packed) {
  int64_t unit = kernels.elementBytes, numRuns = 0;
  Run runs[kMaxBandRows];
  for (int64_t i = 0; i < packed.numTiles; ++i) {
    int64_t start = std::max<int64_t>(
        std::min(packed.tiles[i], packed.numRows - kMaxTileRows), 0);
    int64_t window = i * getWindowBytes(plan);
    bool isWhole = packed.numRows >= kMaxTileRows;
    for (int j = 1; j < kMaxTileRows && isWhole; ++j)
      isWhole = packed.rowsA[start + j] == packed.rowsA[start] + j * unit;
    if (isWhole)
      runs[numRuns++] = {packed.rowsA[start], window, kMaxTileRows};
    for (int64_t row = packed.tiles[i]; row < packed.tiles[i + 1]; ++row) {
      packedRowsA[row] = window + (row - start) * unit;
      if (!isWhole)
        runs[numRuns++] = {packed.rowsA[row], packedRowsA[row], 1};
    }
  }
  kernels.packWindows(
      {a, depthA, tile.depth, getPackedA(), kMaxTileRows * unit}, runs,
      numRuns);
}

/// Queues prefetches for the data in `matrices` that the next band is the first
/// to read.
void Gemm::lookAhead(const Matrices &matrices) {
  using BandSegments = Segments<kMaxBandRows>;
  lookahead.add(matrices.a, depthSegmentsA,
                BandSegments(nextBand->rowsA, nextBand->numRows));
  lookahead.add(matrices.c, columnSegmentsC,
                BandSegments(nextBand->rowsC, nextBand->numRows));
  if (nextBand->first == 0)
    lookahead.add(matrices.b, depthSegmentsB, columnSegmentsB);
}

//===----------------------------------------------------------------------===//
// Multiplying
//===----------------------------------------------------------------------===//

/// Handles a tile whose columns are not contiguous in C. The microkernel writes
/// to a dense buffer, which is then added to C run by run.
void Gemm::multiplyScattered(int rows, const Panel &panel) {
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

void Gemm::multiplyBand(const char *b, int64_t panelStride) {
  for (int64_t i = 0; i < band->numTiles; ++i) {
    int64_t row = band->tiles[i];
    auto rows = int(band->tiles[i + 1] - row);
    tile.rowsA = (plan.packsA ? packedRowsA : band->rowsA) + row;
    tile.rowsC = band->rowsC + row;
    for (int64_t j = 0; j < numPanels; ++j) {
      const Panel &panel = panels[j];
      tile.b = b + j * panelStride;
      tile.vectorsC = panel.vectorsC;
      tile.lastLanes = panel.lastLanes;
      if (plan.looksAhead)
        lookahead.advance(tile);
      if (panel.isScattered)
        multiplyScattered(rows, panel);
      else
        kernels.tiles[panel.vectors - 1][rows - 1](tile);
    }
  }
}

/// Multiplies one block. `next` is the block to prefetch, and its pointers are
/// null after the last block.
void Gemm::multiplyBlock(const Matrices &current, const Matrices &next) {
  bool packsB = !isBInPlace || reachB > plan.endOfB - current.b;
  const char *b =
      packsB ? getPackedB() : current.b + columnsB.offsets[0] + depthB[0];
  tile.a = plan.packsA ? getPackedA() : current.a;
  tile.strideB = packsB ? panelRowBytes : contraction.depth[0].b;
  tile.c = current.c;
  if (packsB)
    packB(current.b);

  for (int64_t row = 0; row < numRows; row += plan.bandRows) {
    std::swap(band, nextBand);
    selectBand(*band, row);
    if (plan.packsA)
      packA(current.a, *band);
    if (plan.looksAhead) {
      bool isLast = row + plan.bandRows >= numRows;
      selectBand(*nextBand, isLast ? 0 : row + plan.bandRows);
      if (!isLast || next.c)
        lookAhead(isLast ? next : current);
      lookahead.spread(tile, band->numTiles * numPanels);
    }
    multiplyBand(b, packsB ? panelBytes : panelStrideB);
    if (contraction.epilogue && isLastInDepth)
      contraction.epilogue->runOnTile(current.c + band->rowsC[0] +
                                          columnsC.offsets[0],
                                      band->numRows, blockColumns);
  }
}

/// Predicts, for prefetching, the block after the one that starts at `column`
/// and `k`. The result is for use with the current offset tables, so it is
/// exact only if both blocks have the same layout.
Matrices Gemm::guessNextBlock(int64_t column, int64_t step, int64_t k) const {
  bool isDeeper = k + plan.blockDepth < contraction.depth.getNumPoints();
  if (!plan.looksAhead ||
      (!isDeeper && column + step >= contraction.columns.getNumPoints()))
    return {};
  auto getShift = [&](Operand operand) {
    return contraction.depth.getOffset(operand,
                                       isDeeper ? k + plan.blockDepth : 0) -
           contraction.depth.getOffset(operand, k) +
           contraction.columns.getOffset(operand,
                                         isDeeper ? column : column + step) -
           contraction.columns.getOffset(operand, column);
  };
  return {contraction.a + getShift(&Loop::a),
          contraction.b + getShift(&Loop::b),
          contraction.c + getShift(&Loop::c)};
}

void Gemm::run() {
  tile.ahead = tile.endOfAhead = nullptr;
  tile.negates = contraction.negates;
  tile.depthA = plan.packsA ? packedDepthA : depthA;
  for (int64_t k = 0; plan.packsA && k < plan.blockDepth; ++k)
    packedDepthA[k] = k * kMaxTileRows * kernels.elementBytes;

  int64_t numColumns = contraction.columns.getNumPoints();
  int64_t numDepths = contraction.depth.getNumPoints();
  // Divide the columns into blocks of equal width.
  int64_t step =
      divideCeil(numColumns, divideCeil(numColumns, plan.blockColumns));
  step = divideCeil(step, plan.columnStep) * plan.columnStep;
  for (int64_t column = 0; column < numColumns; column += step) {
    selectColumns(column, std::min(step, numColumns - column));
    for (int64_t k = 0; k < numDepths; k += plan.blockDepth) {
      selectDepth(k, std::min(plan.blockDepth, numDepths - k));
      Matrices current = {};
      contraction.batch.forEachPoint([&](int64_t a, int64_t b, int64_t c) {
        Matrices next = {contraction.a + a, contraction.b + b,
                         contraction.c + c};
        if (current.c)
          multiplyBlock(current, next);
        current = next;
      });
      multiplyBlock(current, guessNextBlock(column, step, k));
    }
  }
}

//===----------------------------------------------------------------------===//
// Planning
//===----------------------------------------------------------------------===//

/// Orders the loops of each group to make contiguous runs as long as possible.
static void orderLoops(Contraction &contraction, int64_t unit) {
  contraction.batch.sortBy(&Loop::c);
  contraction.columns.sortBy(&Loop::c);
  if (contraction.columns.getRunLength(&Loop::c, unit) == 1)
    contraction.columns.sortBy(&Loop::b);
  contraction.depth.sortBy(&Loop::b);
  if (!transposesB(contraction, unit))
    contraction.depth.sortBy(&Loop::a);
  contraction.rows.sortBy(contraction.overlaps ? &Loop::c : &Loop::a);
  // A load that partly overlaps a recent store must wait for it, which is
  // costly for a tile of small depth. A tile's rows should then not be the
  // adjacent taps of one convolution window. In other cases the order stays,
  // because rows that lie far apart would compete for the same cache sets.
  Loops &rows = contraction.rows;
  if (contraction.overlaps && contraction.depth.getNumPoints() <= 64 &&
      !rows.empty() && rows[0].c == unit && rows[0].extent < kMaxTileRows)
    std::reverse(rows.begin(), rows.end());
}

static int64_t chooseBlockDepth(const Contraction &contraction, int64_t unit) {
  // Deep blocks store their sums less often, but cause cache conflicts unless A
  // is contiguous along the depth.
  int64_t depth = contraction.depth.getNumPoints();
  int64_t most = depth > kMaxBlockDepth ? kMaxBlockDepth / 2 : kMaxBlockDepth;
  if (contraction.depth.getRunLength(&Loop::a, unit) == 1 && depth > 384)
    most = 256;
  // If long rows of B are read in place, they should be few enough for the
  // hardware prefetcher to follow each.
  if (contraction.rows.getNumPoints() <= kFewRows &&
      contraction.columns.getRunLength(&Loop::b, unit) * unit >= 1024)
    most = 32;
  return divideCeil(depth, divideCeil(depth, most));
}

static double estimateCycles(const Contraction &contraction,
                             const Kernels &kernels) {
  int64_t unit = kernels.elementBytes;
  int64_t columns = contraction.columns.getNumPoints();
  auto rows = double(contraction.rows.getNumPoints());
  auto depth = double(contraction.depth.getNumPoints());
  auto vectors = double(divideCeil(columns, kernels.lanes));
  auto lanes = double(kernels.lanes);
  // Counts the vector operations for all columns, given their run length.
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
  if (isPrepacked(contraction, kernels))
    packing = 0;
  int64_t runC = contraction.columns.getRunLength(&Loop::c, unit);
  bool isScattered = runC < columns && runC % kernels.lanes;
  double perRun = !isScattered              ? 2
                  : runC > kMostScalarLanes ? 10
                                            : 2 + 2 * double(runC);
  double storing = perRun * rows * countRuns(runC) * depth /
                   double(chooseBlockDepth(contraction, unit));
  constexpr double kPerMatrix = 60;
  return kGemmSetUpCycles + double(contraction.batch.getNumPoints()) *
                                (kPerMatrix + multiplying + packing + storing);
}

static bool shouldLookAhead(const Contraction &contraction, int64_t unit,
                            int64_t cacheBytes) {
  auto rows = double(contraction.rows.getNumPoints());
  auto columns = double(contraction.columns.getNumPoints());
  auto depth = double(contraction.depth.getNumPoints());
  double bytes = double(unit) * (rows * (depth + columns) + depth * columns);
  // The hardware prefetcher already follows a batch of tiny matrices.
  return !contraction.overlaps && depth >= 16 && bytes >= 4096 &&
         bytes * double(contraction.batch.getNumPoints()) >= double(cacheBytes);
}

static const char *findEndOfB(const Contraction &contraction, int64_t unit) {
  const char *end = contraction.b + unit;
  for (const Loops *group :
       {&contraction.batch, &contraction.columns, &contraction.depth})
    for (const Loop &loop : *group)
      end += std::max<int64_t>(loop.b, 0) * (loop.extent - 1);
  return end;
}

Plan autodiff::runtime::planGemm(Contraction &contraction,
                                 const Kernels &kernels, int64_t cacheBytes) {
  int64_t unit = kernels.elementBytes;
  Contraction swapped = contraction;
  swapped.swapOperands();
  orderLoops(contraction, unit);
  orderLoops(swapped, unit);

  Plan plan = {};
  plan.kernels = &kernels;
  plan.isGemm = true;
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
  plan.blockDepth = chooseBlockDepth(contraction, unit);
  plan.bandRows = kMaxBandRows / (plan.blockDepth * unit <= 1024 ? 1 : 2);
  // If each step of the depth is in a different cache line of A, a tile's lines
  // tend to fall in the same few cache sets. Packing A avoids that.
  plan.packsA = plan.blockDepth >= 64 && tileVectors > 1 &&
                std::abs(contraction.depth[0].a) >= 512 &&
                contraction.rows.getRunLength(&Loop::a, unit) >= kernels.lanes;
  plan.looksAhead = shouldLookAhead(contraction, unit, cacheBytes);
  plan.endOfB = findEndOfB(contraction, unit);

  int64_t panelBytes = plan.columnStep * unit * plan.blockDepth;
  int64_t numPanels =
      std::min({std::max<int64_t>(cacheBytes / 2 / panelBytes, 1),
                kMaxBlockColumns / plan.columnStep,
                divideCeil(columns, plan.columnStep)});
  plan.blockColumns = numPanels * plan.columnStep;
  plan.scratchBytes = int64_t(sizeof(Gemm)) + numPanels * panelBytes +
                      (plan.packsA ? kMaxBandTiles * getWindowBytes(plan) : 0);
  return plan;
}
