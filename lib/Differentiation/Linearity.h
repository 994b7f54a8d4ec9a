//===- Linearity.h - Checking that a custom rule is linear ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_LINEARITY_H
#define AUTODIFF_LIB_DIFFERENTIATION_LINEARITY_H

#include "Program.h"

namespace mlir::autodiff {

/// Refuses a custom `rule` whose results at `positions` are not linear in its
/// last `numCotangents` arguments. A `jvp` transposes the rule at a cotangent
/// of zero, so it would silently take the rule's slope there.
///
/// What cannot be seen through, such as an external function, is trusted.
LogicalResult verifyLinear(const Request &request, func::FuncOp rule,
                           unsigned numCotangents,
                           ArrayRef<unsigned> positions);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_LINEARITY_H
