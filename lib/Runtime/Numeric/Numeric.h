//===- Numeric.h - Factorizations and transforms ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The functions behind these pointers are compiled once for each instruction
// set. Library.h says what each does.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_NUMERIC_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_NUMERIC_H

#include "../Processor.h"
#include "autodiff/Runtime/Library.h"
#include "autodiff/Runtime/Runtime.h"

namespace autodiff::runtime {

struct Factorizations {
  decltype(&autodiffRtCholesky) cholesky;
  decltype(&autodiffRtCholeskyCotangent) choleskyCotangent;
  decltype(&autodiffRtLu) lu;
  decltype(&autodiffRtTriangularSolve) triangularSolve;
  decltype(&autodiffRtLuSolve) luSolve;
  decltype(&autodiffRtCofactors) cofactors;
  decltype(&autodiffRtQrReduce) qrReduce;
  decltype(&autodiffRtTridiagonalSolve) tridiagonalSolve;
};

struct Spectral {
  decltype(&autodiffRtEigh) eigh;
  decltype(&autodiffRtSvd) svd;
  decltype(&autodiffRtQr) qr;
};

/// Whether `Spectral` decomposes such matrices through band matrices. Smaller
/// ones go across vector lanes, and larger ones to LAPACK.
constexpr int64_t kMaxBandOrder = 96;
static inline bool suitsBands(int64_t type, int64_t m, int64_t n) {
  constexpr int64_t kMinOrder = 17;
  int64_t order = m < n ? m : n, length = m < n ? n : m;
  return (type == AutodiffF32 || type == AutodiffF64) && order >= kMinOrder &&
         order <= kMaxBandOrder && length <= 4 * kMaxBandOrder;
}

extern const Spectral kAvx512Spectral, kAvx2Spectral, kPortableSpectral;
extern const Factorizations kAvx512Factorizations, kAvx2Factorizations,
    kPortableFactorizations;
extern const decltype(&autodiffRtFourier) kAvx512Fourier, kAvx2Fourier,
    kPortableFourier;

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_NUMERIC_H
