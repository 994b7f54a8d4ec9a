//===- Special.h - Special functions ----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These take `f64`, and are as precise as their builder's `precision` asks. All
// but the incomplete gamma and beta functions are branch-free: they evaluate
// the formula of each range, and select one.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_SPECIAL_H
#define AUTODIFF_KERNEL_MATH_SPECIAL_H

#include "autodiff/Support/Scalar.h"

namespace mlir::autodiff::functions {

Scalar lgamma(Scalar x);
Scalar digamma(Scalar x);
Scalar polygamma(int64_t n, Scalar x);
Scalar erfinv(Scalar x);

/// Bessel functions of order 0 or 1. `isScaled` removes the exponential growth
/// of I, and the decay of K.
Scalar besselI(Scalar x, int order, bool isScaled);
Scalar besselK(Scalar x, int order, bool isScaled);
Scalar besselJ(Scalar x, int order);
Scalar besselY(Scalar x, int order);

/// A dual number: a value, and its derivative in one parameter.
struct Dual {
  Scalar value, slope;
};

/// The regularized lower or upper incomplete gamma function, with its
/// derivative in `shape`.
Dual incompleteGamma(Scalar shape, Scalar x, bool isUpper);
/// The regularized incomplete beta function, with its derivative in `b` if
/// `inB`, and otherwise in `a`.
Dual incompleteBeta(Scalar a, Scalar b, Scalar x, bool inB);

} // namespace mlir::autodiff::functions

#endif // AUTODIFF_KERNEL_MATH_SPECIAL_H
