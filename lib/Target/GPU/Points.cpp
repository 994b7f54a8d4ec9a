//===- Points.cpp - Distributing a nest's iterations over threads ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A nest without inner nests is distributed over the whole grid: each warp
// takes a range of iterations, with its lanes along the last loop. In a nest
// with inner nests, each iteration goes to one block. All threads of the block
// execute the body uniformly, and divide the iterations of each inner nest
// among them.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Target.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// This many blocks fill a large GPU twice over.
static constexpr int64_t maxBlocks = 2048;
/// The fewest iterations for each thread, if it accumulates in registers.
static constexpr int64_t minRun = 8;

namespace {
/// The order in which a warp visits a nest's iterations. The `inner` loops are
/// those along which a contended store may keep its element. If there are any,
/// and a contended store moves along the last loop, that loop is tiled across
/// the lanes and the `inner` loops run within each tile.
struct IterationOrder {
  explicit IterationOrder(NestOp nest, const DenseSet<Operation *> &contended);

  /// The extents of the loops in this order, outermost first.
  Extents getBox(ImplicitLocOpBuilder &builder) const;

  NestOp nest;
  SmallVector<unsigned> outer, inner;
  /// The tile width, or 0 if the last loop is not tiled and ends `inner`.
  int64_t tile = 0;
};

/// A block's private copy of `whole`, in which it accumulates its
/// contributions.
struct Partial {
  Value whole;
  AtomicRMWKind kind;
  /// Where a block's copy is.
  Value memory = nullptr, offset = nullptr;
};
using Partials = llvm::MapVector<Operation *, Partial>;

class Distributor {
public:
  Distributor(NestOp root, int64_t numThreads)
      : root(root), kernel(root, numThreads), builder(kernel.builder),
        maxSharedBytes(Target::get(root).sharedMemoryBytes * 5 / 6) {}

  LogicalResult launch(SymbolTable &module);

  /// The combining stores whose element other threads may also update.
  DenseSet<Operation *> contended;
  Partials partials;

private:
  void distribute(NestOp nest, Index warp, OpFoldResult run);
  void runOrderedLoops(NestOp nest, ArrayRef<unsigned> loops);
  void makeAtomic(StoreOp store);
  void runUniformly(Block &block);
  void placeBuffers(Index numBlocks);
  void forEachElement(const Partial &partial,
                      function_ref<void(Value own, Index index)> buildBody);

  NestOp root;
  Kernel kernel;
  ImplicitLocOpBuilder &builder;
  /// The shared memory for buffers. The rest is kept for combining sums.
  int64_t maxSharedBytes;
  SmallVector<Value> scratch;
};
} // namespace

IterationOrder::IterationOrder(NestOp nest,
                               const DenseSet<Operation *> &contended)
    : nest(nest) {
  llvm::SmallBitVector stays(nest.getNumLoops());
  for (auto [loop, inductionVar] : llvm::enumerate(nest.getInductionVars())) {
    Variations variations(nest, inductionVar);
    nest.walk([&, loop = loop](StoreOp store) {
      Variation::Kind kind = variations[store.getIndices()[0]].kind;
      if (contended.contains(store) && kind != Variation::Constant)
        stays.set(loop);
    });
  }
  auto loops =
      llvm::filter_to_vector(llvm::seq(nest.getNumLoops()), [&](unsigned loop) {
        return !llvm::is_contained(nest.getOrdered(), loop);
      });
  if (loops.empty())
    return;
  unsigned last = loops.pop_back_val();
  for (unsigned loop : loops)
    (stays[loop] ? inner : outer).push_back(loop);
  // If no contended store moves along the last loop, tiling gains nothing, and
  // the warp simply follows that loop.
  bool moves = false;
  Variations variations(nest, nest.getInductionVars()[last]);
  nest.walk([&](StoreOp store) {
    moves |= contended.contains(store) && variations[store.getIndices()[0]];
  });
  int64_t extent = nest.getStaticExtents()[last];
  if (moves && !inner.empty())
    tile = ShapedType::isDynamic(extent)
               ? warpSize
               : std::min<int64_t>(warpSize, llvm::PowerOf2Ceil(extent));
  (tile ? outer : inner).push_back(last);
}

Extents IterationOrder::getBox(ImplicitLocOpBuilder &builder) const {
  Extents extents = NestOp(nest).getExtents(), box;
  for (unsigned loop : llvm::concat<const unsigned>(outer, inner))
    box.push_back(Index(builder, extents[loop]).max(0));
  if (tile) {
    box[outer.size() - 1] = Index(builder, box[outer.size() - 1]).ceilDiv(tile);
    box.push_back(builder.getIndexAttr(tile));
  }
  return box;
}

void Distributor::makeAtomic(StoreOp store) {
  ImplicitLocOpBuilder here(store.getLoc(), store);
  buildAtomic(here, store.getKind(), store.getValue(), store.getDest(),
              store.getIndices()[0]);
  contended.erase(store);
  store.erase();
}

/// Builds `loops` as sequential loops at the insertion point, and moves the
/// body of `nest` into them.
void Distributor::runOrderedLoops(NestOp nest, ArrayRef<unsigned> loops) {
  if (loops.empty())
    return builder.getBlock()->getOperations().splice(
        builder.getInsertionPoint(), nest.getBody()->getOperations());
  kernel.loop({builder, 0}, {builder, nest.getExtents()[loops.front()]}, 1,
              [&](Index index) {
                nest.getInductionVars()[loops.front()].replaceAllUsesWith(
                    index.getValue());
                runOrderedLoops(nest, loops.drop_front());
              });
}

/// Builds the code in which `warp` executes its range of `run` iterations of
/// `nest`, and leaves the nest empty.
void Distributor::distribute(NestOp nest, Index warp, OpFoldResult run) {
  IterationOrder order(nest, contended);
  std::vector<Combiner> combiners;
  nest.walk([&](StoreOp store) {
    Operation *loop = store->getParentOfType<LoopLikeOpInterface>();
    if (!contended.contains(store))
      return;
    if (!nest.getOrdered().empty() || (loop && nest->isAncestor(loop)))
      return makeAtomic(store);
    contended.erase(store);
    // Lanes a tile apart share an element. If the store does not move along the
    // tiled loop, adjacent lanes do.
    bool isTiled =
        order.tile &&
        Variations(
            nest,
            nest.getInductionVars()[order.outer.back()])[store.getIndices()[0]];
    combiners.emplace_back(kernel, store, isTiled ? order.tile : 1);
  });

  Extents box = order.getBox(builder);
  Index count = product(builder, box), begin = warp * run,
        lane = kernel.getThread() % warpSize;
  kernel.loop(begin, (begin + run).min(count), warpSize, [&](Index first) {
    Index number = first + lane;
    SmallVector<Value> place = unravel(builder, number, box);
    Value exists = number.lt(count);
    if (order.tile) {
      Value &column = place[order.outer.size() - 1];
      column = (Index(builder, column) * order.tile + place.back()).getValue();
      exists = arith::AndIOp::create(
          builder, exists,
          Index(builder, column).lt(nest.getExtents()[order.outer.back()]));
    }
    for (auto [loop, index] :
         llvm::zip(llvm::concat<unsigned>(order.outer, order.inner), place))
      nest.getInductionVars()[loop].replaceAllUsesWith(index);
    kernel.when(exists, [&] {
      if (nest == root) {
        Index point(builder, 0);
        for (auto [loop, extent] : llvm::enumerate(nest.getExtents()))
          if (size_t at = llvm::find(order.outer, loop) - order.outer.begin();
              at < order.outer.size())
            point = point * extent + place[at];
          else if (llvm::is_contained(order.inner, loop))
            point = point * extent + place[at + (llvm::find(order.inner, loop) -
                                                 order.inner.begin())];
        kernel.setPoint(point);
      }
      SmallVector<unsigned> ordered(nest.getOrdered());
      llvm::sort(ordered);
      runOrderedLoops(nest, ordered);
    });
    for (Combiner &combiner : combiners)
      combiner.takeTerm();
  });
  for (auto [position, combiner] : llvm::enumerate(combiners))
    if (nest == root && kernel.numThreads > warpSize &&
        int64_t(position) < maxSharedBytes / Combiner::maxSharedBytes)
      combiner.flushBlock();
    else
      combiner.flush();
}

/// The number of iterations for each of `numWarps` warps, as a multiple of the
/// warp size.
static Index getRun(Index count, Index::Operand numWarps) {
  return count.ceilDiv(numWarps).ceilDiv(warpSize).max(1) * warpSize;
}

/// Makes all threads of a GPU block execute `block` uniformly. Leaf nests are
/// distributed over the threads, and thread 0 runs the other stores. Each of
/// those is enclosed in barriers.
void Distributor::runUniformly(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto nest = dyn_cast<NestOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    if (!store && !(nest && isLeaf(nest))) {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          runUniformly(inner);
      continue;
    }
    builder.setInsertionPoint(&op);
    if (!isa_and_present<gpu::BarrierOp>(op.getPrevNode()))
      gpu::BarrierOp::create(builder);
    builder.setInsertionPoint(gpu::BarrierOp::create(builder));
    if (nest) {
      Index count =
          product(builder, IterationOrder(nest, contended).getBox(builder));
      distribute(nest, kernel.getThread() / warpSize,
                 getRun(count, kernel.numThreads / warpSize));
      nest.erase();
      continue;
    }
    kernel.when(kernel.getThread().eq(0),
                [&] { store->moveBefore(&*builder.getInsertionPoint()); });
    if (contended.contains(store))
      makeAtomic(store);
  }
}

/// Gives each block its own copy of the buffers that the nest allocates. They
/// go in shared memory while they fit, and otherwise in global memory.
void Distributor::placeBuffers(Index numBlocks) {
  root.walk([](ReleaseOp release) { release.erase(); });
  int64_t sharedBytes = 0;
  root.walk([&](AllocOp alloc) {
    ImplicitLocOpBuilder here(alloc.getLoc(), alloc);
    Type type = alloc.getType().getElementType();
    Extents shape = getExtents(kernel.host, alloc);
    Index size = product(kernel.host, shape);
    int64_t count = std::min(size.getConstant().value_or(maxSharedBytes + 1),
                             maxSharedBytes + 1);
    int64_t bytes = llvm::alignTo(count * getElementBytes(type), 16);
    Value memory, offset;
    if (sharedBytes + bytes <= maxSharedBytes) {
      sharedBytes += bytes;
      memory = kernel.allocateShared(std::max<int64_t>(count, 1), type);
    } else {
      memory = scratch.emplace_back(AllocOp::create(
          kernel.host, MemRefType::get(ShapedType::kDynamic, type),
          (size * numBlocks).getValue(), /*fill=*/Value(), /*device=*/true));
      offset = (kernel.getBlock() * size).getValue();
    }
    if (auto *found = partials.find(alloc); found != partials.end())
      std::tie(found->second.memory, found->second.offset) =
          std::pair(memory, offset);
    alloc.replaceAllUsesWith(
        buildView(here, alloc.getLoc(), memory, shape, type, offset));
    alloc.erase();
  });
}

void Distributor::forEachElement(const Partial &partial,
                                 function_ref<void(Value, Index)> buildBody) {
  Index size = product(kernel.host, getExtents(kernel.host, partial.whole));
  Value own = buildView(builder, builder.getLoc(), partial.memory, {size},
                        Type(), partial.offset);
  kernel.loop(kernel.getThread(), size, kernel.numThreads,
              [&](Index index) { buildBody(own, index); });
}

LogicalResult Distributor::launch(SymbolTable &module) {
  ImplicitLocOpBuilder &host = kernel.host;
  int64_t numWarps = kernel.numThreads / warpSize;
  Index numBlocks(host, 0);
  if (isLeaf(root)) {
    Index count = product(host, IterationOrder(root, contended).getBox(host));
    Index run = getRun(count, maxBlocks * numWarps)
                    .max(contended.empty() ? 0 : minRun * warpSize);
    numBlocks = count.ceilDiv(run * numWarps);
    distribute(root,
               kernel.getBlock() * numWarps + kernel.getThread() / warpSize,
               run);
  } else {
    Extents box = root.getExtents();
    Index count = product(host, box);
    numBlocks = count
                    .min(root.getOrdered().empty()
                             ? maxBlocks * blockSize / kernel.numThreads
                             : 1)
                    .max(0);
    placeBuffers(numBlocks);
    for (const Partial &partial : llvm::make_second_range(partials))
      forEachElement(partial, [&](Value own, Index index) {
        Value identity = buildIdentity(builder, builder.getLoc(), partial.kind,
                                       getElementTypeOrSelf(own));
        memref::StoreOp::create(builder, identity, own, index.getValue());
      });
    kernel.loop(kernel.getBlock(), count, numBlocks.max(1), [&](Index point) {
      kernel.setPoint(point);
      for (auto [inductionVar, index] : llvm::zip_equal(
               root.getInductionVars(), unravel(builder, point, box)))
        inductionVar.replaceAllUsesWith(index);
      runOrderedLoops(root, {});
      runUniformly(*builder.getBlock());
    });
    for (const Partial &partial : llvm::make_second_range(partials)) {
      Value whole = buildView(host, host.getLoc(), partial.whole,
                              {product(host, getExtents(host, partial.whole))});
      forEachElement(partial, [&](Value own, Index index) {
        buildAtomic(builder, partial.kind,
                    memref::LoadOp::create(builder, own, index.getValue()),
                    whole, index.getValue());
      });
    }
  }
  if (failed(kernel.launch(numBlocks, module)))
    return failure();
  host.setInsertionPoint(root);
  for (Value memory : scratch)
    ReleaseOp::create(host, memory);
  root.erase();
  return success();
}

static LogicalResult checkRunsOnDevice(NestOp root, Operation *op) {
  auto isOutside = [&](Value value) { return isDefinedOutside(root, value); };
  auto alloc = dyn_cast<AllocOp>(op);
  if (alloc
          ? llvm::all_of(alloc.getSizes(), isOutside)
          : isa<NestOp, CheckOp, ReleaseOp, SparseRowOp, memref::StoreOp>(op) ||
                Access::get(op) || isMemoryEffectFree(op) ||
                op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
    return success();
  return op->emitOpError("cannot run in a GPU kernel");
}

/// Whether no two concurrent iterations of the nests around `store`, up to
/// `root`, write the same element. Blocks do not share what `root` allocates.
static bool isUncontended(NestOp root, StoreOp store) {
  for (auto nest = store->getParentOfType<NestOp>(); nest;
       nest = nest->getParentOfType<NestOp>()) {
    bool isDistributed =
        isLeaf(nest) ||
        (nest == root && isDefinedOutside(root, store.getDest()));
    for (auto [loop, inductionVar] : llvm::enumerate(nest.getInductionVars()))
      if (isDistributed && !llvm::is_contained(nest.getOrdered(), loop) &&
          !llvm::is_contained(store.getIndices(), inductionVar))
        return false;
  }
  return true;
}

/// Gives each block a private copy of each buffer that all iterations of `root`
/// accumulate into.
static Partials takePartials(NestOp root) {
  Partials partials;
  if (isLeaf(root) || !root.getOrdered().empty())
    return partials;
  auto isInnerLoop = [&](Value index) {
    if (auto broadcast = index.getDefiningOp<BroadcastIndexOp>())
      index = broadcast->getOperand(0);
    Operation *owner = index.getParentRegion()->getParentOp();
    return isa<BlockArgument>(index) && isa<NestOp>(owner) &&
           root->isProperAncestor(owner);
  };
  root.walk([&](StoreOp store) {
    auto whole = store.getDest();
    auto isAlike = [&](Operation *user) {
      auto other = dyn_cast<StoreOp>(user);
      return !root->isAncestor(user) ||
             (other && other.getKind() == store.getKind() &&
              llvm::all_of_zip(other.getIndices(), whole.getType().getShape(),
                               [&](Value index, int64_t extent) {
                                 return extent == 1 || isInnerLoop(index);
                               }));
    };
    if (store.getKind() == AtomicRMWKind::assign ||
        !isDefinedOutside(root, whole) ||
        !llvm::all_of(whole.getUsers(), isAlike))
      return;
    OpBuilder outside(root), inside(root.getRegion());
    auto own = AllocOp::create(inside, root.getLoc(), whole.getType(),
                               getDynamicSizes(outside, whole, whole.getType()),
                               /*fill=*/Value());
    partials.insert({own, {whole, store.getKind()}});
    replaceAllUsesInRegionWith(whole, own, root.getRegion());
  });
  return partials;
}

/// Chooses a block size that the longest leaf nest can keep busy.
static int64_t chooseNumThreads(NestOp root) {
  int64_t longest = 0;
  root.walk([&](NestOp nest) {
    if (isLeaf(nest))
      longest = std::max(
          longest,
          getSparseRow(nest)
              ? warpSize
              : getStaticVolume(nest.getStaticExtents()).value_or(INT32_MAX));
  });
  return std::clamp<int64_t>(
      llvm::PowerOf2Ceil(isLeaf(root) ? longest : longest / 4), warpSize,
      blockSize);
}

LogicalResult kernel::launchNest(NestOp root, SymbolTable &module) {
  replaceAssertions(root);
  if (root.walk([&](Operation *op) {
            return WalkResult(checkRunsOnDevice(root, op));
          })
          .wasInterrupted())
    return failure();
  collapseLoops(root);
  root.walk([&](StoreOp store) {
    if (store.getKind() == AtomicRMWKind::assign ||
        hasAtomic(store.getKind(), store.getValue().getType()))
      return;
    // This type has no atomic update, so order the loops that revisit an
    // element. One thread then makes all of that element's updates.
    for (auto nest = store->getParentOfType<NestOp>(); nest;
         nest = nest->getParentOfType<NestOp>())
      if (isLeaf(nest) ||
          (nest == root && isDefinedOutside(root, store.getDest())))
        nest.setOrdered(llvm::filter_to_vector(
            llvm::seq<int64_t>(nest.getNumLoops()), [&](int64_t loop) {
              return llvm::is_contained(nest.getOrdered(), loop) ||
                     !llvm::is_contained(store.getIndices(),
                                         nest.getInductionVars()[loop]);
            }));
  });
  Partials partials = takePartials(root);
  DenseSet<Operation *> contended;
  root.walk([&](StoreOp store) {
    if (store.getKind() != AtomicRMWKind::assign && !isUncontended(root, store))
      contended.insert(store);
  });
  flattenAccesses(root);
  Distributor distributor(root, chooseNumThreads(root));
  distributor.contended = std::move(contended);
  distributor.partials = std::move(partials);
  return distributor.launch(module);
}
