//===- Entries.h - Derivatives of named functions ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_ENTRIES_H
#define AUTODIFF_DIFFERENTIATION_ENTRIES_H

#include "autodiff/Differentiation/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff {

/// What to add for a function. These are options of `--autodiff-reverse`.
struct EntryRequest {
  DerivativeMode mode = DerivativeMode::Grad;
  /// An empty list stands for the default of that pass.
  SmallVector<int64_t> wrt = {};
  bool strongZero = false;
  bool isSparse = false;
};

/// What the name of the added function ends in, such as `_grad`.
StringRef getSuffix(DerivativeMode mode);

/// Adds a function such as `@f_grad` after `function`, which holds a request
/// for
/// `--autodiff-reverse` to expand. Failures are reported as diagnostics.
FailureOr<func::FuncOp> addRequest(FunctionOpInterface function,
                                   EntryRequest entry);
FailureOr<func::FuncOp> addRequest(FunctionOpInterface function,
                                   DerivativeMode mode,
                                   ArrayRef<int64_t> wrt = {},
                                   bool strongZero = false);

} // namespace mlir::autodiff

#endif // AUTODIFF_DIFFERENTIATION_ENTRIES_H
