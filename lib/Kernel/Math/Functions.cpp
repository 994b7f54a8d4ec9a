//===- Functions.cpp - Elementary functions of scalars --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Math/Functions.h"

#include "autodiff/Kernel/Analysis/Target.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

namespace mlir::autodiff::functions {

static Scalar timesI(Scalar z) { return makeComplex(-imag(z), real(z)); }

static Scalar overI(Scalar z) { return makeComplex(imag(z), -real(z)); }

static Scalar scaleParts(Scalar z, Scalar factor) {
  return makeComplex(real(z) * factor, imag(z) * factor);
}

/// `x * y`, except that a zero `x` gives zero even if `y` is infinite.
static Scalar timesKeepingZero(Scalar x, Scalar y) {
  return select(x == 0, x * copySign(y.constant(1), y), x * y);
}

//===----------------------------------------------------------------------===//
// Magnitudes
//===----------------------------------------------------------------------===//

namespace {
/// A power of two that scales two floats so that their squares neither overflow
/// nor underflow.
class Scaling {
public:
  Scaling(Scalar x, Scalar y)
      : threshold(x.getType().isF32() ? 0x1p50 : 0x1p500),
        factor(x.getType().isF32() ? 0x1p90 : 0x1p600),
        larger(maximum(abs(x), abs(y))) {}

  /// Returns `function` of the scale. The three possible results are computed
  /// at compile time, and one is selected at run time.
  Scalar map(double (*function)(double)) const {
    return select(larger > threshold, function(1 / factor),
                  select(larger < 1 / threshold, function(factor),
                         larger.constant(function(1))));
  }
  Scalar get() const {
    return map([](double scale) { return scale; });
  }

private:
  double threshold, factor;
  Scalar larger;
};
} // namespace

/// The magnitude of `(x, y)`, which must already be scaled.
static Scalar plainHypot(Scalar x, Scalar y) {
  return select((abs(x) == HUGE_VAL) | (abs(y) == HUGE_VAL), HUGE_VAL,
                sqrt(x * x + y * y));
}

Scalar hypot(Scalar x, Scalar y) {
  Scaling scaling(x, y);
  Scalar scale = scaling.get();
  return plainHypot(x * scale, y * scale) *
         scaling.map([](double factor) { return 1 / factor; });
}

Scalar abs(Scalar x) {
  if (x.isComplex())
    return hypot(real(x), imag(x));
  return x.isInteger() ? maximum(x, -x) : x.apply<math::AbsFOp>();
}

Scalar sign(Scalar x) {
  if (!x.isComplex())
    return select(x > 0, 1, select(x < 0, -1, x));
  Scalar z = scaleParts(x, Scaling(real(x), imag(x)).get());
  Scalar radius = plainHypot(real(z), imag(z));
  radius = select(radius == 0, 1, radius);
  return makeComplex(real(z) / radius, imag(z) / radius);
}

Scalar angle(Scalar x) {
  if (x.isComplex())
    return imag(x).apply<math::Atan2Op>(real(x));
  return select(x < 0, std::numbers::pi, select(x >= 0, 0, x));
}

//===----------------------------------------------------------------------===//
// Products that stay in range
//===----------------------------------------------------------------------===//

namespace {
/// The exponent field of `f32` or `f64`.
class ExponentField {
public:
  explicit ExponentField(Scalar like)
      : type(cast<FloatType>(real(like).getType())),
        shift(type.getFPMantissaWidth() - 1),
        bias(APFloat::semanticsMaxExponent(type.getFloatSemantics())) {}

  /// The exponent of `x`, clamped so that 2^-exponent is a normal number.
  Scalar read(Scalar x) const {
    Scalar size = x.isComplex() ? maximum(abs(real(x)), abs(imag(x))) : abs(x);
    Scalar bits = size.bitcast(
        x.getBuilder().getIntegerType(type.getIntOrFloatBitWidth()));
    return minimum(bits >> shift, bits.constant(2 * bias - 1)) - bias;
  }

  /// `x * 2^exponent`, where that power is a normal number.
  Scalar scale(Scalar x, Scalar exponent) const {
    Scalar power = ((exponent + bias) << shift).bitcast(type);
    return x.isComplex() ? scaleParts(x, power) : x * power;
  }

  /// Like `scale`, but for any `exponent`. `x` must be near 1.
  Scalar scaleFar(Scalar x, Scalar exponent) const {
    exponent = maximum(minimum(exponent, exponent.constant(2 * bias)),
                       exponent.constant(2 - 2 * bias));
    Scalar half = exponent.apply<arith::ShRSIOp>(1);
    return scale(scale(x, half), exponent - half);
  }

private:
  FloatType type;
  unsigned shift;
  int bias;
};
} // namespace

static Scalar scaledRatio(ArrayRef<Scalar> factors, ArrayRef<Scalar> divisors) {
  ExponentField field(factors.front());
  // The significand and the exponent of a product.
  auto multiply = [&](ArrayRef<Scalar> terms) {
    std::optional<std::pair<Scalar, Scalar>> product;
    for (Scalar term : terms) {
      Scalar exponent = field.read(term),
             significand = field.scale(term, -exponent);
      product = product ? std::pair(product->first * significand,
                                    product->second + exponent)
                        : std::pair(significand, exponent);
    }
    return product;
  };
  auto [significand, exponent] = *multiply(factors);
  if (auto below = multiply(divisors))
    return field.scaleFar(significand / below->first, exponent - below->second);
  return field.scaleFar(significand, exponent);
}

Scalar ratio(ArrayRef<Scalar> factors, ArrayRef<Scalar> divisors) {
  Scalar scaled = scaledRatio(factors, divisors);
  ScalarBuilder &builder = scaled.getBuilder();
  // A CPU branches around the scaling, but a GPU would compute both.
  if (scaled.isComplex() ||
      kernel::Target::get(builder.getBlock()->getParentOp()).warpSize)
    return scaled;
  double least = APFloat::getSmallestNormalized(
                     cast<FloatType>(scaled.getType()).getFloatSemantics())
                     .convertToDouble();
  // The plain formula is as good unless a product overflows or underflows.
  Scalar isInRange(builder, builder.getI1Type(), 1);
  auto multiply = [&](ArrayRef<Scalar> terms) {
    Scalar product = terms.front();
    for (Scalar term : terms.drop_front()) {
      Scalar isZero = (product == 0) | (term == 0);
      product = product * term;
      isInRange = isInRange & (isZero | (abs(product) >= least));
    }
    if (terms.size() > 1)
      isInRange = isInRange & isFinite(product);
    return product;
  };
  Scalar plain = multiply(factors);
  if (!divisors.empty())
    plain = plain / multiply(divisors);
  return select(isInRange, plain, scaled);
}

//===----------------------------------------------------------------------===//
// Powers and logarithms
//===----------------------------------------------------------------------===//

Scalar sqrt(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::SqrtOp>();
  // The result's larger part is computed without cancellation. The smaller
  // follows from it, since their product is imag(x) / 2.
  Scalar re = real(x), im = imag(x);
  Scaling scaling(re, im);
  Scalar scale = scaling.get();
  Scalar radius = plainHypot(re * scale, im * scale);
  Scalar large =
      sqrt((radius + abs(re) * scale) * 0.5) *
      scaling.map([](double factor) { return 1 / std::sqrt(factor); });
  Scalar small = select(large == 0, 0, abs(im) / (large * 2));
  Scalar infinite = abs(im) == HUGE_VAL;
  large = select(infinite, HUGE_VAL, large);
  small = select(infinite, HUGE_VAL, small);
  Scalar left = re < 0;
  return makeComplex(select(left, small, large),
                     copySign(select(left, large, small), im));
}

Scalar rsqrt(Scalar x) {
  return x.isComplex() ? 1 / sqrt(x) : x.apply<math::RsqrtOp>();
}

/// `exp(x) * (a, b)`, which may be finite where `exp(x)` is not.
static Scalar expTimes(Scalar x, Scalar a, Scalar b) {
  Scalar root = exp(x * 0.5);
  return makeComplex(timesKeepingZero(timesKeepingZero(a, root), root),
                     timesKeepingZero(timesKeepingZero(b, root), root));
}

Scalar exp(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::ExpOp>();
  return expTimes(real(x), cos(imag(x)), sin(imag(x)));
}

Scalar expm1(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::ExpM1Op>();
  Scalar re = real(x), im = imag(x), whole = exp(x), half = sin(im * 0.5);
  Scalar nearZero = expm1(re) * cos(im) - half * half * 2;
  return makeComplex(select(re > 1, real(whole) - 1, nearZero), imag(whole));
}

/// `log(hypot(x, y))`, given `excess = x^2 + y^2 - 1` to use where it is small.
static Scalar logRadius(Scalar x, Scalar y, Scalar excess) {
  Scaling scaling(x, y);
  Scalar scale = scaling.get();
  Scalar far = log(plainHypot(x * scale, y * scale)) -
               scaling.map([](double factor) { return std::log(factor); });
  return select(abs(excess) < 0.5, log1p(excess) * 0.5, far);
}

Scalar log(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::LogOp>();
  Scalar re = abs(real(x)), im = abs(imag(x));
  Scalar large = maximum(re, im), small = minimum(re, im);
  Scalar excess = (large - 1) * (large + 1) + small * small;
  return makeComplex(logRadius(re, im, excess), angle(x));
}

Scalar log1p(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::Log1pOp>();
  Scalar re = real(x), im = imag(x), shifted = re + 1;
  return makeComplex(logRadius(shifted, im, re * (re + 2) + im * im),
                     im.apply<math::Atan2Op>(shifted));
}

Scalar logaddexp(Scalar x, Scalar y) {
  // Subtracting two equal infinities would give NaN.
  Scalar distance = select(x == y, 0, abs(x - y));
  return maximum(x, y) + log1p(exp(-distance));
}

Scalar pow(Scalar x, Scalar y) {
  if (x.isInteger())
    return x.apply<math::IPowIOp>(y);
  if (x.isComplex()) {
    Scalar vanishes = (x == 0) & (real(y) > 0);
    return select(y == 0, 1, select(vanishes, 0, exp(y * log(x))));
  }
  // A square, and the power in its derivative, need no exponential.
  APFloat exponent(0.0);
  if (matchPattern(Value(y), m_ConstantFloat(&exponent))) {
    if (exponent.isExactlyValue(1))
      return x;
    if (exponent.isExactlyValue(2))
      return x * x;
  }
  return x.apply<math::PowFOp>(y);
}

//===----------------------------------------------------------------------===//
// Trigonometric and hyperbolic functions
//===----------------------------------------------------------------------===//

/// Above this `x`, `exp(-x)` is negligible beside `exp(x)` in every float type.
static constexpr double kOneSided = 20;

/// `(cosh(x) * a, sinh(x) * b)`.
static Scalar hyperbolicTimes(Scalar x, Scalar a, Scalar b) {
  Scalar far = expTimes(abs(x), a * 0.5, b * copySign(x.constant(0.5), x));
  return select(abs(x) > kOneSided, far, makeComplex(cosh(x) * a, sinh(x) * b));
}

Scalar sinh(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::SinhOp>();
  Scalar swapped = hyperbolicTimes(real(x), sin(imag(x)), cos(imag(x)));
  return makeComplex(imag(swapped), real(swapped));
}

Scalar cosh(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::CoshOp>();
  return hyperbolicTimes(real(x), cos(imag(x)), sin(imag(x)));
}

Scalar tanh(Scalar x) {
  if (!x.isComplex())
    return x.apply<math::TanhOp>();
  // With a = tanh(re), t = tan(im) and s = sech(re)^2, the addition theorem
  // gives (a (1 + t^2), t s) / (1 + a^2 t^2), in which nothing cancels.
  Scalar a = tanh(real(x)), t = tan(imag(x)), sech = 1 / cosh(real(x));
  Scalar at = a * t, divisor = at * at + 1;
  return makeComplex((a + at * t) / divisor, t * sech * sech / divisor);
}

Scalar sech(Scalar x) {
  if (!x.isComplex()) {
    // The hyperbolic tangent is usually at hand, since this is its slope.
    Scalar decay = exp(-abs(x));
    return fma(decay, abs(tanh(x)), decay);
  }
  Scalar far = exp(select(real(x) < 0, x, -x));
  return select(abs(real(x)) > kOneSided, far + far, 1 / cosh(x));
}

Scalar halfSech(Scalar x) {
  Scalar root = exp(abs(x) * -0.5);
  return root * (1 / fma(root, root, 1));
}

/// All but the last steps are those of `halfSech`, which gives the derivative.
Scalar sigmoid(Scalar x) {
  Scalar root = exp(abs(x) * -0.5), upper = 1 / fma(root, root, 1);
  return select(x < 0, root * (root * upper), upper);
}

Scalar sin(Scalar x) {
  return x.isComplex() ? overI(sinh(timesI(x))) : x.apply<math::SinOp>();
}

Scalar cos(Scalar x) {
  return x.isComplex() ? cosh(timesI(x)) : x.apply<math::CosOp>();
}

Scalar tan(Scalar x) {
  return x.isComplex() ? overI(tanh(timesI(x))) : x.apply<math::TanOp>();
}

} // namespace mlir::autodiff::functions
