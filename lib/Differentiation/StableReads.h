//===- StableReads.h - Reads that need no tape ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A loop that updates a tensor in place often reads elements that it never
// overwrites afterwards, as a factorization does, or that it has not written
// yet, as a triangular product does. Such a read is *stable*. The backward code
// repeats it on the loop's result or on its initial value, so neither its
// elements nor the tensor go on a tape.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_STABLEREADS_H
#define AUTODIFF_LIB_DIFFERENTIATION_STABLEREADS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {
class Sweep;

/// While this object lives, the stable reads of a loop are marked. The marks
/// are attributes, so that they follow the reads into copies of the loop's
/// body.
class StableReads {
public:
  StableReads(Sweep &sweep, scf::ForOp loop);
  StableReads(const StableReads &) = delete;
  StableReads &operator=(const StableReads &) = delete;
  ~StableReads();

  /// Removes the marks within the op that has `results`, if there are any.
  void unmark(ValueRange results) const;

  /// If `op` is a stable read within `sweep`, the result or the initial value
  /// of the loop that has its elements. `sweep` may be null.
  static Value getSource(const Sweep *sweep, Operation *op);
  /// Makes the copy `read` of a stable read take its elements from `source`.
  static void redirect(Operation *read, Value source);

private:
  Sweep &sweep;
  scf::ForOp loop;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_STABLEREADS_H
