//===- Requests.h - Replacing a request by its derivative -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H

#include "Program.h"
#include "autodiff/Differentiation/Entries.h"
#include "autodiff/IR/Dialect.h"

namespace mlir::autodiff {

/// Replaces the request `op` by the code of its derivative. No function that
/// its callee reaches may still contain a request.
LogicalResult expandRequest(Program &program, RequestOpInterface op,
                            FunctionOpInterface callee);

/// Adds the public forward and backward halves of `function`.
LogicalResult addSplit(Program &program, FunctionOpInterface function,
                       ArrayRef<int64_t> wrt, bool strongZero, bool isLean);

/// Gives `entry` the default `wrt` if it has none. Fails if that is empty too.
LogicalResult chooseWrt(FunctionOpInterface function, EntryRequest &entry);

/// Fails if the symbol that is named like `function` plus `suffix` exists.
LogicalResult verifyNameIsFree(SymbolTable &symbols,
                               FunctionOpInterface function, StringRef suffix);

/// The public `addRequest`, for a `wrt` that has been chosen. For `Split`, it
/// adds a `vjp` under any free name.
FailureOr<func::FuncOp> addRequest(Program &program,
                                   FunctionOpInterface function,
                                   const EntryRequest &entry);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H
