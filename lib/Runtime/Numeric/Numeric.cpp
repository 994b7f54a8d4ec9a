//===- Numeric.cpp - Factorizations and transforms ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Numeric.h"

#include "../Call.h"
#include "../Processor.h"

using namespace autodiff::runtime;

template <typename Function, typename... Arguments>
static void factor(Function Factorizations::*function, Arguments... arguments) {
  runLibrary([=] {
    (AUTODIFF_FOR_PROCESSOR(Factorizations).*function)(arguments...);
  });
}

void autodiffRtCholesky(int64_t type, const void *a, int64_t count, int64_t n,
                        int64_t upper, void *out) {
  factor(&Factorizations::cholesky, type, a, count, n, upper, out);
}

void autodiffRtCholeskyCotangent(int64_t type, const void *triangle,
                                 const void *dtriangle, int64_t count,
                                 int64_t n, int64_t upper, void *out) {
  factor(&Factorizations::choleskyCotangent, type, triangle, dtriangle, count,
         n, upper, out);
}

void autodiffRtLu(int64_t type, const void *a, int64_t count, int64_t m,
                  int64_t n, void *packed, int32_t *pivots) {
  factor(&Factorizations::lu, type, a, count, m, n, packed, pivots);
}

void autodiffRtTriangularSolve(int64_t type, const void *a,
                               const int64_t *membersA, const void *b,
                               const int64_t *membersB, int64_t count,
                               int64_t n, int64_t k, int64_t adjoint,
                               int64_t lower, void *x) {
  factor(&Factorizations::triangularSolve, type, a, membersA, b, membersB,
         count, n, k, adjoint, lower, x);
}

void autodiffRtLuSolve(int64_t type, const void *packed,
                       const int64_t *membersA, const void *b,
                       const int64_t *membersB, int64_t count, int64_t n,
                       int64_t k, int64_t adjoint, const int32_t *pivots,
                       void *x) {
  factor(&Factorizations::luSolve, type, packed, membersA, b, membersB, count,
         n, k, adjoint, pivots, x);
}

void autodiffRtCofactors(int64_t type, const void *a, int64_t count, int64_t n,
                         void *out) {
  factor(&Factorizations::cofactors, type, a, count, n, out);
}

void autodiffRtQrReduce(int64_t type, const void *a, int64_t count, int64_t m,
                        int64_t width, int64_t n, void *out) {
  factor(&Factorizations::qrReduce, type, a, count, m, width, n, out);
}

void autodiffRtTridiagonalSolve(int64_t type, const void *upper,
                                const void *main, const void *lower,
                                const void *b, int64_t count, int64_t n,
                                int64_t k, void *x) {
  factor(&Factorizations::tridiagonalSolve, type, upper, main, lower, b, count,
         n, k, x);
}

void autodiffRtFourier(int64_t type, const void *x, int64_t count, int64_t n0,
                       int64_t n1, int64_t n2, int64_t isReal, int64_t inverse,
                       int64_t halfPowers, void *out) {
  runLibrary([=] {
    AUTODIFF_FOR_PROCESSOR(Fourier)(type, x, count, n0, n1, n2, isReal, inverse,
                                    halfPowers, out);
  });
}
