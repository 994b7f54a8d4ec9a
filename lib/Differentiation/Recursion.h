//===- Recursion.h - Splitting recursive functions --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The residuals of a recursive call include those of its callees, to any depth,
// so they cannot be a fixed list of results. Instead, each call pushes its
// residuals as a *frame* on two stacks that all calls share, one of floats and
// one of integers. The call returns the positions at which its frame starts.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H
#define AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H

#include "Program.h"

namespace mlir::autodiff {

/// Declares the halves of a recursive `function`. The forward half takes the
/// arguments, the stacks and their heights. It returns the results, the start
/// positions of its frame, the stacks and their heights. The backward half
/// takes the stacks, the start positions of a frame, and then the cotangents.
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
