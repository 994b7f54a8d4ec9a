//===- Winograd.cpp - Convolutions with fewer products --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Winograd.h"

#include "../Call.h"
#include "../Processor.h"
#include "Contract.h"

#include <array>
#include <tuple>

using namespace autodiff::runtime;

namespace {
constexpr int64_t kUnit = sizeof(float);
/// The transforms of the image and the output that exist at once.
constexpr int64_t kChunkBytes = 2 << 20;
/// A filter with more bytes of transforms is mapped in blocks, each just as it
/// is needed. A block has this many planes of this many stacks.
constexpr int64_t kMostFilterBytes = 1 << 20, kBlockSide = 64;
/// An extra cache line keeps the points out of each other's cache sets.
constexpr int64_t kGap = kCacheLine / kUnit;
/// The rows of tiles that one task maps.
constexpr int64_t kBandTileRows = 4;

/// The loops of a convolution. Their strides `a`, `b` and `c` are those of the
/// image, the filter and the output.
struct Convolution {
  bool match(const Loops &loops);
  /// The loops of an operand, with its own stride as `a`: over the stacks, over
  /// the planes of a stack, and over the rows and columns of a plane.
  std::array<Loop, 4> getAxes(Role role) const;
  /// Whether the result has each element once, and no other of `count`.
  bool coversResult(int64_t count) const;
  /// Whether the filter's planes are its features, and not its channels. The
  /// GEMM's vectors run along the planes of the result.
  bool hasFeaturesInner() const {
    return result == Role::Output ||
           (result == Role::Filter && features.b < channels.b);
  }
  bool hasOverlappingBands() const {
    return result == Role::Image && getTileRows() > kBandTileRows;
  }
  /// The tiles whose transforms exist at once.
  int64_t getMostTiles() const {
    int64_t k = features.extent, c = channels.extent;
    // Each chunk reads the filter again, so it should be no smaller than that.
    return std::max(kChunkBytes / (kNumPoints * kUnit), 2 * k * c) / (k + c);
  }
  bool hasFilterInBlocks() const {
    int64_t k = features.extent, c = channels.extent;
    return kNumPoints * k * c * kUnit > kMostFilterBytes &&
           batch.extent * getTileRows() * getTileColumns() * (k + c) <= k * c;
  }
  /// In multiplications of the GEMM.
  double estimateCost() const;
  int64_t getTileRows() const { return divideCeil(y.extent, 2); }
  int64_t getTileColumns() const { return divideCeil(x.extent, 2); }

  /// The image, the filter and the output.
  std::array<char *, 3> pixels;
  Role result;
  Loop batch = {}, channels = {}, features = {}, y = {}, x = {}, tapY = {},
       tapX = {};
};

/// Some rows of tiles of some images.
struct Chunk {
  int64_t firstImage, numImages, firstRow, numRows;
};

/// A convolution as a grid of smaller ones, each of which stays in the caches
/// of one core. The cuts depend on the loops alone, and so do the results.
class Pieces {
public:
  explicit Pieces(const Convolution &whole);

  int64_t size() const { return getNumSums() * parts[2] * parts[3]; }
  /// The filter's gradient sums over the first two cuts, which vary slowest.
  int64_t getNumSums() const { return parts[0] * parts[1]; }
  Convolution get(int64_t index) const;
  double estimateCost() const {
    return double(size()) * get(size() - 1).estimateCost();
  }

private:
  struct Cut {
    Loop Convolution::*loop;
    int64_t step;
  };
  static constexpr Cut kCuts[] = {{&Convolution::batch, 1},
                                  {&Convolution::y, 2},
                                  {&Convolution::channels, kBandChannels},
                                  {&Convolution::features, kBandChannels}};
  bool canHalve(int cut) const;

  const Convolution *whole;
  std::array<int64_t, 4> parts = {1, 1, 1, 1};
};

/// Runs one piece.
class Winograd {
public:
  explicit Winograd(const Convolution &loops)
      : loops(loops), result(loops.result) {}

  /// Returns false if the result is not finite.
  bool run();

private:
  /// Transforms an operand, or restores it if it is the result.
  void mapBand(const TileBand &band, void *scratch);
  TileBand describe(Role role) const;
  void map(Role role, const Chunk &chunk);
  /// `whole` gives the layout of the image's and the output's transforms.
  void multiply(int64_t numTiles, bool isFirst, const Convolution &whole);
  void mapFilter();
  void multiplyInBlocks(int64_t numTiles);

  const Convolution &loops;
  Role result;
  std::array<char *, 3> points = {};
  /// In elements.
  std::array<int64_t, 3> pointStrides = {};
  std::atomic<bool> isFinite = true;
};
} // namespace

bool Convolution::match(const Loops &loops) {
  Loops reduced, kept, outer;
  for (const Loop &loop : loops) {
    if ((loop.a == 0) + (loop.b == 0) + (loop.c == 0) != 1 ||
        std::min({loop.a, loop.b, loop.c}) < 0)
      return false;
    (!loop.c ? reduced : !loop.b ? kept : outer).append(loop);
  }
  if (outer.size() != 1 || reduced.size() != 3 || kept.size() > 3)
    return false;
  features = outer[0];
  // A tap moves through the image as a position of the output does.
  Loops taps, positions;
  reduced.sortBy(&Loop::a);
  for (const Loop &loop : reduced) {
    Loop *position = std::ranges::find(kept, loop.a, &Loop::a);
    if (loop.extent != 3 || position == kept.end()) {
      channels = loop;
      continue;
    }
    taps.append(loop);
    positions.append(*position);
    std::iter_swap(position, kept.begin());
    kept.takeInnermost();
  }
  if (taps.size() != 2)
    return false;
  std::tie(tapX, tapY) = std::pair(taps[0], taps[1]);
  std::tie(x, y) = std::pair(positions[0], positions[1]);
  batch = kept.takeInnermost();
  return true;
}

double Convolution::estimateCost() const {
  // What it costs to map one point.
  constexpr double kTileCost = 12, kFilterCost = 24;
  auto k = double(features.extent), c = double(channels.extent);
  auto tiles = double(batch.extent * getTileRows() * getTileColumns());
  return kNumPoints *
         (tiles * k * c + kTileCost * tiles * (k + c) + kFilterCost * k * c);
}

std::array<Loop, 4> Convolution::getAxes(Role role) const {
  auto take = [](const Loop &loop, Operand stride, int64_t more = 0) {
    return Loop{loop.extent + more, loop.*stride, 0, 0};
  };
  if (role == Role::Image)
    return {take(batch, &Loop::a), take(channels, &Loop::a),
            take(y, &Loop::a, 2), take(x, &Loop::a, 2)};
  if (role == Role::Output)
    return {take(batch, &Loop::c), take(features, &Loop::c), take(y, &Loop::c),
            take(x, &Loop::c)};
  Loop stacks = features, planes = channels;
  if (hasFeaturesInner())
    std::swap(stacks, planes);
  return {take(stacks, &Loop::b), take(planes, &Loop::b), take(tapY, &Loop::b),
          take(tapX, &Loop::b)};
}

bool Convolution::coversResult(int64_t count) const {
  Loops axes;
  for (const Loop &axis : getAxes(result))
    if (axis.extent > 1)
      axes.append(axis);
  axes.sortBy(&Loop::a);
  return axes.getRunLength(&Loop::a, kUnit) == count &&
         axes.getNumPoints() == count;
}

bool Pieces::canHalve(int cut) const {
  const Loop &loop = whole->*kCuts[cut].loop;
  constexpr Operand kStrides[] = {&Loop::a, &Loop::b, &Loop::c};
  // Only the filter is small enough for partial sums.
  bool isSummed = loop.*kStrides[int(whole->result)] == 0;
  bool overlaps = whole->result == Role::Image && &loop == &whole->y;
  return !overlaps && (!isSummed || whole->result == Role::Filter) &&
         loop.extent / kCuts[cut].step >= 2 * parts[cut];
}

Pieces::Pieces(const Convolution &whole) : whole(&whole) {
  // Each cut repeats the maps of one operand.
  constexpr double kMostCost = 1.1;
  constexpr int64_t kMostPieces = 64;
  while (size() < kMostPieces && !whole.hasFilterInBlocks()) {
    std::optional<Pieces> best;
    for (int cut = 0; cut < std::ssize(parts); ++cut) {
      Pieces halved = *this;
      halved.parts[cut] *= 2;
      if (canHalve(cut) &&
          (!best || halved.estimateCost() < best->estimateCost()))
        best = halved;
    }
    if (!best ||
        (size() > 1 && best->estimateCost() > kMostCost * whole.estimateCost()))
      return;
    *this = *best;
  }
}

Convolution Pieces::get(int64_t index) const {
  Convolution piece = *whole;
  for (int cut = parts.size() - 1; cut >= 0; index /= parts[cut--]) {
    Loop &loop = piece.*kCuts[cut].loop;
    auto getStart = [&, step = kCuts[cut].step](int64_t part) {
      return divideCeil(loop.extent, step) * part / parts[cut] * step;
    };
    int64_t begin = getStart(index % parts[cut]);
    loop.extent =
        std::min(getStart(index % parts[cut] + 1), loop.extent) - begin;
    piece.pixels[0] += begin * loop.a;
    piece.pixels[1] += begin * loop.b;
    piece.pixels[2] += begin * loop.c;
  }
  return piece;
}

void Winograd::mapBand(const TileBand &band, void *scratch) {
  const TileKernels &kernels = AUTODIFF_FOR_PROCESSOR(Tiles);
  if (band.role != result)
    kernels.transform(band, static_cast<char *>(scratch));
  else if (!kernels.restore(band, static_cast<char *>(scratch)))
    isFinite = false;
}

TileBand Winograd::describe(Role role) const {
  auto [stacks, planes, rows, columns] = loops.getAxes(role);
  TileBand band = {};
  band.role = role;
  band.pixels = loops.pixels[int(role)];
  band.stackStride = stacks.a;
  band.planeStride = planes.a;
  band.rowStride = rows.a;
  band.columnStride = columns.a;
  band.columns = columns.extent;
  band.tileColumns = role == Role::Filter ? 1 : loops.getTileColumns();
  band.points = points[int(role)];
  band.pointStride = pointStrides[int(role)] * kUnit;
  band.tileStride = planes.extent * kUnit;
  band.overwrite = true;
  return band;
}

/// A large filter comes from memory, in runs that are too short for the
/// hardware prefetcher.
static void prefetchFilter(const TileBand &band) {
  auto [near, far] = std::minmax(band.stackStride, band.planeStride);
  if (near != 9 * kUnit)
    return;
  for (int64_t run = 0; run < kBandChannels; ++run)
    for (int64_t byte = 0; byte < kBandChannels * near; byte += kCacheLine)
      __builtin_prefetch(band.pixels + run * far + byte, 0, /*locality=*/2);
}

void Winograd::mapFilter() {
  std::array<Loop, 4> axes = loops.getAxes(Role::Filter);
  TileBand whole = describe(Role::Filter);
  whole.tileRows = kBandChannels;
  whole.rows = whole.getPaddedRows();
  int64_t numBands = axes[0].extent / kBandChannels;
  int64_t numGroups = axes[1].extent / kBandChannels;
  // Consecutive tasks take adjacent memory.
  bool isByStack = whole.stackStride < whole.planeStride;
  auto getBand = [&](int64_t task) {
    int64_t stack = isByStack ? task % numBands : task / numGroups;
    int64_t plane = isByStack ? task / numBands : task % numGroups;
    TileBand band = whole;
    band.pixels +=
        kBandChannels * (stack * band.stackStride + plane * band.planeStride);
    band.points += kBandChannels * (stack * band.tileStride + plane * kUnit);
    return band;
  };
  auto runTask = [&](int64_t task, void *scratch) {
    if (task + 1 < numBands * numGroups)
      prefetchFilter(getBand(task + 1));
    mapBand(getBand(task), scratch);
  };
  launch(numBands * numGroups, whole.getScratchBytes(), runTask);
}

void Winograd::map(Role role, const Chunk &chunk) {
  std::array<Loop, 4> axes = loops.getAxes(role);
  const Loop &stacks = axes[0], &planes = axes[1], &rows = axes[2];
  TileBand whole = describe(role);
  whole.tileRows = std::min(chunk.numRows, kBandTileRows);
  int64_t numBands = divideCeil(chunk.numRows, kBandTileRows);
  int64_t numGroups = planes.extent / kBandChannels;

  // Neighbouring bands of an image overlap, so they are restored in turns.
  bool overlaps = role == result && loops.hasOverlappingBands();
  whole.overwrite = !overlaps;
  int64_t numTurns = overlaps ? 2 : 1;
  for (int64_t turn = 0; turn < numTurns; ++turn) {
    int64_t count = divideCeil(numBands - turn, numTurns);
    auto runTask = [&](int64_t task, void *scratch) {
      int64_t stack = task / numGroups / count;
      int64_t row =
          (task / numGroups % count * numTurns + turn) * kBandTileRows;
      int64_t plane = task % numGroups * kBandChannels;
      int64_t top = 2 * (chunk.firstRow + row);
      TileBand band = whole;
      band.tileRows = std::min(chunk.numRows - row, kBandTileRows);
      band.rows = std::min(band.getPaddedRows(), rows.extent - top);
      band.pixels += (chunk.firstImage + stack) * stacks.a + plane * planes.a +
                     top * rows.a;
      band.points += plane * kUnit + (stack * chunk.numRows + row) *
                                         band.tileColumns * band.tileStride;
      mapBand(band, scratch);
    };
    launch(chunk.numImages * count * numGroups, whole.getScratchBytes(),
           runTask);
  }
}

void Winograd::multiply(int64_t numTiles, bool isFirst,
                        const Convolution &whole) {
  int64_t k = loops.features.extent, c = loops.channels.extent;
  // Each row is a loop: its extent, and its stride in each operand.
  const int64_t table[][4] = {
      {kNumPoints, pointStrides[0], pointStrides[1], pointStrides[2]},
      {numTiles, whole.channels.extent, 0, whole.features.extent},
      {c, 1, loops.hasFeaturesInner() ? k : 1, 0},
      {k, 0, loops.hasFeaturesInner() ? 1 : c, 1}};
  int out = int(result), a = (out + 1) % 3, b = (out + 2) % 3;
  Loops product;
  for (const int64_t *row : table)
    if (row[0] > 1)
      product.append({row[0], row[1 + a] * kUnit, row[1 + b] * kUnit,
                      row[1 + out] * kUnit});
  contractFloats(points[a], points[b], points[out], product,
                 /*overwrite=*/isFirst);
}

/// Each task owns some planes of the result.
void Winograd::multiplyInBlocks(int64_t numTiles) {
  constexpr int64_t kPointStride = kBlockSide * kBlockSide + kGap;
  auto planes = &Convolution::channels, stacks = &Convolution::features;
  if (loops.hasFeaturesInner())
    std::swap(planes, stacks);
  int64_t numStacks = (loops.*stacks).extent;
  int64_t numParts =
      result == Role::Filter ? divideCeil(numStacks, kBlockSide) : 1;
  auto runTask = [&](int64_t task, void *scratch) {
    int64_t first = task % numParts * kBlockSide;
    for (int64_t stack = first; stack < (numParts > 1 ? first + 1 : numStacks);
         stack += kBlockSide) {
      Convolution part = loops;
      Winograd block(part);
      block.points = {points[0], static_cast<char *>(scratch), points[2]};
      block.pointStrides = {pointStrides[0], kPointStride, pointStrides[2]};
      for (auto [axis, start] :
           {std::pair(stacks, stack), {planes, task / numParts * kBlockSide}}) {
        Loop &loop = part.*axis;
        loop.extent = std::min(loop.extent - start, kBlockSide);
        part.pixels[1] += start * loop.b;
        block.points[axis == &Convolution::channels ? 0 : 2] += start * kUnit;
      }
      if (result != Role::Filter)
        block.mapFilter();
      block.multiply(numTiles, stack == first, loops);
      if (result == Role::Filter)
        block.mapFilter();
      if (!block.isFinite)
        isFinite = false;
    }
  };
  launch(divideCeil((loops.*planes).extent, kBlockSide) * numParts,
         kNumPoints * kPointStride * kUnit, runTask);
}

bool Winograd::run() {
  int64_t k = loops.features.extent, c = loops.channels.extent;
  int64_t height = loops.getTileRows(), width = loops.getTileColumns();
  int64_t mostTiles = loops.getMostTiles();
  bool hasBlocks = loops.hasFilterInBlocks();
  int64_t numRows =
      std::min(std::max(mostTiles / width, kBandTileRows), height);
  int64_t numImages =
      std::clamp<int64_t>(mostTiles / width / height, 1, loops.batch.extent);

  int64_t numTiles = numImages * numRows * width;
  pointStrides = {numTiles * c + kGap, hasBlocks ? 0 : k * c + kGap,
                  numTiles * k + kGap};
  Temporary<float> memory(
      kNumPoints * (pointStrides[0] + pointStrides[1] + pointStrides[2]));
  if (!memory)
    return true;
  points[0] = reinterpret_cast<char *>(memory.data());
  for (int i : {0, 1})
    points[i + 1] = points[i] + kNumPoints * pointStrides[i] * kUnit;

  if (result != Role::Filter && !hasBlocks)
    mapFilter();
  for (int64_t image = 0; image < loops.batch.extent; image += numImages) {
    for (int64_t row = 0; row < height; row += numRows) {
      Chunk chunk = {image, std::min(numImages, loops.batch.extent - image),
                     row, std::min(numRows, height - row)};
      for (Role role : {Role::Image, Role::Output})
        if (role != result)
          map(role, chunk);
      if (hasBlocks)
        multiplyInBlocks(numTiles);
      else
        multiply(chunk.numImages * chunk.numRows * width,
                 result != Role::Filter || (!image && !row), loops);
      if (result != Role::Filter)
        map(result, chunk);
    }
  }
  if (result == Role::Filter && !hasBlocks)
    mapFilter();
  return isFinite;
}

static bool run(const Convolution &whole, int64_t count) {
  if (whole.channels.extent % kBandChannels ||
      whole.features.extent % kBandChannels || !whole.coversResult(count))
    return false;
  Pieces pieces(whole);
  double direct =
      9 * double(whole.batch.extent * whole.y.extent * whole.x.extent *
                 whole.channels.extent * whole.features.extent);
  if (pieces.estimateCost() >= direct)
    return false;

  char *result = whole.pixels[int(whole.result)];
  int64_t bytes = count * kUnit;
  int64_t numSums = whole.result == Role::Filter ? pieces.getNumSums() : 1;
  Temporary<char> sums((numSums - 1) * bytes);
  if (!sums)
    return true;
  if (whole.hasOverlappingBands())
    clear(result, bytes);
  std::atomic<bool> isFinite = true;
  auto runPiece = [&](int64_t index, void *) {
    Convolution piece = pieces.get(index);
    if (int64_t sum = index / (pieces.size() / numSums))
      piece.pixels[1] = sums + (sum - 1) * bytes + (piece.pixels[1] - result);
    if (!Winograd(piece).run())
      isFinite = false;
  };
  // The threads share each piece, if that keeps far more of them busy. A piece
  // makes a few launches, and so needs this much work for each thread.
  constexpr double kLeastSharedCost = 1 << 19;
  double numSharing =
      std::min<double>(Frame::current().getNumThreads(),
                       pieces.get(0).estimateCost() / kLeastSharedCost);
  if (numSharing < 4 * double(pieces.size()) && pieces.size() > 1)
    launch(pieces.size(), 0, runPiece);
  else
    for (int64_t index = 0; index < pieces.size(); ++index)
      runPiece(index, nullptr);

  if (numSums > 1) {
    Loops addition;
    addition.append({count, 0, kUnit, kUnit});
    addition.append({numSums - 1, 0, bytes, 0});
    addArray(AUTODIFF_FOR_PROCESSOR().f32, sums, result, addition,
             /*freshCount=*/-1);
  }
  return isFinite;
}

bool autodiff::runtime::convolveByWinograd(const char *a, const char *b,
                                           char *c, const Loops &loops,
                                           int64_t count) {
  if (loops.size() != 6 && loops.size() != 7)
    return false;
  char *operands[] = {const_cast<char *>(a), const_cast<char *>(b), c};
  constexpr Operand kStrides[] = {&Loop::a, &Loop::b, &Loop::c};
  // Which operand is the image, the filter and the output.
  std::array<int, 3> order = {0, 1, 2};
  do {
    Loops renamed = loops;
    for (Loop &loop : renamed)
      loop = {loop.extent, loop.*kStrides[order[0]], loop.*kStrides[order[1]],
              loop.*kStrides[order[2]]};
    Convolution convolution = {
        {operands[order[0]], operands[order[1]], operands[order[2]]},
        Role(std::ranges::find(order, 2) - order.begin())};
    // The maps subtract, so an infinity needs the direct sum.
    if (convolution.match(renamed))
      return run(convolution, count);
  } while (std::ranges::next_permutation(order).found);
  return false;
}
