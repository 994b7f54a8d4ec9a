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
#include "autodiff/Utils/Regions.h"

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

/// Reverses an `scf.for` that may store only `numStates` states, and recomputes
/// the others. Returns the final values of `carried`.
FailureOr<SmallVector<Value>>
reverseWithCheckpoints(scf::ForOp loop, int64_t numStates,
                       const CarriedCotangents &carried, Pullback &pullback);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CONTROLFLOW_H
