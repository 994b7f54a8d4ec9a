//===- DeadCode.cpp - Removing work that nothing needs --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/DeadCode.h"

#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/Effects.h"
#include "autodiff/Support/Interfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Whether the results of `op` can be erased one by one.
static bool isTrimmable(Operation *op) {
  return hasChannels(op) || isa<DestinationRegionOpInterface>(op);
}

static SmallVector<Channel> getTrimmableChannels(Operation *op) {
  auto holder = dyn_cast<DestinationRegionOpInterface>(op);
  if (!holder)
    return getChannels(op);
  SmallVector<Channel> channels;
  for (auto [result, dest, init] :
       llvm::zip_equal(op->getResults(), holder.getDestinations(),
                       holder.getInitsMutable()))
    channels.push_back({{result, dest}, {&init}});
  return channels;
}

/// The operands that decide what a trimmable op runs.
static ValueRange getControls(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return loop.getConditionOp()->getOperands().take_front();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return op->getOperands().take_front(loop.getNumControlOperands());
  if (isa<DestinationRegionOpInterface>(op))
    return op->getOperands().drop_back(op->getNumResults());
  return op->getOperands();
}

static void eraseOperands(Operation *op, const BitVector &positions) {
  auto holder = dyn_cast<DestinationRegionOpInterface>(op);
  if (!holder)
    return op->eraseOperands(positions);
  size_t first = getControls(op).size();
  for (unsigned init : llvm::reverse(llvm::seq(op->getNumResults())))
    if (positions[first + init])
      holder.getInitsMutable().erase(init);
}

/// Lets a loop capture the values that it carries unchanged.
static void captureInvariants(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [init, argument, yielded, result] :
         llvm::zip(loop.getInitArgs(), loop.getRegionIterArgs(),
                   loop.getYieldedValues(), loop.getResults())) {
      if (yielded != argument && yielded != init)
        continue;
      argument.replaceAllUsesWith(init);
      result.replaceAllUsesWith(init);
    }
  }
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop)
    return;
  for (auto [init, argument, yielded] :
       llvm::zip(loop.getInits(), loop.getBeforeArguments(),
                 loop.getYieldOp().getOperands())) {
    auto passed = dyn_cast<BlockArgument>(yielded);
    if (!passed || passed.getOwner() != loop.getAfterBody() ||
        loop.getConditionOp().getArgs()[passed.getArgNumber()] != argument)
      continue;
    argument.replaceAllUsesWith(init);
    passed.replaceAllUsesWith(init);
    loop.getResult(passed.getArgNumber()).replaceAllUsesWith(init);
  }
}

/// Moves the contents of `op` to a new op before it, with other results.
static Operation *rebuild(Operation *op, TypeRange types) {
  Operation *rebuilt =
      Operation::create(op->getLoc(), op->getName(), types, op->getOperands(),
                        op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
                        op->getSuccessors(), op->getNumRegions());
  for (auto [to, from] : llvm::zip(rebuilt->getRegions(), op->getRegions()))
    to.takeBody(from);
  op->getBlock()->getOperations().insert(op->getIterator(), rebuilt);
  return rebuilt;
}

Operation *autodiff::appendResults(Operation *op, TypeRange types) {
  SmallVector<Type> all(op->getResultTypes());
  llvm::append_range(all, types);
  Operation *longer = rebuild(op, all);
  op->replaceAllUsesWith(longer->getResults().drop_back(types.size()));
  op->erase();
  return longer;
}

namespace {
/// Marks what is live in some blocks, and erases the rest.
class DeadCodeEraser {
public:
  explicit DeadCodeEraser(bool keepsCalls = false) : keepsCalls(keepsCalls) {}

  void add(Block &block);
  void run();

private:
  using Node = llvm::PointerUnion<Operation *, Value>;

  void addEffects(Operation *op);
  void markDependents(Node node);
  void markOp(Operation *op);
  void markValue(Value value);
  void markUses(Operation *op);
  void trim(Operation *op);

  bool keepsCalls;
  Effects effects;
  /// Every op in the blocks, inner ones first, and whether it is live.
  llvm::MapVector<Operation *, bool> ops;

  SmallVector<Channel, 0> channels;
  /// The channel of each value, for as long as that is not live.
  DenseMap<Value, unsigned> deadChannels;
  /// Ops with effects that matter only if some op or destination is live.
  DenseMap<Node, SmallVector<Operation *, 1>> dependents;
  SmallVector<Node> worklist;
};
} // namespace

void DeadCodeEraser::addEffects(Operation *op) {
  if (isa<DestinationRegionOpInterface>(op) ||
      (!op->getNumRegions() && wouldOpBeTriviallyDead(op)) ||
      !((keepsCalls && isa<func::CallOp>(op)) || effects.hasOwnEffect(op)))
    return;
  auto holder = op->getParentOfType<DestinationRegionOpInterface>();
  if (holder && op->hasTrait<GuardsResults>())
    return dependents[holder.getOperation()].push_back(op);
  for (Value operand : op->getOperands()) {
    auto dest = dyn_cast<BlockArgument>(operand);
    if (holder && dest && !op->getNumResults() &&
        isa<DestinationRegionOpInterface>(dest.getOwner()->getParentOp()) &&
        hasEffect<MemoryEffects::Write>(op, operand))
      return dependents[operand].push_back(op);
  }
  worklist.push_back(op);
}

void DeadCodeEraser::markDependents(Node node) {
  if (auto found = dependents.find(node); found != dependents.end())
    llvm::append_range(worklist, found->second);
}

void DeadCodeEraser::add(Block &block) {
  block.walk(captureInvariants);
  block.walk([&](Operation *op) {
    ops[op] = false;
    addEffects(op);
    if (op == &block.back())
      worklist.push_back(op);
    if (!isTrimmable(op))
      return;
    for (Channel &channel : getTrimmableChannels(op)) {
      for (Value value : channel.values)
        deadChannels[value] = channels.size();
      channels.push_back(std::move(channel));
    }
  });
}

void DeadCodeEraser::markValue(Value value) {
  if (Operation *op = value.getDefiningOp())
    worklist.push_back(op);
  auto dead = deadChannels.find(value);
  if (dead == deadChannels.end())
    return;
  Channel &channel = channels[dead->second];
  for (Value member : channel.values) {
    deadChannels.erase(member);
    markDependents(member);
  }
  for (OpOperand *input : channel.inputs)
    worklist.push_back(input->get());
}

void DeadCodeEraser::markOp(Operation *op) {
  auto *entry = ops.find(op);
  if (entry == ops.end() || std::exchange(entry->second, true))
    return;
  worklist.push_back(op->getParentOp());
  if (!isTrimmable(op))
    return markUses(op);
  llvm::append_range(worklist, getControls(op));
  markDependents(op);
  for (Region &region : op->getRegions())
    if (!region.empty() && hasChannels(op))
      ops[&region.front().back()] = true;
}

/// Inside an op that is not understood, whatever has no result is there for a
/// reason.
void DeadCodeEraser::markUses(Operation *op) {
  llvm::append_range(worklist, op->getOperands());
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      if (nested.getNumResults() == 0 && !isTrimmable(&nested))
        worklist.push_back(&nested);
}

void DeadCodeEraser::trim(Operation *op) {
  llvm::SmallMapVector<Operation *, BitVector, 4> deadOperands;
  bool hasDeadResult = false;
  for (Channel &channel : getTrimmableChannels(op)) {
    if (!deadChannels.contains(channel.values.front()))
      continue;
    hasDeadResult |= isa<OpResult>(channel.values.front());
    for (OpOperand *input : channel.inputs)
      deadOperands
          .try_emplace(input->getOwner(), input->getOwner()->getNumOperands())
          .first->second.set(input->getOperandNumber());
  }
  for (auto &[owner, positions] : deadOperands)
    eraseOperands(owner, positions);
  auto isDead = [&](Value value) {
    if (!deadChannels.erase(value))
      return false;
    value.dropAllUses();
    return true;
  };
  for (Region &region : op->getRegions())
    if (!region.empty())
      region.front().eraseArguments(isDead);
  if (!hasDeadResult)
    return;

  SmallVector<Value> kept(op->getResults());
  llvm::erase_if(kept, isDead);
  Operation *shorter = rebuild(op, TypeRange(ValueRange(kept)));
  for (auto [from, to] : llvm::zip(kept, shorter->getResults()))
    from.replaceAllUsesWith(to);
  op->erase();
}

void DeadCodeEraser::run() {
  // An op or a channel adds to the worklist only when it is first marked.
  while (!worklist.empty()) {
    auto next = worklist.pop_back_val();
    if (auto value = dyn_cast<Value>(next))
      markValue(value);
    else
      markOp(cast<Operation *>(next));
  }
  for (auto [op, isLive] : llvm::reverse(ops))
    if (isLive && isTrimmable(op))
      trim(op);
  for (auto [op, isLive] : ops) {
    if (isLive)
      continue;
    op->dropAllUses();
    op->erase();
  }
}

void autodiff::eraseDeadCode(Block &block) {
  DeadCodeEraser eraser;
  eraser.add(block);
  eraser.run();
}

void autodiff::eraseDeadCode(Region &region) {
  DeadCodeEraser eraser;
  for (Block &block : region)
    eraser.add(block);
  eraser.run();
}

void autodiff::eraseDeadOps(Operation *root) {
  DeadCodeEraser eraser(/*keepsCalls=*/true);
  for (Region &region : root->getRegions())
    for (Block &block : region)
      eraser.add(block);
  eraser.run();
}
