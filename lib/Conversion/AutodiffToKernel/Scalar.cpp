//===- Scalar.cpp - Scalar code that reads like a formula -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scalar.h"

#include "Lowering.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static Value buildConstant(Lowering &b, Type type, double number) {
  if (auto complexType = dyn_cast<ComplexType>(type)) {
    Type part = complexType.getElementType();
    return complex::ConstantOp::create(
        b, type,
        b.getArrayAttr({b.getFloatAttr(part, number), b.getZeroAttr(part)}));
  }
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(b, b.getFloatAttr(type, number));
  return arith::ConstantOp::create(
      b, b.getIntegerAttr(type, static_cast<int64_t>(number)));
}

Scalar::Scalar(Lowering &builder, Type type, double number)
    : Scalar(builder, buildConstant(builder, type, number)) {}

bool Scalar::isComplex() const { return isa<ComplexType>(getType()); }

bool Scalar::isInteger() const { return getType().isIntOrIndex(); }

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

Type lowering::getComputeType(Type type) {
  if (auto complexType = dyn_cast<ComplexType>(type))
    return ComplexType::get(getComputeType(complexType.getElementType()));
  return type.isF16() || type.isBF16() ? Float32Type::get(type.getContext())
                                       : type;
}

Scalar Scalar::widen() const { return to(getComputeType(getType())); }

template <typename Op>
static Scalar convert(Scalar x, Type type) {
  return {x.getBuilder(), x.getBuilder().createOrFold<Op>(type, Value(x))};
}

/// Converts a float to an integer, with saturation and with 0 for NaN.
/// `arith.fptosi` is undefined out of range, so its operand is clamped first.
static Scalar truncateToInteger(Scalar x, Type type) {
  Lowering &b = x.getBuilder();
  unsigned width = type.getIntOrFloatBitWidth();
  double limit = std::ldexp(1.0, static_cast<int>(width) - 1);
  Scalar above = x >= limit;
  Scalar inside = select(above | isNan(x), 0, select(x < -limit, -limit, x));
  Scalar most(b,
              arith::ConstantOp::create(
                  b, b.getIntegerAttr(type, APInt::getSignedMaxValue(width))));
  return select(above, most, convert<arith::FPToSIOp>(inside, type));
}

Scalar Scalar::to(Type type) const {
  Type from = getType();
  if (from == type)
    return *this;
  if (auto complexType = dyn_cast<ComplexType>(type)) {
    Scalar re = real(*this).to(complexType.getElementType());
    return makeComplex(re, imag(*this).to(re.getType()));
  }
  if (isComplex())
    return real(*this).to(type);
  if (from.isIndex())
    return convert<arith::IndexCastOp>(*this, builder->getI64Type()).to(type);
  if (type.isIndex())
    return convert<arith::IndexCastOp>(*this, type);
  if (type.isInteger(1))
    return widen() != 0;
  if (from.isInteger(1)) {
    Scalar zero(*builder, type, 0);
    return select(*this, 1, zero);
  }

  unsigned fromWidth = from.getIntOrFloatBitWidth();
  unsigned width = type.getIntOrFloatBitWidth();
  if (isInteger() && type.isInteger())
    return fromWidth < width ? convert<arith::ExtSIOp>(*this, type)
                             : convert<arith::TruncIOp>(*this, type);
  if (isInteger())
    return convert<arith::SIToFPOp>(*this, type);
  if (type.isInteger())
    return truncateToInteger(widen(), type);
  return fromWidth < width ? convert<arith::ExtFOp>(*this, type)
                           : convert<arith::TruncFOp>(widen(), type);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

template <typename IntegerOp, typename FloatOp, typename ComplexOp>
static Scalar applyByType(Scalar x, Scalar y) {
  if (x.isComplex())
    return x.apply<ComplexOp>(y);
  return x.isInteger() ? x.apply<IntegerOp>(y) : x.apply<FloatOp>(y);
}

Scalar lowering::operator-(Scalar x) {
  if (x.isComplex())
    return x.apply<complex::NegOp>();
  return x.isInteger() ? x.constant(0) - x : x.apply<arith::NegFOp>();
}

Scalar lowering::operator+(Scalar x, Scalar y) {
  return applyByType<arith::AddIOp, arith::AddFOp, complex::AddOp>(x, y);
}

Scalar lowering::operator-(Scalar x, Scalar y) {
  return applyByType<arith::SubIOp, arith::SubFOp, complex::SubOp>(x, y);
}

Scalar lowering::operator*(Scalar x, Scalar y) {
  return applyByType<arith::MulIOp, arith::MulFOp, complex::MulOp>(x, y);
}

Scalar lowering::operator/(Scalar x, Scalar y) {
  if (x.isComplex())
    return x.apply<complex::DivOp>(y);
  if (!x.isInteger())
    return x.apply<arith::DivFOp>(y);
  x.getBuilder().check(y != 0, "integer division by zero");
  // The most negative integer divided by -1 must wrap, but the machine's
  // division would trap. A division by -1 is therefore a negation.
  Scalar negates = y == -1;
  Scalar quotient = x.apply<arith::DivSIOp>(select(negates | (y == 0), 1, y));
  return select(negates, -x, quotient);
}

Scalar lowering::maximum(Scalar x, Scalar y) {
  if (x.getType().isInteger(1))
    return x | y;
  return x.isInteger() ? x.apply<arith::MaxSIOp>(y)
                       : x.apply<arith::MaximumFOp>(y);
}

Scalar lowering::minimum(Scalar x, Scalar y) {
  if (x.getType().isInteger(1))
    return x & y;
  return x.isInteger() ? x.apply<arith::MinSIOp>(y)
                       : x.apply<arith::MinimumFOp>(y);
}

//===----------------------------------------------------------------------===//
// Predicates
//===----------------------------------------------------------------------===//

static Scalar compare(Scalar x, Scalar y, CmpFPredicate ofFloats,
                      CmpIPredicate ofIntegers, CmpIPredicate ofBools) {
  Lowering &b = x.getBuilder();
  if (!x.isInteger())
    return {b, b.createOrFold<arith::CmpFOp>(ofFloats, x, y)};
  return {b, b.createOrFold<arith::CmpIOp>(
                 x.getType().isInteger(1) ? ofBools : ofIntegers, x, y)};
}

Scalar lowering::operator==(Scalar x, Scalar y) {
  if (x.isComplex())
    return (real(x) == real(y)) & (imag(x) == imag(y));
  return compare(x, y, CmpFPredicate::OEQ, CmpIPredicate::eq,
                 CmpIPredicate::eq);
}

Scalar lowering::operator!=(Scalar x, Scalar y) {
  if (x.isComplex())
    return (real(x) != real(y)) | (imag(x) != imag(y));
  return compare(x, y, CmpFPredicate::UNE, CmpIPredicate::ne,
                 CmpIPredicate::ne);
}

Scalar lowering::operator<(Scalar x, Scalar y) {
  return compare(x, y, CmpFPredicate::OLT, CmpIPredicate::slt,
                 CmpIPredicate::ult);
}

Scalar lowering::operator<=(Scalar x, Scalar y) {
  return compare(x, y, CmpFPredicate::OLE, CmpIPredicate::sle,
                 CmpIPredicate::ule);
}

Scalar lowering::operator>(Scalar x, Scalar y) { return y < x; }

Scalar lowering::operator>=(Scalar x, Scalar y) { return y <= x; }

Scalar lowering::operator&(Scalar x, Scalar y) {
  return x.apply<arith::AndIOp>(y);
}

Scalar lowering::operator|(Scalar x, Scalar y) {
  return x.apply<arith::OrIOp>(y);
}

Scalar lowering::operator~(Scalar x) {
  return x.apply<arith::XOrIOp>(x.constant(1));
}

Scalar lowering::select(Scalar condition, Scalar x, Scalar y) {
  return condition.apply<arith::SelectOp>(x, y);
}

Scalar lowering::isNan(Scalar x) { return x != x; }

Scalar lowering::isFinite(Scalar x) {
  if (x.isComplex())
    return isFinite(real(x)) & isFinite(imag(x));
  return x.apply<math::AbsFOp>() < HUGE_VAL;
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

Scalar lowering::real(Scalar x) {
  return x.isComplex() ? x.apply<complex::ReOp>() : x;
}

Scalar lowering::imag(Scalar x) {
  return x.isComplex() ? x.apply<complex::ImOp>() : x.constant(0);
}

Scalar lowering::conj(Scalar x) {
  return x.isComplex() ? x.apply<complex::ConjOp>() : x;
}

Scalar lowering::makeComplex(Scalar re, Scalar im) {
  Lowering &b = re.getBuilder();
  return {b, b.createOrFold<complex::CreateOp>(ComplexType::get(re.getType()),
                                               re, im)};
}
