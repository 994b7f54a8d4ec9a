//===- Schedule.cpp - The order and the cut of each nest ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Nests.h"
#include "Contractions.h"
#include "Fills.h"
#include "Prefetches.h"
#include "Tasks.h"
#include "Vectorizer.h"
#include "autodiff/Codegen/Passes.h"
#include "autodiff/Kernel/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "autodiff/Codegen/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The longest run of the innermost loop. It bounds the terms of a running sum,
/// and lets one long loop make many tasks.
static constexpr int64_t blockSize = 4096;

/// Whether `loop` and the next one serve only to index adjacent axes, the
/// second of them in full.
static bool canCollapse(OpBuilder &builder, NestOp nest, unsigned loop) {
  Value outer = nest.getInductionVars()[loop];
  Value inner = nest.getInductionVars()[loop + 1];
  auto isAdjacent = [&](OpOperand &use) {
    std::optional<Access> access = Access::get(use.getOwner());
    if (!access || access->getIndices().empty())
      return false;
    OperandRange indices = access->getIndices();
    size_t axis = size_t(use.getOperandNumber()) -
                  indices.getBeginOperandIndex() - (use.get() == inner);
    return axis < indices.size() - 1 && indices[axis] == outer &&
           indices[axis + 1] == inner &&
           getExtent(builder, access->getBase(), axis + 1) ==
               nest.getExtents()[loop + 1];
  };
  return llvm::all_of(outer.getUses(), isAdjacent) &&
         llvm::all_of(inner.getUses(), isAdjacent);
}

/// Merges loops that together walk contiguous memory. An index may then exceed
/// its axis, so `nest` has to be flattened.
static void collapseLoops(ImplicitLocOpBuilder &builder, NestOp nest) {
  if (!isSimple(nest) || !nest.getOrdered().empty() || nest.getNumLoops() < 2)
    return;
  SmallVector<unsigned> collapsible;
  for (unsigned loop : llvm::seq(nest.getNumLoops() - 1))
    if (canCollapse(builder, nest, loop))
      collapsible.push_back(loop);
  for (unsigned loop : llvm::reverse(collapsible)) {
    Extents extents = nest.getExtents();
    extents[loop + 1] =
        (Index(builder, extents[loop]) * extents[loop + 1]).getFoldResult();
    setExtents(nest, extents);
    eraseLoop(nest, loop, Index(builder, 0).getValue());
  }
}

/// Gives each access of a row-major buffer one index, into a flat view.
static void flattenAccesses(NestOp root) {
  DenseMap<Value, Value> views;
  for (Access access : getAccesses(root)) {
    Value buffer = access.getBase();
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (!type || type.getRank() == 1 || !type.getLayout().isIdentity() ||
        type.getMemorySpace())
      continue;
    ImplicitLocOpBuilder builder(access.getOp()->getLoc(), root);
    Extents shape = getExtents(builder, buffer);
    Value &view = views[buffer];
    if (!view) {
      if (!isDefinedOutside(root, buffer)) {
        builder.setInsertionPointAfterValue(buffer);
        while (
            isa<arith::ConstantOp, memref::DimOp>(*builder.getInsertionPoint()))
          builder.setInsertionPointAfter(&*builder.getInsertionPoint());
      }
      view = buildView(builder, buffer.getLoc(), buffer,
                       product(builder, shape).getFoldResult());
    }
    builder.setInsertionPoint(access.getOp());
    Index offset(builder, 0);
    for (auto [index, extent] : llvm::zip_equal(access.getIndices(), shape))
      offset = offset * extent + index;
    access.redirect(view, offset.getValue());
  }
}

/// The loop that is best to have innermost.
static unsigned chooseInnerLoop(NestOp nest) {
  unsigned best = nest.getNumLoops() - 1;
  // The present order is the one that memory favours, which estimates miss.
  double bestCost =
      std::min(estimateVectorCost(nest, best), estimateScalarCost(nest)) / 1.5;
  for (unsigned loop : llvm::reverse(llvm::seq(best))) {
    double cost = estimateVectorCost(nest, loop);
    if (cost < bestCost)
      std::tie(best, bestCost) = std::pair(loop, cost);
  }
  return best;
}

/// Makes `loop` count blocks, and puts a nest over one block around the body.
static void stripMine(NestOp nest, unsigned loop) {
  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Extents extents = nest.getExtents();
  Index extent(builder, extents[loop]);
  Index numBlocks = extent.ceilDiv(blockSize);
  extents[loop] = numBlocks.getFoldResult();
  setExtents(nest, extents);

  Block *body = nest.getBody();
  Block held;
  held.getOperations().splice(held.end(), body->getOperations());
  Value inductionVar = nest.getInductionVars()[loop];
  auto uses = llvm::to_vector(llvm::make_pointer_range(inductionVar.getUses()));
  builder.setInsertionPointToStart(body);
  Index start = numBlocks.is(1) ? Index(builder, 0)
                                : Index(builder, inductionVar) * blockSize;
  bool isEven = extent.getConstant().value_or(1) % blockSize == 0;
  Index length =
      isEven ? Index(builder, blockSize) : (extent - start).min(blockSize);
  buildNest(builder, nest.getLoc(), length.getFoldResult(), /*inits=*/{},
            [&](ValueRange offset, ValueRange) {
              Value index = (start + offset[0]).getValue();
              for (OpOperand *use : uses)
                use->set(index);
              Block *inner = builder.getBlock();
              inner->getOperations().splice(inner->end(), held.getOperations());
            });
}

/// Returns how many leading loops of `nest` may then run as tasks.
static unsigned orderLoops(NestOp nest) {
  unsigned numLoops = nest.getNumLoops();
  if (!numLoops || !isLeaf(nest))
    return numLoops;
  unsigned inner = chooseInnerLoop(nest);
  bool isLast = inner + 1 == numLoops;
  int64_t extent = nest.getStaticExtents()[inner];
  if (isLast &&
      (llvm::is_contained(nest.getOrdered(), inner) ||
       (inner == 0 && matchRowLoop(nest)) ||
       (ShapedType::isStatic(extent) && extent <= blockSize && numLoops > 1)))
    return inner;
  stripMine(nest, inner);
  return inner + 1;
}

static SmallVector<NestOp> getOutermostNests(Operation *root) {
  SmallVector<NestOp> nests;
  root->walk<WalkOrder::PreOrder>([&](NestOp nest) {
    nests.push_back(nest);
    return WalkResult::skip();
  });
  return nests;
}

namespace {
struct SchedulePass : autodiff::impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseMap<NestOp, SmallVector<CoveringStore>> coveringStores;
    for (NestOp nest : getOutermostNests(module)) {
      if (nest.getNumResults()) {
        nest.emitOpError("must be bufferized first");
        return signalPassFailure();
      }
      if (!nest.getContraction() || failed(lowerContraction(nest)))
        if (auto stores = takeOverFills(nest); !stores.empty())
          coveringStores[nest] = std::move(stores);
    }
    module.walk([](AllocOp alloc) { lowerFill(alloc); });

    SymbolTable symbols(module);
    for (auto [number, root] : llvm::enumerate(getOutermostNests(module))) {
      SmallVector<NestOp> nests;
      root.walk([&](NestOp nest) { nests.push_back(nest); });
      for (NestOp nest : nests) {
        auto isOutside = [&](Value v) { return isDefinedOutside(root, v); };
        ImplicitLocOpBuilder builder(
            nest.getLoc(),
            llvm::all_of(nest.getDynamicExtents(), isOutside) ? root : nest);
        collapseLoops(builder, nest);
      }
      FailureOr<TaskPlan> plan = planTasks(root);
      llvm::for_each(coveringStores.lookup(root), assignIfCovering);
      flattenAccesses(root);
      // The root comes last.
      unsigned numTaskLoops = 0;
      for (NestOp nest : nests)
        numTaskLoops = orderLoops(nest);
      addPrefetches(root);
      if (failed(plan))
        continue;
      plan->numLoops = std::min(plan->numLoops, numTaskLoops);
      launchTasks(root, *plan, ("task." + Twine(number)).str(), symbols);
    }
  }
};
} // namespace
