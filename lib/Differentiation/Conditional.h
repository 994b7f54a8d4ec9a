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

/// Puts the rules of ops whose cotangents have a condition in an `scf.if` on
/// it. Neighbouring ops with one condition share the branch, and so still fuse.
class ConditionalRules {
public:
  explicit ConditionalRules(Sweep &sweep)
      : sweep(sweep), builder(sweep.builder), cotangents(sweep.cotangents) {}

  /// Runs `rule`, which is that of `op`, in the right place.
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
  /// The values to whose cotangents the open branch adds, each with the one
  /// that it had before, or null.
  llvm::MapVector<Value, Value> earlier;
  /// The results of the ops in the open branch. No other rule reads their
  /// cotangents.
  DenseSet<Value> finished;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CONDITIONAL_H
