//===- Borders.cpp - The interior of a stencil ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Borders.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The value of `index` in the iteration 0 of `inductionVar`.
static std::optional<Index>
buildFirstValue(ImplicitLocOpBuilder &builder, Value index, Value inductionVar,
                function_ref<Value(Value)> findInvariant) {
  if (index == inductionVar)
    return Index(builder, 0);
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return Index(builder, *constant);
  if (Value invariant = findInvariant(index))
    return Index(builder, invariant);
  Operation *op = index.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  std::optional<Index> x =
      buildFirstValue(builder, op->getOperand(0), inductionVar, findInvariant);
  std::optional<Index> y =
      buildFirstValue(builder, op->getOperand(1), inductionVar, findInvariant);
  if (!x || !y)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? *x + *y : *x - *y;
}

std::optional<BorderTest> BorderTest::match(Value condition,
                                            const Variations &variations) {
  using enum arith::CmpIPredicate;
  auto op = condition.getDefiningOp<arith::CmpIOp>();
  if (!op || !llvm::is_contained({slt, ult, sle, sge}, op.getPredicate()))
    return std::nullopt;
  BorderTest test =
      op.getPredicate() == sle
          ? BorderTest{sge, op.getRhs(), op.getLhs()}
          : BorderTest{op.getPredicate(), op.getLhs(), op.getRhs()};
  if (variations[test.index].step != 1 || variations[test.bound])
    return std::nullopt;
  return test;
}

Interior kernel::buildInterior(ImplicitLocOpBuilder &builder, NestOp nest,
                               const Variations &variations,
                               function_ref<Value(Value)> findInvariant) {
  Index extent(builder, nest.getExtents().back());
  Interior interior{Index(builder, 0), extent, DenseMap<Value, bool>()};
  // A bound that is no further from the start than this marks the first border.
  // Any other marks the last.
  int64_t middle =
      extent.getConstant().value_or(2 * CostModel::maxShortExtent) / 2;
  nest.walk([&](scf::IfOp branch) {
    std::optional<BorderTest> test =
        BorderTest::match(branch.getCondition(), variations);
    if (!test || interior.outcomes.contains(branch.getCondition()))
      return;
    auto getFirst = [&](Value index) {
      return buildFirstValue(builder, index, nest.getInductionVars().back(),
                             findInvariant);
    };
    std::optional<Index> first = getFirst(test->index);
    std::optional<Index> bound = getFirst(test->bound);
    if (!first || !bound)
      return;
    // A test of a dynamic bound is expected to hold.
    std::optional<int64_t> constant = bound->getConstant();
    bool isAbove = test->predicate == arith::CmpIPredicate::sge;
    bool isBelow = constant ? *constant > middle : !isAbove;
    interior.outcomes[branch.getCondition()] = isBelow != isAbove;
    if (isBelow)
      interior.end = interior.end.min(*bound - *first);
    else
      interior.begin = interior.begin.max(*bound - *first);
    if (isBelow && test->isRange())
      interior.begin = interior.begin.max(Index(builder, 0) - *first);
  });
  return interior;
}
