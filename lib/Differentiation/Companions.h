//===- Companions.h - Values that follow others through a block -*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_COMPANIONS_H
#define AUTODIFF_LIB_DIFFERENTIATION_COMPANIONS_H

#include "Activity.h"
#include "autodiff/Analysis/Extents.h"

namespace mlir::autodiff {

/// A pass over a block, in program order, that computes *companions* beside
/// each active value: its tangent, or the set of columns that it depends on.
/// This class threads companions through `scf` ops. A subclass handles all
/// other ops.
class CompanionSweep {
public:
  virtual ~CompanionSweep() = default;

protected:
  CompanionSweep(ExtentAnalysis &extents, Block &block,
                 const Activity &activity);

  LogicalResult sweep(Block &block);

  /// Gives the active results of `op` their companions. The builder is after
  /// it.
  virtual LogicalResult visit(Operation *op) = 0;

  /// The types of the companions of `carried`, a result or an argument of an
  /// `scf` op.
  virtual SmallVector<Type, 2> getCompanionTypes(Value carried) = 0;
  /// Builds the companions of `value`, which flows into `carried`.
  virtual SmallVector<Value, 2> buildCompanions(Value value, Value carried) = 0;
  virtual void setCompanions(Value carried, ValueRange companions) = 0;

  /// Moves what is known about `old` to the value that is about to replace it.
  virtual void rename(Value old, Value replacement);
  /// Replaces `op` by `results`, and erases it.
  void replace(Operation *op, ValueRange results);

  /// The operands and captured values of `op` on which its results depend.
  static SetVector<Value> getInputs(Operation *op);

  /// Applies `step` to each op within `block` until it returns false for all.
  static void iterate(Block &block, function_ref<bool(Operation *)> step);

  ImplicitLocOpBuilder builder;
  ExtentAnalysis &extents;
  DenseSet<Value> active;

private:
  LogicalResult thread(Operation *op);
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_COMPANIONS_H
