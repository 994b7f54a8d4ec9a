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

#ifndef AUTODIFF_LIB_KERNEL_MATH_ELEMENTARY_H
#define AUTODIFF_LIB_KERNEL_MATH_ELEMENTARY_H

#include "Floats.h"

namespace mlir::autodiff::approx {

Scalar exp(Scalar x);
Scalar exp2(Scalar x);
Scalar expm1(Scalar x);
Scalar log(Scalar x);
Scalar log1p(Scalar x);
Scalar log2(Scalar x);
Scalar log10(Scalar x);
Scalar pow(Scalar x, Scalar y);
Scalar cbrt(Scalar x);
Scalar erf(Scalar x);
Scalar erfc(Scalar x);

Scalar sinh(Scalar x);
Scalar cosh(Scalar x);
Scalar tanh(Scalar x);
Scalar asinh(Scalar x);
Scalar acosh(Scalar x);
Scalar atanh(Scalar x);

/// These use the approximations that an NVIDIA GPU has in hardware, and take a
/// scalar of `f32`. test/GPU/accuracy.py bounds their errors.
Scalar expOnGpu(Scalar x);
/// `a` is not negative.
Scalar tanhOnGpu(Scalar a);

/// These three are inaccurate where `isHugeAngle` holds, so the caller must
/// handle those arguments.
Scalar sin(Scalar x);
Scalar cos(Scalar x);
Scalar tan(Scalar x);
Scalar isHugeAngle(Scalar x);

Scalar asin(Scalar x);
Scalar acos(Scalar x);
Scalar atan(Scalar x);
Scalar atan2(Scalar y, Scalar x);

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_KERNEL_MATH_ELEMENTARY_H
