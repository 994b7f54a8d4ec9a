//===- Spectra.h - Decompositions that one team computes --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function builds the steps for one matrix of a fused batch, whose largest
// element is about 1. The results have the form that cuSOLVER gives.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_SPECTRA_H
#define AUTODIFF_LIB_TARGET_GPU_SPECTRA_H

#include "Batch.h"

namespace mlir::autodiff::kernel {

using ElementFn = function_ref<Scalar(ValueRange)>;

Type getRealType(Batch &batch, const Array &array);
Array buildUnitMatrix(Batch &batch, OpFoldResult n, Type type);
/// For each column of `shape`, the sum of `buildTerm` over the rows.
Array sumColumns(Batch &batch, const Extents &shape, Type type,
                 ElementFn buildTerm);
Array sumSquares(Batch &batch, const Array &a);

/// Reflects `r` until its first `numSteps` columns are triangular, with a real
/// diagonal. What lies below that is unspecified. `q` gets as many columns, if
/// it is not null. The elements of `r` may have any size.
void factorQr(Batch &batch, const Array &r, OpFoldResult numSteps,
              const Array *q);

/// Finds the ascending eigenvalues of the Hermitian `h`. With `hasVectors`, it
/// replaces `h` by the eigenvectors.
void decomposeHermitian(Batch &batch, const Array &h, const Array &values,
                        bool hasVectors);

/// Finds the descending singular values of `w`, which must not be wide, and
/// overwrites it. With `hasVectors`, it was `left * diag(values) * right`.
void decomposeSingular(Batch &batch, const Array &w, const Array &left,
                       const Array &values, const Array &right,
                       bool hasVectors);

/// Finds the eigenvalues and eigenvectors of the complex `a`, whose elements
/// may have any finite size. The scalar `failure` says whether that did not
/// converge.
void decomposeGeneral(Batch &batch, const Array &a, const Array &values,
                      const Array &vectors, const Array &failure);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_SPECTRA_H
