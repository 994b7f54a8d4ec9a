//===- Fits.h - What the special functions share ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_MATH_SPECIAL_FITS_H
#define AUTODIFF_LIB_KERNEL_MATH_SPECIAL_FITS_H

#include "autodiff/Kernel/Math/Functions.h"
#include "autodiff/Kernel/Math/Special.h"

namespace mlir::autodiff::functions {

/// A polynomial in `v - origin`, from its lowest degree up.
struct Fit {
  double origin;
  ArrayRef<double> f32, f64;
};

Scalar evaluate(const Fit &fit, Scalar v);

/// `lgamma(1 + x)`, accurate near 0.
Scalar lgamma1p(Scalar x);

/// `stirlingError(x)` is `lgamma(x)` minus Stirling's formula, and is valid for
/// `x >= kStirlingFrom`.
constexpr double kStirlingFrom = 7.5;
Scalar stirlingError(Scalar x);

} // namespace mlir::autodiff::functions

#endif // AUTODIFF_LIB_KERNEL_MATH_SPECIAL_FITS_H
