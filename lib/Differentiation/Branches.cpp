//===- Branches.cpp - The rule of scf.if and scf.index_switch -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The branch is rebuilt to yield each region's residuals as extra results. A
// second branch on the same condition then runs the backward half of the region
// that was taken.
//
//===----------------------------------------------------------------------===//

#include "ControlFlow.h"

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Aggregates.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Builds a placeholder for a residual of a region that did not run.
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

SmallVector<Value> autodiff::takeSeeds(Operation *op, ValueRange inputs,
                                       function_ref<bool(Value)> continuesSum,
                                       SplitOptions &options,
                                       Cotangents &cotangents) {
  SmallVector<Value> seeds, conditions;
  auto recordCondition = [&](Value value) {
    if (Value condition = cotangents.getCondition(value)) {
      options.conditionalSeeds.push_back(seeds.size());
      conditions.push_back(condition);
    }
  };
  for (OpResult result : op->getResults()) {
    if (!cotangents.has(result))
      continue;
    options.seeded.push_back(result.getResultNumber());
    recordCondition(result);
    seeds.push_back(cotangents.get(result));
  }
  for (auto [i, input] : llvm::enumerate(inputs)) {
    if (!cotangents.has(input) || !continuesSum(input))
      continue;
    options.running.push_back(i);
    recordCondition(input);
    seeds.push_back(cotangents.take(input));
  }
  return join({seeds, conditions});
}

/// Simplifies `conditions`, which are results of one branch op. A condition
/// that is true in every region becomes null. One that equals the condition of
/// an `scf.if`, or its negation, is replaced by a single shared value, so that
/// the rules it guards can share a branch.
static SmallVector<Value> simplifyConditions(ImplicitLocOpBuilder &builder,
                                             ValueRange conditions) {
  Value negation;
  return llvm::map_to_vector(conditions, [&](Value condition) -> Value {
    auto result = cast<OpResult>(condition);
    auto yielded = llvm::map_to_vector(
        result.getOwner()->getRegions(), [&](Region &region) {
          return region.front().back().getOperand(result.getResultNumber());
        });
    auto holds = [](Value x) { return matchPattern(x, m_One()); };
    auto fails = [](Value x) { return matchPattern(x, m_Zero()); };
    if (llvm::all_of(yielded, holds))
      return nullptr;
    auto branch = dyn_cast<scf::IfOp>(result.getOwner());
    if (branch && holds(yielded[0]) && fails(yielded[1]))
      return branch.getCondition();
    if (!branch || !fails(yielded[0]) || !holds(yielded[1]))
      return condition;
    if (!negation)
      negation = ~Val(builder, branch.getCondition());
    return negation;
  });
}

/// Rebuilds the branch `op` with the forward halves of its regions. Returns the
/// residuals of each region.
static SmallVector<ValueRange>
buildForwardBranch(Operation *op, ArrayRef<SplitBlock> splits, Sweep &sweep) {
  SmallVector<Type> types(op->getResultTypes());
  SmallVector<size_t> starts;
  for (const SplitBlock &split : splits) {
    starts.push_back(types.size());
    llvm::append_range(types, TypeRange(ValueRange(split.getResiduals())));
  }
  SmallVector<ValueRange> saved(splits.size());
  if (types.size() == op->getNumResults() &&
      llvm::none_of(splits, std::mem_fn(&SplitBlock::pushes)))
    return saved;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  ValueRange results = buildBranch(builder, op, types, [&](unsigned i) {
    auto [yielded, residuals] = splits[i].buildForward(builder, {});
    while (yielded.size() < starts[i])
      yielded.push_back(buildUnused(builder, types[yielded.size()]));
    llvm::append_range(yielded, residuals);
    while (yielded.size() < types.size())
      yielded.push_back(buildUnused(builder, types[yielded.size()]));
    return yielded;
  });
  sweep.replaceForward(op, results.take_front(op->getNumResults()));
  for (auto [i, split] : llvm::enumerate(splits))
    saved[i] = results.slice(starts[i], split.getResiduals().size());
  return saved;
}

static LogicalResult reverseBranch(Operation *op, Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  SplitOptions options;
  if (sweep.mustJoin(op))
    options.jointOf = sweep.jointOf;
  SmallVector<Value> captures = sweep.activity.getActiveCaptures(op);
  options.activeCaptures = captures;

  options.conditionalArguments =
      llvm::to_vector(llvm::seq<unsigned>(captures.size()));
  SmallVector<Value> cotangents = takeSeeds(
      op, captures, [](Value) { return true; }, options, sweep.cotangents);

  std::vector<SplitBlock> splits;
  for (Region &region : op->getRegions()) {
    FailureOr<SplitBlock> split =
        SplitBlock::ofRegion(sweep, region.front(), options);
    if (failed(split))
      return failure();
    splits.push_back(std::move(*split));
  }

  SmallVector<Type> types(ValueRange(captures).getTypes());
  types.append(captures.size(), builder.getI1Type());
  ValueRange sums;
  if (options.jointOf) {
    types.insert(types.begin(), op->result_type_begin(), op->result_type_end());
    sums = buildBranch(builder, op, types, [&](unsigned i) {
      return splits[i].buildJoint(builder, {}, cotangents);
    });
    sweep.mergeForward(op, sums.front().getDefiningOp());
    sums = sums.drop_front(op->getNumResults());
  } else {
    SmallVector<ValueRange> saved = buildForwardBranch(op, splits, sweep);
    sums = buildBranch(builder, op, types, [&](unsigned i) {
      return splits[i].buildBackward(builder, saved[i], cotangents);
    });
  }
  for (auto [capture, sum, condition] :
       llvm::zip(captures, sums,
                 simplifyConditions(builder, sums.take_back(captures.size()))))
    sweep.cotangents.addIf(condition, capture, sum);
  return success();
}

static void getBranchDependencies(Operation *op, DependFn depend) {
  for (Region &region : op->getRegions())
    if (!region.empty())
      for (auto [yielded, result] :
           llvm::zip(region.front().back().getOperands(), op->getResults()))
        depend(yielded, result);
}

/// Gives each result of the branch `op` the extents on which all regions agree.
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
