//===- Elementary.h - Elementary functions as IR ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These have no branches, and treat NaN, infinities, signed zeros and denormals
// as C's functions do. test/Kernel/Math/accuracy.py bounds their errors.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_ELEMENTARY_H
#define AUTODIFF_KERNEL_MATH_ELEMENTARY_H

#include "autodiff/Kernel/Math/Real.h"

namespace mlir::autodiff::approx {

Real exp(Real x);
Real expm1(Real x);
Real log(Real x);
Real log1p(Real x);
Real log2(Real x);
Real pow(Real x, Real y);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);

/// `sin` and `cos` are inaccurate where `isHugeAngle` holds, so the caller must
/// handle those arguments.
Real sin(Real x);
Real cos(Real x);
Value isHugeAngle(Real x);

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_KERNEL_MATH_ELEMENTARY_H
