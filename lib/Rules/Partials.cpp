//===- Partials.cpp - Derivatives whose factors must stay in range --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Rules/Partials.h"

#include "autodiff/IR/Ops.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;

Partial partials::splitExponential(function_ref<Val(Val)> function, Val x,
                                   Val isFar, double weight) {
  Val first = function(select(isFar, 0.5 * x, x));
  return monotonic(times(first, select(isFar, abs(first) * (1 / weight), 1)));
}

partials::SumOfSquares::SumOfSquares(Val x, Val y)
    : isPositive(ne(x, 0) | ne(y, 0)) {
  Val larger = stopGradient(x.create<MaximumOp>(abs(x), abs(y)));
  size = select(isPositive & isFinite(larger), larger, 1);
  rest = select(isPositive, square(x / size) + square(y / size), 1);
}

/// The derivative of `x^y` for a constant `y`, if it can be written with a few
/// factors of `x` or with a single power of `x`.
static std::optional<Partial> getSimpleSlope(Val x, double y) {
  constexpr double kMostFactors = 4;
  if (y == std::trunc(y) && y != 0 && std::abs(y - 1) <= kMostFactors) {
    Partial slope = monotonic(y);
    for (int i = 0; i < std::abs(y - 1); ++i)
      slope = y > 0 ? times(slope, x) : over(slope, x);
    return slope;
  }
  if (y >= 0.5 && y <= 2)
    return times(y, pow(x, y - 1));
  // Half an odd number needs only a root. The magnitude gives -0 and -inf their
  // signs.
  if (y < 0 && y + 0.5 == std::trunc(y) && 1 - y < kMostFactors &&
      !x.isComplex()) {
    Partial slope = over(monotonic(y), pow(x, 0.5));
    for (int i = 0; i < -y; ++i)
      slope = over(slope, abs(x));
    return slope;
  }
  return std::nullopt;
}

Partial partials::slopeInBase(Val x, Val y, Val out) {
  if (APFloat known(0.0); matchPattern(y.getValue(), m_ConstantFloat(&known)))
    if (std::optional<Partial> slope =
            getSimpleSlope(x, known.convertToDouble()))
      return *slope;

  // Where y is 0, any finite power gives the right derivative. The true power
  // is kept where possible, for the mixed second derivative.
  Val isOrdinary = ne(x, 0) & isFinite(x);
  Val base = select(eq(y, 0) & ~isOrdinary, 1, x);

  // Where y - 1 would be rounded, the power is x^y / x.
  Val lower = y - 1;
  Val divides = isOrdinary & (ne(lower + 1, y) | ne(y - lower, 1));
  Val exponent = select(divides, y, lower);

  // A power that is out of range is computed as the square of one that is in
  // range. The estimate has the sign of the real power, even if it underflows
  // to zero or overflows.
  Val estimate = select(divides, out, out / x), size = abs(estimate);
  double limit = getElementTypeOrSelf(size).isF64() ? 0x1p1000 : 0x1p120;
  Val isFar = isOrdinary & ((size > limit) | (size < 1 / limit));
  Val isNegative;
  if (!x.isComplex()) {
    isNegative = (estimate < 0) | (1 / estimate < 0);
    base = select(isFar, abs(base), base);
  }
  Val first = pow(base, select(isFar, 0.5 * exponent, exponent));
  // If the square root overflows too, the product is finite only if another
  // factor is zero. A large finite value keeps that product from being NaN.
  Val isBeyond = isFar & ~isFinite(first);
  first = select(isBeyond, limit, first);
  Val second = isNegative ? select(isNegative, -first, first) : first;
  return over(times(times(times(y, first), select(isFar, second, 1)),
                    select(isBeyond, first, 1)),
              select(divides, x, 1));
}
