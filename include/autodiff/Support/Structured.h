//===- Structured.h - What a linalg body computes ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_STRUCTURED_H
#define AUTODIFF_SUPPORT_STRUCTURED_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::autodiff {

/// The loops whose indices are determined by the element that `map` addresses.
/// If all are, no two points of the iteration space address the same element.
llvm::SmallBitVector getDeterminedLoops(AffineMap map);

/// The loops along which several points of `op` may address the same element of
/// `operand`.
llvm::SmallBitVector getRepeatingLoops(linalg::LinalgOp op, OpOperand &operand);

/// Whether each element of `operand` belongs to exactly one point of `op`.
bool isBijective(linalg::LinalgOp op, OpOperand &operand);

/// The operand axes that are indexed by `loop` alone. A valid op has at least
/// one.
SmallVector<std::pair<Value, unsigned>> getAxesOfLoop(linalg::LinalgOp op,
                                                      unsigned loop);

/// The extent of each loop of `op`, from `getExtent` of an operand's axis.
SmallVector<OpFoldResult>
getLoopExtents(linalg::LinalgOp op,
               function_ref<OpFoldResult(Value, unsigned axis)> getExtent);

/// The backward slice of some values within one block.
struct Producers {
  /// The search starts from `roots` and from the ops in `seeds`. It stops at
  /// values that are in `known`.
  Producers(Block &block, ValueRange roots, const IRMapping &known = {},
            ArrayRef<Operation *> seeds = {});

  DenseSet<Operation *> ops;
  /// The roots, and every value read by `ops` or by the ops nested in them.
  DenseSet<Value> values;
};

/// If `use` is an accumulator, the kind of reduction by which its owner
/// combines it with the other operands.
std::optional<arith::AtomicRMWKind> getCombiningKind(OpOperand &use);

/// An output that is updated as `out = combine(out, term)`, where nothing else
/// reads `out`, so that the order of the points does not matter.
struct Reduction {
  /// `addf` and `mulf` serve complex numbers too.
  arith::AtomicRMWKind kind;
  /// The uses that lead from the output's argument to the yielded value. There
  /// are several in `(out + a) - b`.
  SmallVector<OpOperand *, 1> chain;

  /// The values of the body that the term is made of.
  SmallVector<Value> getSources() const;
  /// Builds the term from the values to which `mapping` maps the sources.
  Value buildTerm(OpBuilder &builder, const IRMapping &mapping) const;
};

/// One side of `out += f(a) * g(b)`, where `f` and `g` are pure.
struct Factor {
  /// `f(a)`, in the body.
  Value value;
  OpOperand *input;
};

/// The part of a structured op's body that some of its outputs need.
class BodySlice {
public:
  /// With `keepEffects`, ops with side effects are needed too.
  BodySlice(linalg::LinalgOp op, ArrayRef<unsigned> outputs, bool keepEffects);

  /// The requested outputs and those whose running values they read, sorted.
  ArrayRef<unsigned> getOutputs() const { return outputs; }
  /// Whether the slice reads `value`, which may be defined outside the op.
  bool reads(Value value) const { return producers.values.contains(value); }
  /// Whether the slice contains `inner`, which may be nested deep in the body.
  bool contains(Operation *inner) const;
  /// Whether the slice reads the elements of `operand`.
  bool reads(OpOperand &operand) const;
  Value getYielded(unsigned output) const;
  std::optional<Reduction> matchReduction(unsigned output) const;
  /// The two factors, if the slice is one sum of products in which each factor
  /// is reused along some loop. Otherwise none.
  SmallVector<Factor, 2> matchContraction() const;

  /// Clones the ops that `roots` depend on, stopping at values that are in
  /// `mapping`. Also clones the ops with side effects, if the slice keeps them.
  /// `getIndex`, if given, supplies the values of `linalg.index`.
  void clone(OpBuilder &builder, IRMapping &mapping, ValueRange roots,
             function_ref<Value(unsigned loop)> getIndex = nullptr) const;

private:
  mutable linalg::LinalgOp op;
  SmallVector<unsigned> outputs;
  SmallVector<Operation *> effects;
  Producers producers;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_STRUCTURED_H
