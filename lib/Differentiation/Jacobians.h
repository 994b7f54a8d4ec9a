//===- Jacobians.h - Jacobians and Hessians ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_JACOBIANS_H
#define AUTODIFF_LIB_DIFFERENTIATION_JACOBIANS_H

#include "Program.h"
#include "autodiff/IR/Dialect.h"

namespace mlir::autodiff {

/// Replaces `op`, a `jacobian` or a `hessian`, by batches of products.
LogicalResult expandJacobian(Program &program, RequestOpInterface op,
                             FunctionOpInterface callee);

/// Adds a function that takes the arguments of `function` and a seed. If
/// `isForward`, the seed is the tangent of the only entry of `wrt`, and it
/// returns the tangent of the only result. Otherwise the seed is the result's
/// cotangent, and it returns the gradients. Its request is not expanded yet.
func::FuncOp buildProduct(Program &program, func::FuncOp function,
                          ArrayRef<int64_t> wrt, bool isForward,
                          bool strongZero = false);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_JACOBIANS_H
