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

/// Makes the complex `t` triangular by unitary steps, so that its diagonal has
/// the eigenvalues, and returns the eigenvectors. It sets the scalar `failure`
/// if the steps do not converge.
Array decomposeGeneral(Batch &batch, const Array &t, const Array &failure);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_SPECTRA_H
