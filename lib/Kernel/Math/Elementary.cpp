//===- Elementary.cpp - Elementary functions as IR ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function reduces its argument to a short interval, where a fit from
// tools/fit_coefficients.py holds. The reductions are those of Cody and Waite.
//
//===----------------------------------------------------------------------===//

#include "Elementary.h"

#include "Coefficients.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::approx;
namespace numbers = std::numbers;

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// `expNearZero` and `expm1NearZero` require `abs(r) <= log(2) / 2`.
static Scalar expNearZero(Scalar r) {
  return fma(fma(evaluate(kExpm1, r), r, 1), r, 1);
}

static Scalar expm1NearZero(Scalar r) {
  Scalar polynomial = evaluate(kExpm1, r);
  return fma(r * r, polynomial, r);
}

/// exp(x) rounds to 0 below `getUnderflow`, and overflows at `getOverflow`.
static double getUnderflow(Scalar x) { return x.pick(-104.0, -745.2); }
static double getOverflow(Scalar x) { return x.pick(88.8, 709.8); }

/// Whether `x` is `abs(...)`, negated or times a negative constant.
static bool isNegatedMagnitude(Value x) {
  Operation *op = x.getDefiningOp();
  APFloat factor(-1.0);
  bool scales = isa_and_present<arith::MulFOp>(op) &&
                matchPattern(op->getOperand(1), m_ConstantFloat(&factor));
  return (scales || isa_and_present<arith::NegFOp>(op)) &&
         factor.isNegative() && op->getOperand(0).getDefiningOp<math::AbsFOp>();
}

Scalar approx::exp(Scalar x) {
  Scalar bounded = isNegatedMagnitude(x) ? x : atMost(x, getOverflow(x));
  Whole n = roundProduct(bounded, numbers::log2e);
  Scalar power = expNearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  return scale(power, n, x < getUnderflow(x));
}

Scalar approx::exp2(Scalar x) {
  Scalar bounded = atMost(x, x.pick(128, 1024));
  Whole n = round(bounded);
  Scalar power = expNearZero((bounded - n.value) * numbers::ln2);
  return scale(power, n, x < x.pick(-150, -1075));
}

Scalar approx::expm1(Scalar x) {
  Scalar bounded = atLeast(atMost(x, getOverflow(x)), -40);
  Whole n = roundProduct(bounded, numbers::log2e);
  Scalar small = expm1NearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  // 2^n can overflow where the result does not, so compute half of the result
  // and double it.
  Scalar half = powerOfTwo({n.value - 1, n.shifted - 1});
  Scalar result = fma(half, small, half - 0.5) * 2;
  // A tiny `x` is returned as it is, since halving would round a denormal and
  // the sum would lose the sign of zero.
  return select(abs(x) < 0x1p-60, x, result);
}

/// expm1 of an `x` that is small enough for its power of two to be normal. The
/// error is a little larger than that of `expm1`, and grows with a positive
/// `x`.
static Scalar expm1Moderate(Scalar x) {
  Whole n = roundProduct(x, numbers::log2e);
  Scalar small = expm1NearZero(fma(n.value, -numbers::ln2, x));
  Scalar power = powerOfTwo(n);
  return fma(power, small, power - 1);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

/// Takes an `f` from -1/4 to 1/2.
static Scalar log1pNearZero(Scalar f) {
  Scalar polynomial = evaluate(kLog1p, f);
  return fma(f * f, polynomial, f);
}

Scalar approx::log(Scalar x) {
  auto [fraction, exponent] = decompose(x);
  return fma(exponent, numbers::ln2, log1pNearZero(fraction - 1));
}

Scalar approx::log2(Scalar x) {
  auto [fraction, exponent] = decompose(x);
  return fma(log1pNearZero(fraction - 1), numbers::log2e, exponent);
}

Scalar approx::log1p(Scalar x) {
  // Rounding 1 + x matters only when its exponent is 0, and then `x` itself
  // needs no reduction.
  auto [fraction, exponent] = decompose(x + 1);
  Scalar isSmall = exponent == 0;
  Scalar small = log1pNearZero(select(isSmall, x, fraction - 1));
  return select(isSmall, small, fma(exponent, numbers::ln2, small));
}

//===----------------------------------------------------------------------===//
// Powers
//===----------------------------------------------------------------------===//

namespace {
/// The unevaluated sum `high + low`, which has more precision than one float.
struct Pair {
  Scalar high, low;
};
} // namespace

/// The logarithm of an `m` from 3/4 to 3/2, with eleven more bits of precision
/// than its type.
static Pair logPrecisely(Scalar m) {
  // log(m) = 2 s + 2 s^3 / 3 + ..., where s = (m - 1) / (m + 1).
  Scalar f = m - 1, d = m + 1, dLow = m - (d - 1);
  Scalar inverse = 1 / d, s = f * inverse, negative = -s;
  Scalar sLow = fma(negative, dLow, fma(negative, d, f)) * inverse;
  Scalar square = s * s, squareLow = fma(s, s, -square);
  Scalar cube = square * s, cubeLow = fma(squareLow, s, fma(square, s, -cube));

  ArrayRef<double> twoThirds = m.pick(kTwoThirds);
  Scalar twice = s + s, high = fma(cube, twoThirds[0], twice);
  Scalar low =
      fma(cubeLow, twoThirds[0], fma(cube, twoThirds[0], twice - high));
  Scalar slope = fma(fma(square, 2, 2), square, 2);
  low = fma(sLow, slope, low);
  Scalar rest = fma(evaluate(kAtanh, square), square, twoThirds[1]);
  return {high, fma(cube, rest, low)};
}

/// The extra precision makes the result exact at the powers of ten.
Scalar approx::log10(Scalar x) {
  auto [fraction, exponent] = decompose(x);
  auto multiply = [&](Scalar y, Table factor) -> Pair {
    ArrayRef<double> parts = x.pick(factor);
    Scalar product = y * parts[0];
    return {product, fma(y, parts[1], fma(y, parts[0], -product))};
  };
  Pair log = logPrecisely(fraction);
  Pair large = multiply(exponent, kLog10OfTwo);
  Pair small = multiply(log.high, kLog10OfE);
  Scalar sum = large.high + small.high;
  Scalar rest = large.high - sum + small.high + (large.low + small.low);
  return select(isFinite(exponent), sum + fma(log.low, numbers::log10e, rest),
                exponent);
}

/// Computes `a^y` as exp(y log(a)). That magnifies the logarithm's error by up
/// to a thousand, so the logarithm has extra precision.
static Scalar raisePositive(Scalar a, Scalar y) {
  auto [fraction, exponent] = decompose(a);
  auto [high, low] = logPrecisely(fraction);
  Scalar rough = y * fma(exponent, numbers::ln2, high + low);

  ArrayRef<double> log2 = a.pick(kLog2Parts);
  Scalar sum = fma(exponent, log2[0], high);
  low = fma(exponent, log2[1], low) + (fma(exponent, log2[0], -sum) + high);
  Whole n = roundProduct(rough, numbers::log2e);
  Scalar r = fma(y, sum, n.value * -log2[0]);
  r = r + fma(y, low, n.value * -log2[1]);

  Scalar power = expNearZero(r);
  power = scale(power, n, rough < getUnderflow(a));
  return select(rough > getOverflow(a), INFINITY, power);
}

Scalar approx::pow(Scalar x, Scalar y) {
  Scalar a = abs(x), power = raisePositive(a, y);
  power = select(a == 1, 1, power);
  power = select(y == 0, 1, power);

  auto isWhole = [](Scalar z) { return z == z.apply<math::TruncOp>(); };
  Scalar flipped = copySign(power, x);
  Scalar ofWhole = select(isWhole(y * 0.5), power, flipped);
  Scalar ofFraction = select(x < 0, NAN, power);
  ofFraction = select(a == INFINITY, power, ofFraction);
  return select(isWhole(y), ofWhole, ofFraction);
}

Scalar approx::cbrt(Scalar x) {
  // abs(x) is m * 8^n, and the root of m needs no reduction.
  auto [fraction, exponent] = decompose(abs(x));
  Whole n = roundProduct(exponent, 1.0 / 3);
  Whole rest = round(fma(n.value, -3, exponent));
  Scalar m = fraction * powerOfTwo(rest);
  Scalar logM = fma(rest.value, numbers::ln2, log1pNearZero(fraction - 1));
  Scalar root = expNearZero(logM * (1.0 / 3));
  // A step of Newton's method makes the roots of cubes exact.
  Scalar square = root * root;
  Scalar excess = fma(fma(root, root, -square), root, fma(square, root, -m));
  root = root - excess / (square * 3);
  return select(isFinite(exponent), copySign(root * powerOfTwo(n), x), x);
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions
//===----------------------------------------------------------------------===//

/// A quarter of `exp(a)` and of `expm1(a)`, which are finite wherever `sinh(a)`
/// is. `a` is not negative.
static std::pair<Scalar, Scalar> getQuarterExponentials(Scalar a) {
  Scalar bounded = atMost(a, getOverflow(a) + numbers::ln2);
  Whole n = roundProduct(bounded, numbers::log2e);
  Scalar small = expm1NearZero(subtractMultiple(bounded, n.value, kLog2Parts));
  Scalar power = powerOfTwo({n.value - 2, n.shifted - 2});
  return {fma(power, small, power), fma(power, small, power - 0.25)};
}

Scalar approx::sinh(Scalar x) {
  Scalar a = abs(x);
  auto [whole, lessOne] = getQuarterExponentials(a);
  Scalar result = fma(lessOne, 2, lessOne / whole * 0.5);
  return select(a < 0x1p-60, x, copySign(result, x));
}

Scalar approx::cosh(Scalar x) {
  Scalar whole = getQuarterExponentials(abs(x)).first;
  return fma(whole, 2, 0.125 / whole);
}

/// The first steps are those of `exp(-abs(x))`, from which the derivative is
/// computed, so the two can share most of their work.
Scalar approx::tanh(Scalar x) {
  Scalar negated = -abs(x);
  Whole n = roundProduct(negated, numbers::log2e);
  Scalar small = expm1NearZero(subtractMultiple(negated, n.value, kLog2Parts));
  Scalar root = powerOfTwo(n), power = root * root;
  // This is expm1(-2 * abs(x)).
  Scalar t = fma(power, fma(small, small, small + small), power - 1);
  t = select(negated < -x.pick(10, 20), -1, t);
  return copySign(t / (t + 2), x);
}

/// `log1p(x) + doublings * log(2)`, with a correction for the rounding of
/// `1 + x`. `x` is not negative.
static Scalar log1pCorrected(Scalar x, Scalar doublings) {
  Scalar sum = x + 1;
  auto [fraction, exponent] = decompose(sum);
  Scalar lost = select(x < INFINITY, (x - (sum - 1)) / sum, x);
  return fma(exponent + doublings, numbers::ln2,
             log1pNearZero(fraction - 1) + lost);
}

/// `log1p(y)`. Where `a` is so large that `y` may have overflowed, gives
/// `log(2 a)`, to which `asinh` and `acosh` tend.
static Scalar log1pOrLimit(Scalar y, Scalar a) {
  Scalar isLarge = a > a.pick(0x1p24, 0x1p53);
  return log1pCorrected(select(isLarge, a, y),
                        select(isLarge, 1, a.constant(0)));
}

Scalar approx::asinh(Scalar x) {
  Scalar a = abs(x), root = fma(a, a, 1).apply<math::SqrtOp>();
  return copySign(log1pOrLimit(fma(a, a / (root + 1), a), a), x);
}

Scalar approx::acosh(Scalar x) {
  Scalar t = x - 1, root = fma(t, t, t + t).apply<math::SqrtOp>();
  return select(x < 1, NAN, log1pOrLimit(t + root, x));
}

Scalar approx::atanh(Scalar x) {
  Scalar a = abs(x), ratio = (a + a) / (x.constant(1) - a);
  Scalar twice = log1pCorrected(ratio, x.constant(0));
  return select(a > 1, NAN, copySign(twice * 0.5, x));
}

//===----------------------------------------------------------------------===//
// Error functions
//===----------------------------------------------------------------------===//

Scalar approx::erf(Scalar x) {
  // log(erfc(a)) is nearly quadratic, so one polynomial fits both small and
  // large arguments.
  Scalar a = atMost(abs(x), x.pick(4, 6));
  Scalar logErfc = -fma(evaluate(kErf, a), a, a);
  return copySign(expm1Moderate(logErfc), x);
}

Scalar approx::erfc(Scalar x) {
  // erfc(a) = exp(-a^2) / (sqrt(pi) a + p / q). The square is never rounded.
  Scalar a = abs(x), negative = -a, square = a * a;
  Whole n = roundProduct(square, -numbers::log2e);
  ArrayRef<double> log2 = x.pick(kLog2Parts);
  Scalar r = fma(negative, a, n.value * -log2[0]);
  Scalar small = expm1NearZero(fma(n.value, -log2[1], r));

  Scalar p = evaluate(kErfc, a), q = evaluate(kErfcDivisor, a);
  Scalar quotient = q / fma(a * x.pick(kRootPi)[0], q, p);
  Scalar tail =
      scale(fma(quotient, small, quotient), n, a > x.pick(10.1, 27.3));
  return select(x < 0, x.constant(2) - tail, tail);
}

//===----------------------------------------------------------------------===//
// NVIDIA's GPUs
//===----------------------------------------------------------------------===//

/// PTX promises 2 ULP for `ex2.approx` and 1 ULP for `rcp.approx`, beyond the
/// correctly rounded result. With `ftz`, denormals count as zero.
template <typename... More>
static Scalar applyNvvm(StringRef instruction, Scalar x, More... more) {
  ScalarBuilder &b = x.getBuilder();
  StringAttr name = b.getStringAttr("llvm.nvvm." + instruction);
  return {b, LLVM::CallIntrinsicOp::create(b, x.getType(), name,
                                           ValueRange{x, more...})
                 .getResult(0)};
}

/// The exponent is rounded, so the power lacks a factor of `exp(rest)`, which
/// is `1 + rest` to the last bit.
Scalar approx::expOnGpu(Scalar x) {
  bool isDecay = isNegatedMagnitude(x);
  if (!isDecay)
    x = maximum(x, x.constant(2 * getUnderflow(x)));
  // This factor is too large by more than the product's rounding, so `rest` has
  // the opposite sign of `x`.
  Scalar exponent = x * std::nextafter(numbers::log2e_v<float>, 2.0F);
  // The power stays finite, and the last step overflows if the result does.
  if (!isDecay)
    exponent = exponent.apply<arith::MinNumFOp>(
        x.constant(std::nextafter(128.0F, 0.0F)));
  ArrayRef<double> log2 = x.pick(kLog2Parts);
  Scalar rough = fma(exponent, -log2[0], x), low = x.constant(-log2[1]);
  // Saturation to [0, 1] costs nothing, and turns the NaN of an infinite
  // exponent into 0.
  Scalar rest = isDecay ? applyNvvm("fma.rn.sat.f", exponent, low, rough)
                        : fma(exponent, low, rough);
  Scalar power = applyNvvm("ex2.approx", exponent);
  return fma(power, rest, power);
}

Scalar approx::tanhOnGpu(Scalar a) {
  Scalar square = a * a;
  Scalar near = fma(evaluate(kTanh, square) * square, a, a);
  Scalar power = applyNvvm("ex2.approx.ftz", a * (2 * numbers::log2e));
  Scalar far = fma(applyNvvm("rcp.approx.ftz.f", power + 1), -2, 1);
  return select(a < 0.875, near, far);
}
