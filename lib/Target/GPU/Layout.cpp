//===- Layout.cpp - Which thread runs which points of a nest --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Layout.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// With fewer threads than this, a GPU mostly waits for memory. Work is then
/// spread as thinly as it can be.
static constexpr int64_t busyThreads = 1 << 16;
/// A thread takes about this long for so many steps as a launch takes.
static constexpr int64_t fewSteps = 8;
/// How many steps of a long reduction a thread takes at once.
static constexpr int64_t unrolledSteps = 4;

/// The least power of two that is at least `value`, but at most `limit`.
static Index roundUp(ImplicitLocOpBuilder &builder, Index value,
                     int64_t limit) {
  if (std::optional<int64_t> constant = value.getConstant())
    return {builder, int64_t(llvm::PowerOf2Ceil(
                         std::clamp<int64_t>(*constant, 1, limit)))};
  Type i64 = builder.getI64Type();
  Value last = arith::IndexCastOp::create(
      builder, i64, (value.min(limit).max(1) * 2 - 1).getValue());
  Value zeros = math::CountLeadingZerosOp::create(builder, last);
  Value power = arith::ShRUIOp::create(
      builder, arith::ConstantIntOp::create(builder, i64, INT64_MIN), zeros);
  return {builder,
          arith::IndexCastOp::create(builder, builder.getIndexType(), power)
              .getResult()};
}

//===----------------------------------------------------------------------===//
// Axes
//===----------------------------------------------------------------------===//

Layout::Layout(NestOp nest, const StorePlans &plans)
    : nest(nest), isRoot(!nest->getParentOfType<NestOp>()) {
  SmallVector<StoreOp> scatters;
  nest.walk([&](StoreOp store) {
    auto found = plans.find(store);
    if (found == plans.end())
      return;
    if (found->second.reducer == nest)
      reductions.push_back(store);
    else if (!found->second.reducer && store->getParentOfType<NestOp>() == nest)
      scatters.push_back(store);
  });
  for (BlockArgument loop : nest.getInductionVars()) {
    Axis own;
    own.roles = llvm::map_to_vector(
        reductions, [&](StoreOp store) { return getRole(store, loop); });
    own.isScattered = llvm::any_of(scatters, [&](StoreOp store) {
      return getRole(store, loop) == Role::Scattered;
    });
    Axis *alike = llvm::find_if(axes, [&](const Axis &axis) {
      return axis.roles == own.roles && axis.isScattered == own.isScattered &&
             !llvm::is_contained(own.roles, Role::Broadcast);
    });
    (alike == axes.end() ? axes.emplace_back(own) : *alike)
        .loops.push_back(loop.getArgNumber());
  }
  if (axes.empty()) {
    axes.emplace_back();
    return;
  }

  // A reduction stays in registers for longest if its axes come last. Of two
  // reduced axes of a root, the last takes all steps, so it should be the one
  // that would need more blocks.
  auto isLast = [&](const Axis &axis) {
    return llvm::is_contained(axis.loops, nest.getNumLoops() - 1);
  };
  auto rank = [&](const Axis &axis) {
    double volume =
        estimateVolume(llvm::map_to_vector(axis.loops, [&](unsigned loop) {
          return nest.getStaticExtents()[loop];
        }));
    bool isReduced =
        llvm::any_of(axis.roles, [](Role role) { return role != Role::Kept; });
    return std::tuple(isReduced, axis.isScattered,
                      isLast(axis) ? volume / warpSize : volume,
                      ArrayRef(axis.loops).back());
  };
  llvm::sort(axes,
             [&](const Axis &a, const Axis &b) { return rank(a) < rank(b); });
  lastAxis = llvm::find_if(axes, isLast) - axes.begin();
}

bool Layout::endsOnce(unsigned position) const {
  auto roles = llvm::map_to_vector(
      axes, [&](const Axis &axis) { return axis.roles[position]; });
  ArrayRef<Role> rest =
      ArrayRef(roles).drop_while([](Role role) { return role == Role::Kept; });
  return rest.size() == 1 ||
         llvm::all_of(rest, [](Role role) { return role == Role::Reduced; });
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

int64_t kernel::chooseMaxVector(NestOp root) {
  int64_t narrowest = vectorBytes;
  size_t size = 1;
  root.walk([&](NestOp nest) {
    if (!nest.getNumLoops() || !isLeaf(nest))
      return;
    size = std::max(size, estimateCodeSize(nest));
    for (Access access : getAccesses(nest))
      if (llvm::is_contained(access.getIndices(),
                             nest.getInductionVars().back()))
        narrowest = std::min(
            narrowest, getElementBytes(access.getType().getElementType()));
  });
  // Eight points at once already take many registers.
  return std::clamp<int64_t>(llvm::bit_floor(CostModel::maxClusterSize / size),
                             1, vectorBytes / std::max<int64_t>(narrowest, 2));
}

/// A vector pays if its accesses are adjacent and aligned. LLVM then merges
/// them into one.
int64_t Layout::chooseVector(int64_t limit, int64_t minVolume) {
  if (!nest.getNumLoops() || !isSimple(nest) ||
      llvm::is_contained(axes[lastAxis].roles, Role::Broadcast) ||
      llvm::any_of(axes, [](const Axis &axis) { return axis.isScattered; }))
    return 1;
  int64_t extent = nest.getStaticExtents().back();
  Value last = nest.getInductionVars().back();
  Variations variations(nest, last);
  auto isAdjacent = [&](Access access) {
    for (auto [axis, index] : llvm::enumerate(access.getIndices()))
      if (variations[index] &&
          (index != last ||
           getStaticVolume(access.getType().getShape().drop_front(axis + 1)) !=
               1))
        return false;
    return true;
  };
  if (ShapedType::isDynamic(extent) ||
      !llvm::all_of(getAccesses(nest), isAdjacent))
    return 1;
  double volume = estimateVolume(nest.getStaticExtents());
  while (limit > 1 && (extent % limit || volume < double(limit * minVolume)))
    limit /= 2;
  return limit;
}

//===----------------------------------------------------------------------===//
// Threads and blocks
//===----------------------------------------------------------------------===//

void Layout::divideAmongThreads(ImplicitLocOpBuilder &builder, Index width,
                                Index teamSize, int64_t maxVector) {
  vector =
      chooseVector(maxVector, isRoot ? busyThreads / 2
                                     : width.getConstant().value_or(warpSize));
  Extents extents = nest.getExtents();
  for (Axis &axis : axes) {
    Index extent(builder, 1);
    for (unsigned loop : axis.loops)
      extent = extent * Index(builder, extents[loop]).max(0);
    axis.extent = &axis == &axes[lastAxis] ? extent / vector : extent;
  }

  // The last axis gets adjacent lanes, so that their accesses coalesce. A small
  // reduction down columns takes one cache line's worth, and leaves more
  // threads to the reduced axis. A very short axis would waste lanes.
  Axis &last = axes[lastAxis];
  int64_t maxLanes = warpSize;
  if (isRoot && !reductions.empty() && !last.isScattered &&
      llvm::all_of(last.roles, [](Role role) { return role == Role::Kept; }) &&
      estimateVolume(nest.getStaticExtents()) <= 16 * busyThreads)
    maxLanes = warpSize / 4;
  if (!isRoot && axes.size() > 1 &&
      getConstantIntValue(last.extent).value_or(warpSize) < 4)
    maxLanes = 1;

  Index left = width / teamSize;
  auto take = [&](Axis &axis, int64_t limit) {
    Index count = roundUp(builder, {builder, axis.extent}, limit).min(left);
    left = left / count;
    axis.numThreads = count;
  };
  if (axes.size() > 1)
    take(last, maxLanes);
  else
    last.numThreads = builder.getIndexAttr(1);
  for (Axis &axis : llvm::reverse(axes))
    if (&axis != &last)
      take(axis, maxBlockSize);
  last.numThreads = left * last.numThreads;

  last.stride = teamSize;
  Index stride = teamSize * last.numThreads;
  for (Axis &axis : llvm::reverse(axes)) {
    axis.numBlocks = builder.getIndexAttr(1);
    axis.numSteps = Index(builder, axis.extent).ceilDiv(axis.numThreads).max(1);
    if (&axis == &last)
      continue;
    axis.stride = stride;
    stride = stride * axis.numThreads;
  }
}

void Layout::divideAmongBlocks(ImplicitLocOpBuilder &builder, int64_t maxBlocks,
                               bool maySplit) {
  Index others(builder, 1);
  for (Axis &axis : llvm::drop_end(axes)) {
    std::swap(axis.numBlocks, axis.numSteps);
    others = others * axis.numBlocks;
  }
  Axis &axis = axes.back();
  Index tiles(builder, axis.numSteps), one(builder, 1);
  Index share = (Index(builder, maxBlocks) / others).max(1);
  Index blocks = tiles;
  if (!isLeaf(nest)) {
    blocks = share.min(tiles);
  } else if (!reductions.empty()) {
    // Dividing a reduction costs a second launch.
    Value isWorthIt = buildAnd(builder, tiles.gt(fewSteps), share.ge(4));
    blocks = maySplit ? share.min(tiles / 2).where(isWorthIt, 1) : one;
    // Steps that are unrolled wait for memory together. Fewer threads then keep
    // it as busy, and have fewer totals to combine.
    int64_t known = blocks.getConstant().value_or(1);
    if (known % unrolledSteps == 0 &&
        !llvm::is_contained(axis.roles, Role::Broadcast) &&
        (tiles % (known * unrolledSteps)).is(0) &&
        estimateCodeSize(nest) * vector <= CostModel::maxClusterSize) {
      axis.unrolled = unrolledSteps;
      blocks = blocks / unrolledSteps;
    }
  } else if (axis.isScattered) {
    axis.hasRuns = &axis != &axes[lastAxis];
    Index run = axis.hasRuns ? (tiles / share).max(1).min(fewSteps) : one;
    blocks = tiles.ceilDiv(run).min(share * maxBlocks);
  }
  Index steps = tiles.ceilDiv(blocks);
  axis.numSteps = blocks.getFoldResult() == tiles.getFoldResult() ? one : steps;
  axis.numBlocks = blocks.is(1) ? one : tiles.ceilDiv(axis.numSteps);
}

//===----------------------------------------------------------------------===//
// Teams
//===----------------------------------------------------------------------===//

/// The points of `nest`, as far as the host can tell before `root` runs.
static Index countPoints(ImplicitLocOpBuilder &host, NestOp root, NestOp nest) {
  Index count(host, 1);
  for (OpFoldResult extent : nest.getExtents()) {
    auto value = dyn_cast<Value>(extent);
    if (!value || isDefinedOutside(root, value))
      count = count * Index(host, extent).max(1);
    else
      count = count * (getSparseRow(nest) ? 4 * CostModel::typicalRow
                                          : CostModel::typicalExtent);
  }
  return count;
}

/// The most points that a nest inside `nest` has, counting their inner nests.
static Index countInnerPoints(ImplicitLocOpBuilder &host, NestOp root,
                              NestOp nest) {
  Index most(host, 1);
  nest.getBody()->walk<WalkOrder::PreOrder>([&](NestOp inner) {
    most = most.max(countPoints(host, root, inner) *
                    countInnerPoints(host, root, inner));
    return WalkResult::skip();
  });
  return most;
}

/// Each thread of a team gets a few points of the longest inner nest, or just
/// one if there are too few rows to keep `numThreads` threads busy.
static Index chooseTeamSize(ImplicitLocOpBuilder &host, NestOp root,
                            NestOp nest, Index numThreads) {
  Index points = countInnerPoints(host, root, nest);
  Index spare = numThreads / countPoints(host, root, nest);
  return roundUp(host, points.ceilDiv(fewSteps), usualBlockSize)
      .max(roundUp(host, points.min(spare), maxBlockSize));
}

Teams::Teams(ImplicitLocOpBuilder &host, NestOp root) {
  // Small blocks spread little work over more multiprocessors.
  auto chooseBlockSize = [](double numThreads, int64_t least) {
    return std::clamp<int64_t>(
        llvm::PowerOf2Ceil(uint64_t(std::min(numThreads / 128, 1e6))), least,
        usualBlockSize);
  };
  double rows = estimateVolume(root.getStaticExtents());
  if (!getStaticVolume(root.getStaticExtents()))
    rows = busyThreads;
  if (isLeaf(root)) {
    blockSize = isSimple(root) ? chooseBlockSize(128 * rows, warpSize)
                               : chooseBlockSize(rows, warpSize);
    sizes[root] = {host.getIndexAttr(1)};
    return;
  }

  Index size = chooseTeamSize(host, root, root, {host, busyThreads});
  if (std::optional<int64_t> known = size.getConstant()) {
    blockSize = *known > warpSize
                    ? *known
                    : chooseBlockSize(rows * double(*known), warpSize);
    sizes[root] = {size, *known};
  } else {
    blockSize = usualBlockSize;
    constexpr int64_t least = warpSize / 4;
    sizes[root] = {
        Index(host, blockSize)
            .where(size.gt(2 * warpSize), size.max(least).min(warpSize)),
        least};
  }
  root.getBody()->walk<WalkOrder::PreOrder>([&](NestOp nest) {
    if (isLeaf(nest)) {
      sizes[nest] = {host.getIndexAttr(1)};
      return;
    }
    TeamSize outer = sizes.at(nest->getParentOfType<NestOp>());
    Index width(host, outer.actual);
    Index own = chooseTeamSize(host, root, nest, width).min(width);
    own = width.where(own.gt(warpSize), own);
    if (!own.getConstant())
      own = own.max(std::min(outer.least, warpSize));
    sizes[nest] = {own,
                   own.getConstant().value_or(std::min(outer.least, warpSize))};
  });
}
