//===- Einsum.cpp - einsum as a tree of matrix products -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Einsum.h"
#include "Families.h"
#include "Matrices.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::autodiff;

using Labels = EinsumEquation::Labels;
using LabelSet = llvm::SmallBitVector;

namespace {
/// An operand, or a product of operands, with a label for each axis.
struct EinsumTerm {
  int64_t getAxis(unsigned label) const {
    return llvm::find(labels, label) - labels.begin();
  }
  bool has(unsigned label) const { return llvm::is_contained(labels, label); }
  Sizes getExtents(ArrayRef<unsigned> some) const {
    return llvm::map_to_vector<4>(some, [&](unsigned label) -> OpFoldResult {
      return extentOf(tensor, getAxis(label));
    });
  }
  /// The tensor with its axes in `order`.
  Val arrange(ArrayRef<unsigned> order) const {
    return transpose(tensor, llvm::map_to_vector(order, [&](unsigned label) {
                       return getAxis(label);
                     }));
  }

  Val tensor;
  Labels labels;
};

/// Orders and builds the products of an einsum.
class EinsumBuilder {
public:
  EinsumBuilder(const EinsumEquation &equation, ArrayRef<Val> inputs);
  Val build();

private:
  /// A set of `terms`, with a bit for each.
  using Subset = unsigned;

  LabelSet toSet(ArrayRef<unsigned> labels) const;
  LabelSet getNeededLabels(function_ref<bool(size_t)> isExcluded) const;
  double estimateVolume(const LabelSet &labels) const;
  void contractCheapestPair();
  EinsumTerm contractOptimally();

  const EinsumEquation &equation;
  SmallVector<EinsumTerm> terms;
  /// The estimated extent of each label.
  SmallVector<double> sizes;
};
} // namespace

//===----------------------------------------------------------------------===//
// One or two terms
//===----------------------------------------------------------------------===//

/// Takes a diagonal for each label that repeats.
static void takeDiagonals(EinsumTerm &term) {
  for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
    unsigned label = term.labels[axis];
    int64_t first = term.getAxis(label);
    if (first == axis)
      continue;
    Val x = term.tensor;
    x = expectShape(x, extentsWith(x, axis, extentOf(x, first)),
                    "an operand of 'autodiff.einsum'");
    term.tensor = x.create<DiagonalOp>(x, /*offset=*/0, first, axis);
    term.labels.erase(term.labels.begin() + axis);
    term.labels.erase(term.labels.begin() + first);
    term.labels.push_back(label);
    return takeDiagonals(term);
  }
}

/// Sums over the labels for which `isSummed` holds.
static void sumLabels(EinsumTerm &term, function_ref<bool(unsigned)> isSummed) {
  SmallVector<int64_t> axes;
  for (unsigned label : llvm::make_filter_range(term.labels, isSummed))
    axes.push_back(term.getAxis(label));
  if (!axes.empty())
    term.tensor = sum(term.tensor, axes);
  llvm::erase_if(term.labels, isSummed);
}

/// Makes `term` a batch of matrices whose rows and columns each merge several
/// labels.
static Val toMatrices(const EinsumTerm &term, const Labels &batch,
                      const Labels &rows, const Labels &columns) {
  Val x = term.arrange(
      llvm::to_vector(llvm::concat<const unsigned>(batch, rows, columns)));
  if (rows.size() == 1 && columns.size() == 1)
    return x;
  Sizes extents = term.getExtents(batch);
  for (const Labels *merged : {&rows, &columns})
    extents.push_back(product(x.getBuilder(), term.getExtents(*merged)));
  return reshape(x, extents);
}

/// Gives `a` and `b` equal extents for the `labels`.
static void broadcastLabels(EinsumTerm &a, EinsumTerm &b,
                            const Labels &labels) {
  std::array shapes = {extentsOf(a.tensor), extentsOf(b.tensor)};
  bool mayDiffer = false;
  for (unsigned label : labels) {
    OpFoldResult &left = shapes[0][a.getAxis(label)],
                 &right = shapes[1][b.getAxis(label)];
    mayDiffer |= !isEqualConstantIntOrValue(left, right);
    left = right = broadcastExtents(a.tensor.getBuilder(), left, right);
  }
  if (!mayDiffer)
    return;
  a.tensor = broadcastTo(a.tensor, shapes[0]);
  b.tensor = broadcastTo(b.tensor, shapes[1]);
}

/// Multiplies two terms, and sums over the labels that are not `needed`.
static EinsumTerm contract(EinsumTerm a, EinsumTerm b, const LabelSet &needed) {
  // An axis of extent 1 is dropped, so that nothing is broadcast along it.
  for (auto [own, other] : {std::pair(&a, &b), std::pair(&b, &a)})
    sumLabels(*own,
              [&, shape = getShape(own->tensor), was = *own](unsigned label) {
                return other->has(label) && shape[was.getAxis(label)] == 1;
              });
  sumLabels(a, [&](unsigned label) { return !needed[label] && !b.has(label); });
  sumLabels(b, [&](unsigned label) { return !needed[label] && !a.has(label); });

  Labels batch, rows, inner;
  for (unsigned label : a.labels)
    (!b.has(label) ? rows : needed[label] ? batch : inner).push_back(label);
  Labels columns = llvm::filter_to_vector(
      b.labels, [&](unsigned label) { return !a.has(label); });
  broadcastLabels(a, b, inner);

  Val left = toMatrices(a, batch, rows, inner),
      right = toMatrices(b, batch, inner, columns);
  Val result = inner.empty() ? left * right : matmul(left, right);
  if (rows.size() != 1 || columns.size() != 1) {
    Sizes extents = extentsOf(result);
    extents.pop_back_n(2);
    extents.append(a.getExtents(rows));
    extents.append(b.getExtents(columns));
    result = reshape(result, extents);
  }
  return {result,
          llvm::to_vector(llvm::concat<unsigned>(batch, rows, columns))};
}

//===----------------------------------------------------------------------===//
// The order of the products
//===----------------------------------------------------------------------===//

EinsumBuilder::EinsumBuilder(const EinsumEquation &equation,
                             ArrayRef<Val> inputs)
    : equation(equation), sizes(equation.numLabels, 1) {
  constexpr double kAssumedExtent = 256;
  for (auto [input, labels] : llvm::zip_equal(inputs, equation.inputs)) {
    takeDiagonals(terms.emplace_back(EinsumTerm{input, labels}));
    for (auto [label, extent] : llvm::zip_equal(labels, getShape(input)))
      if (ShapedType::isStatic(extent) ? extent != 1 : sizes[label] == 1)
        sizes[label] =
            ShapedType::isStatic(extent) ? double(extent) : kAssumedExtent;
  }
  for (auto [position, term] : llvm::enumerate(terms)) {
    LabelSet needed = getNeededLabels([&](size_t i) { return i == position; });
    sumLabels(term, [&](unsigned label) { return !needed[label]; });
  }
}

LabelSet EinsumBuilder::toSet(ArrayRef<unsigned> labels) const {
  LabelSet set(equation.numLabels);
  for (unsigned label : labels)
    set.set(label);
  return set;
}

/// The labels of the result, and of the terms whose position is not excluded.
LabelSet
EinsumBuilder::getNeededLabels(function_ref<bool(size_t)> isExcluded) const {
  LabelSet needed = toSet(equation.output);
  for (auto [position, term] : llvm::enumerate(terms))
    if (!isExcluded(position))
      needed |= toSet(term.labels);
  return needed;
}

double EinsumBuilder::estimateVolume(const LabelSet &labels) const {
  double volume = 1;
  for (unsigned label : labels.set_bits())
    volume *= sizes[label];
  return volume;
}

/// Prefers a pair that shares a label, since an outer product only grows.
void EinsumBuilder::contractCheapestPair() {
  auto getCost = [&](size_t i, size_t j) {
    LabelSet a = toSet(terms[i].labels), b = toSet(terms[j].labels);
    return std::pair(!a.anyCommon(b), estimateVolume(a | b));
  };
  size_t first = 0, second = 1;
  for (size_t j : llvm::seq(terms.size()))
    for (size_t i : llvm::seq(j))
      if (getCost(i, j) < getCost(first, second))
        std::tie(first, second) = std::pair(i, j);
  terms[first] = contract(
      terms[first], terms[second],
      getNeededLabels([&](size_t i) { return i == first || i == second; }));
  terms.erase(terms.begin() + second);
}

/// Finds the cheapest tree of products by dynamic programming over the subsets
/// of the terms.
EinsumTerm EinsumBuilder::contractOptimally() {
  struct Plan {
    /// The labels of the subset's product.
    LabelSet labels;
    double cost = 0;
    /// The terms of its left factor. A single term has none.
    Subset left = 0;
  };
  std::vector<Plan> plans(size_t(1) << terms.size());
  for (Subset all : llvm::seq<Subset>(1, plans.size())) {
    Plan &plan = plans[all];
    // The left factor lacks the last term, so each split is tried once.
    Subset others = all - llvm::bit_floor(all);
    plan.labels = toSet(terms[llvm::Log2_32(all)].labels);
    for (Subset left = others; left; left = (left - 1) & others) {
      const Plan &a = plans[left], &b = plans[all - left];
      double cost = a.cost + b.cost + estimateVolume(a.labels | b.labels);
      if (!plan.left || cost < plan.cost)
        plan = {a.labels | b.labels, cost, left};
    }
    plan.labels &= getNeededLabels([&](size_t i) { return all >> i & 1; });
  }

  auto follow = [&](auto &recurse, Subset all) -> EinsumTerm {
    const Plan &plan = plans[all];
    if (!plan.left)
      return terms[llvm::Log2_32(all)];
    EinsumTerm left = recurse(recurse, plan.left);
    return contract(left, recurse(recurse, all - plan.left), plan.labels);
  };
  return follow(follow, plans.size() - 1);
}

Val EinsumBuilder::build() {
  // The search takes 3^n steps for n terms.
  constexpr size_t kMostSearchedTerms = 10;
  while (terms.size() > kMostSearchedTerms)
    contractCheapestPair();
  return contractOptimally().arrange(equation.output);
}

void autodiff::attachEinsumRules(MLIRContext &context) {
  attachDefinition<EinsumOp>(context, [](EinsumOp op, Definition val) {
    EinsumEquation equation = llvm::cantFail(
        EinsumEquation::parse(op.getEquation(), op->getOperandTypes()));
    auto inputs = llvm::map_to_vector(op.getInputs(),
                                      [&](Value x) { return widen(val(x)); });
    return convertLike(EinsumBuilder(equation, inputs).build(), op);
  });
}
