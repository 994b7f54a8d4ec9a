//===- Einsum.cpp - Equations in Einstein's notation ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Einsum.h"

#include "autodiff/IR/Inference.h"
#include "autodiff/IR/Ops.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr StringLiteral kEllipsis = "...";

static llvm::Error makeEquationError(const Twine &message) {
  return llvm::createStringError(message);
}

/// The letters of `term`, which are all that it has but for one ellipsis.
static std::string getLetters(StringRef term) {
  auto [before, after] = term.split(kEllipsis);
  return (before + after).str();
}

llvm::Expected<EinsumEquation> EinsumEquation::parse(StringRef text,
                                                     TypeRange types) {
  std::string compact = text.str();
  llvm::erase(compact, ' ');
  auto [left, right] = StringRef(compact).split("->");
  SmallVector<StringRef> terms(llvm::split(left, ','));
  if (terms.size() != types.size())
    return makeEquationError("has an equation for " + Twine(terms.size()) +
                             " operands, but " + Twine(types.size()) +
                             " operands");
  for (StringRef term : llvm::concat<const StringRef>(terms, ArrayRef(right)))
    if (!llvm::all_of(getLetters(term), llvm::isAlpha))
      return makeEquationError("expects letters and at most one '...' in '" +
                               term + "'");

  // The number of axes that each ellipsis stands for.
  SmallVector<int64_t> widths;
  std::string letters;
  for (auto [term, type] : llvm::zip_equal(terms, types)) {
    int64_t rank = cast<ShapedType>(type).getRank();
    widths.push_back(rank - std::ssize(getLetters(term)));
    if (widths.back() < 0 || (widths.back() > 0 && !term.contains(kEllipsis)))
      return makeEquationError("cannot name the " + Twine(rank) +
                               " axes of an operand by '" + term + "'");
    letters += getLetters(term);
  }
  llvm::sort(letters);

  std::string result = right.str();
  if (left.size() == compact.size()) {
    result = kEllipsis;
    llvm::copy_if(letters, std::back_inserter(result),
                  [&](char c) { return llvm::count(letters, c) == 1; });
  }
  for (char letter : getLetters(result))
    if (llvm::count(result, letter) > 1 || !llvm::is_contained(letters, letter))
      return makeEquationError("expects '" + Twine(letter) +
                               "' once in the result, and in some operand");

  letters.erase(llvm::unique(letters), letters.end());
  unsigned widest = *llvm::max_element(widths);
  auto label = [&](StringRef term, unsigned width) {
    Labels labels;
    for (char letter : getLetters(term))
      labels.push_back(widest + letters.find(letter));
    if (size_t position = term.find(kEllipsis); position != StringRef::npos) {
      auto unnamed = llvm::seq(widest - width, widest);
      labels.insert(labels.begin() + position, unnamed.begin(), unnamed.end());
    }
    return labels;
  };
  EinsumEquation equation;
  for (auto [term, width] : llvm::zip_equal(terms, widths))
    equation.inputs.push_back(label(term, width));
  equation.output = label(result, widest);
  equation.numLabels = widest + letters.size();
  return equation;
}

LogicalResult EinsumOp::infer(Inference &inference, Adaptor op) {
  ValueRange inputs = op.getInputs();
  if (inputs.empty())
    return inference.error("needs at least one tensor");
  inference.checkTensors(inputs, Elements::Number);
  if (inference.hasFailed())
    return failure();
  auto equation = EinsumEquation::parse(op.getEquation(), inputs.getTypes());
  if (!equation)
    return inference.error(llvm::toString(equation.takeError()));

  Dims extents(equation->numLabels, 1);
  for (auto [input, labels] : llvm::zip_equal(inputs, equation->inputs)) {
    const Dims shape = inference.getDims(input);
    for (auto [label, extent] : llvm::zip_equal(labels, shape)) {
      inference.unify(extent, shape[llvm::find(labels, label) - labels.begin()],
                      "takes a diagonal of unequal axes of shape ", shape);
      Dim &known = extents[label];
      inference.check(extent.eq(known) | extent.eq(1) | known.eq(1),
                      "has extents ", known, " and ", extent, " for one index");
      if (!inference.hasFailed())
        known = inference.broadcast({known}, {extent})[0];
    }
  }
  return inference.yield(
      llvm::map_to_vector(equation->output,
                          [&](unsigned label) { return extents[label]; }),
      inputs.front());
}
