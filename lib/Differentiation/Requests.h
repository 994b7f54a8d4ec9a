//===- Requests.h - Replacing a request by its derivative -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H

#include "Program.h"
#include "autodiff/IR/Dialect.h"

namespace mlir::autodiff {

/// Replaces the request `op` by the code of its derivative. No function that
/// its callee reaches may still contain a request.
LogicalResult expandRequest(Program &program, RequestOpInterface op);

/// Adds the public forward and backward halves of `function`.
LogicalResult addSplit(Program &program, func::FuncOp function,
                       ArrayRef<int64_t> wrt, bool strongZero);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_REQUESTS_H
