//===- Requests.h - Replacing a request by its derivative -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H

#include "Program.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/IR/Dialect.h"

namespace mlir::autodiff {

/// Replaces the request `op` by the code of its derivative. No function that
/// its callee reaches may still contain a request.
LogicalResult expandRequest(Program &program, RequestOpInterface op,
                            FunctionOpInterface callee);

/// Adds the public forward and backward halves of `function`.
LogicalResult addSplit(Program &program, FunctionOpInterface function,
                       ArrayRef<int64_t> wrt, bool strongZero);

/// `wrt`, or if that is empty the arguments of `function` that a derivative is
/// taken in by default. Fails if there are none.
FailureOr<SmallVector<int64_t>> chooseWrt(FunctionOpInterface function,
                                          ArrayRef<int64_t> wrt);

/// Fails if the symbol that is named like `function` plus `suffix` exists.
LogicalResult verifyNameIsFree(SymbolTable &symbols,
                               FunctionOpInterface function, StringRef suffix);

/// The public `addRequest`, for a `wrt` that has been chosen. For `Split`, it
/// adds a `vjp` under any free name.
FailureOr<func::FuncOp> addRequest(Program &program,
                                   FunctionOpInterface function,
                                   DerivativeMode mode, ArrayRef<int64_t> wrt,
                                   bool strongZero);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H
