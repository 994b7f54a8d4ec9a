//===- SharedPatterns.h - Sparse patterns that loops keep -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_SHAREDPATTERNS_H
#define AUTODIFF_TRANSFORMS_SHAREDPATTERNS_H

#include "mlir/IR/Block.h"

namespace mlir::autodiff {

/// Makes each loop and branch in `block` carry only the stored values of a
/// sparse tensor whose sparsity pattern it cannot change. The pattern then
/// needs no tape, and whatever is derived from it is computed once.
void carryValuesOnly(Block &block);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_SHAREDPATTERNS_H
