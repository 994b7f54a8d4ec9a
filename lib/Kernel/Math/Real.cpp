//===- Real.cpp - Writing numerical functions as IR -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Math/Real.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::approx;

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

FloatType Real::getElementType() const {
  return cast<FloatType>(getElementTypeOrSelf(value));
}

Real Real::constant(double number) const {
  APFloat rounded = FloatAttr::get(getElementType(), number).getValue();
  return {*builder, createScalarOrSplatConstant(*builder, builder->getLoc(),
                                                getType(), rounded)};
}

Real approx::operator+(Real x, Operand y) {
  return x.create<arith::AddFOp>(x, y.like(x));
}

Real approx::operator-(Real x, Operand y) {
  return x.create<arith::SubFOp>(x, y.like(x));
}

Real approx::operator*(Real x, Operand y) {
  return x.create<arith::MulFOp>(x, y.like(x));
}

Real approx::operator/(Real x, Operand y) {
  return x.create<arith::DivFOp>(x, y.like(x));
}

Real approx::operator-(Real x) { return x.create<arith::NegFOp>(x); }

Real approx::fma(Real x, Operand y, Operand z) {
  Value factor = y.like(x);
  return x.create<math::FmaOp>(x, factor, z.like(x));
}

Real approx::abs(Real x) { return x.create<math::AbsFOp>(x); }

Real approx::copySign(Real magnitude, Real sign) {
  return sign.create<math::CopySignOp>(magnitude, sign);
}

static Value compare(arith::CmpFPredicate predicate, Real x, Operand y) {
  return arith::CmpFOp::create(x.getBuilder(), predicate, x, y.like(x));
}

Value approx::operator<(Real x, Operand y) {
  return compare(arith::CmpFPredicate::OLT, x, y);
}

Value approx::operator>(Real x, Operand y) {
  return compare(arith::CmpFPredicate::OGT, x, y);
}

Value approx::isEqual(Real x, Operand y) {
  return compare(arith::CmpFPredicate::OEQ, x, y);
}

Real approx::select(Value condition, Operand x, Real y) {
  return y.create<arith::SelectOp>(condition, x.like(y), y);
}

/// Horner's rule over every `step`th coefficient.
static Real horner(ArrayRef<double> coefficients, size_t step, Real x) {
  Real sum = x.constant(coefficients.front());
  for (size_t i = step; i < coefficients.size(); i += step)
    sum = fma(sum, x, coefficients[i]);
  return sum;
}

Real approx::evaluate(Table polynomial, Real x) {
  // A long chain of dependent ops fills the processor's scheduler, so the high
  // terms are split into two independent chains. The low terms dominate the
  // rounding error, and stay in one chain.
  constexpr size_t kLongest = 10, kLowTerms = 3;
  ArrayRef<double> coefficients = x.pick(polynomial);
  if (coefficients.size() <= kLongest)
    return horner(coefficients, 1, x);
  ArrayRef<double> high = coefficients.drop_back(kLowTerms);
  Real square = x * x;
  Real first = horner(high, 2, square);
  Real second = horner(high.drop_front(), 2, square);
  Real sum = high.size() % 2 ? fma(second, x, first) : fma(first, x, second);
  for (double coefficient : coefficients.take_back(kLowTerms))
    sum = fma(sum, x, coefficient);
  return sum;
}

//===----------------------------------------------------------------------===//
// Vectors of a fixed width
//===----------------------------------------------------------------------===//

/// `count` lanes from `first` on. Those past the end repeat the last.
static Value slice(ImplicitLocOpBuilder &builder, Value vector, int64_t first,
                   int64_t count) {
  int64_t last = cast<VectorType>(vector.getType()).getNumElements() - 1;
  auto mask =
      llvm::map_to_vector(llvm::seq(first, first + count),
                          [=](int64_t lane) { return std::min(lane, last); });
  return builder.createOrFold<vector::ShuffleOp>(vector, vector, mask);
}

Value approx::mapPieces(ImplicitLocOpBuilder &builder, ValueRange operands,
                        int64_t lanes,
                        function_ref<Value(ValueRange)> function) {
  int64_t size = cast<VectorType>(operands[0].getType()).getNumElements();
  if (size == lanes)
    return function(operands);
  int64_t part = std::max<int64_t>(lanes, llvm::PowerOf2Ceil(size) / 2);
  auto mapPart = [&](int64_t first) {
    auto parts = llvm::map_to_vector(operands, [&](Value operand) {
      return slice(builder, operand, first, part);
    });
    return mapPieces(builder, parts, lanes, function);
  };
  Value low = mapPart(0), high = size > part ? mapPart(part) : low;
  return vector::ShuffleOp::create(builder, low, high,
                                   llvm::to_vector(llvm::seq(size)));
}

static bool usesAvx512(Real x) {
  return x.getBuilder().hasAvx512 && isa<VectorType>(x.getType());
}

/// Applies an instruction of AVX-512 to all lanes.
static Real callAvx512(StringRef instruction, ArrayRef<Real> operands,
                       std::optional<int> immediate = std::nullopt) {
  Real x = operands.front();
  RealBuilder &builder = x.getBuilder();
  int lanes = x.pick(16, 8);
  auto call = [&](ValueRange pieces) -> Value {
    constexpr int kCurrentRounding = 4;
    SmallVector<Value> arguments(pieces);
    if (immediate)
      arguments.push_back(
          arith::ConstantIntOp::create(builder, *immediate, 32));
    arguments.append(
        {pieces[0], arith::ConstantIntOp::create(builder, -1, lanes),
         arith::ConstantIntOp::create(builder, kCurrentRounding, 32)});
    StringAttr name = builder.getStringAttr(
        "llvm.x86.avx512.mask." + instruction + x.pick(".ps.512", ".pd.512"));
    return LLVM::CallIntrinsicOp::create(builder, pieces[0].getType(), name,
                                         arguments)
        .getResult(0);
  };
  return {builder,
          mapPieces(builder, llvm::to_vector_of<Value>(operands), lanes, call)};
}

//===----------------------------------------------------------------------===//
// Signs and exponents
//===----------------------------------------------------------------------===//

namespace {
/// The representation of a `Real`, as an unsigned integer.
class Bits {
public:
  explicit Bits(Real real) : real(real) {
    Type type = real.getBuilder().getIntegerType(real.pick(32, 64));
    if (auto vector = dyn_cast<VectorType>(real.getType()))
      type = vector.clone(type);
    value = arith::BitcastOp::create(real.getBuilder(), type, real);
  }

  Real toReal() const {
    return real.create<arith::BitcastOp>(real.getType(), value);
  }

  template <typename OpT>
  Bits apply(Bits other) const {
    return {real, OpT::create(real.getBuilder(), value, other.value)};
  }
  template <typename OpT>
  Bits apply(int64_t number) const {
    RealBuilder &builder = real.getBuilder();
    return apply<OpT>(
        {real, createScalarOrSplatConstant(builder, builder.getLoc(),
                                           value.getType(), number)});
  }

  Bits operator+(auto other) const { return apply<arith::AddIOp>(other); }
  Bits operator-(auto other) const { return apply<arith::SubIOp>(other); }
  Bits operator&(auto other) const { return apply<arith::AndIOp>(other); }
  Bits operator|(auto other) const { return apply<arith::OrIOp>(other); }
  Bits operator^(auto other) const { return apply<arith::XOrIOp>(other); }
  Bits operator<<(int64_t count) const { return apply<arith::ShLIOp>(count); }
  Bits operator>>(int64_t count) const { return apply<arith::ShRUIOp>(count); }

private:
  Bits(Real real, Value value) : real(real), value(value) {}

  Real real;
  Value value;
};
} // namespace

static int getFractionBits(Real x) { return x.pick(23, 52); }
static int getBias(Real x) { return x.pick(127, 1023); }

/// Adding this constant rounds a float to an integer `n`, and leaves `n + 2 *
/// bias` in the low bits. That is the sum of the exponent fields of two floats
/// whose product is 2^n.
static double getShift(Real x) {
  return std::ldexp(1.5, getFractionBits(x)) + 2 * getBias(x);
}

Whole approx::roundProduct(Real x, double factor) {
  Real shifted = fma(x, factor, getShift(x));
  return {shifted - getShift(x), shifted};
}

Whole approx::round(Real x) {
  Real shifted = x + getShift(x);
  return {shifted - getShift(x), shifted};
}

Real approx::negateIfOdd(Real x, Whole n) {
  Bits sign = Bits(n.shifted) << x.pick(31, 63);
  return (Bits(x) ^ sign).toReal();
}

Real approx::multiplySign(Real x, Real other) {
  Bits sign = Bits(other) & x.pick<int64_t>(INT32_MIN, INT64_MIN);
  return (Bits(x) ^ sign).toReal();
}

Real approx::powerOfTwo(Whole n) {
  Real x = n.shifted;
  if (usesAvx512(x))
    return callAvx512("scalef", {x.constant(1), n.value});
  return ((Bits(x) - getBias(x)) << getFractionBits(x)).toReal();
}

Real approx::scale(Real x, Whole n, Value isZero) {
  if (usesAvx512(x))
    return callAvx512("scalef", {select(isZero, 0, x), n.value});
  Bits fields(n.shifted), half = fields >> 1;
  Real exact = x * (half << getFractionBits(x)).toReal();
  return select(isZero, 0,
                exact * ((fields - half) << getFractionBits(x)).toReal());
}

Decomposed approx::decompose(Real x) {
  if (usesAvx512(x)) {
    // The immediate selects a fraction from 3/4 up to 3/2 that has no sign, and
    // NaN for a negative `x`.
    Real fraction = callAvx512("getmant", x, 0b1111);
    Real exponent = callAvx512("getexp", x);
    return {fraction, exponent - callAvx512("getexp", fraction)};
  }

  int fractionBits = getFractionBits(x);
  int64_t unit = int64_t(1) << fractionBits;
  Value isDenormal = x < std::ldexp(1.0, 1 - getBias(x));
  Real normal = select(isDenormal, x * double(unit), x);
  // Adding a half to the significand carries into the exponent if the
  // significand is at least 3/2.
  Bits bits = Bits(normal) + unit / 2;
  Real fraction =
      ((bits & (unit - 1)) + (getBias(x) * unit - unit / 2)).toReal();

  // Not every processor can convert vectors of 64-bit integers to floats.
  // Placing the exponent field in the low bits of the float `unit` avoids the
  // conversion.
  Bits field = (bits >> fractionBits) | (getBias(x) + fractionBits) * unit;
  auto offset = double(unit + getBias(x));
  Real exponent = field.toReal() -
                  select(isDenormal, offset + fractionBits, x.constant(offset));
  exponent = select(x < INFINITY, exponent, x);
  exponent = select(isEqual(x, 0), -INFINITY, exponent);
  return {fraction, select(x < 0, NAN, exponent)};
}
