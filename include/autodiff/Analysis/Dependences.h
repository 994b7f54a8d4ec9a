//===- Dependences.h - Accesses to the same element -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_DEPENDENCES_H
#define AUTODIFF_ANALYSIS_DEPENDENCES_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::autodiff {

/// An integer as a constant plus multiples of other values.
struct LinearForm {
  LinearForm() = default;
  /// Looks through sums, products with constants and casts that keep the value.
  /// These are assumed not to overflow.
  explicit LinearForm(OpFoldResult index);

  bool operator==(const LinearForm &other) const;

  llvm::SmallMapVector<Value, int64_t, 4> terms;
  int64_t constant = 0;
};

/// The elements that an op reads or writes along one axis.
struct Span {
  bool operator==(const Span &other) const;

  OpFoldResult offset, size, stride;
};

/// The spans of a slice, or of a load or store of one element of a tensor or a
/// buffer.
SmallVector<Span> getSpans(Operation *access);

/// Whether `first` may access an element that `second` accesses in a later
/// iteration of `loop`, during one run of that loop. Both access one array, and
/// only the bounds of `scf.for` loops constrain their indices.
bool mayOverlapLater(Operation *first, Operation *second, Operation *loop);

/// The same for one run of `block`, whichever of the two ops comes first in it.
bool mayOverlapWithin(Operation *first, Operation *second, Block *block);

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_DEPENDENCES_H
