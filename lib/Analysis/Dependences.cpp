//===- Dependences.cpp - Accesses to the same element ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Dependences.h"

#include "mlir/Analysis/Presburger/IntegerRelation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

/// A constant that is small enough for sums of its products not to overflow.
static std::optional<int64_t> getSmallConstant(OpFoldResult index,
                                               int64_t factor) {
  std::optional<int64_t> number = getConstantIntValue(index);
  if (!number || !llvm::isInt<28>(*number) ||
      !llvm::isInt<40>(*number * factor))
    return std::nullopt;
  return number;
}

static bool keepsValue(Operation *op) {
  return isa_and_present<arith::ExtSIOp, arith::IndexCastOp>(op) &&
         (op->getResult(0).getType().isIndex() ||
          op->getResult(0).getType().getIntOrFloatBitWidth() >= 32);
}

static void addMultiple(LinearForm &form, Value value, int64_t factor,
                        unsigned depth) {
  if (std::optional<int64_t> number = getSmallConstant(value, factor)) {
    form.constant += *number * factor;
    return;
  }
  Operation *op = depth == 0 ? nullptr : value.getDefiningOp();
  auto add = [&](unsigned operand, int64_t times) {
    addMultiple(form, op->getOperand(operand), factor * times, depth - 1);
  };
  if (keepsValue(op))
    return add(0, 1);
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    add(0, 1);
    return add(1, isa<arith::AddIOp>(op) ? 1 : -1);
  }
  for (unsigned side : {0, 1}) {
    if (!isa_and_present<arith::MulIOp>(op))
      break;
    std::optional<int64_t> times =
        getSmallConstant(op->getOperand(side), factor);
    if (times && llvm::isInt<28>(*times * factor))
      return add(1 - side, *times);
  }
  form.terms[value] += factor;
}

LinearForm::LinearForm(OpFoldResult index) {
  constexpr unsigned kMostDepth = 12;
  if (auto value = dyn_cast<Value>(index))
    addMultiple(*this, value, 1, kMostDepth);
  else
    constant = *getConstantIntValue(index);
  terms.remove_if([](const auto &term) { return term.second == 0; });
}

bool LinearForm::operator==(const LinearForm &other) const {
  return constant == other.constant && terms.size() == other.terms.size() &&
         llvm::all_of(terms, [&](const auto &term) {
           return other.terms.lookup(term.first) == term.second;
         });
}

bool Span::operator==(const Span &other) const {
  return isEqualConstantIntOrValue(offset, other.offset) &&
         isEqualConstantIntOrValue(size, other.size) &&
         isEqualConstantIntOrValue(stride, other.stride);
}

SmallVector<Span> autodiff::getSpans(Operation *access) {
  SmallVector<Span> spans;
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(access)) {
    for (auto [offset, size, stride] :
         llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes(),
                         slice.getMixedStrides()))
      spans.push_back({offset, size, stride});
    return spans;
  }
  Attribute one = Builder(access).getIndexAttr(1);
  TypeSwitch<Operation *>(access)
      .Case<memref::LoadOp, memref::StoreOp, tensor::ExtractOp,
            tensor::InsertOp>([&](auto op) {
        for (Value index : op.getIndices())
          spans.push_back({index, one, one});
      });
  return spans;
}

//===----------------------------------------------------------------------===//
// Constraints
//===----------------------------------------------------------------------===//

namespace {
/// A linear expression: the coefficient of each variable, where the variable 0
/// is the constant 1.
struct Sum : SmallVector<int64_t, 16> {
  Sum(int64_t constant = 0) { push_back(constant); }

  Sum &add(const Sum &other, int64_t factor) {
    resize(std::max(size(), other.size()));
    for (auto [own, term] : llvm::zip(*this, other))
      own += factor * term;
    return *this;
  }
  Sum operator+(const Sum &other) const { return Sum(*this).add(other, 1); }
  Sum operator-(const Sum &other) const { return Sum(*this).add(other, -1); }
};

/// Constraints on two runs of ops, which are called sides. A value that is
/// defined in `shared` or around it is the same on both sides.
class Constraints {
public:
  explicit Constraints(Region *shared) : shared(shared) {}

  Sum get(OpFoldResult index, bool side);
  void requireAtLeast(const Sum &a, const Sum &b) { bounds.push_back(a - b); }
  void requireEqual(const Sum &a, const Sum &b) { zeros.push_back(a - b); }
  /// Whether the constraints allow the two accesses to meet.
  bool mayOverlap(Operation *first, Operation *second);

private:
  Sum addVariable();
  Sum getVariable(Value value, bool side);
  void constrain(const Sum &variable, Value value, bool side);
  Sum getElement(const Span &span, bool side);

  Region *shared;
  unsigned numVariables = 0;
  DenseMap<std::pair<Value, unsigned>, Sum> variables;
  /// The sums that are at least 0, and those that are 0.
  SmallVector<Sum, 0> bounds, zeros;
};
} // namespace

Sum Constraints::addVariable() {
  Sum variable;
  variable.resize(++numVariables);
  variable.push_back(1);
  return variable;
}

Sum Constraints::get(OpFoldResult index, bool side) {
  LinearForm form(index);
  Sum sum(form.constant);
  for (auto [value, factor] : form.terms)
    sum.add(getVariable(value, side), factor);
  return sum;
}

Sum Constraints::getVariable(Value value, bool side) {
  side &= !value.getParentRegion()->isAncestor(shared);
  if (auto known = variables.find({value, side}); known != variables.end())
    return known->second;
  Sum variable = variables[{value, side}] = addVariable();
  // Fewer constraints are always safe, and elimination is costly with many.
  constexpr unsigned kMostConstrained = 32;
  if (numVariables <= kMostConstrained)
    constrain(variable, value, side);
  return variable;
}

void Constraints::constrain(const Sum &variable, Value value, bool side) {
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && !loop.getUnsignedCmp()) {
    Sum first = get(loop.getLowerBound(), side);
    requireAtLeast(variable, first);
    requireAtLeast(get(loop.getUpperBound(), side), variable + 1);
    if (int64_t step = getSmallConstant(loop.getStep(), 1).value_or(1);
        step > 1)
      requireEqual(variable, first.add(addVariable(), step));
  } else if (auto least = value.getDefiningOp<arith::MinSIOp>()) {
    for (Value operand : least->getOperands())
      requireAtLeast(get(operand, side), variable);
  } else if (auto greatest = value.getDefiningOp<arith::MaxSIOp>()) {
    for (Value operand : greatest->getOperands())
      requireAtLeast(variable, get(operand, side));
  }
}

/// Any one element of `span`.
Sum Constraints::getElement(const Span &span, bool side) {
  if (isOneInteger(span.size))
    return get(span.offset, side);
  std::optional<int64_t> stride = getSmallConstant(span.stride, 1);
  Sum position = addVariable();
  if (!stride)
    return position;
  // The span has an element, so a clamp of its size at 0 does nothing.
  OpFoldResult size = span.size;
  if (auto value = dyn_cast<Value>(size))
    if (auto clamp = value.getDefiningOp<arith::MaxSIOp>();
        clamp && isZeroInteger(clamp.getRhs()))
      size = clamp.getLhs();
  requireAtLeast(position, 0);
  requireAtLeast(get(size, side), position + 1);
  return get(span.offset, side).add(position, *stride);
}

bool Constraints::mayOverlap(Operation *first, Operation *second) {
  for (auto [a, b] : llvm::zip_equal(getSpans(first), getSpans(second)))
    requireEqual(getElement(a, /*side=*/false), getElement(b, /*side=*/true));
  presburger::IntegerPolyhedron polyhedron(
      presburger::PresburgerSpace::getSetSpace(numVariables));
  for (Sum &row : llvm::concat<Sum>(bounds, zeros)) {
    row.resize(numVariables + 1);
    std::rotate(row.begin(), row.begin() + 1, row.end());
  }
  for (const Sum &row : bounds)
    polyhedron.addInequality(row);
  for (const Sum &row : zeros)
    polyhedron.addEquality(row);
  return !polyhedron.isEmpty();
}

bool autodiff::mayOverlapLater(Operation *first, Operation *second,
                               Operation *loop) {
  Constraints constraints(loop->getParentRegion());
  if (auto counted = dyn_cast<scf::ForOp>(loop);
      counted && !counted.getUnsignedCmp()) {
    Value trip = counted.getInductionVar();
    // This common case needs no solver.
    auto separates = [&](const Span &a, const Span &b) {
      LinearForm form(a.offset);
      return isOneInteger(a.size) && isOneInteger(b.size) &&
             form.terms.contains(trip) && form == LinearForm(b.offset) &&
             llvm::all_of(llvm::make_first_range(form.terms), [&](Value term) {
               return term == trip || counted.isDefinedOutsideOfLoop(term);
             });
    };
    for (auto [a, b] : llvm::zip_equal(getSpans(first), getSpans(second)))
      if (separates(a, b))
        return false;
    constraints.requireAtLeast(constraints.get(trip, /*side=*/true),
                               constraints.get(trip, /*side=*/false) + 1);
  }
  return constraints.mayOverlap(first, second);
}

bool autodiff::mayOverlapWithin(Operation *first, Operation *second,
                                Block *block) {
  return Constraints(block->getParent()).mayOverlap(first, second);
}
