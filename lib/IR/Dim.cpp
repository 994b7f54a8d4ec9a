//===- Dim.cpp - The numbers of a shape function --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Dim.h"

#include "autodiff/IR/Inference.h"

using namespace mlir;
using namespace mlir::autodiff;

Dim Dim::fromSize(int64_t size) {
  return ShapedType::isDynamic(size) ? unknown() : size;
}

static Dim fold(Dim::Operator kind, int64_t a, int64_t b) {
  auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  switch (kind) {
  case Dim::Operator::Add:
    return static_cast<int64_t>(x + y);
  case Dim::Operator::Sub:
    return static_cast<int64_t>(x - y);
  case Dim::Operator::Mul:
    return static_cast<int64_t>(x * y);
  case Dim::Operator::Div:
    return b > 0 ? a / b : Dim::unknown();
  case Dim::Operator::Min:
    return std::min(a, b);
  case Dim::Operator::Max:
    return std::max(a, b);
  case Dim::Operator::Equal:
    return a == b;
  case Dim::Operator::AtMost:
    return a <= b;
  default:
    llvm_unreachable("an operator on a constant condition folds earlier");
  }
}

Dim Dim::apply(Operator kind, ArrayRef<Dim> operands) {
  Inference *owner = nullptr;
  for (Dim operand : operands) {
    if (operand.isUnknown())
      return unknown();
    owner = owner ? owner : operand.owner;
  }
  return owner ? owner->compute(kind, operands)
               : fold(kind, *operands[0].code, *operands[1].code);
}

Dim Dim::operator+(Dim other) const {
  if (is(0) || other.is(0))
    return is(0) ? other : *this;
  return apply(Operator::Add, {*this, other});
}

Dim Dim::operator-(Dim other) const {
  return other.is(0) ? *this : apply(Operator::Sub, {*this, other});
}

Dim Dim::operator*(Dim other) const {
  if (is(0) || other.is(1))
    return *this;
  return is(1) || other.is(0) ? other : apply(Operator::Mul, {*this, other});
}

Dim Dim::operator/(Dim other) const {
  return other.is(1) ? *this : apply(Operator::Div, {*this, other});
}

Dim Dim::min(Dim other) const {
  return is(other) ? other : apply(Operator::Min, {*this, other});
}

Dim Dim::max(Dim other) const { return apply(Operator::Max, {*this, other}); }

Dim Dim::eq(Dim other) const { return apply(Operator::Equal, {*this, other}); }

Dim Dim::le(Dim other) const { return apply(Operator::AtMost, {*this, other}); }

Dim Dim::operator&(Dim other) const {
  if (is(0) || other.is(1))
    return *this;
  return is(1) || other.is(0) ? other : apply(Operator::And, {*this, other});
}

Dim Dim::operator|(Dim other) const {
  if (is(1) || other.is(0))
    return *this;
  return is(0) || other.is(1) ? other : apply(Operator::Or, {*this, other});
}

Dim Dim::where(Dim condition, Dim other) const {
  if (condition.getNumber())
    return condition.is(0) ? other : *this;
  return apply(Operator::Select, {condition, *this, other});
}
