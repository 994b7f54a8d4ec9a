//===- HoistReads.cpp - Reading a tensor before it is updated -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"

#include "autodiff/Analysis/Effects.h"
#include "autodiff/Transforms/PartialReads.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_HOISTREADSPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// These two keep the work for each read bounded: the places that it tries, and
/// the ops that it may take along.
static constexpr size_t kMostBarriers = 8, kMostHoistedOps = 256;

static bool isWholeView(Operation *op) {
  return isViewOp(op) && !isPartialRead(op);
}

/// The tensor or sequence of which `value` is a view, or itself.
static Value skipWholeViews(Value value) {
  while (isWholeView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// A call that returns nothing large cannot hand on an updated argument.
static bool readsPart(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<func::CallOp>(op))
    return llvm::none_of(op->getResults(), isLarge);
  return use.getOperandNumber() == 0 && isPartialRead(op);
}

namespace {
/// Hoists the reads of one block, in one pass over it.
class ReadHoister {
public:
  ReadHoister(Block &block, const BlockSet &repeated, Effects &effects)
      : block(block), repeated(repeated), effects(effects) {}

  void run();

private:
  /// For each tensor that `op` or an op within it uses, whether they only read
  /// parts of it. Tensors from outside all loops are left out.
  llvm::SmallMapVector<Value, bool, 4> classifyUses(Operation *op);
  LogicalResult hoistAbove(Operation *read, Operation *barrier);

  Block &block;
  const BlockSet &repeated;
  Effects &effects;
  /// For each tensor, the first ops that take all of it.
  DenseMap<Value, SmallVector<Operation *>> barriers;
  /// The ops that may update a tensor that others use.
  DenseSet<Operation *> pinned;
  /// The ops with side effects, in order.
  SetVector<Operation *> effectful;
};
} // namespace

llvm::SmallMapVector<Value, bool, 4> ReadHoister::classifyUses(Operation *op) {
  llvm::SmallMapVector<Value, bool, 4> uses;
  op->walk([&](Operation *user) {
    if (effects.hasOwnEffect(user))
      effectful.insert(op);
    // The users of an inner view speak for it.
    if (isShapeQuery(user) || (user != op && isWholeView(user)))
      return;
    for (OpOperand &use : user->getOpOperands()) {
      if (!isLarge(use.get()))
        continue;
      Value tensor = skipWholeViews(use.get());
      if (!repeated.contains(tensor.getParentBlock()) ||
          op->isAncestor(tensor.getParentBlock()->getParentOp()))
        continue;
      bool isPart = readsPart(use);
      uses.try_emplace(tensor, true).first->second &= isPart;
      if (!isPart && !isWholeView(user) && !tensor.hasOneUse())
        pinned.insert(op);
    }
  });
  return uses;
}

/// The read takes along what it is computed from, and the side effects that
/// come before it, since one of them may be its guard.
LogicalResult ReadHoister::hoistAbove(Operation *read, Operation *barrier) {
  auto isInTheWay = [&](Operation *op) {
    return op && op->getBlock() == &block && !op->isBeforeInBlock(barrier);
  };
  SetVector<Operation *> moved;
  moved.insert(read);
  for (Operation *op : llvm::reverse(effectful)) {
    if (!isInTheWay(op) || moved.size() > kMostHoistedOps)
      break;
    if (op->isBeforeInBlock(read))
      moved.insert(op);
  }
  for (size_t i = 0; i < moved.size(); ++i) {
    Operation *op = moved[i];
    if (op == barrier || pinned.contains(op) || moved.size() > kMostHoistedOps)
      return failure();
    SetVector<Value> inputs(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), inputs);
    for (Value input : inputs)
      if (isInTheWay(input.getDefiningOp()))
        moved.insert(input.getDefiningOp());
  }
  SmallVector<Operation *> ordered = moved.takeVector();
  llvm::sort(ordered,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ordered)
    op->moveBefore(barrier);
  return success();
}

void ReadHoister::run() {
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    for (auto [tensor, isPart] : classifyUses(&op)) {
      SmallVector<Operation *> &earlier = barriers[tensor];
      if (!isPart) {
        if (earlier.size() < kMostBarriers)
          earlier.push_back(&op);
        continue;
      }
      for (Operation *barrier : earlier)
        if (barrier->isBeforeInBlock(&op) &&
            succeeded(hoistAbove(&op, barrier)))
          break;
    }
  }
}

void autodiff::hoistPartialReads(const BlockSet &blocks) {
  Effects effects;
  for (Block *block : blocks)
    ReadHoister(*block, blocks, effects).run();
}

namespace {
struct HoistReadsPass : autodiff::impl::HoistReadsPassBase<HoistReadsPass> {
  void runOnOperation() override {
    // A loop may call any function that is not an entry.
    BlockSet blocks;
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (Block &block : function.getBody())
        blocks.insert_range(findRepeatedBlocks(block, function.isPrivate()));
    foldSequenceViews(blocks);
    hoistPartialReads(blocks);
  }
};
} // namespace
