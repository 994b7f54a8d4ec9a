//===- Recursion.h - Splitting recursive functions --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H
#define AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H

#include "Program.h"

namespace mlir::autodiff {

/// Declares the halves of a recursive `function`, which take and return the
/// stacks of Stacks.h after their other values. The backward half takes the
/// arguments that follow from its caller's, and then the cotangents.
SplitFunction declareRecursiveSplit(Program &program, func::FuncOp function,
                                    const SplitOptions &options);

LogicalResult defineRecursiveSplit(const Request &request,
                                   func::FuncOp function, SplitOptions options,
                                   const SplitFunction &split);

/// Replaces `call` by one to the forward half, and calls the backward half.
/// Returns the cotangents that it gives.
ValueRange callRecursiveSplit(Sweep &sweep, func::CallOp call,
                              const SplitFunction &split,
                              ValueRange cotangents);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H
