//===- HoistReads.cpp - Reading a tensor before it is updated -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"

#include "autodiff/Analysis/Effects.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Ops.h"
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
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_HOISTREADSPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// These limits bound the work for each read: the number of positions that it
/// tries, and the number of ops that may move with it.
static constexpr size_t kMostBarriers = 8, kMostHoistedOps = 256;

static bool isWholeView(Operation *op) {
  return isViewOp(op) && !isPartialRead(op);
}

/// The tensor or sequence of which `value` is a view, or else `value` itself.
static Value skipWholeViews(Value value) {
  while (isWholeView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether `use` is a partial read. A call with no large result counts as one,
/// since it cannot return an updated copy of its argument.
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
  /// Maps each large tensor that is used by or within `op` to whether all those
  /// uses are partial reads. Tensors defined outside all loops are left out.
  llvm::SmallMapVector<Value, bool, 4> classifyUses(Operation *op);
  LogicalResult hoistAbove(Operation *read, Operation *barrier);

  Block &block;
  const BlockSet &repeated;
  Effects &effects;
  /// For each tensor, the first ops that use all of it, and so may update it.
  /// Reads are hoisted above these.
  DenseMap<Value, SmallVector<Operation *>> barriers;
  /// The ops that must not move, since they may update a tensor with other
  /// users.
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
    // A view nested in `op` is classified by its users instead.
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

/// Moves `read` above `barrier`. The ops that it depends on move with it. So do
/// the side effects that precede it, since one may be a check that guards it.
LogicalResult ReadHoister::hoistAbove(Operation *read, Operation *barrier) {
  assert(barrier->isBeforeInBlock(read) && "reads only move up");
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

/// Moves `op` down to its first user if it stores a constant, as the gradient
/// of a store does. What has been read from that slice can then be used in
/// place.
static void sinkClearing(tensor::InsertSliceOp op) {
  Operation *fill = op.getSource().getDefiningOp(), *first = nullptr;
  if (!matchPattern(op.getSource(), m_Constant()) &&
      !(isa_and_present<BroadcastToOp>(fill) &&
        matchPattern(fill->getOperand(0), m_Constant())))
    return;
  for (Operation *user : op->getUsers())
    if (user = op->getBlock()->findAncestorOpInBlock(*user);
        user && (!first || user->isBeforeInBlock(first)))
      first = user;
  if (first && op->getParentRegion()->hasOneBlock())
    op->moveBefore(first);
}

/// The position on the first axis of the one row that `op` reads or writes, or
/// null.
static OpFoldResult getRow(Operation *op) {
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op);
      slice && isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op))
    return !slice.getStaticSizes().empty() && slice.getStaticSizes()[0] == 1
               ? slice.getMixedOffsets()[0]
               : OpFoldResult();
  if (!isa<tensor::ExtractOp, tensor::InsertOp>(op))
    return nullptr;
  unsigned first = isa<tensor::InsertOp>(op) ? 2 : 1;
  return first < op->getNumOperands() ? op->getOperand(first) : OpFoldResult();
}

/// Whether `row` is another in each iteration of `loop`.
static bool countsTrips(scf::ForOp loop, OpFoldResult row) {
  auto index = dyn_cast_if_present<Value>(row);
  Operation *op = index ? index.getDefiningOp() : nullptr;
  if (!isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    return index == loop.getInductionVar();
  return llvm::any_of(llvm::seq(2U), [&](unsigned fixed) {
    return loop.isDefinedOutsideOfLoop(op->getOperand(fixed)) &&
           countsTrips(loop, op->getOperand(!fixed));
  });
}

/// The gradient of a loop that fills a tensor reads each row of its cotangent,
/// and then clears that row. If nothing needs the cleared tensor, the loop
/// reads the initial one.
static void dropUnreadUpdates(scf::ForOp loop) {
  for (auto [init, carried, next, result] :
       llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(),
                       loop.getYieldedValues(), loop.getResults())) {
    Operation *update = next.getDefiningOp();
    if (!isa_and_present<tensor::InsertOp, tensor::InsertSliceOp>(update) ||
        update->getOperand(1) != carried || !update->hasOneUse() ||
        !result.use_empty() || !countsTrips(loop, getRow(update)))
      continue;
    auto readsOwnRow = [&](OpOperand &use) {
      Operation *user = use.getOwner();
      return user == update
                 ? use.getOperandNumber() == 1
                 : use.getOperandNumber() == 0 &&
                       isa<tensor::ExtractOp, tensor::ExtractSliceOp>(user) &&
                       getRow(user) == getRow(update);
    };
    if (!llvm::all_of(carried.getUses(), readsOwnRow))
      continue;
    carried.replaceAllUsesWith(init);
    update->replaceAllUsesWith(ValueRange(carried));
    update->erase();
  }
}

namespace {
struct HoistReadsPass : autodiff::impl::HoistReadsPassBase<HoistReadsPass> {
  void runOnOperation() override {
    getOperation().walk(dropUnreadUpdates);
    // A private function may be called from a loop, so its body counts as
    // repeated.
    BlockSet blocks;
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (Block &block : function.getBody())
        blocks.insert_range(findRepeatedBlocks(block, function.isPrivate()));
    foldSequenceViews(blocks);
    hoistPartialReads(blocks);
    for (Block *block : blocks)
      llvm::for_each(llvm::to_vector(block->getOps<tensor::InsertSliceOp>()),
                     sinkClearing);
  }
};
} // namespace
