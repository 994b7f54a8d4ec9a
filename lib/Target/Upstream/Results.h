//===- Results.h - The references that an entry returns ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_UPSTREAM_RESULTS_H
#define AUTODIFF_LIB_TARGET_UPSTREAM_RESULTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff {

/// Retains each buffer that `op` returns more than once. The runtime takes over
/// one reference with each result, but upstream's deallocation counts none.
void retainRepeatedResults(func::ReturnOp op);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_TARGET_UPSTREAM_RESULTS_H
