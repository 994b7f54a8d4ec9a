//===- Conditional.h - Rules whose cotangents may be absent -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_CONDITIONAL_H
#define AUTODIFF_LIB_DIFFERENTIATION_CONDITIONAL_H

#include "Sweep.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {

/// Emits the rule of an op whose cotangent is conditional inside an `scf.if` on
/// that condition. Consecutive ops with the same condition share one branch, so
/// that their backward code can still be fused.
class ConditionalRules {
public:
  explicit ConditionalRules(Sweep &sweep)
      : sweep(sweep), builder(sweep.builder), cotangents(sweep.cotangents) {}

  /// Runs `rule`, the rule of `op`, inside a branch if it needs one.
  LogicalResult run(Operation *op, function_ref<LogicalResult()> rule);

  /// Ends the open branch, if there is one.
  void close();

private:
  Value buildCondition(Operation *op);
  void open(Value condition);
  /// Moves the builder in front of the open branch, if there is one.
  void stepOutside();

  Sweep &sweep;
  ImplicitLocOpBuilder &builder;
  Cotangents &cotangents;
  Effects effects;

  scf::IfOp branch;
  std::optional<ExtentAnalysis::Scope> scope;
  /// Maps each value whose cotangent the open branch adds to, to the cotangent
  /// that it had before the branch, or to null.
  llvm::MapVector<Value, Value> earlier;
  /// The results of the ops whose rules ran in the open branch. No later rule
  /// reads their cotangents, so the branch does not yield them.
  DenseSet<Value> finished;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CONDITIONAL_H
