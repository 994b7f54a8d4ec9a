//===- Partials.h - Derivatives of elementwise functions --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each derivative is stated once, and serves every op that computes the
// function: pass it to attachPartials. The parameters are the operands,
// optionally followed by the result.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RULES_PARTIALS_H
#define AUTODIFF_RULES_PARTIALS_H

#include "autodiff/Differentiation/Pullback.h"

#include <limits>
#include <numbers>

namespace mlir::autodiff::partials {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// `x`, but 1 where `x` is 0. It is a safe divisor for a quotient that is 0
/// there.
inline Val nonzero(Val x) { return select(eq(x, 0), 1, x); }

/// Converts the cotangent of a real result to the element type of `operand`,
/// which may be complex, before it applies `partial`.
inline Partial widened(Val operand, Partial partial = 1) {
  Type type = operand.getElementType();
  return mapped([type](Val dout) { return convert(dout, type); },
                std::move(partial));
}

/// `scale * root^2`, for a derivative that may leave the range of its type even
/// though its square root does not.
inline Partial squared(Val root, double scale = 1) {
  return monotonic(times(times(scale, root), root));
}

/// `function(x)` as a derivative, for a function that far from 0 is
/// `weight * exp(x)` or `weight * exp(-x)`, up to its sign. Where `isFar`
/// holds, it is split into two factors that each fit the type.
Partial splitExponential(function_ref<Val(Val)> function, Val x, Val isFar,
                         double weight);

/// The threshold for `isFar`. Above it, an exponential nears the end of the
/// range of `f32`. At half of it, 1 is already negligible beside the
/// exponential in `f64`.
inline constexpr double kFarExponent = 80;

// Arithmetic.

inline constexpr auto ofIdentity = [] { return 1.0; };
inline constexpr auto ofCast = [](Val x) { return widened(x); };
inline constexpr auto ofNeg = [] { return -1.0; };
inline constexpr auto ofAdd = [] { return Partials{1, 1}; };
inline constexpr auto ofSub = [] { return Partials{1, -1}; };
inline constexpr auto ofMul = [](Val x, Val y) { return Partials{y, x}; };
inline constexpr auto ofDiv = [](Val x, Val y, Val out) {
  return Partials{over(1, y), over(over(times(-1, x), y), y)};
};
inline constexpr auto ofReciprocal = [](Val x, Val out) {
  return squared(out, -1);
};
inline constexpr auto ofSquare = [](Val x) { return times(2, x); };

// Powers and logarithms.

inline constexpr auto ofSqrt = [](Val x, Val out) { return over(0.5, out); };
inline constexpr auto ofRsqrt = [](Val x, Val out) {
  return times(squared(out, -0.5), out);
};
inline constexpr auto ofExp = [](Val x, Val out) {
  return squared(exp(0.5 * x));
};
/// `out + 1` would cancel where `x` is very negative.
inline constexpr auto ofExpm1 = [](Val x) { return squared(exp(0.5 * x)); };
inline constexpr auto ofLog = [](Val x) { return over(1, x); };
inline constexpr auto ofLog1p = [](Val x) { return over(1, 1 + x); };
/// `y * x^(y - 1)`, which is 0 where `y` is 0.
Partial slopeInBase(Val x, Val y, Val out);
/// The derivative with respect to `y` is 0 where `x` is 0.
inline constexpr auto ofPow = [](Val x, Val y, Val out) {
  Val base = nonzero(x), root = pow(base, 0.5 * y);
  return Partials{slopeInBase(x, y, out),
                  where(ne(x, 0), times(times(root, root), log(base)))};
};

/// `x^2 + y^2` as `size^2 * rest`, which both fit the type. At 0 both are 1.
struct SumOfSquares {
  SumOfSquares(Val x, Val y);
  Val size, rest, isPositive;
};
inline constexpr auto ofHypot = [](Val x, Val y, Val out) {
  SumOfSquares sum(x, y);
  Val root = sqrt(sum.rest);
  return Partials{where(sum.isPositive, over(over(x, sum.size), root)),
                  where(sum.isPositive, over(over(y, sum.size), root))};
};

// Circular and hyperbolic functions.

inline constexpr auto ofSin = [](Val x) { return cos(x); };
inline constexpr auto ofCos = [](Val x) { return -sin(x); };
inline constexpr auto ofTan = [](Val x, Val out) -> Partial {
  // Away from the real axis, `out` nears i and the sum would cancel.
  if (x.isComplex())
    return squared(sech(makeComplex(-imag(x), real(x))));
  return 1 + square(out);
};
inline constexpr auto ofAsin = [](Val x) { return rsqrt((1 - x) * (1 + x)); };
inline constexpr auto ofAcos = [](Val x) { return -ofAsin(x); };
inline constexpr auto ofAtan = [](Val x) {
  Val isHuge = abs(x) > 0x1p60, near = select(isHuge, 0, x),
      far = select(isHuge, x, 1);
  return monotonic(over(over(1, far * (1 + square(near))), far));
};
inline constexpr auto ofAtan2 = [](Val y, Val x) {
  SumOfSquares sum(x, y);
  auto overSum = [&](Partial partial) {
    return over(over(over(std::move(partial), sum.size), sum.size), sum.rest);
  };
  return Partials{overSum(x), overSum(times(-1, y))};
};
inline constexpr auto ofSinh = [](Val x) -> Partial {
  if (x.isComplex())
    return cosh(x);
  return splitExponential(cosh, x, abs(x) > kFarExponent, 0.5);
};
inline constexpr auto ofCosh = [](Val x) -> Partial {
  if (x.isComplex())
    return sinh(x);
  return splitExponential(sinh, x, abs(x) > kFarExponent, 0.5);
};
/// `1 - out^2` would cancel where `out` is saturated.
inline constexpr auto ofTanh = [](Val x, Val out) { return squared(sech(x)); };
inline constexpr auto ofAsinh = [](Val x) {
  return over(1, x.isComplex() ? sqrt(1 + square(x)) : hypot(x, 1));
};
inline constexpr auto ofAcosh = [](Val x) {
  return monotonic(times(rsqrt(x - 1), rsqrt(x + 1)));
};
inline constexpr auto ofAtanh = [](Val x) {
  return over(1, (1 - x) * (1 + x));
};

// Error functions.

inline constexpr auto ofErf = [](Val x) {
  return squared(exp(-0.5 * square(x)), 2 * std::numbers::inv_sqrtpi);
};
inline constexpr auto ofErfc = [](Val x) {
  return squared(exp(-0.5 * square(x)), -2 * std::numbers::inv_sqrtpi);
};

// Kinks and choices.

inline constexpr auto ofAbs = [](Val x) { return widened(x, conj(sign(x))); };

/// The partials of a maximum or minimum. The selected operand gets the whole
/// cotangent, a tie shares it equally, and with a NaN both operands get it.
inline Partials shareAmongTies(Val xLoses, Val yLoses, Val x, Val y) {
  Val share = select(eq(x, y), x.constant(0.5), 1);
  return {where(~xLoses, share), where(~yLoses, share)};
}
inline constexpr auto ofMaximum = [](Val x, Val y) {
  return shareAmongTies(x < y, y < x, x, y);
};
inline constexpr auto ofMinimum = [](Val x, Val y) {
  return shareAmongTies(y < x, x < y, x, y);
};

inline Partials pickFirstWhere(Val first) {
  return {where(first), where(~first)};
}
inline constexpr auto ofFmax = [](Val x, Val y) {
  return pickFirstWhere((x >= y) | isNan(y));
};
inline constexpr auto ofFmin = [](Val x, Val y) {
  return pickFirstWhere((x <= y) | isNan(y));
};

inline constexpr auto ofSelect = [](Val condition) {
  return Partials{0, where(condition), where(~condition)};
};
inline constexpr auto ofClamp = [](Val x, Val low, Val high) {
  Val below = x < low, above = ~below & (x > high);
  return Partials{where(~(below | above)), where(below), where(above)};
};

// Complex numbers.

inline constexpr auto ofComplex = [] {
  return Partials{mapped(real), mapped(imag)};
};
inline constexpr auto ofReal = ofCast;
/// A real `dout` as an imaginary number.
inline Val timesI(Val dout) { return makeComplex(dout.constant(0), dout); }
inline constexpr auto ofImag = [](Val z) {
  return z.isComplex() ? mapped(timesI) : 0;
};
inline constexpr auto ofConj = [] { return mapped(conj); };
inline constexpr auto ofAngle = [](Val z) {
  return z.isComplex() ? where(ne(z, 0), mapped(timesI, over(1, nonzero(z))))
                       : 0;
};
/// Only the part of the cotangent that is tangent to the unit circle counts.
inline constexpr auto ofSign = [](Val z, Val out) -> Partial {
  if (!z.isComplex())
    return 0;
  return mapped([=](Val dout) {
    return timesI(imag(conj(out) * dout) / nonzero(abs(z))) * out;
  });
};

} // namespace mlir::autodiff::partials

#endif // AUTODIFF_RULES_PARTIALS_H
