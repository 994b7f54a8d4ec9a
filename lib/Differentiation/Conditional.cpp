//===- Conditional.cpp - Rules whose cotangents may be absent -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conditional.h"

#include "autodiff/Transforms/DeadCode.h"

using namespace mlir;
using namespace mlir::autodiff;

void ConditionalRules::stepOutside() {
  if (branch)
    builder.setInsertionPoint(branch);
}

Value ConditionalRules::buildCondition(Operation *op) {
  SmallVector<Value> conditions;
  for (Value result : op->getResults())
    if (cotangents.has(result))
      conditions.push_back(cotangents.getCondition(result));
  // Some rules must run unconditionally. The rule of a recursive call pops the
  // stacks, and other processes wait for the rule of a collective.
  if (llvm::is_contained(conditions, Value()) || sweep.hasStacks ||
      !effects.isReplayable(op))
    return nullptr;
  OpBuilder::InsertionGuard guard(builder);
  stepOutside();
  Value either = conditions.pop_back_val();
  for (Value condition : conditions)
    either = cotangents.buildEither(either, condition);
  return either;
}

void ConditionalRules::open(Value condition) {
  assert(!branch && earlier.empty() && "the previous branch must be closed");
  branch = scf::IfOp::create(builder, TypeRange(), condition,
                             /*addThenBlock=*/true, /*addElseBlock=*/true);
  scope.emplace(sweep.extents);
  builder.setInsertionPointToEnd(branch.thenBlock());
}

LogicalResult ConditionalRules::run(Operation *op,
                                    function_ref<LogicalResult()> rule) {
  SmallVector<Value> inputs = sweep.activity.getActiveCaptures(op);
  llvm::append_range(inputs, op->getOperands());
  llvm::erase_if(inputs,
                 [&](Value input) { return !sweep.activity.isActive(input); });
  // An op without active inputs defines a source. The cotangent of a source
  // must outlive the branch, so the op is not guarded.
  Value condition = inputs.empty() ? nullptr : buildCondition(op);
  if (branch && branch.getCondition() != condition)
    close();
  if (!condition)
    return rule();
  if (!branch)
    open(condition);

  llvm::SmallMapVector<Value, Value, 4> laterConditions;
  for (Value input : inputs) {
    if (laterConditions.contains(input))
      continue;
    OpBuilder::InsertionGuard guard(builder);
    stepOutside();
    Value &later = laterConditions[input] =
        cotangents.has(input) ? cotangents.getCondition(input) : condition;
    if (earlier.try_emplace(input).second && cotangents.has(input)) {
      earlier[input] = cotangents.get(input);
      later = cotangents.buildEither(later, condition);
    }
  }
  for (Value result : op->getResults()) {
    if (cotangents.getCondition(result) == condition)
      cotangents.setCondition(result, nullptr);
    finished.insert(result);
    sweep.conditionalValues.insert(result);
  }
  if (failed(rule()))
    return failure();
  for (auto [input, later] : laterConditions)
    if (cotangents.has(input))
      cotangents.setCondition(input, later);
  return success();
}

void ConditionalRules::close() {
  if (!branch)
    return;
  earlier.remove_if([&](const auto &entry) {
    return finished.contains(entry.first) || !cotangents.has(entry.first);
  });
  SmallVector<Value> conditions, sums;
  for (Value value : llvm::make_first_range(earlier)) {
    conditions.push_back(cotangents.getCondition(value));
    sums.push_back(cotangents.take(value));
  }
  scf::YieldOp::create(builder, sums);
  scope.reset();
  {
    ExtentAnalysis::Scope elseScope(sweep.extents);
    builder.setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(builder, llvm::map_to_vector(earlier, [&](auto entry) {
                           return entry.second
                                      ? entry.second
                                      : cotangents.buildZeros(entry.first);
                         }));
  }

  Operation *whole = appendResults(std::exchange(branch, nullptr),
                                   TypeRange(ValueRange(sums)));
  builder.setInsertionPointAfter(whole);
  for (auto [entry, sum, condition] :
       llvm::zip_equal(earlier, whole->getResults(), conditions))
    cotangents.addIf(condition, entry.first, sum);
  earlier.clear();
  finished.clear();
}
