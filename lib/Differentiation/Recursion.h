//===- Recursion.h - Splitting recursive functions --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// In general, the forward half of each call pushes its residuals on stacks, and
// the backward halves run once the whole recursion has returned.
//
// But often a result is a weighted sum of those of the calls, as in adaptive
// quadrature or a cofactor expansion. The cotangent of each call is then known
// before the call is made, so one *joint* function can return both the results
// and the cotangents, and nothing is saved. The calls, and the branches and
// loops around them, get such a joint op as their backward code, which then
// takes the place of the forward op. If one cannot, since its cotangent depends
// on its result, the joint function is discarded.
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

/// Whether the recursive `function` recurses only by calling itself, and
/// neither it nor a custom rule that it reaches has a side effect.
bool mayBeJoint(Program &program, func::FuncOp function);

SplitFunction declareJoint(Program &program, func::FuncOp function,
                           const SplitOptions &options);

LogicalResult defineJoint(const Request &request, func::FuncOp function,
                          SplitOptions options, const SplitFunction &split);

/// Replaces `call` by one to the forward half, and calls the backward half.
/// Returns the cotangents that it gives.
ValueRange callRecursiveSplit(Sweep &sweep, func::CallOp call,
                              const SplitFunction &split,
                              ValueRange cotangents);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_RECURSION_H
