//===- Statements.h - Statements of a loop nest as linalg -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RAISING_STATEMENTS_H
#define AUTODIFF_LIB_RAISING_STATEMENTS_H

#include "autodiff/Analysis/Dependences.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::raising {

/// A nest of `scf.for` loops whose iterations are independent, apart from
/// reductions. Each of its statements can therefore run for all iterations at
/// once, before the next one starts.
struct Nest {
  /// The loops around `op`, from the root inwards.
  SmallVector<scf::ForOp> getLoopsAround(Operation *op) const;
  bool isInvariant(Value value) const;
  /// Whether each index of a load or a store is invariant, apart from positive
  /// multiples of induction variables.
  bool isAffine(Operation *access) const;
  /// Whether `access` is in range at every point of its loops, even at those
  /// where a branch skips it.
  bool isAlwaysInRange(Operation *access) const;

  scf::ForOp root;
  /// The loads and stores of each cell.
  llvm::MapVector<Value, SmallVector<Operation *>> accesses;
  /// For a load, the whole cell at the time of the load. For the result of a
  /// loop, its values at all points of the loops around that one.
  DenseMap<Value, Value> tensors;
};

/// What one op of a nest assigns to a cell, or combines into it.
struct Statement {
  /// The loops and branches around this op decide where the statement runs.
  Operation *anchor;
  Value cell;
  /// The store that gives the indices. Without one, the cell has an axis for
  /// each of the outermost loops.
  memref::StoreOp store = nullptr;
  /// An assignment has a `value`. A reduction has the uses of the running value
  /// by the ops that combine it with their other operands.
  Value value = nullptr;
  SmallVector<OpOperand *, 1> links = {};
};

/// The number of iterations of `loop`.
OpFoldResult buildTripCount(ImplicitLocOpBuilder &b, scf::ForOp loop);

/// Builds one `linalg` op for `statements`, which updates their cells. They are
/// in one block, in order, and none reads or writes what another writes.
void buildStatements(ImplicitLocOpBuilder &b, const Nest &nest,
                     ArrayRef<Statement> statements);

} // namespace mlir::autodiff::raising

#endif // AUTODIFF_LIB_RAISING_STATEMENTS_H
