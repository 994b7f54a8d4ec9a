//===- Schedule.cpp - Loop order and tasks for each nest ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DirectRows.h"
#include "Epilogues.h"
#include "LongRows.h"
#include "OwnedScatters.h"
#include "Prefetches.h"
#include "Tasks.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/Transforms/Fills.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Target/CPU/Passes.h"
#include "autodiff/Target/Host/Contractions.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "autodiff/Target/CPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The block size for strip-mining the innermost loop, for each vector lane. It
/// bounds the number of terms in a lane's running sum, and lets one long loop
/// be split into many tasks.
static constexpr int64_t laneBlock = 256;
/// The block size for a sparse row. It is smaller, since a row's terms may not
/// be spread over vector lanes.
static constexpr int64_t rowBlock = 1024;

/// The loop that is best to have innermost.
static unsigned chooseInnerLoop(NestOp nest) {
  CostModel costs(nest);
  unsigned best = nest.getNumLoops() - 1;
  // The current order has the best locality, which the estimates ignore, so
  // another loop must be clearly cheaper to replace the last one.
  double bestCost = std::min(costs.estimateVectorCost(nest, best),
                             costs.estimateScalarCost(nest)) /
                    1.5;
  for (unsigned loop : llvm::reverse(llvm::seq(best))) {
    double cost = costs.estimateVectorCost(nest, loop);
    if (cost < bestCost)
      std::tie(best, bestCost) = std::pair(loop, cost);
  }
  return best;
}

/// Strip-mines `loop`: it then counts blocks, and a new innermost nest runs
/// over the iterations of one block.
static void stripMine(NestOp nest, unsigned loop, int64_t innerBlock) {
  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Extents extents = nest.getExtents();
  Index extent(builder, extents[loop]);
  Index numBlocks = extent.ceilDiv(innerBlock);
  extents[loop] = numBlocks.getFoldResult();
  setExtents(nest, extents);

  Block *body = nest.getBody();
  Block held;
  held.getOperations().splice(held.end(), body->getOperations());
  Value inductionVar = nest.getInductionVars()[loop];
  auto uses = llvm::to_vector(llvm::make_pointer_range(inductionVar.getUses()));
  builder.setInsertionPointToStart(body);
  Index start = numBlocks.is(1) ? Index(builder, 0)
                                : Index(builder, inductionVar) * innerBlock;
  bool isEven = extent.getConstant().value_or(1) % innerBlock == 0;
  Index length =
      isEven ? Index(builder, innerBlock) : (extent - start).min(innerBlock);
  buildNest(builder, nest.getLoc(), length.getFoldResult(), /*inits=*/{},
            [&](ValueRange offset, ValueRange) {
              Value index = (start + offset[0]).getValue();
              for (OpOperand *use : uses)
                use->set(index);
              Block *inner = builder.getBlock();
              inner->getOperations().splice(inner->end(), held.getOperations());
            });
}

/// The combining stores of `nest` that suffer if `loop` is right around its
/// last loop. A sum in a register must then be finished at each step, and a
/// vector that partly overlaps the last one must wait for that store.
static int64_t countStalls(NestOp nest, unsigned loop) {
  Variations outer(nest, nest.getInductionVars()[loop]),
      inner(nest, nest.getInductionVars().back());
  int64_t lanes = CostModel(nest).getLanes();
  return llvm::count_if(nest.getOps<StoreOp>(), [&](StoreOp store) {
    if (store.getKind() == arith::AtomicRMWKind::assign ||
        store.getIndices().size() != 1)
      return false;
    Value index = store.getIndices()[0];
    return inner[index]
               ? outer[index].step && std::abs(outer[index].step) < lanes
               : bool(outer[index]);
  });
}

/// Moves a short loop outward if it stalls stores, as the taps of a window do.
static void moveTapsOutward(NestOp nest) {
  unsigned numLoops = nest.getNumLoops();
  if (numLoops < 3 || !nest.getOrdered().empty() || !isSimple(nest))
    return;
  unsigned near = numLoops - 2, far = numLoops - 3;
  if (!CostModel::isShort(nest.getStaticExtents()[near]) ||
      countStalls(nest, near) <= countStalls(nest, far))
    return;
  Extents extents = nest.getExtents();
  std::swap(extents[near], extents[far]);
  setExtents(nest, extents);
  Value first = nest.getInductionVars()[far],
        second = nest.getInductionVars()[near];
  auto uses = llvm::to_vector(llvm::make_pointer_range(first.getUses()));
  second.replaceAllUsesWith(first);
  for (OpOperand *use : uses)
    use->set(second);
}

/// The block size for `loop` of an outermost `leaf`. A costly body gets smaller
/// blocks, if there would be too few tasks for many threads.
static int64_t chooseTaskBlock(NestOp leaf, unsigned loop, int64_t usual) {
  constexpr int64_t kAmpleTasks = 128, kMostShrinking = 16;
  ArrayRef<int64_t> extents = leaf.getStaticExtents();
  double points = estimateVolume(extents.take_front(loop + 1));
  double worthwhile =
      countPointsPerTask(leaf) / estimateVolume(extents.drop_front(loop + 1));
  int64_t block = usual;
  if (estimateVolume(extents.take_front(loop)) < kAmpleTasks)
    while (block > usual / kMostShrinking && double(block) >= 2 * worthwhile &&
           points < double(kAmpleTasks * block))
      block /= 2;
  return block;
}

/// Makes the best loop of a leaf nest innermost, by strip-mining it if needed.
/// Returns how many leading loops of `nest` may then be split into tasks.
static unsigned orderLoops(NestOp nest) {
  unsigned numLoops = nest.getNumLoops();
  if (!numLoops || !isLeaf(nest))
    return numLoops;
  unsigned inner = chooseInnerLoop(nest);
  bool isLast = inner + 1 == numLoops;
  int64_t extent = nest.getStaticExtents()[inner];
  int64_t innerBlock = laneBlock * CostModel(nest).getLanes();
  if (!nest->getParentOfType<NestOp>())
    innerBlock = chooseTaskBlock(nest, inner, innerBlock);
  if (isLast &&
      (llvm::is_contained(nest.getOrdered(), inner) ||
       (inner == 0 && getSparseRow(nest)) ||
       (ShapedType::isStatic(extent) && extent <= innerBlock && numLoops > 1)))
    return inner;
  stripMine(nest, inner, innerBlock);
  return inner + 1;
}

namespace {
struct SchedulePass : autodiff::impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto lower = [](linalg::LinalgOp op) -> WalkResult {
      return LogicalResult(lowerContraction(op));
    };
    if (module.walk(lower).wasInterrupted())
      return signalPassFailure();
    for (NestOp nest : getOutermostNests(module)) {
      if (nest.getNumResults()) {
        nest.emitOpError("must be bufferized first");
        return signalPassFailure();
      }
      groupScatterByOwners(nest);
    }
    DenseMap<NestOp, SmallVector<CoveringStore>> coveringStores;
    DenseMap<NestOp, Epilogue> epilogues;
    for (NestOp nest : getOutermostNests(module)) {
      if (std::optional<Epilogue> epilogue = claimProduct(nest))
        epilogues[nest] = *epilogue;
      if (auto stores = takeOverFills(nest); !stores.empty())
        coveringStores[nest] = std::move(stores);
    }
    module.walk([](AllocOp alloc) { lowerFill(alloc); });

    SymbolTable symbols(module);
    for (auto [number, root] : llvm::enumerate(getOutermostNests(module))) {
      std::string name = ("task." + Twine(number)).str();
      auto epilogue = epilogues.find(root);
      if (epilogue == epilogues.end()) {
        computeRowsInPlace(root);
        collapseLoops(root);
      }
      FailureOr<TaskPlan> plan = planTasks(root);
      llvm::for_each(coveringStores.lookup(root), assignIfCovering);
      blockLongRows(root, rowBlock);
      flattenAccesses(root);
      if (epilogue != epilogues.end()) {
        outlineEpilogue(root, epilogue->second, *plan, name, symbols);
        continue;
      }
      prefetchNextRow(root);
      SmallVector<NestOp> nests;
      root.walk([&](NestOp nest) { nests.push_back(nest); });
      // The walk is post-order, so the count that remains is the root's.
      unsigned numTaskLoops = 0;
      for (NestOp nest : nests) {
        if (nest != root)
          moveTapsOutward(nest);
        numTaskLoops = orderLoops(nest);
      }
      addPrefetches(root);
      if (failed(plan))
        continue;
      plan->numLoops = std::min(plan->numLoops, numTaskLoops);
      launchTasks(root, *plan, name, symbols);
    }
  }
};
} // namespace
