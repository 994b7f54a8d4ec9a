//===- CarriedCotangents.h - The state of a reverse loop --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_CARRIEDCOTANGENTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_CARRIEDCOTANGENTS_H

#include "Sweep.h"

namespace mlir::autodiff {

/// The cotangents that pass from one trip of a reverse loop to the next, or
/// between the two regions of an `scf.while`.
struct LoopCotangents {
  /// The positions of their values among those that the loop carries.
  SmallVector<unsigned> positions;
  /// Indices into `positions`, of the cotangents that some trip may lack. Such
  /// is that of state which nothing reads after the last trip.
  SmallVector<unsigned> conditional;
};

/// What the reverse of an `scf.for` or `scf.while` carries: cotangents of the
/// loop's state, then running sums for `captures`, then the conditions of the
/// conditional cotangents.
class CarriedCotangents {
public:
  /// Takes the cotangents from the loop's results.
  CarriedCotangents(Operation *loop, Pullback &pullback);

  /// Hands on `finals`, which are the first results of the reverse loop.
  void accumulate(ValueRange finals, Pullback &pullback) const;

  /// The cotangents of the loop's results, and those of its initial values. In
  /// an `scf.for` they are alike.
  LoopCotangents leaving, entering;
  SmallVector<Value> captures;
  SmallVector<Value> inits;

private:
  void findConditional(Pullback &pullback);
  SmallVector<Value> widenSums(ValueRange finals, Sweep &sweep) const;

  Operation *loop;
  /// The captures whose running sums start from zeros.
  DenseSet<Value> fresh;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CARRIEDCOTANGENTS_H
