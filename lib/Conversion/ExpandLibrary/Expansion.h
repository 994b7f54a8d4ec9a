//===- Expansion.h - Builds the nests that replace one call -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_EXPANDLIBRARY_EXPANSION_H
#define AUTODIFF_LIB_CONVERSION_EXPANDLIBRARY_EXPANSION_H

#include "../NestBuilder.h"
#include "autodiff/Kernel/Math/Functions.h"
#include "autodiff/Kernel/Math/Rotations.h"

namespace mlir::autodiff::lowering {

using namespace functions;

/// A builder for the definition of one routine of Runtime/Library.h. Matrices
/// are tensors of rank 3, whose first axis is the batch. A definition is a loop
/// over the steps of its algorithm, and each step is parallel in all else.
class Expansion : public NestBuilder {
public:
  using NestBuilder::NestBuilder;

  /// The routine's argument at `position`.
  Index getNumber(unsigned position) {
    return index(state.known.find(getOp()->getOperand(position)));
  }
  bool getFlag(unsigned position) { return !getNumber(position).is(0); }
  Value getTensor(unsigned position, const Extents &shape) {
    return reshape(getOp()->getOperand(position), shape);
  }

  /// Reads the element at `place`, whose entries are indices or values.
  Scalar at(Value tensor, const Extents &place) {
    return read(tensor, materialize(place));
  }

  /// `tensor` after `element` is assigned to, or with `addf` added to, the box
  /// of `sizes` at `offsets`. `element` gets indices in `tensor`.
  Value updateBox(Value tensor, const Extents &offsets, const Extents &sizes,
                  ElementFn element,
                  arith::AtomicRMWKind kind = arith::AtomicRMWKind::assign);

  /// Reduces `element` over all `loops` but the first, which is the batch.
  Value reduceMembers(arith::AtomicRMWKind kind, Type type,
                      const Extents &loops, ElementFn element);

  /// For each member of `matrices`, the largest part of an element, or 1 if all
  /// are 0. It is not finite unless all elements are.
  Value findScales(Value matrices, const Extents &shape);

  /// `matrices`, with NaN in each member whose scale is not finite.
  Value poisonUnlessFinite(Value matrices, const Extents &shape, Value scales);

  /// `matrices`, with every element NaN in each member for which `hasFailed`.
  Value poison(Value matrices, const Extents &shape,
               function_ref<Scalar(Value member)> hasFailed);
};

using MatrixFn = function_ref<Scalar(Value member, Value row, Value column)>;

inline Index readIndex(Expansion &b, Value tensor, ValueRange place) {
  return b.index(Value(b.read(tensor, place).to(b.getIndexType())));
}

/// The type of the parts of a complex `type`, or else `type`.
Type getPartType(Type type);
Value buildIdentities(Expansion &b, const Extents &shape, Type type);
/// For each column of matrices of `shape`, the sum of `term` over its rows.
Value sumColumns(Expansion &b, const Extents &shape, Type type, ElementFn term);
Value sumSquares(Expansion &b, Value a, const Extents &shape);
/// Applies `step` to `inits` until the `i1` that it returns last is false, but
/// at most `limit` times.
Expansion::Values
iterate(Expansion &b, Index limit, Expansion::Values inits,
        function_ref<Expansion::Values(Index, ValueRange)> step);

/// Householder's thin `Q` and `R` of the matrices `a`, of `shape`.
std::pair<Value, Value> factorQr(Expansion &b, Value a, const Extents &shape);

/// Solves for `x`, of `shape`, with the lower or upper triangle of `t`.
Value solveTriangle(Expansion &b, MatrixFn t, bool isLower, bool isUnit,
                    Value x, const Extents &shape);

/// `x`, with NaN for each member whose matrix `t` has a 0 on its diagonal.
Value poisonIfSingular(Expansion &b, MatrixFn t, Value x, const Extents &shape);

/// Each gives the results of the routine of that name, in any shape. One that
/// the routine does not write is null.
Expansion::Values expandCholesky(Expansion &b);
Expansion::Values expandCholeskyCotangent(Expansion &b);
Expansion::Values expandCofactors(Expansion &b);
Expansion::Values expandEig(Expansion &b);
Expansion::Values expandEigh(Expansion &b);
Expansion::Values expandFourier(Expansion &b);
Expansion::Values expandLu(Expansion &b);
Expansion::Values expandLuSolve(Expansion &b);
Expansion::Values expandProductColumns(Expansion &b);
Expansion::Values expandProductIndptr(Expansion &b);
Expansion::Values expandQr(Expansion &b);
Expansion::Values expandQrReduce(Expansion &b);
Expansion::Values expandRankPlaces(Expansion &b);
Expansion::Values expandSortRows(Expansion &b);
Expansion::Values expandSvd(Expansion &b);
Expansion::Values expandTriangularSolve(Expansion &b);
Expansion::Values expandTridiagonalSolve(Expansion &b);

/// These do so by calls of the dense solvers.
Expansion::Values expandSelectedInverse(Expansion &b);
Expansion::Values expandSparseLogdet(Expansion &b);
Expansion::Values expandSparseSolve(Expansion &b);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_EXPANDLIBRARY_EXPANSION_H
