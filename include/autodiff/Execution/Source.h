//===- Source.h - Modules and their entry functions -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Failures are reported as diagnostics.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_EXECUTION_SOURCE_H
#define AUTODIFF_EXECUTION_SOURCE_H

#include "autodiff/Differentiation/Entries.h"
#include "autodiff/Execution/Parameter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff {

/// The function called `name`. Without a name: `@main`, or else the only public
/// function.
FailureOr<func::FuncOp> findEntry(ModuleOp module, StringRef name = {});

struct Signature {
  /// The arrays that are passed.
  SmallVector<ArrayType> arguments, results;
  /// What they are the parts of.
  SmallVector<Parameter, 0> declaredArguments, declaredResults;
};

/// Fails if `function` has a type that cannot be passed to or from the host.
FailureOr<Signature> getSignature(func::FuncOp function);

/// Adds to the module of `function` its gradient in the arguments `wrt`, by
/// default all differentiable ones. That returns the results, then the
/// gradients of the first. With `takeCotangents` it is the vector-Jacobian
/// product, which also takes a cotangent for each differentiable result.
/// `strongZero` is the request's `strong_zero`.
FailureOr<func::FuncOp> addDerivative(func::FuncOp function,
                                      ArrayRef<int64_t> wrt = {},
                                      bool takeCotangents = false,
                                      bool strongZero = false);

/// The same, but the new function only holds the request. `compile` expands
/// that, and can then tune it to the extents of the entry.
FailureOr<func::FuncOp> addDerivativeRequest(func::FuncOp function,
                                             ArrayRef<int64_t> wrt = {},
                                             bool takeCotangents = false,
                                             bool strongZero = false);

/// The same for any request but a split.
FailureOr<func::FuncOp> addEntryRequest(func::FuncOp function,
                                        const EntryRequest &entry);

} // namespace mlir::autodiff

#endif // AUTODIFF_EXECUTION_SOURCE_H
