//===- FinalReads.cpp - Reads that need no tape ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FinalReads.h"

#include "Sweep.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/Dependences.h"
#include "autodiff/Analysis/PartialReads.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr StringLiteral kMarkAttrName = "autodiff.final";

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

/// Whether `write` may change an element of `read` after the version that it
/// reads has been defined, and before `outermost` ends.
static bool mayOverwrite(Operation *read, Operation *write,
                         Operation *outermost) {
  Value version = read->getOperand(0);
  Block *block = version.getParentBlock();
  for (Operation *point = version.getDefiningOp();;
       point = block->getParentOp(), block = point->getBlock()) {
    Operation *beside = block->findAncestorOpInBlock(*write),
              *holder = block->getParentOp();
    if (beside && (!point || point->isBeforeInBlock(beside)) &&
        mayOverlapWithin(read, write, block))
      return true;
    if (isa<LoopLikeOpInterface>(holder) && holder->isAncestor(write) &&
        mayOverlapLater(read, write, holder))
      return true;
    if (holder == outermost)
      return false;
  }
}

FinalReads::FinalReads(Sweep &sweep, scf::ForOp loop)
    : sweep(sweep), loop(loop) {
  // An outer loop or a recursion would have to save the whole result.
  if (sweep.hasStacks || sweep.isPerTrip(loop.getInductionVar()))
    return;
  constexpr size_t kMostPairs = 1 << 10;
  for (auto [first, last] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getResults())) {
    Accesses accesses;
    if (!isLarge(first) || failed(accesses.collect(loop, first)) ||
        accesses.reads.size() * accesses.writes.size() > kMostPairs)
      continue;
    auto mark = DistinctAttr::create(UnitAttr::get(loop.getContext()));
    for (Operation *read : accesses.reads) {
      if (llvm::any_of(accesses.writes, [&](Operation *write) {
            return mayOverwrite(read, write, loop);
          }))
        continue;
      read->setAttr(kMarkAttrName, mark);
      sweep.finalValues[mark] = last;
    }
  }
}

FinalReads::~FinalReads() {
  unmark(loop.getResults());
  sweep.finalValues.clear();
}

void FinalReads::unmark(ValueRange results) const {
  if (!sweep.finalValues.empty() && !results.empty())
    results.front().getDefiningOp()->walk(
        [](Operation *op) { op->removeAttr(kMarkAttrName); });
}

Value FinalReads::getSource(const Sweep *sweep, Operation *op) {
  Attribute mark = op->getDiscardableAttr(kMarkAttrName);
  for (; mark && sweep; sweep = sweep->getParent())
    if (Value source = sweep->finalValues.lookup(mark))
      return source;
  return nullptr;
}

void FinalReads::redirect(Operation *read, Value source) {
  read->setOperand(0, source);
  read->removeAttr(kMarkAttrName);
}
