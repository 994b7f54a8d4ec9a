//===- ParallelLoops.cpp - Separates the parallel loops of a nest ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A scatter or a scan is no structured op, but most of its loops are parallel.
// The others become `scf.for` loops around a structured op on slices.
//
//===----------------------------------------------------------------------===//

#include "Nests.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/LinearAccess.h"
#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static void splitLoop(NestOp nest, BroadcastIndexOp broadcast) {
  auto kept = dyn_cast<BlockArgument>(broadcast.getIndex());
  Value to = broadcast.getTo();
  if (!kept || kept.getOwner() != nest.getBody() || !isDefinedOutside(nest, to))
    return;
  ImplicitLocOpBuilder b(nest.getLoc(), nest);
  unsigned loop = kept.getArgNumber();
  Extents extents = nest.getExtents();
  if (!isEqualConstantIntOrValue(extents[loop], broadcast.getFrom()))
    return;
  extents.insert(extents.begin() + loop + 1,
                 Index(b, extents[loop]).where(Index(b, to).eq(1), 1));
  extents[loop] = to;
  Value summed =
      nest.getBody()->insertArgument(loop + 1, kept.getType(), kept.getLoc());
  setExtents(nest, extents);
  b.setInsertionPointToStart(nest.getBody());
  auto sum = arith::AddIOp::create(b, kept, summed);
  kept.replaceAllUsesExcept(sum, sum);
  broadcast.replaceAllUsesWith(kept);
  broadcast.erase();
}

void kernel::splitBroadcastStores(NestOp nest) {
  if (!nest.getOrdered().empty())
    return;
  for (StoreOp store : nest.getOps<StoreOp>())
    for (Value index : store.getIndices())
      if (auto broadcast = index.getDefiningOp<BroadcastIndexOp>())
        splitLoop(nest, broadcast);
}

/// The loops of `nest` that `value` depends on.
static llvm::SmallBitVector getLoopsOf(NestOp nest, Value value) {
  Producers producers(*nest.getBody(), value);
  llvm::SmallBitVector loops(nest.getNumLoops());
  for (BlockArgument index : nest.getInductionVars())
    loops[index.getArgNumber()] = producers.values.contains(index);
  return loops;
}

/// Whether `index` is `loop` times a positive constant, plus terms that do not
/// depend on `loop`.
static bool isStrided(NestOp nest, Value index, unsigned loop) {
  if (index == nest.getInductionVars()[loop])
    return true;
  Operation *op = index.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return false;
  Value moving = op->getOperand(0), other = op->getOperand(1);
  if (getLoopsOf(nest, other)[loop] && !isa<arith::SubIOp>(op))
    std::swap(moving, other);
  return !getLoopsOf(nest, other)[loop] && isStrided(nest, moving, loop) &&
         (!isa<arith::MulIOp>(op) || getConstantIntValue(other) > 0);
}

/// The loops that must be fixed for each store to fill a slice.
static llvm::SmallBitVector findSequentialLoops(NestOp nest) {
  llvm::SmallBitVector sequential(nest.getNumLoops());
  for (int64_t loop : nest.getOrdered())
    sequential.set(loop);
  auto getSize = [&](unsigned loop) {
    return estimateVolume(nest.getStaticExtents()[loop]);
  };
  for (StoreOp store : nest.getOps<StoreOp>()) {
    llvm::SmallBitVector used(nest.getNumLoops());
    for (Value index : store.getIndices()) {
      llvm::SmallBitVector loops = getLoopsOf(nest, index);
      // One loop may run along each axis, and the longest gains the most.
      std::optional<unsigned> best;
      for (unsigned loop : loops.set_bits())
        if (!sequential[loop] && !used[loop] && isStrided(nest, index, loop) &&
            (!best || getSize(loop) > getSize(*best)))
          best = loop;
      used |= loops;
      if (best)
        loops.reset(*best);
      sequential |= loops;
    }
  }
  return sequential;
}

/// Points of a nest without ordered loops are independent. So a load that comes
/// before the stores to its destination reads the init.
static void readInits(NestOp nest) {
  for (auto [dest, init] :
       llvm::zip_equal(nest.getDestinations(), nest.getInits())) {
    for (Operation &op : llvm::make_early_inc_range(*nest.getBody())) {
      auto load = dyn_cast<memref::LoadOp>(op);
      if (load && load.getMemRef() == dest) {
        OpBuilder builder(load);
        load.replaceAllUsesWith(tensor::ExtractOp::create(builder,
                                                          load.getLoc(), init,
                                                          load.getIndices())
                                    .getResult());
        load.erase();
      } else if (llvm::any_of(dest.getUsers(), [&](Operation *user) {
                   return op.isAncestor(user);
                 })) {
        break;
      }
    }
  }
}

/// Moves the ops that are the same at every point before `nest`, which must
/// have a point.
static void hoistInvariantOps(NestOp nest) {
  for (Operation &op : llvm::make_early_inc_range(*nest.getBody())) {
    if (!op.getNumRegions() && (isMemoryEffectFree(&op) || isa<CheckOp>(op)) &&
        llvm::all_of(op.getOperands(), [&](Value operand) {
          return isDefinedOutside(nest, operand);
        }))
      op.moveBefore(nest);
    else if (isa<CheckOp>(op))
      return;
  }
}

void kernel::peelSequentialLoops(NestOp nest) {
  llvm::SmallBitVector sequential = findSequentialLoops(nest);
  if (sequential.none() || sequential.all() || !isLeaf(nest) ||
      nest.getInits().empty())
    return;
  ImplicitLocOpBuilder b(nest.getLoc(), nest);
  Extents outer, inner;
  for (auto [loop, extent] : llvm::enumerate(nest.getExtents()))
    (sequential[loop] ? outer : inner).push_back(extent);
  outer[0] = Index(b, 0).where(product(b, inner).eq(0), outer[0]);
  SmallVector<unsigned> peeled(sequential.set_bits());
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(nest->getUses()));
  auto buildBody = [&](OpBuilder &builder, ValueRange indices,
                       ValueRange carried) -> scf::ValueVector {
    nest->moveBefore(builder.getBlock(), builder.getInsertionPoint());
    nest.getInitsMutable().assign(carried);
    for (auto [loop, index] : llvm::reverse(llvm::zip_equal(peeled, indices)))
      eraseLoop(nest, loop, index);
    return nest.getResults();
  };
  b.setInsertionPointAfter(nest);
  scf::LoopNest loops = buildLoops(b, nest, peeled, outer, buildBody);
  for (OpOperand *use : uses)
    use->set(loops.results[cast<OpResult>(use->get()).getResultNumber()]);
  readInits(nest);
  hoistInvariantOps(nest);
}
