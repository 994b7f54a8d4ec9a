//===- Accumulators.h - Widening the sums of a reverse loop -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_ACCUMULATORS_H
#define AUTODIFF_LIB_DIFFERENTIATION_ACCUMULATORS_H

#include "mlir/IR/Value.h"

namespace mlir::autodiff {

class Program;

struct AccumulatorOptions {
  /// Whether the loop does nothing with the cotangent but add to it.
  bool isPlainSum;
  /// Whether to widen it only if each iteration adds to all of its elements.
  bool onlyIfDense;
};

/// Makes a reverse loop carry the cotangent that ends as `result`, which has no
/// uses yet, with `precision` bits. The ops that add to it or update it in
/// place get the wider type, and any other op reads a rounded copy. Other
/// results that it flows into change their types too.
///
/// It leaves the types alone if no iteration adds to the cotangent, or if an op
/// that it cannot widen may update the cotangent in place.
void widenAccumulator(OpResult result, unsigned precision,
                      AccumulatorOptions options, Program &program);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_ACCUMULATORS_H
