//===- KnownExtents.h - What run-time checks have shown ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_KNOWNEXTENTS_H
#define AUTODIFF_LIB_CONVERSION_KNOWNEXTENTS_H

#include "autodiff/Support/ExtentSolver.h"
#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::autodiff::lowering {

/// The facts about `index` values that the dominating run-time checks have
/// established. Each check is therefore built once, and equal extents get one
/// SSA value. Fusion relies on that to match loops.
class KnownExtents {
public:
  /// On destruction, forgets what was learned since construction. What a block
  /// checks holds only in the rest of that block.
  class Scope {
  public:
    explicit Scope(KnownExtents &known);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    KnownExtents &known;
    ExtentSolver::Scope facts;
    size_t numSymbols, numSizes, numShapes;
  };

  /// The representative of the extents that equal `extent`.
  OpFoldResult find(OpFoldResult extent) const;
  /// Whether `extent` is either 1 or `target`.
  bool fits(OpFoldResult extent, OpFoldResult target);
  /// The broadcast of `a` and `b`, or null if none has been computed.
  OpFoldResult findBroadcast(Value a, Value b);

  /// These take representatives.
  void addEqual(OpFoldResult a, OpFoldResult b);
  void addFit(OpFoldResult extent, OpFoldResult target);
  void addBroadcast(Value result, Value a, Value b);

  /// The `index` values that are known not to be negative.
  SetVector<Value> sizes;
  /// The entries of the shape operands that have been built or read.
  llvm::MapVector<Value, SmallVector<OpFoldResult>> shapes;

private:
  Extent lookup(OpFoldResult extent);

  ExtentSolver solver;
  llvm::MapVector<Value, Extent> symbols;
};

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_KNOWNEXTENTS_H
