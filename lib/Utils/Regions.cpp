//===- Regions.cpp - Building loops, branches and functions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Utils/Regions.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::autodiff;

Scratch::Scratch(ImplicitLocOpBuilder &builder)
    : holder(scf::ExecuteRegionOp::create(builder, TypeRange())) {}

Block *Scratch::addBlock(TypeRange argumentTypes) {
  Block &block = getOp()->getRegion(0).emplaceBlock();
  for (Type type : argumentTypes)
    block.addArgument(type, getOp()->getLoc());
  return &block;
}

SmallVector<Operation *> autodiff::getBodyOps(Block &block) {
  return llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
}

SmallVector<Value> autodiff::buildLoop(
    ImplicitLocOpBuilder &builder, Index begin, Index end, ValueRange inits,
    function_ref<SmallVector<Value>(Index, ValueRange)> buildBody) {
  Value lower = begin.getValue(), upper = end.getValue();
  // The loop is inserted before its body is built, so that calls in the body
  // can look up their callees.
  auto loop = scf::ForOp::create(
      builder, lower, upper, Index(builder, 1).getValue(), inits,
      [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(builder, buildBody({builder, loop.getInductionVar()},
                                          loop.getRegionIterArgs()));
  return loop.getResults();
}

SmallVector<Value>
autodiff::buildWhile(ImplicitLocOpBuilder &builder, ValueRange inits,
                     function_ref<SmallVector<Value>(ValueRange)> buildBefore,
                     function_ref<SmallVector<Value>(ValueRange)> buildAfter) {
  auto loop = scf::WhileOp::create(builder, TypeRange(), inits);
  OpBuilder::InsertionGuard guard(builder);
  auto enter = [&](Region &region, ValueRange like) {
    SmallVector<Location> locs(like.size(), builder.getLoc());
    return builder.createBlock(&region, {}, like, locs)->getArguments();
  };
  SmallVector<Value> before = buildBefore(enter(loop.getBefore(), inits));
  ValueRange passed = ValueRange(before).drop_front();
  scf::ConditionOp::create(builder, before.front(), passed);
  scf::YieldOp::create(builder, buildAfter(enter(loop.getAfter(), passed)));
  return appendResults(loop, passed)->getResults();
}

Trips::Trips(ImplicitLocOpBuilder &builder, scf::ForOp loop)
    : builder(builder), type(loop.getInductionVar().getType()),
      isUnsigned(loop.getUnsignedCmp()), first(toIndex(loop.getLowerBound())),
      step(toIndex(loop.getStep())), count(builder, 0) {
  Index end = toIndex(loop.getUpperBound());
  if (!isUnsigned) {
    count = (end.max(first) - first).ceilDiv(step);
    return;
  }
  Value last =
      builder.createOrFold<arith::MaxUIOp>(end.getValue(), first.getValue());
  count = {builder,
           builder.createOrFold<arith::CeilDivUIOp>(
               (Index(builder, last) - first).getValue(), step.getValue())};
}

Index Trips::toIndex(Value bound) const {
  if (type.isIndex())
    return {builder, bound};
  Type index = builder.getIndexType();
  return {builder,
          isUnsigned ? builder.createOrFold<arith::IndexCastUIOp>(index, bound)
                     : builder.createOrFold<arith::IndexCastOp>(index, bound)};
}

Index Trips::getTrip(Value inductionVar) const {
  return (toIndex(inductionVar) - first) / step;
}

Value Trips::getInductionVar(Index trip) const {
  Value index = (first + trip * step).getValue();
  return type.isIndex() ? index
                        : arith::IndexCastOp::create(builder, type, index);
}

SmallVector<Value>
autodiff::buildIf(ImplicitLocOpBuilder &builder, Value condition,
                  TypeRange types, function_ref<SmallVector<Value>()> buildThen,
                  function_ref<SmallVector<Value>()> buildElse) {
  auto op = scf::IfOp::create(builder, types, condition, /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [block, build] : {std::pair(op.thenBlock(), buildThen),
                              std::pair(op.elseBlock(), buildElse)}) {
    builder.setInsertionPointToStart(block);
    scf::YieldOp::create(builder, castAll(builder, build(), types));
  }
  return op.getResults();
}

SmallVector<Value> autodiff::castAll(ImplicitLocOpBuilder &builder,
                                     ValueRange values, TypeRange types) {
  SmallVector<Value> converted;
  for (auto [value, type] : llvm::zip_equal(values, types))
    converted.push_back(castTo(builder, value, type));
  return converted;
}

SmallVector<Value> autodiff::buildCall(ImplicitLocOpBuilder &builder,
                                       func::FuncOp function,
                                       ValueRange arguments) {
  return func::CallOp::create(
             builder, function,
             castAll(builder, arguments, function.getArgumentTypes()))
      .getResults();
}

void autodiff::define(
    func::FuncOp function,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
        buildBody) {
  auto builder = ImplicitLocOpBuilder::atBlockEnd(function.getLoc(),
                                                  function.addEntryBlock());
  func::ReturnOp::create(builder, buildBody(builder, function.getArguments()));
}
