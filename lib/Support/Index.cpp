//===- Index.cpp - Index arithmetic that folds ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Index.h"

#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using arith::CmpIPredicate;

Index::Index(ImplicitLocOpBuilder &builder, OpFoldResult value)
    : builder(&builder), value(value) {
  if (std::optional<int64_t> constant = getConstant())
    this->value = builder.getIndexAttr(*constant);
}

std::optional<int64_t> Index::getConstant() const {
  return getConstantIntValue(value);
}

Value Index::getValue() const {
  return getValueOrCreateConstantIndexOp(*builder, builder->getLoc(), value);
}

Index Index::resolve(Operand other) const {
  return other.value ? Index(*builder, other.value)
                     : Index(*builder, other.constant);
}

/// Builds `Op` on `lhs` and `rhs`, or folds it. `evaluate` computes the op on
/// constants, and `neutral` is its right identity, if it has one.
template <typename Op>
static Index apply(ImplicitLocOpBuilder &builder, Index lhs, Index rhs,
                   function_ref<APInt(APInt, APInt)> evaluate,
                   std::optional<int64_t> neutral = {}) {
  std::optional<int64_t> a = lhs.getConstant(), b = rhs.getConstant();
  if (a && b)
    return {builder, evaluate(APInt(64, *a, /*isSigned=*/true),
                              APInt(64, *b, /*isSigned=*/true))
                         .getSExtValue()};
  if (neutral && b == neutral)
    return lhs;
  if (neutral && a == neutral &&
      Op::template hasTrait<OpTrait::IsCommutative>())
    return rhs;
  Value left = lhs.getValue();
  return {builder, builder.createOrFold<Op>(left, rhs.getValue())};
}

Index Index::operator+(Operand other) const {
  return apply<arith::AddIOp>(*builder, *this, resolve(other), std::plus(), 0);
}

Index Index::operator-(Operand other) const {
  return apply<arith::SubIOp>(*builder, *this, resolve(other), std::minus(), 0);
}

Index Index::operator*(Operand other) const {
  if (is(0) || resolve(other).is(0))
    return {*builder, 0};
  return apply<arith::MulIOp>(*builder, *this, resolve(other),
                              std::multiplies(), 1);
}

Index Index::operator/(Operand other) const {
  return apply<arith::DivSIOp>(
      *builder, *this, resolve(other),
      [](const APInt &a, const APInt &b) { return a.sdiv(b); }, 1);
}

Index Index::operator%(Operand other) const {
  return apply<arith::RemSIOp>(
      *builder, *this, resolve(other),
      [](const APInt &a, const APInt &b) { return a.srem(b); });
}

Index Index::ceilDiv(Operand other) const {
  return (*this + (resolve(other) - 1)) / other;
}

Index Index::min(Operand other) const {
  return apply<arith::MinSIOp>(*builder, *this, resolve(other),
                               llvm::APIntOps::smin);
}

Index Index::max(Operand other) const {
  return apply<arith::MaxSIOp>(*builder, *this, resolve(other),
                               llvm::APIntOps::smax);
}

static Value compare(ImplicitLocOpBuilder &builder, CmpIPredicate predicate,
                     Index lhs, Index rhs) {
  Value left = lhs.getValue();
  return builder.createOrFold<arith::CmpIOp>(predicate, left, rhs.getValue());
}

Value Index::eq(Operand other) const {
  return compare(*builder, CmpIPredicate::eq, *this, resolve(other));
}

Value Index::ne(Operand other) const {
  return compare(*builder, CmpIPredicate::ne, *this, resolve(other));
}

Value Index::lt(Operand other) const {
  return compare(*builder, CmpIPredicate::slt, *this, resolve(other));
}

Value Index::le(Operand other) const {
  return compare(*builder, CmpIPredicate::sle, *this, resolve(other));
}

Value Index::gt(Operand other) const { return resolve(other).lt(*this); }

Value Index::ge(Operand other) const { return resolve(other).le(*this); }

Index Index::where(Value condition, Operand other) const {
  Value chosen = getValue();
  return {*builder, builder->createOrFold<arith::SelectOp>(
                        condition, chosen, resolve(other).getValue())};
}

Index autodiff::product(ImplicitLocOpBuilder &builder,
                        ArrayRef<OpFoldResult> shape) {
  Index result(builder, 1);
  for (OpFoldResult extent : shape)
    result = result * extent;
  return result;
}

Index autodiff::linearize(ImplicitLocOpBuilder &builder, ValueRange indices,
                          ArrayRef<OpFoldResult> shape) {
  Index position(builder, 0);
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    position = position * extent + index;
  return position;
}

SmallVector<Value> autodiff::unravel(ImplicitLocOpBuilder &builder,
                                     Index position,
                                     ArrayRef<OpFoldResult> shape) {
  SmallVector<Value> indices(shape.size());
  for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
    Index size = Index(builder, shape[axis]).max(1);
    indices[axis] = (axis == 0 ? position : position % size).getValue();
    if (axis != 0)
      position = position / size;
  }
  return indices;
}

Index autodiff::findFirst(ImplicitLocOpBuilder &builder, Index begin, Index end,
                          function_ref<Value(Index)> isBefore) {
  auto isOpen = [&](ValueRange bounds) {
    return Index(builder, bounds[0]).lt(bounds[1]);
  };
  auto halve = [&](ValueRange bounds) {
    Index middle = (Index(builder, bounds[0]) + bounds[1]) / 2;
    Value goesUp = isBefore(middle);
    return SmallVector<Value>{
        (middle + 1).where(goesUp, bounds[0]).getValue(),
        Index(builder, bounds[1]).where(goesUp, middle).getValue()};
  };
  return {builder, buildWhile(builder, {begin.getValue(), end.getValue()},
                              isOpen, halve)[0]};
}

std::pair<Index, Index>
autodiff::buildSliceRange(ImplicitLocOpBuilder &builder, Index extent,
                          OpFoldResult start, OpFoldResult stop, Index step) {
  step = step.max(-INT64_MAX);
  Value isBackward = step.lt(0);
  Index least = Index(builder, -1).where(isBackward, 0);
  auto clamp = [&](OpFoldResult given) {
    Index bound(builder, given);
    return (bound + extent)
        .where(bound.lt(0), bound)
        .max(least)
        .min(extent + least);
  };
  Index first = isZeroInteger(start) && step.is(1) ? least : clamp(start);
  Index end = clamp(stop);
  Index span = (first - end).where(isBackward, end - first);
  if (step.is(1))
    return {first, span.max(0)};
  Index stride = step.max(Index(builder, 0) - step).max(1);
  return {first, ((span - 1) / stride + 1).where(span.gt(0), 0)};
}
