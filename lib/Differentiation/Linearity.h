//===- Linearity.h - Checking that a custom rule is linear ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_LINEARITY_H
#define AUTODIFF_LIB_DIFFERENTIATION_LINEARITY_H

#include "Program.h"

namespace mlir::autodiff {

/// Reports an error unless the results at `positions` of the custom `rule` are
/// linear in its last `numCotangents` arguments, which are tangents if the rule
/// `isForward`. The other mode transposes the rule at zero, so a nonlinear rule
/// would silently be replaced by its linearization there.
///
/// Code that cannot be inspected, such as an external function, is assumed to
/// be linear.
LogicalResult verifyLinear(const Request &request, func::FuncOp rule,
                           unsigned numCotangents, ArrayRef<unsigned> positions,
                           bool isForward);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_LINEARITY_H
