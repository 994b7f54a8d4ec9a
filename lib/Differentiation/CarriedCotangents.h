//===- CarriedCotangents.h - The state of a reverse loop --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_CARRIEDCOTANGENTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_CARRIEDCOTANGENTS_H

#include "Sweep.h"

namespace mlir::autodiff {

/// The cotangents that pass from one iteration of a reverse loop to the next,
/// or between the two regions of an `scf.while`.
struct LoopCotangents {
  /// The positions, among the loop-carried values, of those that have
  /// cotangents.
  SmallVector<unsigned> positions;
  /// Indices into `positions` of the cotangents that may be absent in some
  /// iteration, as for state that nothing reads after the last iteration.
  SmallVector<unsigned> conditional;
};

/// The loop-carried values of the reverse of an `scf.for` or `scf.while`. In
/// order, they are the cotangents of the loop's state, the running sums for
/// `captures`, and the conditions of the conditional cotangents.
class CarriedCotangents {
public:
  /// Builds `inits` from the current cotangents of the loop's results and
  /// captures.
  CarriedCotangents(Operation *loop, Pullback &pullback);

  /// Adds `finals`, the leading results of the reverse loop, to the cotangents
  /// of the loop's initial values and captures.
  void accumulate(ValueRange finals, Pullback &pullback) const;

  /// `leaving` describes the cotangents of the loop's results, and `entering`
  /// those of its initial values. They differ only for an `scf.while`.
  LoopCotangents leaving, entering;
  SmallVector<Value> captures;
  SmallVector<Value> inits;

private:
  void findConditional(Pullback &pullback);
  SmallVector<Value> widenSums(ValueRange finals, Sweep &sweep) const;

  Operation *loop;
  /// The captures whose running sums start from zeros.
  DenseSet<Value> zeroInitialized;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CARRIEDCOTANGENTS_H
