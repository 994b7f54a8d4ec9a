//===- Distribution.cpp - From a root nest to its launch ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A reduction that several blocks share takes two stages, which makes its
// result repeatable: each block or team writes a partial result, and a second
// nest combines those.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "Sweep.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

static constexpr StringLiteral finalAttrName = "ad_kernel.final";

/// The threads that fill a large GPU. Where each team has a buffer of partial
/// results, a quarter of them must do.
static constexpr int64_t maxThreads = 1 << 18;

namespace {
/// A team's private copy of `whole`, in which it accumulates over its rows.
struct TeamCopy {
  Value whole;
  AtomicRMWKind kind;
  AllocOp own;
  /// These run before the first row and after the last.
  NestOp fill, publish;
};

/// What must follow a launch.
struct Leftovers {
  ImplicitLocOpBuilder builder;
  /// These combine partial results.
  SmallVector<NestOp> nests = {};
  SmallVector<Value> temporaries = {};
};

/// Builds the part of a kernel that runs one root nest.
class Launcher {
public:
  Launcher(NestOp root, Kernel &kernel, Teams &teams, Leftovers &leftovers)
      : root(root), kernel(kernel), host(kernel.host), teams(teams),
        after(leftovers.builder), finals(leftovers.nests),
        temporaries(leftovers.temporaries) {}

  /// Builds the code for the blocks from `firstBlock` on, and returns how many
  /// it needs.
  Index build(Index firstBlock, bool isAlone);

private:
  Value allocate(ArrayRef<OpFoldResult> shape, Type elementType);
  void makeTeamCopies();
  void publish(TeamCopy &copy, Index numTeams);
  Value splitReduction(const Layout &layout, unsigned position);
  void addLayout(NestOp nest, ImplicitLocOpBuilder &builder);
  void plan();

  NestOp root;
  Kernel &kernel;
  ImplicitLocOpBuilder &host;
  Teams &teams;
  ImplicitLocOpBuilder &after;
  SmallVector<NestOp> &finals;
  SmallVector<Value> &temporaries;

  SmallVector<TeamCopy> copies;
  StorePlans plans;
  Layouts layouts;
  int64_t maxVector = 1;
  Value hasPoints;
};
} // namespace

Value Launcher::allocate(ArrayRef<OpFoldResult> shape, Type elementType) {
  auto [staticShape, sizes] = decomposeMixedValues(shape);
  return AllocOp::create(host, MemRefType::get(staticShape, elementType), sizes,
                         /*fill=*/Value(), /*device=*/true);
}

//===----------------------------------------------------------------------===//
// Sums down the columns of rows
//===----------------------------------------------------------------------===//

/// Gives each team a copy of each buffer that all rows accumulate into, along
/// their inner loops.
void Launcher::makeTeamCopies() {
  auto isInnerLoop = [&](Value index) {
    if (auto broadcast = index.getDefiningOp<BroadcastIndexOp>())
      index = broadcast.getIndex();
    Operation *owner = index.getParentRegion()->getParentOp();
    return isa<BlockArgument>(index) && isa<NestOp>(owner) &&
           root->isProperAncestor(owner);
  };
  SmallVector<StoreOp> stores;
  root.walk([&](StoreOp store) { stores.push_back(store); });
  for (StoreOp store : stores) {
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
        llvm::none_of(store.getIndices(), isInnerLoop) ||
        !llvm::all_of(whole.getUsers(), isAlike))
      continue;
    auto inside =
        ImplicitLocOpBuilder::atBlockBegin(root.getLoc(), root.getBody());
    auto own = AllocOp::create(inside, whole.getType(),
                               getDynamicSizes(host, whole, whole.getType()),
                               /*fill=*/Value());
    replaceAllUsesInRegionWith(whole, own, root.getRegion());
    NestOp fill = buildNest(inside, root.getLoc(), getExtents(host, whole),
                            /*inits=*/{}, [&](ValueRange element, ValueRange) {
                              Value identity = buildIdentity(
                                  inside, root.getLoc(), store.getKind(),
                                  getElementTypeOrSelf(whole));
                              StoreOp::create(inside, AtomicRMWKind::assign,
                                              identity, own, element);
                            });
    copies.push_back({whole, store.getKind(), own, fill, nullptr});
  }
}

/// Makes each team write its copy to global memory, and adds up those later.
void Launcher::publish(TeamCopy &copy, Index numTeams) {
  Extents shape = getExtents(host, copy.whole), stacked = {numTeams};
  llvm::append_range(stacked, shape);
  Value all = allocate(stacked, getElementTypeOrSelf(copy.whole));
  OpFoldResult teamSize = teams.sizes.at(root).actual;
  Value number =
      ((kernel.getBlock() * kernel.numThreads + kernel.getThread()) / teamSize)
          .getValue();
  auto inside = ImplicitLocOpBuilder::atBlockEnd(root.getLoc(), root.getBody());
  copy.publish = buildNest(
      inside, root.getLoc(), shape, /*inits=*/{},
      [&](ValueRange element, ValueRange) {
        SmallVector<Value> place = {number};
        llvm::append_range(place, element);
        StoreOp::create(inside, AtomicRMWKind::assign,
                        memref::LoadOp::create(inside, copy.own, element), all,
                        place);
      });
  finals.push_back(buildNest(after, root.getLoc(), stacked, /*inits=*/{},
                             [&](ValueRange place, ValueRange) {
                               StoreOp::create(
                                   after, copy.kind,
                                   memref::LoadOp::create(after, all, place),
                                   copy.whole, place.drop_front());
                             }));
  temporaries.push_back(all);
}

//===----------------------------------------------------------------------===//
// Reductions that span blocks
//===----------------------------------------------------------------------===//

/// The first block of a reduction updates its buffer. This allocates memory for
/// the totals of the others, and builds the nest that adds them. It returns
/// null if there are no others.
Value Launcher::splitReduction(const Layout &layout, unsigned position) {
  StoreOp store = layout.reductions[position];
  Index numParts(host, 1);
  for (const Axis &axis : layout.axes)
    numParts =
        (numParts * axis.numBlocks)
            .where(buildIsReduced(host, layout, axis, position), numParts);
  if (numParts.is(1) || plans.at(store).isExclusive)
    return nullptr;

  SmallVector<unsigned> kept = getPartialIndices(root, store);
  Extents shape = {(numParts - 1).where(hasPoints, 0)};
  for (unsigned axis : kept) {
    Value index = store.getIndices()[axis];
    auto broadcast = index.getDefiningOp<BroadcastIndexOp>();
    shape.push_back(
        broadcast
            ? OpFoldResult(broadcast.getTo())
            : root.getExtents()[cast<BlockArgument>(index).getArgNumber()]);
    shape.back() = Index(host, shape.back()).max(0);
  }
  Value partial = allocate(shape, store.getValue().getType());
  auto buildBody = [&](ValueRange place, ValueRange) {
    SmallVector<Value> element;
    const unsigned *next = kept.begin();
    for (auto [axis, index] : llvm::enumerate(store.getIndices()))
      element.push_back(next != kept.end() && *next == axis
                            ? place[++next - kept.begin()]
                            : Index(after, index).getValue());
    StoreOp::create(after, store.getKind(),
                    memref::LoadOp::create(after, partial, place),
                    store.getDest(), element);
  };
  finals.push_back(
      buildNest(after, root.getLoc(), shape, /*inits=*/{}, buildBody));
  markFinal(finals.back());
  temporaries.push_back(partial);
  return partial;
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

void Launcher::addLayout(NestOp nest, ImplicitLocOpBuilder &builder) {
  auto outer = nest->getParentOfType<NestOp>();
  TeamSize team = teams.sizes.try_emplace(nest, TeamSize{host.getIndexAttr(1)})
                      .first->second;
  Index width = outer ? Index(builder, teams.sizes.at(outer).actual)
                      : Index(builder, kernel.numThreads);
  layouts.try_emplace(nest, nest, plans)
      .first->second.divideAmongThreads(builder, width, {builder, team.actual},
                                        maxVector);
}

void Launcher::plan() {
  if (!isLeaf(root) && root.getNumLoops())
    makeTeamCopies();
  plans = planStores(root);
  SmallVector<StoreOp> stores;
  root.walk([&](StoreOp store) {
    if (plans.contains(store))
      stores.push_back(store);
  });
  for (StoreOp store : stores) {
    StorePlan &own = plans[store];
    if (own.reducer && own.reducer != root) {
      Layout layout(own.reducer, plans);
      if (!layout.endsOnce(llvm::find(layout.reductions, store) -
                           layout.reductions.begin()))
        continue;
    }
    takeOverFill(store, own);
  }
  // Collapsed indices may exceed their axes, which only flat accesses allow.
  if (isLeaf(root) && llvm::all_of(stores, [&](StoreOp store) {
        return plans[store].reducer ? getPartialIndices(root, store).empty()
                                    : !plans[store].isExclusive;
      }))
    collapseLoops(root);
  maxVector = chooseMaxVector(root);
  root.walk([&](NestOp nest) {
    // The kernel lays out inner nests, or it would need too many arguments.
    ImplicitLocOpBuilder here(nest.getLoc(), nest);
    bool isKnown = llvm::all_of(nest.getDynamicExtents(), [&](Value extent) {
      return isDefinedOutside(root, extent);
    });
    addLayout(nest, nest == root ? host : isKnown ? kernel.builder : here);
  });
}

Index Launcher::build(Index firstBlock, bool isAlone) {
  plan();
  Layout &layout = layouts.find(root)->second;
  layout.divideAmongBlocks(
      host, maxThreads / (copies.empty() ? 1 : 4) / kernel.numThreads,
      /*maySplit=*/!root->hasAttr(finalAttrName));
  Index numBlocks(host, 1);
  for (const Axis &axis : layout.axes) {
    hasPoints = buildAnd(host, hasPoints, Index(host, axis.extent).gt(0));
    numBlocks = numBlocks * axis.numBlocks;
  }
  numBlocks = numBlocks.where(hasPoints, 0);

  DenseMap<Operation *, Value> partials;
  for (auto [position, store] : llvm::enumerate(layout.reductions))
    partials[store] = splitReduction(layout, position);
  Team all(kernel, host.getIndexAttr(kernel.numThreads)),
      team(kernel, teams.sizes.at(root).actual);
  for (TeamCopy &copy : copies) {
    publish(copy, numBlocks * kernel.numThreads / team.size);
    addLayout(copy.publish, kernel.builder);
  }
  RowBuffers buffers(kernel, teams, plans, layouts);
  buffers.place(root, numBlocks);
  llvm::append_range(temporaries, buffers.scratch);

  ImplicitLocOpBuilder &builder = kernel.builder;
  Schedule schedule{kernel,  teams,   plans,
                    layouts, buffers, std::move(partials)};
  Index block = kernel.getBlock() - firstBlock;
  Value isOwn =
      isAlone ? Value() : buildAnd(builder, block.ge(0), block.lt(numBlocks));
  when(builder, isOwn, [&] {
    auto runAlone = [&](NestOp nest) {
      buildSweep(schedule, nest, team, {builder, 0});
      nest.erase();
    };
    for (TeamCopy &copy : copies) {
      runAlone(copy.fill);
      copy.publish->remove();
    }
    if (!copies.empty())
      team.synchronize();
    buildSweep(schedule, root, all, block);
    for (TeamCopy &copy : copies)
      runAlone(cast<NestOp>(builder.insert(copy.publish)));
  });
  return numBlocks;
}

/// Launches `roots` as one kernel. If there are several, they must be adjacent
/// leaves that do not depend on each other.
static LogicalResult launchTogether(ArrayRef<NestOp> roots,
                                    SymbolTable &module) {
  ImplicitLocOpBuilder host(NestOp(roots.front()).getLoc(), roots.front());
  SmallVector<Teams> teams;
  int64_t blockSize = warpSize;
  for (NestOp root : roots) {
    if (failed(normalizeForDevice(root)))
      return failure();
    blockSize = std::max(blockSize, teams.emplace_back(host, root).blockSize);
  }

  // The kernel's place is after all roots, where their plans are in scope.
  Operation *end = roots.back()->getNextNode();
  Kernel kernel(end, roots.front()->getLoc(), blockSize);
  Leftovers leftovers{ImplicitLocOpBuilder(host.getLoc(), end)};
  Index numBlocks(kernel.host, 0);
  for (auto [root, own] : llvm::zip_equal(roots, teams))
    numBlocks = numBlocks + Launcher(root, kernel, own, leftovers)
                                .build(numBlocks, roots.size() == 1);
  if (failed(kernel.launch(numBlocks, module)))
    return failure();
  for (NestOp root : roots)
    root.erase();
  for (Value buffer : leftovers.temporaries)
    ReleaseOp::create(leftovers.builder, buffer);
  if (llvm::all_of(leftovers.nests, fitsOneBlock))
    return success();
  // Nests that are not launched here take a launch each, later.
  constexpr size_t maxTogether = 16;
  DenseSet<Value> written;
  if (leftovers.nests.size() <= maxTogether &&
      llvm::all_of(leftovers.nests, [&](NestOp nest) {
        return written.insert(getAccesses(nest).back().getBase()).second;
      }))
    return launchTogether(leftovers.nests, module);
  return success();
}

LogicalResult kernel::launchNest(NestOp root, SymbolTable &module) {
  return launchTogether(root, module);
}

void kernel::markFinal(NestOp nest) {
  nest->setAttr(finalAttrName, UnitAttr::get(nest.getContext()));
}
