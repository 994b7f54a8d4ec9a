//===- Floats.cpp - Tools for approximating functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Floats.h"

#include "autodiff/Kernel/Analysis/Target.h"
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
// Polynomials
//===----------------------------------------------------------------------===//

/// Estrin's scheme, whose chains of dependent ops have logarithmic length.
static Scalar estrin(ArrayRef<double> coefficients, Scalar x) {
  auto terms = llvm::map_to_vector(llvm::reverse(coefficients),
                                   [&](double c) { return x.constant(c); });
  while (terms.size() > 1) {
    for (size_t i = 0; i < terms.size(); i += 2)
      terms[i / 2] =
          i + 1 < terms.size() ? fma(terms[i + 1], x, terms[i]) : terms[i];
    terms.truncate(llvm::divideCeil(terms.size(), 2));
    if (terms.size() > 1)
      x = x * x;
  }
  return terms.front();
}

Scalar approx::evaluate(ArrayRef<double> coefficients, Scalar x) {
  // A long chain of dependent ops fills the processor's scheduler. The low
  // terms dominate the rounding error, so they keep to Horner's rule.
  constexpr size_t kLongest = 6, kLowTerms = 2;
  size_t numHigh =
      coefficients.size() <= kLongest ? 1 : coefficients.size() - kLowTerms;
  Scalar sum = estrin(coefficients.take_front(numHigh), x);
  for (double coefficient : coefficients.drop_front(numHigh))
    sum = fma(sum, x, coefficient);
  return sum;
}

Scalar approx::subtractMultiple(Scalar x, Scalar n, Table parts) {
  for (double part : x.pick(parts))
    x = fma(n, -part, x);
  return x;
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

/// Applies `function` to vectors of exactly `lanes` lanes, into which the
/// operands are cut or padded, and joins its results.
static Value mapPieces(ImplicitLocOpBuilder &builder, ValueRange operands,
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

static bool usesAvx512(Scalar x) {
  return isa<VectorType>(x.getType()) &&
         kernel::Target::get(x.getBuilder().getBlock()->getParentOp())
             .hasAvx512();
}

/// Applies an instruction of AVX-512 to all lanes.
static Scalar callAvx512(StringRef instruction, ArrayRef<Scalar> operands,
                         std::optional<int> immediate = std::nullopt) {
  Scalar x = operands.front();
  ScalarBuilder &builder = x.getBuilder();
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

static Scalar toBits(Scalar x) {
  return x.bitcast(x.getBuilder().getIntegerType(x.pick(32, 64)));
}

static Scalar fromBits(Scalar bits) {
  Builder &builder = bits.getBuilder();
  return bits.bitcast(bits.getElementType().isInteger(64)
                          ? builder.getF64Type()
                          : builder.getF32Type());
}

static int getFractionBits(Scalar x) { return x.pick(23, 52); }
static int getBias(Scalar x) { return x.pick(127, 1023); }

/// Adding this constant rounds a float to an integer `n`, and leaves `n + 2 *
/// bias` in the low bits. That is the sum of the exponent fields of two floats
/// whose product is 2^n.
static double getShift(Scalar x) {
  return std::ldexp(1.5, getFractionBits(x)) + 2 * getBias(x);
}

Whole approx::roundProduct(Scalar x, double factor) {
  Scalar shifted = fma(x, factor, getShift(x));
  return {shifted - getShift(x), shifted};
}

Whole approx::round(Scalar x) {
  Scalar shifted = x + getShift(x);
  return {shifted - getShift(x), shifted};
}

Scalar approx::negateIfOdd(Scalar x, Whole n) {
  Scalar sign = toBits(n.shifted) << x.pick(31, 63);
  return fromBits(toBits(x) ^ sign);
}

Scalar approx::multiplySign(Scalar x, Scalar other) {
  Scalar sign = toBits(other) & x.pick<int64_t>(INT32_MIN, INT64_MIN);
  return fromBits(toBits(x) ^ sign);
}

Scalar approx::powerOfTwo(Whole n) {
  Scalar x = n.shifted;
  if (usesAvx512(x))
    return callAvx512("scalef", {x.constant(1), n.value});
  return fromBits((toBits(x) - getBias(x)) << getFractionBits(x));
}

Scalar approx::scale(Scalar x, Whole n, Scalar isZero) {
  if (usesAvx512(x))
    return callAvx512("scalef", {select(isZero, 0, x), n.value});
  Scalar fields = toBits(n.shifted), half = fields >> 1;
  Scalar exact = x * fromBits(half << getFractionBits(x));
  return select(isZero, 0,
                exact * fromBits((fields - half) << getFractionBits(x)));
}

Decomposed approx::decompose(Scalar x) {
  if (usesAvx512(x)) {
    // The immediate selects a fraction from 3/4 up to 3/2 that has no sign, and
    // NaN for a negative `x`.
    Scalar fraction = callAvx512("getmant", x, 0b1111);
    Scalar exponent = callAvx512("getexp", x);
    return {fraction, exponent - callAvx512("getexp", fraction)};
  }

  int fractionBits = getFractionBits(x);
  int64_t unit = int64_t(1) << fractionBits;
  Scalar isDenormal = x < std::ldexp(1.0, 1 - getBias(x));
  Scalar normal = select(isDenormal, x * double(unit), x);
  // Adding a half to the significand carries into the exponent if the
  // significand is at least 3/2.
  Scalar bits = toBits(normal) + unit / 2;
  Scalar fraction =
      fromBits((bits & (unit - 1)) + (getBias(x) * unit - unit / 2));

  // Not every processor can convert vectors of 64-bit integers to floats.
  // Placing the exponent field in the low bits of the float `unit` avoids the
  // conversion.
  Scalar field = (bits >> fractionBits) | (getBias(x) + fractionBits) * unit;
  auto offset = double(unit + getBias(x));
  Scalar exponent = fromBits(field) - select(isDenormal, offset + fractionBits,
                                             x.constant(offset));
  exponent = select(x < INFINITY, exponent, x);
  exponent = select(x == 0, -INFINITY, exponent);
  return {fraction, select(x < 0, NAN, exponent)};
}
