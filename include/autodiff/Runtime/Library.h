//===- Library.h - Work on whole arrays that code calls for -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are the callees of ad_kernel.library. Arrays are in row-major order,
// and each function fills the ones that come last. They use the threads and the
// memory of the current call, and may fail it.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RUNTIME_LIBRARY_H
#define AUTODIFF_RUNTIME_LIBRARY_H

#include <cstdint>

extern "C" {

/// `places` has `numLevels` rows of `count` coordinates, none of them negative.
/// Numbers the distinct columns in lexicographic order, and gives each column's
/// number and then how many there are.
void autodiffRtRankPlaces(const int64_t *places, int64_t numLevels,
                          int64_t count, int64_t *slots, int64_t *numSlots);

/// The pattern of a CSR matrix's transpose, and which entry each of its own
/// was.
void autodiffRtTransposePattern(const int64_t *indptr, const int64_t *columns,
                                int64_t numRows, int64_t numColumns,
                                int64_t *newIndptr, int64_t *rows,
                                int64_t *origins);

/// Groups the positions of `count` keys below `extent` by ranges of their
/// key, and keeps their order within a group. `indptr` says where each of the
/// `AutodiffRtNumKeyGroups` starts in `order`. The ranges depend on the number
/// of threads, and many may be empty.
void autodiffRtGroupKeys(const int64_t *keys, int64_t count, int64_t extent,
                         int64_t *indptr, int64_t *order);
enum { AutodiffRtNumKeyGroups = 256 };

/// Decides how the threads will share `autodiffRtScatterProduct` on this
/// matrix, which `repeats` if a loop multiplies by it. `plan` has a header of
/// this many 64-bit words, and two more for each entry.
enum { AutodiffRtScatterPlanHeader = AutodiffRtNumKeyGroups + 2 };
void autodiffRtPlanScatter(int64_t type, const int64_t *keys,
                           const int32_t *sources, const void *values,
                           int64_t count, int64_t extent, int64_t repeats,
                           void *plan);

/// Sums each `values[i] * vector[sources[i]]` into `sums[keys[i]]`. `type` is
/// `AutodiffF32` or `AutodiffF64`. The sums are taken in `double`, and do not
/// depend on the plan.
void autodiffRtScatterProduct(int64_t type, const void *plan,
                              const int32_t *keys, const int32_t *sources,
                              const void *values, int64_t count,
                              const void *vector, int64_t extent, void *sums);

/// For each row of `keys`, the positions that sort it. Equal keys keep their
/// order.
void autodiffRtSortRows(const int64_t *keys, int64_t numRows, int64_t length,
                        int64_t *order);

// These take `count` matrices of `type`, an AutodiffElementType of f32 or
// wider. One that cannot be factored or inverted gives NaN.

void autodiffRtCholesky(int64_t type, const void *a, int64_t count, int64_t n,
                        int64_t upper, void *out);
void autodiffRtCholeskyCotangent(int64_t type, const void *factor,
                                 const void *dfactor, int64_t count, int64_t n,
                                 int64_t upper, void *out);
void autodiffRtLu(int64_t type, const void *a, int64_t count, int64_t m,
                  int64_t n, void *packed, int32_t *pivots);
/// System `i` has matrix `membersA[i]`, and the `k` columns of `membersB[i]`.
void autodiffRtTriangularSolve(int64_t type, const void *a,
                               const int64_t *membersA, const void *b,
                               const int64_t *membersB, int64_t count,
                               int64_t n, int64_t k, int64_t adjoint,
                               int64_t lower, void *x);
void autodiffRtLuSolve(int64_t type, const void *packed,
                       const int64_t *membersA, const void *b,
                       const int64_t *membersB, int64_t count, int64_t n,
                       int64_t k, int64_t adjoint, const int32_t *pivots,
                       void *x);
void autodiffRtCofactors(int64_t type, const void *a, int64_t count, int64_t n,
                         void *out);
/// The first `n` rows of `Q^H a`, where `Q R` is the first `n` columns of `a`.
void autodiffRtQrReduce(int64_t type, const void *a, int64_t count, int64_t m,
                        int64_t width, int64_t n, void *out);
void autodiffRtTridiagonalSolve(int64_t type, const void *upper,
                                const void *main, const void *lower,
                                const void *b, int64_t count, int64_t n,
                                int64_t k, void *x);

// These give the results of the ops of the same names, but complex vectors may
// have any phase. Without `hasVectors`, the vectors are not written. Each has
// `min(m, n)` values, and gives NaN for a matrix that is not finite.

void autodiffRtEigh(int64_t type, const void *a, int64_t count, int64_t n,
                    int64_t hasVectors, void *values, void *vectors);
void autodiffRtEig(int64_t type, const void *a, int64_t count, int64_t n,
                   void *values, void *vectors);
void autodiffRtSvd(int64_t type, const void *a, int64_t count, int64_t m,
                   int64_t n, int64_t hasVectors, void *u, void *values,
                   void *vh);
void autodiffRtQr(int64_t type, const void *a, int64_t count, int64_t m,
                  int64_t n, int64_t hasVectors, void *q, void *r);

/// The pattern of the product of two CSR matrices. The first gives the `indptr`
/// that the second takes. The columns of each row are in order.
void autodiffRtProductIndptr(const int64_t *indptrA, const int64_t *columnsA,
                             const int64_t *indptrB, const int64_t *columnsB,
                             int64_t numRows, int64_t numColumns,
                             int64_t *indptr);
void autodiffRtProductColumns(const int64_t *indptrA, const int64_t *columnsA,
                              const int64_t *indptrB, const int64_t *columnsB,
                              int64_t numRows, int64_t numColumns,
                              const int64_t *indptr, int64_t *columns);

// These take a CSR matrix of `n` rows, whose `type` is f64 or complex<f64>. The
// context keeps the recent factorizations, and finds them by their matrices.

void autodiffRtSparseSolve(int64_t type, const int64_t *indptr,
                           const int64_t *columns, const void *values,
                           int64_t n, const void *b, int64_t k, int64_t adjoint,
                           int64_t definite, void *x);
void autodiffRtSparseLogdet(int64_t type, const int64_t *indptr,
                            const int64_t *columns, const void *values,
                            int64_t n, double *out);
void autodiffRtSelectedInverse(int64_t type, const int64_t *indptr,
                               const int64_t *columns, const void *values,
                               int64_t n, void *out);

/// Transforms `count` signals of `n0 x n1 x n2` points, with parts of `type`,
/// and divides by the root of that size `halfPowers` times. The spectrum of a
/// real signal has `n2 / 2 + 1` columns.
void autodiffRtFourier(int64_t type, const void *x, int64_t count, int64_t n0,
                       int64_t n1, int64_t n2, int64_t isReal, int64_t inverse,
                       int64_t halfPowers, void *out);

/// `autodiff.unite`. Without `hasIndices`, `indices` is not read.
void autodiffRtUnite(const int64_t *x, int64_t size, const int64_t *updates,
                     int64_t count, const int64_t *indices, int64_t hasIndices,
                     int64_t *out);

/// `autodiff.recall_colouring` and `autodiff.colour_pattern`. `method` counts
/// columns, rows, both and star from 0.
void autodiffRtRecallColouring(int64_t site, const int64_t *key,
                               int64_t keySize, int64_t *ticket);
void autodiffRtColourPattern(int64_t site, const int64_t *key, int64_t keySize,
                             const int64_t *sets, int64_t numRows,
                             int64_t numColumns, int64_t method,
                             int64_t *ticket);

/// The `counts` of `autodiff.read_colouring`, and the numbers of rows, columns
/// and entries.
void autodiffRtColouringSizes(const int64_t *ticket, int64_t *counts,
                              int64_t *sizes);

/// The result of `autodiff.read_colouring` at the position `part`, from 1 to 5.
void autodiffRtColouringPart(const int64_t *ticket, int64_t part, void *out);

/// `autodiff.callback`.
void autodiffRtCallback(int64_t site, const int64_t *x, int64_t size,
                        int64_t count, int64_t *out);

/// Sums `x`, of i64 or of f32 or wider, over all processes. With groups, over
/// those in this one's row of `groups`.
void autodiffRtAllReduce(int64_t type, const void *x, const int64_t *shape,
                         int64_t rank, const int64_t *groups, int64_t numGroups,
                         int64_t groupSize, void *out);

} // extern "C"

#endif // AUTODIFF_RUNTIME_LIBRARY_H
