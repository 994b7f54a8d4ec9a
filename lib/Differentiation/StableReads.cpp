//===- StableReads.cpp - Reads that need no tape --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StableReads.h"

#include "Sweep.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/Dependences.h"
#include "autodiff/Analysis/PartialReads.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr StringLiteral kMarkAttrName = "autodiff.stable";

namespace {
/// The accesses to the versions of a tensor that a loop carries.
struct Accesses {
  /// Fails unless each version is an earlier one with some elements replaced.
  LogicalResult collect(scf::ForOp loop, BlockArgument first);

  SmallVector<Operation *> reads, writes;
};
} // namespace

LogicalResult Accesses::collect(scf::ForOp loop, BlockArgument first) {
  SetVector<Value> versions;
  versions.insert(first);
  SmallVector<OpOperand *> inputs = {loop.getTiedLoopYieldedValue(first)};
  for (size_t i = 0; i < versions.size(); ++i) {
    for (OpOperand &use : versions[i].getUses()) {
      Operation *user = use.getOwner(),
                *holder = user->hasTrait<OpTrait::IsTerminator>()
                              ? user->getParentOp()
                              : user;
      if (isa<tensor::ExtractOp, tensor::ExtractSliceOp>(user)) {
        reads.push_back(user);
      } else if (isa<tensor::InsertOp, tensor::InsertSliceOp>(user) &&
                 use.getOperandNumber() == 1) {
        writes.push_back(user);
        versions.insert(user->getResult(0));
      } else if (holder != loop && hasChannels(holder)) {
        for (const Channel &channel : getChannels(holder)) {
          if (!llvm::is_contained(channel.inputs, &use))
            continue;
          versions.insert_range(channel.values);
          inputs.append(channel.inputs);
        }
      }
    }
  }
  return success(llvm::all_of(inputs, [&](OpOperand *input) {
    return versions.contains(input->get());
  }));
}

namespace {
enum class Order { Earlier, Later };
} // namespace

/// Whether `write` may change an element of `read` while `outermost` runs,
/// earlier or later than the definition of the version that it reads.
static bool mayChange(Operation *write, Operation *read, Order order,
                      Operation *outermost) {
  Value version = read->getOperand(0);
  Block *block = version.getParentBlock();
  auto [first, second] =
      order == Order::Later ? std::pair(read, write) : std::pair(write, read);
  auto isInOrder = [&](Operation *beside, Operation *point) {
    if (order == Order::Later)
      return !point || point->isBeforeInBlock(beside);
    return point && (beside == version.getDefiningOp() ||
                     beside->isBeforeInBlock(point));
  };
  for (Operation *point = version.getDefiningOp();;
       point = block->getParentOp(), block = point->getBlock()) {
    Operation *beside = block->findAncestorOpInBlock(*write),
              *holder = block->getParentOp();
    if (beside && isInOrder(beside, point) &&
        mayOverlapWithin(first, second, block))
      return true;
    if (isa<LoopLikeOpInterface>(holder) && holder->isAncestor(write) &&
        mayOverlapLater(first, second, holder))
      return true;
    if (holder == outermost)
      return false;
  }
}

/// Whether an iteration of `loop` may read many elements through `read`. To
/// keep the initial value costs a copy, which one element would not repay.
static bool readsMany(Operation *read, scf::ForOp loop) {
  return isLarge(read->getResult(0)) ||
         read->getParentOfType<LoopLikeOpInterface>() != loop;
}

StableReads::StableReads(Sweep &sweep, scf::ForOp loop)
    : sweep(sweep), loop(loop) {
  // An outer loop or a recursion would have to save the whole result.
  if (sweep.hasStacks || sweep.isPerTrip(loop.getInductionVar()))
    return;
  constexpr size_t kMostPairs = 1 << 10;
  for (auto [init, first, last] : llvm::zip_equal(
           loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults())) {
    Accesses accesses;
    if (!isLarge(first) || failed(accesses.collect(loop, first)) ||
        accesses.reads.size() * accesses.writes.size() > kMostPairs)
      continue;
    for (Operation *read : accesses.reads) {
      auto isWritten = [&](Order order) {
        return llvm::any_of(accesses.writes, [&](Operation *write) {
          return mayChange(write, read, order, loop);
        });
      };
      bool isFinal = !isWritten(Order::Later);
      if (!isFinal && (!readsMany(read, loop) || isWritten(Order::Earlier)))
        continue;
      auto mark = DistinctAttr::create(UnitAttr::get(loop.getContext()));
      read->setAttr(kMarkAttrName, mark);
      sweep.stableValues[mark] = isFinal ? Value(last) : init;
    }
  }
}

StableReads::~StableReads() {
  unmark(loop.getResults());
  sweep.stableValues.clear();
}

void StableReads::unmark(ValueRange results) const {
  if (!sweep.stableValues.empty() && !results.empty())
    results.front().getDefiningOp()->walk(
        [](Operation *op) { op->removeAttr(kMarkAttrName); });
}

Value StableReads::getSource(const Sweep *sweep, Operation *op) {
  Attribute mark = op->getDiscardableAttr(kMarkAttrName);
  for (; mark && sweep; sweep = sweep->getParent())
    if (Value source = sweep->stableValues.lookup(mark))
      return source;
  return nullptr;
}

void StableReads::redirect(Operation *read, Value source) {
  read->setOperand(0, source);
  read->removeAttr(kMarkAttrName);
}
