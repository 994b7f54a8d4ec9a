//===- Partials.h - Derivatives of elementwise functions --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each is stated once, for every op that computes the function: pass it to
// attachPartials. The parameters are the operands, and then perhaps the result.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RULES_PARTIALS_H
#define AUTODIFF_RULES_PARTIALS_H

#include "autodiff/Differentiation/Pullback.h"

#include <limits>
#include <numbers>

namespace mlir::autodiff::partials {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// `x`, but 1 where it is 0: a divisor for a quotient that is 0 there.
inline Val nonzero(Val x) { return select(eq(x, 0), 1, x); }

/// The cotangent of a real result, as that of `operand`, which may be complex.
inline Partial widened(Val operand, Partial partial = 1) {
  Type type = operand.getElementType();
  return mapped([type](Val dout) { return convert(dout, type); },
                std::move(partial));
}

// Arithmetic.

inline constexpr auto ofIdentity = [] { return 1.0; };
inline constexpr auto ofCast = [](Val x) { return widened(x); };
inline constexpr auto ofNeg = [] { return -1.0; };
inline constexpr auto ofAdd = [] { return Partials{1, 1}; };
inline constexpr auto ofSub = [] { return Partials{1, -1}; };
inline constexpr auto ofMul = [](Val x, Val y) { return Partials{y, x}; };
inline constexpr auto ofDiv = [](Val x, Val y, Val out) {
  return Partials{over(1, y), over(-out, y)};
};
inline constexpr auto ofReciprocal = [](Val x, Val out) {
  return -square(out);
};
inline constexpr auto ofSquare = [](Val x) { return 2 * x; };

// Powers and logarithms.

inline constexpr auto ofSqrt = [](Val x, Val out) { return over(0.5, out); };
inline constexpr auto ofRsqrt = [](Val x, Val out) {
  return -0.5 * out * square(out);
};
inline constexpr auto ofExp = [](Val x, Val out) { return out; };
/// `out + 1` would cancel where `x` is very negative.
inline constexpr auto ofExpm1 = [](Val x) { return exp(x); };
inline constexpr auto ofLog = [](Val x) { return over(1, x); };
inline constexpr auto ofLog1p = [](Val x) { return over(1, 1 + x); };
/// The first is 0 where `y` is, and the second where `x` is.
inline constexpr auto ofPow = [](Val x, Val y, Val out) {
  // Where y is 0, any finite x^(y - 1) will do; the true one serves the mixed
  // second derivative.
  Val vanishes = eq(y, 0) & ~isFinite(1 / x);
  return Partials{y * pow(select(vanishes, 1, x), y - 1),
                  where(ne(x, 0), select(eq(x, 0), 0, out) * log(nonzero(x)))};
};
/// Finite at 0 and for huge arguments.
inline constexpr auto ofHypot = [](Val x, Val y, Val out) {
  Val length = nonzero(out), away = ne(out, 0);
  return Partials{where(away, x / length), where(away, y / length)};
};

// Circular and hyperbolic functions.

inline constexpr auto ofSin = [](Val x) { return cos(x); };
inline constexpr auto ofCos = [](Val x) { return -sin(x); };
inline constexpr auto ofTan = [](Val x, Val out) { return 1 + square(out); };
inline constexpr auto ofAsin = [](Val x) { return rsqrt((1 - x) * (1 + x)); };
inline constexpr auto ofAcos = [](Val x) { return -ofAsin(x); };
inline constexpr auto ofAtan = [](Val x) { return over(1, 1 + square(x)); };
/// x^2 + y^2 would underflow or overflow long before the derivative does.
inline constexpr auto ofAtan2 = [](Val y, Val x) {
  Val length = nonzero(hypot(x, y));
  return Partials{over(x / length, length), over(-y / length, length)};
};
inline constexpr auto ofSinh = [](Val x) { return cosh(x); };
inline constexpr auto ofCosh = [](Val x) { return sinh(x); };
inline constexpr auto ofTanh = [](Val x, Val out) { return 1 - square(out); };
inline constexpr auto ofAsinh = [](Val x) {
  return over(1, x.isComplex() ? sqrt(1 + square(x)) : hypot(x, 1));
};
inline constexpr auto ofAcosh = [](Val x) {
  return rsqrt(x - 1) * rsqrt(x + 1);
};
inline constexpr auto ofAtanh = [](Val x) {
  return over(1, (1 - x) * (1 + x));
};

// Error functions.

inline constexpr auto ofErf = [](Val x) {
  return 2 * std::numbers::inv_sqrtpi * exp(-square(x));
};
inline constexpr auto ofErfc = [](Val x) {
  return -2 * std::numbers::inv_sqrtpi * exp(-square(x));
};

// Kinks and choices.

inline constexpr auto ofAbs = [](Val x) { return widened(x, conj(sign(x))); };

/// The winner takes all, a tie is shared, and a NaN reaches both.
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
