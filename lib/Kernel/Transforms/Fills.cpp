//===- Fills.cpp - The initial values of new buffers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Transforms/Fills.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

NestOp kernel::buildFill(ImplicitLocOpBuilder &builder, Value buffer,
                         OpFoldResult count, Value value) {
  return buildNest(builder, builder.getLoc(), count, /*inits=*/{},
                   [&](ValueRange index, ValueRange) {
                     StoreOp::create(builder, AtomicRMWKind::assign, value,
                                     buffer, index);
                   });
}

/// Replaces the fill of `alloc` by a nest at the builder's insertion point. The
/// nest has no iterations if `isNeedless` holds at run time.
static void moveFill(ImplicitLocOpBuilder &builder, AllocOp alloc,
                     Value isNeedless = {}) {
  assert(alloc.getFill() && "a fill must be lowered only once");
  Index size = product(builder, getExtents(builder, alloc));
  Value flat = buildView(builder, alloc.getLoc(), alloc, size.getFoldResult());
  if (isNeedless)
    size = Index(builder, 0).where(isNeedless, size);
  buildFill(builder, flat, size.getFoldResult(), alloc.getFill());
  alloc.getFillMutable().clear();
}

void kernel::lowerFill(AllocOp alloc) {
  if (!alloc.getFill())
    return;
  ImplicitLocOpBuilder builder(alloc.getLoc(), alloc.getContext());
  builder.setInsertionPointAfter(alloc);
  moveFill(builder, alloc);
}

bool kernel::isFilledFor(AllocOp alloc, Operation *kernel) {
  if (!alloc || !alloc.getFill() ||
      llvm::count_if(alloc->getUsers(), [&](Operation *user) {
        return kernel->isAncestor(user);
      }) != 1)
    return false;
  for (Operation *op = alloc->getNextNode(); op != kernel;
       op = op->getNextNode())
    if (!op || op->getNumRegions() ||
        llvm::is_contained(op->getOperands(), alloc.getResult()))
      return false;
  return true;
}

/// Builds the run-time condition under which `store` writes each element
/// exactly once in `nest`. Returns null if that is known to be false, or cannot
/// be shown.
static Value buildCoverage(ImplicitLocOpBuilder &builder, NestOp nest,
                           StoreOp store) {
  DenseMap<Value, OpFoldResult> loops;
  for (Operation *op = store; op != nest; op = op->getParentOp()) {
    auto parent = dyn_cast<NestOp>(op->getParentOp());
    if (!parent)
      return nullptr;
    for (auto [loop, extent] :
         llvm::zip(parent.getInductionVars(), parent.getExtents()))
      loops[loop] = extent;
  }

  SmallVector<std::pair<OpFoldResult, OpFoldResult>> equalities;
  for (auto [index, extent] :
       llvm::zip(store.getIndices(), getExtents(builder, store.getDest()))) {
    if (isOneInteger(extent))
      continue;
    auto broadcast = index.getDefiningOp<BroadcastIndexOp>();
    auto loop = loops.find(broadcast ? broadcast.getIndex() : index);
    if (loop == loops.end())
      return nullptr;
    equalities.emplace_back(loop->second, extent);
    if (broadcast)
      equalities.emplace_back(broadcast.getTo(), extent);
    loops.erase(loop);
  }
  if (!loops.empty())
    return nullptr;

  Value condition = arith::ConstantIntOp::create(builder, 1, 1);
  for (auto [a, b] : equalities) {
    if (isa<Value>(a) && !isDefinedOutside(nest, cast<Value>(a)))
      return nullptr;
    condition =
        builder.createOrFold<arith::AndIOp>(Index(builder, a).eq(b), condition);
  }
  return matchPattern(condition, m_Zero()) ? nullptr : condition;
}

SmallVector<CoveringStore> kernel::takeOverFills(NestOp nest) {
  SmallVector<CoveringStore> stores;
  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  nest.walk([&](StoreOp store) {
    auto alloc = store.getDest().getDefiningOp<AllocOp>();
    if (store.getKind() == AtomicRMWKind::assign || !isFilledFor(alloc, nest))
      return;
    if (Value condition = buildCoverage(builder, nest, store))
      stores.push_back({store, alloc.getFill(), condition});
  });
  for (auto [store, fill, condition] : stores)
    moveFill(builder, store.getDest().getDefiningOp<AllocOp>(), condition);
  return stores;
}

void kernel::assignIfCovering(const CoveringStore &covering) {
  StoreOp store = covering.store;
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  auto branch =
      scf::IfOp::create(builder, covering.condition, /*withElseRegion=*/true);
  store->moveBefore(branch.elseYield());

  builder.setInsertionPoint(branch.thenYield());
  SmallVector<Value> indices = store.getIndices();
  for (Value &index : indices)
    if (auto broadcast = index.getDefiningOp<BroadcastIndexOp>())
      index = broadcast.getIndex();
  Value value = buildCombine(builder, store.getLoc(), store.getKind(),
                             covering.fill, store.getValue());
  StoreOp::create(builder, AtomicRMWKind::assign, value, store.getDest(),
                  indices);
}
