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

/// Adds the function `@f_grad`, `@f_vjp` or `@f_jvp` after `function`, which
/// holds a request for `--autodiff-reverse` to expand. An empty `wrt` stands
/// for the default of that pass. Failures are reported as diagnostics.
FailureOr<func::FuncOp> addRequest(FunctionOpInterface function,
                                   DerivativeMode mode,
                                   ArrayRef<int64_t> wrt = {},
                                   bool strongZero = false);

} // namespace mlir::autodiff

#endif // AUTODIFF_DIFFERENTIATION_ENTRIES_H
