//===- Matrices.h - Matrix helpers for rules --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These extend Tensors.h. The last two axes of a tensor are its matrices.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_MATRICES_H
#define AUTODIFF_LIB_RULES_MATRICES_H

#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/Rules/Tensors.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::autodiff {

inline Val matmul(Val a, Val b) { return a.create<MatmulOp>(a, b); }
/// `a^H @ b` and `a @ b^H`.
inline Val adjointTimes(Val a, Val b) {
  return a.create<MatmulOp>(a, b, /*adjoint_a=*/true);
}
inline Val timesAdjoint(Val a, Val b) {
  return a.create<MatmulOp>(a, b, /*adjoint_a=*/false, /*adjoint_b=*/true);
}

inline Val triangle(Val a, bool isLower) {
  return a.create<BandPartOp>(a, isLower ? -1 : 0, isLower ? 0 : -1);
}
inline Val diagonal(Val a) { return a.create<DiagonalOp>(a); }
inline Val withDiagonal(Val a, Val values) {
  return a.create<SetDiagonalOp>(a, values);
}
inline Val strictlyLower(Val a) {
  return withDiagonal(triangle(a, /*isLower=*/true), zerosLike(diagonal(a)));
}

inline Val solveTriangle(Val a, bool isLower, bool isAdjoint, Val b) {
  return a.create<TriangularSolveOp>(a, b, isLower, isAdjoint);
}

/// An `i1` matrix with the size of the matrices of `a`, which is true on the
/// diagonal.
inline Val onDiagonal(Val a) {
  Val shape = makeShape(a.getBuilder(), {extentOf(a, -2), extentOf(a, -1)});
  return eq(iota(shape, 0), iota(shape, 1));
}
inline Val identityLike(Val a) {
  return convert(onDiagonal(a), a.getElementType());
}

/// Appends two unit axes to `x`, which has one number for each matrix, so that
/// it broadcasts to the matrices.
inline Val perMatrix(Val x) { return expandDims(expandDims(x, -1), -1); }

/// The extents of `x`, with that of `axis` replaced by `extent`.
inline Sizes extentsWith(Val x, int64_t axis, OpFoldResult extent) {
  Sizes extents = extentsOf(x);
  extents[normalizeAxis(axis, x.getRank())] = extent;
  return extents;
}

/// The extent that two extents broadcast to, if they do.
inline Index broadcastExtents(ImplicitLocOpBuilder &builder, OpFoldResult a,
                              OpFoldResult b) {
  // Begin with a constant if there is one, so that the choice folds.
  if (getConstantIntValue(b))
    std::swap(a, b);
  return Index(builder, b).where(Index(builder, a).eq(1), a);
}

inline Val expectSquare(Val a) {
  return expectShape(a, extentsWith(a, -1, extentOf(a, -2)), "a square matrix");
}

/// Shifts the entries one place forward or back along `axis`, and puts `fill`
/// in the vacated place.
inline Val shift(Val x, int64_t axis, bool isForward, double fill = 0) {
  SmallVector<int64_t> low(x.getRank()), high = low;
  axis = normalizeAxis(axis, x.getRank());
  low[axis] = isForward ? 1 : -1;
  high[axis] = -low[axis];
  return x.create<PadOp>(x, x.constant(fill), low, high);
}

/// The product of the extents of `axes`, as an `i64`.
inline Val countAlong(Val x, ArrayRef<int64_t> axes) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Index count(builder, 1);
  for (int64_t axis : axes)
    count = count * extentOf(x, axis);
  return x.wrap(castTo(builder, toInteger(builder, count),
                       RankedTensorType::get({}, builder.getI64Type())));
}

inline SmallVector<int64_t> allAxesBut(Val x, int64_t axis) {
  SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(x.getRank()));
  axes.erase(axes.begin() + normalizeAxis(axis, x.getRank()));
  return axes;
}

/// `x` in the element type of `like`.
inline Val convertLike(Val x, Value like) {
  return convert(x, getElementTypeOrSelf(like));
}

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_RULES_MATRICES_H
