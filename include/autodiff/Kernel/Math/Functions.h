//===- Functions.h - Elementary functions of scalars ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Floats become ops of the math dialect. Complex numbers are computed from
// their parts, with the branch cuts of C: the sign of a zero part picks the
// side.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_FUNCTIONS_H
#define AUTODIFF_KERNEL_MATH_FUNCTIONS_H

#include "autodiff/Support/Scalar.h"

namespace mlir::autodiff::functions {

/// These functions take floats.
Scalar hypot(Scalar x, Scalar y);
Scalar logaddexp(Scalar x, Scalar y);

/// These functions take any number. The result of `abs` is real.
Scalar abs(Scalar x);
Scalar sign(Scalar x);
/// An integer exponent must not be negative.
Scalar pow(Scalar x, Scalar y);

/// These functions take floats or complex numbers. The result of `angle` is
/// real.
Scalar angle(Scalar x);
Scalar sqrt(Scalar x);
Scalar rsqrt(Scalar x);
Scalar exp(Scalar x);
Scalar expm1(Scalar x);
Scalar log(Scalar x);
Scalar log1p(Scalar x);
Scalar sin(Scalar x);
Scalar cos(Scalar x);
Scalar tan(Scalar x);
Scalar sinh(Scalar x);
Scalar cosh(Scalar x);
Scalar tanh(Scalar x);
Scalar sech(Scalar x);
/// `sech(x / 2) / 2`, of a real `x`.
Scalar halfSech(Scalar x);
Scalar sigmoid(Scalar x);

/// The product of `factors` over that of `divisors`. No partial result
/// overflows or underflows.
Scalar ratio(ArrayRef<Scalar> factors, ArrayRef<Scalar> divisors);

} // namespace mlir::autodiff::functions

#endif // AUTODIFF_KERNEL_MATH_FUNCTIONS_H
