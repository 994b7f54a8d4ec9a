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

/// The facts about extents that the dominating run-time checks have
/// established. Equal extents form a union-find, so each check is built once
/// and equal extents get one SSA value. Fusion relies on that to match loops.
///
/// An extent that results from broadcasting is identified by its *atoms*: the
/// set of other extents that went into it. Their order and nesting therefore do
/// not matter.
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

  /// The `index` values that are known not to be negative.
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
