//===- HoistBuffers.cpp - Buffers that all iterations share ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StackBuffers.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Target/CPU/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_HOISTBUFFERSPASS
#include "autodiff/Target/CPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// A kernel on a larger buffer takes far longer than its allocation.
static constexpr int64_t maxBytes = 32 << 10;

/// Whether `alloc` is likely to be small, and may run even if `loop` has no
/// iterations. That holds of an extent that another buffer has.
static bool canHoist(AllocOp alloc, Operation *loop) {
  MemRefType type = alloc.getType();
  auto isKnownExtent = [&](Value size) {
    return size.getDefiningOp<memref::DimOp>() && isDefinedOutside(loop, size);
  };
  return !alloc.getFill() && !isSmallBuffer(type) &&
         llvm::all_of(alloc.getSizes(), isKnownExtent) &&
         estimateVolume(type.getShape()) *
                 double(getElementBytes(type.getElementType())) <=
             maxBytes;
}

static void hoistBuffers(Operation *loop, Block &body) {
  struct Slot {
    AllocOp memory;
    /// The last release of the buffer that has used it last.
    Operation *end;
  };
  SmallVector<Slot> slots;
  SmallVector<Operation *> needless;
  for (AllocOp alloc : body.getOps<AllocOp>()) {
    SmallVector<Operation *> counts;
    if (!canHoist(alloc, loop) || !staysLocal(alloc, counts) ||
        counts.empty() || llvm::any_of(counts, [&](Operation *op) {
          return op->getBlock() != &body;
        }))
      continue;
    Slot *slot = llvm::find_if(slots, [&](Slot slot) {
      return slot.end->isBeforeInBlock(alloc) &&
             slot.memory.getType() == alloc.getType() &&
             llvm::equal(slot.memory.getSizes(), alloc.getSizes());
    });
    if (slot == slots.end())
      slot = &slots.emplace_back(
          Slot{cast<AllocOp>(OpBuilder(loop).clone(*alloc)), nullptr});
    slot->end = *llvm::max_element(counts, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    alloc.replaceAllUsesWith(slot->memory.getResult());
    llvm::append_range(needless, counts);
    needless.push_back(alloc);
  }
  for (Operation *op : needless)
    op->erase();
  OpBuilder builder(loop->getContext());
  builder.setInsertionPointAfter(loop);
  for (Slot slot : slots)
    ReleaseOp::create(builder, slot.memory.getLoc(), slot.memory);
}

namespace {
struct HoistBuffersPass
    : autodiff::impl::HoistBuffersPassBase<HoistBuffersPass> {
  void runOnOperation() override {
    // A callee may keep its argument.
    auto isCall = [](func::CallOp) { return WalkResult::interrupt(); };
    // Inner loops come first, so that their buffers can move on outward.
    getOperation()->walk([&](Operation *op) {
      if (isa<scf::ForOp, scf::WhileOp>(op) &&
          !op->walk(isCall).wasInterrupted())
        for (Region &region : op->getRegions())
          hoistBuffers(op, region.front());
    });
  }
};
} // namespace
