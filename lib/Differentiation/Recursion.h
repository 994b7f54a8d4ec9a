//===- Recursion.h - Splitting recursive functions --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A recursive call's residuals would hold its callees', without end. So each
// call pushes them, as a *frame*, on two stacks that all calls share, one of
// floats and one of integers. It returns only where its frame starts.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H
#define AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H

#include "Program.h"

namespace mlir::autodiff {

/// The forward half takes the arguments, the stacks and their heights. It
/// returns the results, its frame's starts, the stacks and their heights. The
/// backward half takes the stacks and a frame's starts, and then cotangents.
SplitFunction declareRecursiveSplit(Program &program, func::FuncOp function,
                                    const SplitOptions &options);

LogicalResult defineRecursiveSplit(const Request &request,
                                   func::FuncOp function, SplitOptions options,
                                   const SplitFunction &split);

/// Replaces `call` by one to the forward half, and calls the backward half.
func::CallOp callRecursiveSplit(Sweep &sweep, func::CallOp call,
                                const SplitFunction &split,
                                ValueRange cotangents);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H
