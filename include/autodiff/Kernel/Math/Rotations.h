//===- Rotations.h - Scalar parts of spectral methods -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_ROTATIONS_H
#define AUTODIFF_KERNEL_MATH_ROTATIONS_H

#include "autodiff/Support/Scalar.h"

namespace mlir::autodiff::functions {

/// The distance from 1 to the next `f32` or `f64`, for a real or complex type.
double getEpsilon(Type type);

/// The squared magnitude of `z`.
Scalar getSquare(Scalar z);

/// The size by which pivots are chosen. As in LAPACK, it needs no root.
Scalar getPivotSize(Scalar x);

/// The size of the larger part of `x`, which never overflows.
Scalar getLargestPart(Scalar x);

/// `x / abs(x)`, or 1 at 0.
Scalar getPhase(Scalar x);

/// `z / x` for a real `x`.
Scalar divideByReal(Scalar z, Scalar x);

/// The sine of the smaller rotation that diagonalizes the Hermitian matrix with
/// `x` and `y` on its diagonal, and `coupling` above it. The sine is 0 if the
/// coupling is within `tolerance`, relative to the diagonal.
Scalar getJacobiSine(Scalar x, Scalar y, Scalar coupling, Scalar tolerance);

/// Balancing multiplies a column of a matrix by this, and divides its row by
/// it, until their largest entries are alike. The factor is then 1. It goes
/// half the way, so that all columns may move at once.
Scalar getBalancingFactor(Scalar rowSize, Scalar columnSize);
constexpr int64_t kMostBalancingSweeps = 200;
/// Balancing can ruin the eigenvectors of a graded matrix. It has if their
/// residuals exceed this many roundings for each row.
constexpr int64_t kMostEigenRoundings = 16;

/// The shift for one `step` of the QR algorithm, whose matrix ends in the
/// complex block `[[a, b], [c, d]]`. It is Wilkinson's, except that now and
/// then one that is off by `residue` breaks cycles.
Scalar getSchurShift(Scalar a, Scalar b, Scalar c, Scalar d, Scalar residue,
                     Scalar step);

} // namespace mlir::autodiff::functions

#endif // AUTODIFF_KERNEL_MATH_ROTATIONS_H
