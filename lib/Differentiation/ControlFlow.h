//===- ControlFlow.h - The rules of loops and branches ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_CONTROLFLOW_H
#define AUTODIFF_LIB_DIFFERENTIATION_CONTROLFLOW_H

#include "CarriedCotangents.h"
#include "SplitBlock.h"
#include "Tape.h"
#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {

void attachBranchRules(MLIRContext &context);
void attachLoopRules(MLIRContext &context);

/// Takes the cotangents that the backward half of `op` starts from, and records
/// them in `options`: those of its results, the running sums of those `inputs`
/// that `continuesSum`, and then the conditions of both.
SmallVector<Value> takeSeeds(Operation *op, ValueRange inputs,
                             function_ref<bool(Value)> continuesSum,
                             SplitOptions &options, Cotangents &cotangents);

/// The trips of an `scf.for`, numbered from 0.
class Trips {
public:
  /// Counts them where `builder` points.
  Trips(ImplicitLocOpBuilder &builder, scf::ForOp loop);

  Index getCount() const { return count; }
  Index getTrip(Value inductionVar) const;
  Value getInductionVar(Index trip) const;

private:
  Index toIndex(Value bound) const;

  ImplicitLocOpBuilder &builder;
  Type type;
  bool isUnsigned;
  Index first, step, count;
};

/// Builds a loop from `begin` to `end` that carries `inits`.
SmallVector<Value>
buildLoop(ImplicitLocOpBuilder &builder, Index begin, Index end,
          ValueRange inits,
          function_ref<SmallVector<Value>(Index, ValueRange)> buildBody);

/// Builds an `scf.while`. `buildBefore` returns the condition, then the values
/// to pass on.
SmallVector<Value>
buildWhile(ImplicitLocOpBuilder &builder, ValueRange inits,
           function_ref<SmallVector<Value>(ValueRange)> buildBefore,
           function_ref<SmallVector<Value>(ValueRange)> buildAfter);

/// The rule of an `scf.for` that may keep only `numStates` states. It returns
/// the final values of `carried`.
FailureOr<SmallVector<Value>>
reverseWithCheckpoints(scf::ForOp loop, int64_t numStates,
                       const CarriedCotangents &carried, Pullback &pullback);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CONTROLFLOW_H
