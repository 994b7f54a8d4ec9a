//===- Lifetimes.cpp - Shortening the lifetimes of large tensors ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A gradient's memory use peaks where the backward code starts, when all
// residuals are live. `ad-shrink-residuals` and `ad-free-early` both move work
// earlier, if it then frees more memory than it allocates.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SHRINKRESIDUALSPASS
#define GEN_PASS_DEF_FREEEARLYPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static bool isKernel(Operation *op) {
  return isa<NestOp>(op) || isContraction(op);
}

static double estimateBytes(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return estimateVolume(type.getShape()) *
         double(getElementBytes(type.getElementType()));
}

namespace {
/// A snapshot of the positions of a block's ops, and of the last uses of its
/// kernels' results. Position 0 is before the first op.
class Lifetimes {
public:
  explicit Lifetimes(Block &block);

  size_t getPosition(Operation *op) const { return positions.lookup(op); }
  Operation *getOp(size_t position) const { return ops[position]; }

  /// The position of the op that defines `value`. An op that was created or
  /// moved after the snapshot counts as last.
  size_t getDefPosition(Value value) const;

  /// If `user` is the last user of the memory of `tensor`, returns the position
  /// of the previous user, or of the definition if there is none.
  std::optional<size_t> getPreviousUse(Value tensor, Operation *user) const;

  /// The position of the last contraction before `op`, and that of the last op
  /// with side effects.
  size_t getLastContraction(Operation *op) const {
    return lastContractions[getPosition(op)];
  }
  size_t getLastEffect(Operation *op) const {
    return lastEffects[getPosition(op)];
  }

  void forget(Operation *moved) { positions.erase(moved); }

private:
  struct LastUses {
    size_t previous, last;
  };

  Block &block;
  SmallVector<Operation *> ops = {nullptr};
  SmallVector<size_t> lastContractions = {0, 0}, lastEffects = {0, 0};
  DenseMap<Operation *, size_t> positions;
  DenseMap<Value, LastUses> lastUses;
};
} // namespace

Lifetimes::Lifetimes(Block &block) : block(block) {
  for (Operation &op : block) {
    size_t position = positions[&op] = ops.size();
    ops.push_back(&op);
    op.walk([&](Operation *inner) {
      if (isView(inner) || isa<tensor::DimOp>(inner))
        return;
      for (Value operand : inner->getOperands()) {
        auto found = lastUses.find(skipViews(operand));
        if (found != lastUses.end() && found->second.last != position)
          found->second = {found->second.last, position};
      }
    });
    if (isKernel(&op))
      for (Value result : op.getResults())
        lastUses[result] = {position, position};
    lastContractions.push_back(isContraction(&op) ? position
                                                  : lastContractions.back());
    lastEffects.push_back(isMemoryEffectFree(&op) ? lastEffects.back()
                                                  : position);
  }
}

size_t Lifetimes::getDefPosition(Value value) const {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != &block)
    return 0;
  return positions.lookup_or(op, ops.size());
}

std::optional<size_t> Lifetimes::getPreviousUse(Value tensor,
                                                Operation *user) const {
  auto found = lastUses.find(skipViews(tensor));
  if (found == lastUses.end() || found->second.last != getPosition(user))
    return std::nullopt;
  return found->second.previous;
}

/// Visits the contractions and the outermost nests.
static void forEachKernel(Operation *root,
                          function_ref<void(Operation *, Lifetimes &)> visit) {
  root->walk<WalkOrder::PreOrder>([&](Block *block) {
    if (isKernel(block->getParentOp()))
      return WalkResult::skip();
    Lifetimes lifetimes(*block);
    for (Operation *op :
         llvm::filter_to_vector(llvm::make_pointer_range(*block), isKernel))
      visit(op, lifetimes);
    return WalkResult::advance();
  });
}

//===----------------------------------------------------------------------===//
// Residuals
//===----------------------------------------------------------------------===//

/// If `nest` combines several residuals that stay live across a contraction
/// only for its sake, computes the combination earlier and saves that instead.
/// An activation function then saves its derivative instead of the derivative's
/// inputs. This pays even at equal memory if a function such as `erfc` is then
/// computed only once.
static void shrinkResiduals(Operation *kernel, Lifetimes &lifetimes) {
  auto nest = dyn_cast<NestOp>(kernel);
  if (!nest || !isSimple(nest))
    return;
  OpBuilder builder(nest);
  Extents loops = nest.getExtents();
  SmallVector<std::pair<tensor::ExtractOp, size_t>> lastReads;
  size_t place = 0;
  for (auto read : nest.getOps<tensor::ExtractOp>()) {
    Value tensor = read.getTensor();
    std::optional<size_t> previousUse = lifetimes.getPreviousUse(tensor, nest);
    auto isHere = [&](Operation *user) { return nest->isAncestor(user); };
    if (!previousUse || lifetimes.getDefPosition(tensor) > *previousUse ||
        *previousUse >= lifetimes.getLastContraction(nest) ||
        !llvm::equal(read.getIndices(), nest.getInductionVars()) ||
        getExtents(builder, tensor) != loops ||
        llvm::count_if(tensor.getUsers(), isHere) != 1)
      continue;
    lastReads.emplace_back(read, *previousUse);
    // The new map must be able to fuse with the residual's previous user, or it
    // would only add memory traffic.
    auto other = dyn_cast<NestOp>(lifetimes.getOp(*previousUse));
    if (other && isSimple(other) && other.getExtents() == loops)
      place = std::max(place, *previousUse);
  }
  if (!place)
    return;
  auto neighbor = cast<NestOp>(lifetimes.getOp(place));
  SetVector<Operation *> early;
  double freedBytes = 0;
  for (auto [read, previousUse] : lastReads) {
    if (previousUse > place)
      continue;
    early.insert(read);
    freedBytes += estimateBytes(read.getTensor());
  }

  auto isEarly = [&](Value value) {
    return isDefinedOutside(nest, value)
               ? lifetimes.getDefPosition(value) <= place
               : early.contains(value.getDefiningOp());
  };
  for (Operation &op : *nest.getBody())
    if (!op.getNumRegions() && op.getNumResults() == 1 && isPure(&op) &&
        !Access::get(&op) && llvm::all_of(op.getOperands(), isEarly))
      early.insert(&op);
  auto isLate = [&](Operation *user) { return !early.contains(user); };
  auto kept = llvm::filter_to_vector(early, [&](Operation *op) {
    return llvm::any_of(op->getUsers(), isLate);
  });
  if (kept.size() != 1)
    return;
  Value element = kept[0]->getResult(0);
  Type type = element.getType();
  Value model = early[0]->getOperand(0);
  double keptBytes = estimateBytes(model) * double(getElementBytes(type)) /
                     double(getElementBytes(getElementTypeOrSelf(model)));
  auto isRepeated = [&](Operation *op) {
    return isa<math::MathDialect>(op->getDialect()) &&
           llvm::any_of(*neighbor.getBody(), [&](Operation &other) {
             return other.getName() == op->getName();
           });
  };
  if (freedBytes - keptBytes < (llvm::any_of(early, isRepeated)
                                    ? 0
                                    : CostModel(nest).getMinSavedBytes()))
    return;

  Location loc = element.getLoc();
  builder.setInsertionPointAfter(neighbor);
  Value residual = buildMap(builder, loc, loops, type, [&](ValueRange indices) {
    IRMapping mapping;
    mapping.map(nest.getInductionVars(), indices);
    for (Operation *op : early)
      builder.clone(*op, mapping);
    return mapping.lookup(element);
  });
  builder.setInsertionPoint(kept[0]);
  auto read = tensor::ExtractOp::create(builder, loc, residual,
                                        ValueRange(nest.getInductionVars()));
  read->setAttr(kResidualAttrName, builder.getUnitAttr());
  element.replaceAllUsesWith(read);
  for (Operation *op : llvm::reverse(early))
    op->erase();
}

namespace {
struct ShrinkResidualsPass
    : autodiff::impl::ShrinkResidualsPassBase<ShrinkResidualsPass> {
  void runOnOperation() override {
    forEachKernel(getOperation(), shrinkResiduals);
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

/// Moves `kernel` as early as its operands allow, if it then frees more memory
/// than it allocates.
static void freeEarly(Operation *kernel, Lifetimes &lifetimes) {
  if (!llvm::all_of(kernel->getResults(),
                    [](Value result) { return isFresh(getInit(result)); }) ||
      !isMemoryEffectFree(kernel))
    return;
  SetVector<Value> used;
  getUsedValuesDefinedAbove(kernel->getRegions(), used);
  used.insert_range(kernel->getOperands());
  // Fresh tensors and views cost nothing, so they are rematerialized at the new
  // position.
  auto isFree = [&](Value value) {
    return value.getParentBlock() == kernel->getBlock() &&
           (isFresh(value) || isView(value.getDefiningOp()));
  };
  size_t place = lifetimes.getLastEffect(kernel);
  for (size_t i = 0; i < used.size(); ++i) {
    if (isFree(used[i]))
      used.insert_range(used[i].getDefiningOp()->getOperands());
    else
      place = std::max(place, lifetimes.getDefPosition(used[i]));
  }
  if (!place || place + 1 >= lifetimes.getPosition(kernel) ||
      !lifetimes.getPosition(lifetimes.getOp(place)))
    return;

  double savedBytes = 0;
  for (Value value : used)
    if (!isFree(value) &&
        lifetimes.getPreviousUse(value, kernel).value_or(SIZE_MAX) <= place)
      savedBytes += estimateBytes(value);
  for (Value result : kernel->getResults())
    savedBytes -= estimateBytes(result);
  if (savedBytes < CostModel(kernel).getMinSavedBytes())
    return;
  kernel->moveAfter(lifetimes.getOp(place));
  lifetimes.forget(kernel);
  SmallVector<Operation *> users;
  kernel->walk([&](Operation *op) { users.push_back(op); });
  for (Operation *first = kernel; !users.empty();) {
    for (OpOperand &use : users.pop_back_val()->getOpOperands()) {
      if (!isFree(use.get()))
        continue;
      first = OpBuilder(first).clone(*use.get().getDefiningOp());
      use.set(first->getResult(0));
      users.push_back(first);
    }
  }
}

namespace {
struct FreeEarlyPass : autodiff::impl::FreeEarlyPassBase<FreeEarlyPass> {
  void runOnOperation() override { forEachKernel(getOperation(), freeEarly); }
};
} // namespace
