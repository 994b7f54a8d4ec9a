//===- Partials.cpp - Applying partial derivatives ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Rule.h"

#include "Precision.h"
#include "Sweep.h"
#include "autodiff/IR/Ops.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

Partial autodiff::times(Partial partial, Val factor) {
  (partial.factor ? partial.furtherFactors.emplace_back() : partial.factor) =
      factor;
  return partial;
}

Partial autodiff::over(Partial partial, Val divisor) {
  (partial.divisor ? partial.furtherDivisors.emplace_back() : partial.divisor) =
      divisor;
  return partial;
}

Partial autodiff::monotonic(Partial partial) {
  partial.isMonotonic = true;
  return partial;
}

Partial autodiff::where(Val mask, Partial partial) {
  partial.mask = partial.mask ? partial.mask & mask : mask;
  return partial;
}

Partial autodiff::mapped(std::function<Val(Val)> map, Partial partial) {
  if (partial.map)
    map = [map, next = partial.map](Val dout) { return next(map(dout)); };
  partial.map = std::move(map);
  return partial;
}

namespace {
/// The factors and divisors of a partial derivative.
class Multiplier {
public:
  explicit Multiplier(const Partial &partial);

  bool empty() const { return terms.empty(); }

  /// The type in which to multiply a cotangent of `type`. For a real `type`,
  /// this is the widest of it and the real terms' types.
  Type getCommonType(Type type) const;

  /// Converts each term to `type`, and conjugates it if `isAdjoint`.
  void prepare(Type type, bool isAdjoint);

  Val multiply(Val dout) const;

  /// Like `multiply`, but gives zero where `dout` is zero and a term would make
  /// the product infinite or NaN. Elsewhere the product keeps its derivative
  /// with respect to `dout`.
  Val multiplyStrongZero(Val dout) const;

private:
  SmallVector<Val> terms;
  /// The first `numFactors` terms are factors, and the rest are divisors.
  size_t numFactors;
  bool isMonotonic;
};
} // namespace

Multiplier::Multiplier(const Partial &partial)
    : isMonotonic(partial.isMonotonic) {
  if (partial.factor)
    terms.push_back(partial.factor);
  terms.append(partial.furtherFactors);
  numFactors = terms.size();
  if (partial.divisor)
    terms.push_back(partial.divisor);
  terms.append(partial.furtherDivisors);
}

Type Multiplier::getCommonType(Type type) const {
  for (Val term : terms)
    if (isa<FloatType>(type) && isa<FloatType>(term.getElementType()) &&
        getPrecision(term.getElementType()) > getPrecision(type))
      type = term.getElementType();
  return type;
}

void Multiplier::prepare(Type type, bool isAdjoint) {
  for (Val &term : terms)
    term = convert(isAdjoint ? conj(term) : term, type);
}

Val Multiplier::multiply(Val dout) const {
  // `ratio` does not take `f80` and `f128`, whose range is ample.
  if (terms.size() > 1 && !isMonotonic &&
      isElementType(dout.getElementType())) {
    SmallVector<Value> operands = {dout};
    llvm::append_range(operands, terms);
    return dout.create<RatioOp>(
        operands, static_cast<int64_t>(terms.size() - numFactors));
  }
  for (auto [i, term] : llvm::enumerate(terms))
    dout = i < numFactors ? dout * term : dout / term;
  return dout;
}

Val Multiplier::multiplyStrongZero(Val dout) const {
  if (terms.size() == numFactors && (isMonotonic || numFactors <= 1)) {
    for (Val factor : terms)
      dout = mulNoNan(factor, dout);
    return dout;
  }
  Val isSingular;
  for (auto [i, term] : llvm::enumerate(terms)) {
    Val own = i < numFactors ? ~isFinite(term) : eq(term, 0) | isNan(term);
    isSingular = isSingular ? isSingular | own : own;
  }
  Val vanishes = eq(dout, 0) & isSingular;
  Multiplier regular = *this;
  for (Val &term : regular.terms)
    term = select(vanishes, 1, term);
  return select(vanishes, 0, regular.multiply(dout));
}

Val autodiff::applyPartial(const Partial &partial, Val dout, bool isAdjoint,
                           bool strongZero) {
  assert((isAdjoint || !partial.map) && "a map takes only cotangents");
  Multiplier multiplier(partial);
  if (multiplier.empty() && partial.scale == 1 && !partial.map && !partial.mask)
    return dout;
  dout = widenCotangent(dout);
  if (partial.map)
    dout = partial.map(dout);
  dout = convert(dout, multiplier.getCommonType(dout.getElementType()));
  multiplier.prepare(dout.getElementType(), isAdjoint);

  // A scale above 1 in magnitude is applied last, so that it cannot make an
  // intermediate value overflow. A constant cotangent that stays small, such as
  // that of a mean, absorbs it instead.
  APFloat known(1.0);
  bool isSmall =
      matchPattern(Value(dout), m_ConstantFloat(&known)) &&
      std::abs(FloatAttr::getValueAsDouble(known) * partial.scale) <= 1;
  bool enlarges = std::abs(partial.scale) > 1 && !isSmall;
  if (!enlarges && partial.scale != 1)
    dout = partial.scale == -1 ? -dout : partial.scale * dout;
  dout = strongZero ? multiplier.multiplyStrongZero(dout)
                    : multiplier.multiply(dout);
  if (enlarges)
    dout = partial.scale * dout;
  return partial.mask ? select(partial.mask, dout, 0) : dout;
}

void Pullback::accumulatePartials(ArrayRef<Partial> partials) {
  Term dout = sweep.cotangents.getTerm(op->getResult(0));
  for (auto [operand, partial] : llvm::zip(op->getOperands(), partials)) {
    if (partial.scale == 0 || !isActive(operand))
      continue;
    Term term = dout;
    term.value = convert(applyPartial(partial, (*this)(dout.value),
                                      /*isAdjoint=*/true, hasStrongZero()),
                         getElementTypeOrSelf(operand));
    sweep.cotangents.add(operand, std::move(term));
  }
}

void autodiff::detail::PartialsRule::operator()(PartialsOpInterface op,
                                                Pullback &pullback) const {
  Partials partials;
  op.buildPartials([&](Value value) { return pullback.getWide(value); },
                   partials);
  pullback.accumulatePartials(partials);
}
