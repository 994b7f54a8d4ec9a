//===- Gmres.h - Solving without a matrix -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_GMRES_H
#define AUTODIFF_LIB_DIFFERENTIATION_GMRES_H

#include "autodiff/Utils/Val.h"

namespace mlir::autodiff {

struct IterativeSolution {
  Val x;
  /// An `i1` that says whether `x` has reached the tolerance.
  Val hasConverged;
};

/// Builds restarted GMRES for `multiply(x) = b`, on real vectors of one length.
/// It stops when the norm of the residual is at most `tolerance` times that of
/// `b`, when a whole cycle has not reduced it, or after `maxProducts` steps.
IterativeSolution buildGmres(function_ref<Val(Val)> multiply, Val b,
                             double tolerance, int64_t maxProducts);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_GMRES_H
