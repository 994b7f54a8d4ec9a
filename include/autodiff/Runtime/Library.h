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

} // extern "C"

#endif // AUTODIFF_RUNTIME_LIBRARY_H
