//===- MergeSort.h - A sort whose steps are maps ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_MERGESORT_H
#define AUTODIFF_LIB_CONVERSION_MERGESORT_H

#include "NestBuilder.h"

namespace mlir::autodiff::lowering {

struct Sorted {
  Value keys;
  /// Where each key was.
  Value order;
};

/// Sorts the `i64` `keys` along their last axis. Equal keys keep their order.
Sorted sortByMerging(NestBuilder &b, Value keys);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_MERGESORT_H
