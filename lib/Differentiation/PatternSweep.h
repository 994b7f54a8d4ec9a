//===- PatternSweep.h - Tracing columns through tangents --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PATTERNSWEEP_H
#define AUTODIFF_LIB_DIFFERENTIATION_PATTERNSWEEP_H

#include "Companions.h"
#include "autodiff/Utils/Tensors.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::autodiff {

/// Gives each tangent in the code of a `jvp` a companion of `i64`s: for each
/// element, the set of the seed's elements that it depends on. That code is
/// linear in the tangents, so few kinds of op matter, and custom rules are
/// followed as they are.
///
/// A set must never miss a column. Where data picks among elements, the sweep
/// takes all that it could pick, so that the pattern holds for any data.
class PatternSweep : public CompanionSweep {
public:
  /// `data` is what `findData` gives for `block`.
  PatternSweep(ExtentAnalysis &extents, Block &block, const Activity &activity,
               DenseSet<Value> data)
      : CompanionSweep(extents, block, activity), data(std::move(data)) {}

  /// Returns the sets of the terminator's operand, as a vector.
  FailureOr<Value> run(Block &block, Value seed);

  /// Whether the sweep can take `op` whole. Otherwise it must be expanded to
  /// loops.
  static bool takes(linalg::LinalgOp op, const Activity &activity);

private:
  LogicalResult visit(Operation *op) override;
  SmallVector<Type, 2> getCompanionTypes(Value carried) override;
  SmallVector<Value, 2> buildCompanions(Value value, Value carried) override;
  void setCompanions(Value carried, ValueRange companions) override;
  void rename(Value old, Value replacement) override;

  Sizes getExtents(Value x);
  /// `sets` broadcast to the elements of `x`, in the form of its companion.
  Value spread(Val sets, Value x);
  /// The companion of `x`.
  Val get(Value x);
  /// The sets of the elements that `x` stores, as a dense tensor.
  Val getStored(Value x);
  void set(Value x, Value sets);
  bool has(Value x) const { return companions.contains(x); }

  // Each of these returns the sets of the op's result, or null if it cannot
  // tell.
  Val traceKnown(Operation *op);
  Val traceMove(Operation *op);
  Val tracePicked(Operation *op);
  Val traceElementwise(Operation *op);
  Val traceMatmul(Operation *op, bool adjointA, bool adjointB);
  Val traceSparseMatmul(SparseMatmulOp op);
  Val traceSddmm(SddmmOp op);
  Val traceMatrices(Operation *op);
  void traceStructured(linalg::LinalgOp op);
  /// The union of all sets of the inputs of `op` but `except`.
  Val uniteInputs(Operation *op, Value except = nullptr);

  DenseSet<Value> data;
  DenseMap<Value, Value> companions;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PATTERNSWEEP_H
