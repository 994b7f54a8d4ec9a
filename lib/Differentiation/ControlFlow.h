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

/// Returns the seeds, the cotangents that the backward half of `op` starts
/// from, and describes them in `options`. In order, they are the cotangents of
/// the results of `op`, the running sums of the `inputs` for which
/// `continuesSum` holds, and the conditions of both.
SmallVector<Value> takeSeeds(Operation *op, ValueRange inputs,
                             function_ref<bool(Value)> continuesSum,
                             SplitOptions &options, Cotangents &cotangents);

/// Converts between the induction variable of an `scf.for` and its *trip*, the
/// number of the iteration counted from 0.
class Trips {
public:
  /// Builds the trip count at the insertion point of `builder`.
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

/// Reverses an `scf.for` that may store only `numStates` states, and recomputes
/// the others. Returns the final values of `carried`.
FailureOr<SmallVector<Value>>
reverseWithCheckpoints(scf::ForOp loop, int64_t numStates,
                       const CarriedCotangents &carried, Pullback &pullback);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CONTROLFLOW_H
