//===- KnownExtents.h - What checks have shown of extents -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_KNOWNEXTENTS_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_KNOWNEXTENTS_H

#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace mlir::autodiff::lowering {

/// What the checks that dominate a place have shown about extents. It lets each
/// check be made once, and gives equal extents one SSA value, which is how
/// fusion tells that two loops are alike.
///
/// A broadcast extent is known by the set of its *atoms*, the other extents
/// that went into it, so their order and nesting do not matter.
class KnownExtents {
public:
  /// The representative of the extents that equal `extent`. The other methods
  /// take representatives.
  OpFoldResult find(OpFoldResult extent) const;

  /// Whether `extent` is either 1 or `target`.
  bool fits(OpFoldResult extent, OpFoldResult target) const;

  /// The broadcast of `a` and `b`, or null if none has been computed.
  OpFoldResult findBroadcast(Value a, Value b) const;

  void addEqual(OpFoldResult a, OpFoldResult b);
  void addFit(OpFoldResult extent, OpFoldResult target);
  void addBroadcast(Value result, Value a, Value b);

  /// Indices that are not negative.
  DenseSet<Value> sizes;
  /// The entries of the shape operands that have been built or read.
  DenseMap<Value, SmallVector<OpFoldResult>> shapes;

private:
  using Atoms = SmallPtrSet<Value, 4>;

  Atoms getAtoms(ValueRange extents) const;

  DenseMap<Value, OpFoldResult> parents;
  /// Pairs of an atom and an extent that it fits.
  DenseSet<std::pair<Value, void *>> fitting;
  llvm::MapVector<Value, Atoms> broadcasts;
};

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_KNOWNEXTENTS_H
