//===- Implicit.h - Derivatives of roots ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_IMPLICIT_H
#define AUTODIFF_LIB_DIFFERENTIATION_IMPLICIT_H

#include "Sweep.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff {

void attachImplicitRule(MLIRContext &context);

/// The forward rule of `op`. `getTangent` gives null for a tangent of zero.
FailureOr<SmallVector<Value, 1>>
pushImplicit(const Request &request, ImplicitLocOpBuilder &builder,
             ImplicitOp op, function_ref<Value(Value)> getTangent);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_IMPLICIT_H
