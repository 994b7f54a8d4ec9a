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
    auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!test || variations[test.getLhs()].step != 1 ||
        variations[test.getRhs()] || interior.outcomes.contains(test))
      return;
    bool isRange = test.getPredicate() == arith::CmpIPredicate::ult;
    if (!isRange && test.getPredicate() != arith::CmpIPredicate::slt)
      return;
    auto getFirst = [&](Value index) {
      return buildFirstValue(builder, index, nest.getInductionVars().back(),
                             findInvariant);
    };
    std::optional<Index> first = getFirst(test.getLhs());
    std::optional<Index> bound = getFirst(test.getRhs());
    if (!first || !bound)
      return;
    bool holds = bound->getConstant().value_or(INT64_MAX) > middle;
    interior.outcomes[test] = holds;
    if (!holds)
      interior.begin = interior.begin.max(*bound - *first);
    if (holds)
      interior.end = interior.end.min(*bound - *first);
    if (holds && isRange)
      interior.begin = interior.begin.max(Index(builder, 0) - *first);
  });
  return interior;
}
