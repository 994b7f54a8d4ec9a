//===- Branches.cpp - The rule of scf.if and scf.index_switch -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The forward branch yields each region's residuals as more results, and the
// backward one takes the same way.
//
//===----------------------------------------------------------------------===//

#include "ControlFlow.h"

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Aggregates.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

/// A value for a residual of a region that did not run.
static Value buildUnused(ImplicitLocOpBuilder &builder, Type type) {
  if (isAggregate(type))
    return buildEmptyAggregate(builder, type);
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    SmallVector<Value> extents;
    for (int64_t extent : tensor.getShape())
      if (ShapedType::isDynamic(extent))
        extents.push_back(Index(builder, 0).getValue());
    return tensor::EmptyOp::create(builder, tensor, extents);
  }
  if (type.isIntOrIndexOrFloat())
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  return ub::PoisonOp::create(builder, type);
}

/// Builds a branch like `op`, whose region `i` yields `buildRegion(i)`.
static ValueRange
buildBranch(ImplicitLocOpBuilder &builder, Operation *op, TypeRange types,
            function_ref<SmallVector<Value>(unsigned)> buildRegion) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), types,
                       op->getAttrs());
  for ([[maybe_unused]] Region &region : op->getRegions())
    state.addRegion();
  Operation *branch = builder.create(state);
  OpBuilder::InsertionGuard guard(builder);
  for (Region &region : branch->getRegions()) {
    builder.createBlock(&region);
    scf::YieldOp::create(builder, buildRegion(region.getRegionNumber()));
  }
  return branch->getResults();
}

/// For each value that just one side of an `scf.if` captures, the condition
/// under which that side runs.
static DenseMap<Value, Value> buildReadConditions(ImplicitLocOpBuilder &builder,
                                                  Operation *op) {
  DenseMap<Value, Value> conditions;
  auto branch = dyn_cast<scf::IfOp>(op);
  if (!branch)
    return conditions;
  Val holds(builder, branch.getCondition()), fails = ~holds;
  visitUsedValuesDefinedAbove(branch.getThenRegion(), [&](OpOperand *use) {
    conditions[use->get()] = holds;
  });
  visitUsedValuesDefinedAbove(branch.getElseRegion(), [&](OpOperand *use) {
    Value &condition = conditions.try_emplace(use->get(), fails).first->second;
    if (condition == holds.getValue())
      condition = nullptr;
  });
  return conditions;
}

static LogicalResult reverseBranch(Operation *op, Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  SplitOptions options;
  SmallVector<Value> captures = sweep.activity.getActiveCaptures(op);
  options.activeCaptures = captures;

  SmallVector<Value> cotangents;
  for (OpResult result : op->getResults()) {
    if (!pullback.hasCotangent(result))
      continue;
    options.seeded.push_back(result.getResultNumber());
    cotangents.push_back(pullback.getCotangent(result));
  }
  for (auto [i, capture] : llvm::enumerate(captures)) {
    if (Value sum = pullback.takeCotangent(capture)) {
      options.running.push_back(i);
      cotangents.push_back(sum);
    }
  }

  std::vector<SplitBlock> splits;
  SmallVector<Type> types(op->getResultTypes());
  SmallVector<size_t> starts;
  for (Region &region : op->getRegions()) {
    FailureOr<SplitBlock> split =
        SplitBlock::ofRegion(sweep, region.front(), options);
    if (failed(split))
      return failure();
    starts.push_back(types.size());
    llvm::append_range(types, TypeRange(ValueRange(split->getResiduals())));
    splits.push_back(std::move(*split));
  }

  ValueRange results = op->getResults();
  if (types.size() > op->getNumResults()) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(op);
    results = buildBranch(builder, op, types, [&](unsigned i) {
      auto [yielded, residuals] = splits[i].buildForward(builder, {});
      while (yielded.size() < starts[i])
        yielded.push_back(buildUnused(builder, types[yielded.size()]));
      llvm::append_range(yielded, residuals);
      while (yielded.size() < types.size())
        yielded.push_back(buildUnused(builder, types[yielded.size()]));
      return yielded;
    });
    sweep.replaceForward(op, results.take_front(op->getNumResults()));
  }

  ValueRange sums =
      buildBranch(builder, op, ValueRange(captures), [&](unsigned i) {
        return splits[i].buildBackward(
            builder, results.slice(starts[i], splits[i].getResiduals().size()),
            cotangents);
      });
  DenseMap<Value, Value> conditions = buildReadConditions(builder, op);
  for (unsigned position : options.running)
    conditions.erase(captures[position]);
  for (auto [capture, sum] : llvm::zip_equal(captures, sums))
    sweep.cotangents.addIf(conditions.lookup(capture), capture, sum);
  return success();
}

static void getBranchDependencies(Operation *op, DependFn depend) {
  for (Region &region : op->getRegions())
    if (!region.empty())
      for (auto [yielded, result] :
           llvm::zip(region.front().back().getOperands(), op->getResults()))
        depend(yielded, result);
}

/// A result has the extents on which all regions agree.
static void inferBranchExtents(Operation *op, ExtentAnalysis &extents) {
  SmallVector<SmallVector<PartialShape>> yielded(op->getNumResults());
  for (Region &region : op->getRegions()) {
    ExtentAnalysis::Scope scope(extents);
    for (Operation *nested : getBodyOps(region.front()))
      extents.visit(nested);
    for (auto [shapes, value] :
         llvm::zip(yielded, region.front().back().getOperands()))
      shapes.push_back(extents.getKnownBefore(value, op));
  }
  for (auto [result, shapes] : llvm::zip(op->getResults(), yielded)) {
    PartialShape common = shapes.front();
    for (const PartialShape &shape : shapes)
      for (auto [agreed, extent] : llvm::zip(common, shape))
        if (agreed && (!extent || !extents.areEqual(*agreed, *extent)))
          agreed.reset();
    extents.setPartly(result, common);
  }
}

void autodiff::attachBranchRules(MLIRContext &context) {
  attachRule<scf::IfOp, scf::IndexSwitchOp>(
      context,
      [](Operation *op, Pullback &pullback) {
        return reverseBranch(op, pullback);
      },
      [](Operation *op, DependFn depend) {
        getBranchDependencies(op, depend);
      });
  attachExtents<scf::IfOp, scf::IndexSwitchOp>(
      context, [](Operation *op, ExtentAnalysis &extents) {
        inferBranchExtents(op, extents);
      });
}
