//===- Normalize.cpp - Preparing a nest for its kernel --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Atomics.h"
#include "Launches.h"
#include "Stores.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Outlining.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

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

/// Gives `check` its rank among failures: the row, and then the point in it.
static void rankFailures(CheckOp check) {
  constexpr int64_t maxRowLength = 1 << 24;
  ImplicitLocOpBuilder builder(check.getLoc(), check);
  SmallVector<Index> points;
  for (auto nest = check->getParentOfType<NestOp>(); nest;
       nest = nest->getParentOfType<NestOp>())
    if (nest.getNumLoops())
      points.push_back(
          linearize(builder, nest.getInductionVars(), nest.getExtents()));
  Index rank = points.empty() ? Index(builder, 0) : points.pop_back_val();
  if (auto outermost = check->getParentOfType<NestOp>();
      outermost->getParentOfType<NestOp>() || !isLeaf(outermost))
    rank = rank * maxRowLength + (points.empty()
                                      ? Index(builder, 0)
                                      : points.back().min(maxRowLength - 1));
  check.getValuesMutable().append(rank.getValue());
}

/// Orders the loops along which `store` revisits an element, where threads
/// could not share it well: in all nests if its type has no atomic update, and
/// otherwise in those between a root and a leaf.
static void orderRevisits(StoreOp store) {
  if (store.getKind() == AtomicRMWKind::assign)
    return;
  bool isAtomic = hasAtomic(store.getKind(), store.getValue().getType());
  for (NestOp nest : getSharingNests(store)) {
    if (isAtomic && (isLeaf(nest) || !nest->getParentOfType<NestOp>()))
      continue;
    SmallVector<int64_t> ordered;
    for (BlockArgument loop : nest.getInductionVars()) {
      Role role = getRole(store, loop);
      if (llvm::is_contained(nest.getOrdered(), loop.getArgNumber()) ||
          (isAtomic ? role == Role::Scattered : role != Role::Kept))
        ordered.push_back(loop.getArgNumber());
    }
    nest.setOrdered(ordered);
  }
}

/// Moves the ordered loops of `nest` into its body.
static void lowerOrderedLoops(NestOp nest) {
  SmallVector<int64_t> ordered(nest.getOrdered());
  llvm::sort(ordered);
  for (int64_t loop : llvm::reverse(ordered)) {
    Block *body = nest.getBody();
    auto end = ImplicitLocOpBuilder::atBlockEnd(nest.getLoc(), body);
    auto ops = llvm::to_vector(llvm::make_pointer_range(*body));
    Value zero = Index(end, 0).getValue(), one = Index(end, 1).getValue();
    auto op = scf::ForOp::create(
        end, zero, Index(end, nest.getExtents()[loop]).getValue(), one);
    for (Operation *inner : ops)
      inner->moveBefore(op.getBody()->getTerminator());
    eraseLoop(nest, loop, op.getInductionVar());
  }
}

LogicalResult kernel::normalizeForDevice(NestOp root) {
  replaceAssertions(root);
  if (root.walk([&](Operation *op) {
            return WalkResult(checkRunsOnDevice(root, op));
          })
          .wasInterrupted())
    return failure();
  root.walk([](memref::StoreOp op) {
    OpBuilder builder(op);
    StoreOp::create(builder, op.getLoc(), AtomicRMWKind::assign, op.getValue(),
                    op.getMemRef(), op.getIndices());
    op.erase();
  });
  root.walk(rankFailures);
  root.walk(orderRevisits);
  root.walk(lowerOrderedLoops);
  return success();
}
