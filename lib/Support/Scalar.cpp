//===- Scalar.cpp - Scalar code that reads like a formula -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static Value buildInteger(ScalarBuilder &b, Type type, int64_t number) {
  Type element = getElementTypeOrSelf(type);
  unsigned width = element.isIndex() ? IndexType::kInternalStorageBitWidth
                                     : element.getIntOrFloatBitWidth();
  if (type.isIndex())
    return arith::ConstantIndexOp::create(b, number);
  return createScalarOrSplatConstant(
      b, b.getLoc(), type,
      APInt(width, number, /*isSigned=*/true, /*implicitTrunc=*/true));
}

static Value buildConstant(ScalarBuilder &b, Type type, double number) {
  if (auto complexType = dyn_cast<ComplexType>(type)) {
    Type part = complexType.getElementType();
    return complex::ConstantOp::create(
        b, type,
        b.getArrayAttr({b.getFloatAttr(part, number), b.getZeroAttr(part)}));
  }
  Type element = getElementTypeOrSelf(type);
  if (!isa<FloatType>(element))
    return buildInteger(b, type, static_cast<int64_t>(number));
  return createScalarOrSplatConstant(
      b, b.getLoc(), type, b.getFloatAttr(element, number).getValue());
}

Scalar::Scalar(ScalarBuilder &builder, Type type, double number)
    : Scalar(builder, buildConstant(builder, type, number)) {}

Scalar Scalar::Operand::like(Scalar other) const {
  ScalarBuilder &b = other.getBuilder();
  if (value)
    return {b, value};
  if (exact && other.isInteger())
    return {b, buildInteger(b, other.getType(), *exact)};
  return other.constant(number);
}

Type Scalar::getElementType() const { return getElementTypeOrSelf(value); }

bool Scalar::isComplex() const { return isa<ComplexType>(getType()); }

bool Scalar::isInteger() const { return getElementType().isIntOrIndex(); }

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

Type autodiff::getComputeType(Type type) {
  if (auto complexType = dyn_cast<ComplexType>(type))
    return ComplexType::get(getComputeType(complexType.getElementType()));
  return type.isF16() || type.isBF16() ? Float32Type::get(type.getContext())
                                       : type;
}

Scalar Scalar::widen() const { return to(getComputeType(getElementType())); }

template <typename Op>
static Scalar convert(Scalar x, Type type) {
  if (auto vector = dyn_cast<VectorType>(x.getType()))
    type = vector.clone(type);
  return {x.getBuilder(), x.getBuilder().createOrFold<Op>(type, Value(x))};
}

Scalar Scalar::bitcast(Type type) const {
  return convert<arith::BitcastOp>(*this, type);
}

/// Converts a float to an integer, with saturation and with 0 for NaN.
/// `arith.fptosi` is undefined out of range, so its operand is clamped first.
static Scalar truncateToInteger(Scalar x, Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  double limit = std::ldexp(1.0, static_cast<int>(width) - 1);
  Scalar above = x >= limit;
  Scalar inside = select(above | isNan(x), 0, select(x < -limit, -limit, x));
  return select(above, APInt::getSignedMaxValue(width).getSExtValue(),
                convert<arith::FPToSIOp>(inside, type));
}

Scalar Scalar::to(Type type) const {
  Type from = getElementType();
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
  if (from.isInteger(1))
    return select(*this, 1, Scalar(*builder, type, 0));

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
static Scalar applyByType(Scalar x, Scalar::Operand y) {
  if (x.isComplex())
    return x.apply<ComplexOp>(y);
  return x.isInteger() ? x.apply<IntegerOp>(y) : x.apply<FloatOp>(y);
}

Scalar autodiff::operator-(Scalar x) {
  if (x.isComplex())
    return x.apply<complex::NegOp>();
  return x.isInteger() ? x.constant(0) - x : x.apply<arith::NegFOp>();
}

Scalar autodiff::operator+(Scalar x, Scalar::Operand y) {
  return applyByType<arith::AddIOp, arith::AddFOp, complex::AddOp>(x, y);
}

Scalar autodiff::operator-(Scalar x, Scalar::Operand y) {
  return applyByType<arith::SubIOp, arith::SubFOp, complex::SubOp>(x, y);
}

Scalar autodiff::operator*(Scalar x, Scalar::Operand y) {
  return applyByType<arith::MulIOp, arith::MulFOp, complex::MulOp>(x, y);
}

Scalar autodiff::operator/(Scalar x, Scalar::Operand y) {
  return applyByType<arith::DivSIOp, arith::DivFOp, complex::DivOp>(x, y);
}

Scalar autodiff::fma(Scalar x, Scalar::Operand y, Scalar::Operand z) {
  return x.apply<math::FmaOp>(y, z);
}

Scalar autodiff::copySign(Scalar magnitude, Scalar sign) {
  return magnitude.apply<math::CopySignOp>(sign);
}

Scalar autodiff::maximum(Scalar x, Scalar y) {
  if (x.getType().isInteger(1))
    return x | y;
  return x.isInteger() ? x.apply<arith::MaxSIOp>(y)
                       : x.apply<arith::MaximumFOp>(y);
}

Scalar autodiff::minimum(Scalar x, Scalar y) {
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
  ScalarBuilder &b = x.getBuilder();
  if (!x.isInteger())
    return {b, b.createOrFold<arith::CmpFOp>(ofFloats, x, y)};
  return {b, b.createOrFold<arith::CmpIOp>(
                 x.getType().isInteger(1) ? ofBools : ofIntegers, x, y)};
}

Scalar autodiff::operator==(Scalar x, Scalar y) {
  if (x.isComplex())
    return (real(x) == real(y)) & (imag(x) == imag(y));
  return compare(x, y, CmpFPredicate::OEQ, CmpIPredicate::eq,
                 CmpIPredicate::eq);
}

Scalar autodiff::operator!=(Scalar x, Scalar y) {
  if (x.isComplex())
    return (real(x) != real(y)) | (imag(x) != imag(y));
  return compare(x, y, CmpFPredicate::UNE, CmpIPredicate::ne,
                 CmpIPredicate::ne);
}

Scalar autodiff::operator<(Scalar x, Scalar::Operand y) {
  return compare(x, y.like(x), CmpFPredicate::OLT, CmpIPredicate::slt,
                 CmpIPredicate::ult);
}

Scalar autodiff::operator<=(Scalar x, Scalar::Operand y) {
  return compare(x, y.like(x), CmpFPredicate::OLE, CmpIPredicate::sle,
                 CmpIPredicate::ule);
}

Scalar autodiff::operator>(Scalar x, Scalar::Operand y) {
  return y.like(x) < x;
}

Scalar autodiff::operator>=(Scalar x, Scalar::Operand y) {
  return y.like(x) <= x;
}

Scalar autodiff::operator&(Scalar x, Scalar::Operand y) {
  return x.apply<arith::AndIOp>(y);
}

Scalar autodiff::operator|(Scalar x, Scalar::Operand y) {
  return x.apply<arith::OrIOp>(y);
}

Scalar autodiff::operator^(Scalar x, Scalar::Operand y) {
  return x.apply<arith::XOrIOp>(y);
}

Scalar autodiff::operator<<(Scalar x, Scalar::Operand count) {
  return x.apply<arith::ShLIOp>(count);
}

Scalar autodiff::operator>>(Scalar x, Scalar::Operand count) {
  return x.apply<arith::ShRUIOp>(count);
}

Scalar autodiff::operator~(Scalar x) { return x ^ -1; }

Scalar autodiff::select(Scalar condition, Scalar::Operand x, Scalar y) {
  return condition.apply<arith::SelectOp>(x.like(y), y);
}

Scalar autodiff::isNan(Scalar x) { return x != x; }

Scalar autodiff::isFinite(Scalar x) {
  if (x.isComplex())
    return isFinite(real(x)) & isFinite(imag(x));
  return x.apply<math::AbsFOp>() < HUGE_VAL;
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

Scalar autodiff::real(Scalar x) {
  return x.isComplex() ? x.apply<complex::ReOp>() : x;
}

Scalar autodiff::imag(Scalar x) {
  return x.isComplex() ? x.apply<complex::ImOp>() : x.constant(0);
}

Scalar autodiff::conj(Scalar x) {
  return x.isComplex() ? x.apply<complex::ConjOp>() : x;
}

Scalar autodiff::makeComplex(Scalar re, Scalar im) {
  ScalarBuilder &b = re.getBuilder();
  return {b, b.createOrFold<complex::CreateOp>(ComplexType::get(re.getType()),
                                               re, im)};
}
