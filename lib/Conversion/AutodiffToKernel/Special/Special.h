//===- Special.h - What the special functions share -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The special functions compute in f64 for every element type, so a narrower
// result is rounded once. All but the incomplete gamma and beta functions are
// branch-free: they evaluate the formula of each range, and select one.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPECIAL_SPECIAL_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPECIAL_SPECIAL_H

#include "../Functions.h"
#include "../Lowering.h"

namespace mlir::autodiff::lowering {

/// A polynomial in `v - origin`, from its lowest degree up.
struct Fit {
  double origin;
  ArrayRef<double> f32, f64;
};

/// Evaluates the version of `fit` that is precise enough for the result type of
/// the op being lowered.
Scalar evaluate(const Fit &fit, Scalar v);

/// Lowers an elementwise op by a formula on `f64`.
Value lowerInDouble(Lowering &b,
                    function_ref<Scalar(ArrayRef<Scalar>)> formula);

template <typename Op, Scalar (*Formula)(Scalar)>
Value lowerUnaryInDouble(Lowering &b, Op) {
  return lowerInDouble(b, [](ArrayRef<Scalar> x) { return Formula(x[0]); });
}

Scalar lgamma(Scalar x);
/// `lgamma(1 + x)`, accurate near 0.
Scalar lgamma1p(Scalar x);
Scalar digamma(Scalar x);

/// `stirlingError(x)` is `lgamma(x)` minus Stirling's formula, and is valid for
/// `x >= kStirlingFrom`.
constexpr double kStirlingFrom = 7.5;
Scalar stirlingError(Scalar x);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPECIAL_SPECIAL_H
