//===- Val.cpp - Values that compute with operators -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Utils/Val.h"

#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;

Type Val::getElementType() const { return getElementTypeOrSelf(value); }

int64_t Val::getRank() const { return autodiff::getRank(value); }

Val Val::constant(double number) const {
  Type element = getElementType();
  Attribute attribute;
  if (auto complex = dyn_cast<ComplexType>(element))
    attribute = builder->getArrayAttr(
        {builder->getFloatAttr(complex.getElementType(), number),
         builder->getFloatAttr(complex.getElementType(), 0)});
  else if (isa<FloatType>(element))
    attribute = builder->getFloatAttr(element, number);
  else if (element.isInteger(1))
    attribute = builder->getBoolAttr(number != 0);
  else
    attribute = builder->getIntegerAttr(element, static_cast<int64_t>(number));

  if (isa<TensorType>(getType()))
    return create<arith::ConstantOp>(
        DenseElementsAttr::get(RankedTensorType::get({}, element), attribute));
  if (auto parts = dyn_cast<ArrayAttr>(attribute))
    return create<complex::ConstantOp>(element, parts);
  return create<arith::ConstantOp>(cast<TypedAttr>(attribute));
}

/// The value of `x`, if it is a real constant of rank 0 that a double holds
/// exactly.
static std::optional<double> getNumber(Val x) {
  APFloat number(0.0);
  if (x.getRank() != 0 || !matchPattern(x.getValue(), m_ConstantFloat(&number)))
    return std::nullopt;
  bool inexact = false;
  number.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &inexact);
  return inexact ? std::nullopt : std::optional(number.convertToDouble());
}

bool Val::isConstant(double number) const { return getNumber(*this) == number; }

/// Builds `ScalarOp` on real scalars, and otherwise `TensorOp`.
template <typename ScalarOp, typename TensorOp, typename... Rest>
static Val build(Val x, Rest... rest) {
  if (isa<FloatType>(x.getType()) && (isa<FloatType>(rest.getType()) && ...))
    return x.create<ScalarOp>(x.getValue(), rest.getValue()...);
  return x.create<TensorOp>(x.getValue(), rest.getValue()...);
}

/// `fn(x, y)` as a constant, or null unless both are constants of one type.
template <typename Fn>
static Val fold(Val x, Val y, Fn fn) {
  std::optional<double> left = getNumber(x), right = getNumber(y);
  if (!left || !right || x.getType() != y.getType())
    return {};
  return x.constant(fn(*left, *right));
}

/// Whether `x * y` can be folded to `x`. It cannot if `x` is a scalar and `y` a
/// tensor, since the product is then a tensor.
static bool isUnitFor(Val y, Val x) {
  return y.isConstant(1) &&
         (isa<TensorType>(x.getType()) || !isa<TensorType>(y.getType()));
}

/// `y` if `x` is `-y`, and otherwise null.
static Val getNegated(Val x) {
  Operation *op = x.getValue().getDefiningOp();
  if (isa_and_present<NegOp, arith::NegFOp>(op) &&
      op->getOperand(0).getType() == x.getType())
    return x.wrap(op->getOperand(0));
  return {};
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Val autodiff::operator+(Val x, Val y) {
  if (Val sum = fold(x, y, std::plus()))
    return sum;
  if (Val negated = getNegated(y))
    return x - negated;
  if (Val negated = getNegated(x))
    return y - negated;
  return build<arith::AddFOp, AddOp>(x, y);
}

Val autodiff::operator-(Val x, Val y) {
  if (Val difference = fold(x, y, std::minus()))
    return difference;
  return build<arith::SubFOp, SubOp>(x, y);
}

Val autodiff::operator*(Val x, Val y) {
  if (isUnitFor(y, x))
    return x;
  if (isUnitFor(x, y))
    return y;
  if (Val product = fold(x, y, std::multiplies()))
    return product;
  return build<arith::MulFOp, MulOp>(x, y);
}

Val autodiff::operator/(Val x, Val y) {
  if (isUnitFor(y, x))
    return x;
  if (Val quotient = fold(x, y, std::divides()))
    return quotient;
  return build<arith::DivFOp, DivOp>(x, y);
}

Val autodiff::operator-(Val x) {
  if (std::optional<double> number = getNumber(x))
    return x.constant(-*number);
  if (Val negated = getNegated(x))
    return negated;
  return build<arith::NegFOp, NegOp>(x);
}

Val autodiff::pow(Val x, Val y) {
  return isUnitFor(y, x) ? x : build<math::PowFOp, PowOp>(x, y);
}

Val autodiff::hypot(Val x, Val y) { return x.create<HypotOp>(x, y); }
Val autodiff::mulNoNan(Val x, Val y) { return x.create<MulNoNanOp>(x, y); }
Val autodiff::divNoNan(Val x, Val y) { return x.create<DivNoNanOp>(x, y); }

//===----------------------------------------------------------------------===//
// Predicates
//===----------------------------------------------------------------------===//

template <typename TensorOp, typename Fn>
static Val compare(arith::CmpFPredicate predicate, Fn fn, Val x, Val y) {
  std::optional<double> left = getNumber(x), right = getNumber(y);
  if (left && right && x.getType() == y.getType()) {
    TypedAttr holds = x.getBuilder().getBoolAttr(fn(*left, *right));
    if (isa<TensorType>(x.getType()))
      holds = DenseElementsAttr::get(RankedTensorType::get({}, holds.getType()),
                                     ArrayRef<Attribute>(holds));
    return x.create<arith::ConstantOp>(holds);
  }
  if (isa<FloatType>(x.getType()) && isa<FloatType>(y.getType()))
    return x.create<arith::CmpFOp>(predicate, x, y);
  return x.create<TensorOp>(x, y);
}

Val autodiff::eq(Val x, Val y) {
  return compare<EqOp>(arith::CmpFPredicate::OEQ, std::equal_to(), x, y);
}
Val autodiff::ne(Val x, Val y) {
  return compare<NeOp>(arith::CmpFPredicate::UNE, std::not_equal_to(), x, y);
}
Val autodiff::operator<(Val x, Val y) {
  return compare<LtOp>(arith::CmpFPredicate::OLT, std::less(), x, y);
}
Val autodiff::operator<=(Val x, Val y) {
  return compare<LeOp>(arith::CmpFPredicate::OLE, std::less_equal(), x, y);
}
Val autodiff::operator>(Val x, Val y) {
  return compare<GtOp>(arith::CmpFPredicate::OGT, std::greater(), x, y);
}
Val autodiff::operator>=(Val x, Val y) {
  return compare<GeOp>(arith::CmpFPredicate::OGE, std::greater_equal(), x, y);
}

Val autodiff::isNan(Val x) {
  if (isa<FloatType>(x.getType()))
    return x.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, x, x);
  return x.create<IsNanOp>(x);
}

Val autodiff::isFinite(Val x) {
  return isa<FloatType>(x.getType()) ? abs(x) < HUGE_VAL
                                     : x.create<IsFiniteOp>(x);
}

static bool isBit(Val x) { return x.getType().isInteger(1); }

static bool isNever(Val condition) {
  return condition.getRank() == 0 &&
         matchPattern(condition.getValue(), m_Zero());
}

Val autodiff::operator&(Val x, Val y) {
  return isBit(x) && isBit(y) ? x.create<arith::AndIOp>(x, y)
                              : x.create<LogicalAndOp>(x, y);
}

Val autodiff::operator|(Val x, Val y) {
  return isBit(x) && isBit(y) ? x.create<arith::OrIOp>(x, y)
                              : x.create<LogicalOrOp>(x, y);
}

Val autodiff::operator~(Val x) {
  return isBit(x) ? x.create<arith::XOrIOp>(x, x.constant(1))
                  : x.create<LogicalNotOp>(x);
}

Val autodiff::select(Val condition, Val x, Val y) {
  if (isNever(condition) && x.getRank() == 0 &&
      isa<TensorType>(y.getType()) == isa<TensorType>(condition.getType()))
    return y;
  if (auto negation = condition.getValue().getDefiningOp<LogicalNotOp>())
    return select(condition.wrap(negation.getX()), y, x);
  if (isBit(condition) && x.getType() == y.getType() &&
      !isa<TensorType>(x.getType()))
    return x.create<arith::SelectOp>(condition, x, y);
  return x.create<SelectOp>(condition, x, y);
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

Val autodiff::abs(Val x) { return build<math::AbsFOp, AbsOp>(x); }
Val autodiff::sign(Val x) { return x.create<SignOp>(x); }
Val autodiff::sqrt(Val x) { return build<math::SqrtOp, SqrtOp>(x); }
Val autodiff::rsqrt(Val x) { return build<math::RsqrtOp, RsqrtOp>(x); }
Val autodiff::exp(Val x) { return build<math::ExpOp, ExpOp>(x); }
Val autodiff::log(Val x) { return build<math::LogOp, LogOp>(x); }
Val autodiff::sin(Val x) { return build<math::SinOp, SinOp>(x); }
Val autodiff::cos(Val x) { return build<math::CosOp, CosOp>(x); }
Val autodiff::sinh(Val x) { return build<math::SinhOp, SinhOp>(x); }
Val autodiff::cosh(Val x) { return build<math::CoshOp, CoshOp>(x); }
Val autodiff::tanh(Val x) { return build<math::TanhOp, TanhOp>(x); }
Val autodiff::sech(Val x) { return x.create<SechOp>(x); }
Val autodiff::sigmoid(Val x) { return x.create<SigmoidOp>(x); }
Val autodiff::trunc(Val x) { return build<math::TruncOp, TruncOp>(x); }

Val autodiff::square(Val x) {
  return isa<FloatType>(x.getType()) ? x * x : x.create<SquareOp>(x);
}

Val autodiff::conj(Val x) {
  if (auto inner = x.getValue().getDefiningOp<ConjOp>())
    return x.wrap(inner.getX());
  return x.isComplex() ? x.create<ConjOp>(x) : x;
}

Val autodiff::real(Val x) { return x.isComplex() ? x.create<RealOp>(x) : x; }
Val autodiff::imag(Val x) { return x.create<ImagOp>(x); }
Val autodiff::makeComplex(Val re, Val im) {
  return re.create<ComplexOp>(re, im);
}

Val autodiff::convert(Val x, Type elementType) {
  if (x.getElementType() == elementType)
    return x;
  auto from = dyn_cast<FloatType>(x.getType());
  auto to = dyn_cast<FloatType>(elementType);
  if (from && to && from.getWidth() < to.getWidth())
    return x.create<arith::ExtFOp>(elementType, x.getValue());
  if (from && to && from.getWidth() > to.getWidth())
    return x.create<arith::TruncFOp>(elementType, x.getValue());
  return x.create<CastOp>(x, elementType);
}

Val autodiff::attains(Val term, Val out) {
  return eq(term, out) | (isNan(term) & isNan(out));
}

Val autodiff::widen(Val x) {
  return isa<BFloat16Type, Float16Type>(x.getElementType())
             ? convert(x, x.getBuilder().getF32Type())
             : x;
}

Val autodiff::stopGradient(Val x) { return x.create<StopGradientOp>(x); }
