//===- Companions.cpp - Values that follow others through a block ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Companions.h"

#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/LoopShapes.h"
#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/Utils/Regions.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

CompanionSweep::CompanionSweep(ExtentAnalysis &extents, Block &block,
                               const Activity &activity)
    : builder(block.back().getLoc(), &block.back()), extents(extents) {
  auto add = [&](ValueRange values) {
    active.insert_range(llvm::make_filter_range(
        values, [&](Value x) { return activity.isActive(x); }));
  };
  block.walk([&](Block *inner) { add(inner->getArguments()); });
  add(block.getArguments());
  block.walk([&](Operation *op) { add(op->getResults()); });
}

void CompanionSweep::rename(Value old, Value replacement) {
  if (active.erase(old))
    active.insert(replacement);
}

void CompanionSweep::replace(Operation *op, ValueRange results) {
  for (auto [old, result] : llvm::zip_equal(op->getResults(), results))
    rename(old, result);
  op->replaceAllUsesWith(results);
  op->erase();
}

SetVector<Value> CompanionSweep::getInputs(Operation *op) {
  SetVector<Value> inputs;
  auto rule = dyn_cast<DifferentiableOpInterface>(op);
  if (rule && op->getNumRegions() == 0) {
    rule.getDependencies([&](Value from, Value) { inputs.insert(from); });
    return inputs;
  }
  inputs.insert_range(op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

void CompanionSweep::iterate(Block &block,
                             function_ref<bool(Operation *)> step) {
  for (bool changed = true; std::exchange(changed, false);)
    block.walk([&](Operation *op) { changed |= step(op); });
}

LogicalResult CompanionSweep::sweep(Block &block) {
  for (Operation *op : getBodyOps(block)) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPointAfter(op);
    if (llvm::none_of(op->getResults(),
                      [&](Value x) { return active.contains(x); }))
      extents.visit(op);
    else if (failed(hasChannels(op) ? thread(op) : visit(op)))
      return failure();
  }
  builder.setInsertionPoint(&block.back());
  return success();
}

/// Records the loop-invariant extents of the arguments of the regions of `op`.
static void setArgumentShapes(Operation *op, ExtentAnalysis &extents) {
  auto set = [&](ValueRange arguments, ArrayRef<PartialShape> shapes) {
    for (auto [argument, shape] : llvm::zip_equal(arguments, shapes))
      extents.setPartly(argument, shape);
  };
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return set(loop.getRegionIterArgs(), getInvariantShapes(loop, extents));
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    WhileShapes shapes = getInvariantShapes(loop, extents);
    set(loop.getBeforeArguments(), shapes.before);
    set(loop.getAfterArguments(), shapes.after);
  }
}

LogicalResult CompanionSweep::thread(Operation *op) {
  SmallVector<PartialShape> resultShapes;
  {
    ExtentAnalysis::Scope scope(extents);
    extents.visit(op);
    for (Value result : op->getResults())
      resultShapes.push_back(extents.getKnownBefore(result, op));
  }

  // Appending operands moves the others, so a channel's inputs are kept by
  // number.
  struct Extension {
    Value carried;
    SmallVector<Type, 2> types;
    SmallVector<std::pair<Operation *, unsigned>, 2> inputs;
  };
  SmallVector<Extension> extensions;
  SmallVector<Type> types(op->getResultTypes());
  {
    ExtentAnalysis::Scope scope(extents);
    setArgumentShapes(op, extents);
    for (const Channel &channel : getChannels(op)) {
      if (llvm::none_of(channel.values,
                        [&](Value x) { return active.contains(x); }))
        continue;
      Value carried = channel.values.front();
      Extension &extension = extensions.emplace_back();
      extension.carried = carried;
      extension.types = getCompanionTypes(carried);
      for (OpOperand *input : channel.inputs)
        extension.inputs.emplace_back(input->getOwner(),
                                      input->getOperandNumber());
      if (isa<OpResult>(carried))
        types.append(extension.types);
      if (auto argument = dyn_cast<BlockArgument>(channel.values.back())) {
        SmallVector<Location> locs(extension.types.size(), argument.getLoc());
        setCompanions(argument,
                      SmallVector<Value>(argument.getOwner()->addArguments(
                          extension.types, locs)));
      }
    }
    auto feed = [&](Operation *user) {
      builder.setInsertionPoint(user);
      for (const Extension &extension : extensions)
        for (auto [owner, position] : extension.inputs)
          if (owner == user)
            user->insertOperands(
                user->getNumOperands(),
                buildCompanions(user->getOperand(position), extension.carried));
    };
    feed(op);
    for (Region &region : op->getRegions()) {
      ExtentAnalysis::Scope inner(extents);
      if (failed(sweep(region.front())))
        return failure();
      feed(&region.front().back());
    }
  }

  builder.setInsertionPoint(op);
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), types,
                       op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *longer = builder.create(state);
  ValueRange own = longer->getResults().take_front(op->getNumResults()),
             added = longer->getResults().drop_front(own.size());
  for (auto [result, shape] : llvm::zip_equal(own, resultShapes))
    extents.setPartly(result, shape);
  for (const Extension &extension : extensions) {
    if (auto result = dyn_cast<OpResult>(extension.carried)) {
      setCompanions(own[result.getResultNumber()],
                    added.take_front(extension.types.size()));
      added = added.drop_front(extension.types.size());
    }
  }
  replace(op, own);
  return success();
}
