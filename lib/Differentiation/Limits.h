//===- Limits.h - How large a program may be --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_LIMITS_H
#define AUTODIFF_LIB_DIFFERENTIATION_LIMITS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff {

/// Refuses a module whose ranks, nesting, chains of calls, order of derivative
/// or size once inlined would exhaust the compiler's stack or time.
LogicalResult verifyLimits(ModuleOp module);

/// Refuses to differentiate `function`, for a request at `loc`, if it has grown
/// too large. Each order of derivative multiplies its size.
LogicalResult verifySize(Operation *function, Location loc);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_LIMITS_H
