//===- Extents.cpp - Which run-time extents are equal ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Extents.h"

#include "autodiff/Analysis/Interfaces.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace mlir::autodiff;

#include "autodiff/Analysis/Interfaces.cpp.inc"

/// A broadcast of more unknown extents than this counts as a new unknown, which
/// keeps the analysis linear.
static constexpr size_t kMostAtoms = 32;

ExtentAnalysis::Scope::Scope(ExtentAnalysis &analysis)
    : analysis(analysis), numValues(analysis.values.size()),
      numMerges(analysis.merges.size()) {}

ExtentAnalysis::Scope::~Scope() {
  while (analysis.values.size() > numValues)
    analysis.shapes.erase(analysis.values.pop_back_val());
  while (analysis.merges.size() > numMerges) {
    unsigned symbol = analysis.merges.pop_back_val();
    analysis.symbols[symbol].parent = symbol;
  }
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

Extent ExtentAnalysis::makeSymbol(Value value, unsigned axis,
                                  ArrayRef<unsigned> atoms) {
  unsigned symbol = symbols.size();
  if (atoms.empty())
    atoms = symbol;
  symbols.push_back({value, axis, symbol, SmallVector<unsigned, 2>(atoms)});
  parties.grow(symbols.size());
  return ~static_cast<int64_t>(symbol);
}

unsigned ExtentAnalysis::find(Extent extent) const {
  assert(!extent.isStatic() && "a static extent has no symbol");
  unsigned symbol = ~extent.code;
  while (symbols[symbol].parent != symbol)
    symbol = symbols[symbol].parent;
  return symbol;
}

SmallVector<unsigned> ExtentAnalysis::getAtoms(Extent extent) const {
  llvm::SmallSetVector<unsigned, 8> reached;
  reached.insert(find(extent));
  SmallVector<unsigned> atoms;
  for (size_t i = 0; i < reached.size(); ++i) {
    unsigned symbol = reached[i];
    for (unsigned atom : symbols[symbol].atoms) {
      if (atom == symbol)
        atoms.push_back(atom);
      else
        reached.insert(find(~static_cast<int64_t>(atom)));
    }
  }
  llvm::sort(atoms);
  return atoms;
}

void ExtentAnalysis::noteMeeting(Extent a, Extent b) {
  if (!a.isStatic() && !b.isStatic())
    parties.join(find(a), find(b));
}

unsigned ExtentAnalysis::getParty(Extent extent) const {
  return parties.findLeader(~extent.code);
}

bool ExtentAnalysis::areEqual(Extent a, Extent b) const {
  if (a.isStatic() || b.isStatic())
    return a.code == b.code;
  return find(a) == find(b) || getAtoms(a) == getAtoms(b);
}

bool ExtentAnalysis::areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) const {
  return llvm::equal(a, b, [&](Extent x, Extent y) { return areEqual(x, y); });
}

void ExtentAnalysis::assumeEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  for (auto [x, y] : llvm::zip(a, b)) {
    if (x.isStatic() || y.isStatic() || areEqual(x, y))
      continue;
    unsigned later = std::max(find(x), find(y));
    symbols[later].parent = std::min(find(x), find(y));
    merges.push_back(later);
  }
}

Extent ExtentAnalysis::join(Extent a, Extent b, Value result, unsigned axis) {
  if (a.isOne() || b.isOne())
    return a.isOne() ? b : a;
  if (a.isStatic() || b.isStatic())
    return a.isStatic() ? a : b;
  noteMeeting(a, b);
  SmallVector<unsigned> left = getAtoms(a), right = getAtoms(b), atoms;
  std::ranges::set_union(left, right, std::back_inserter(atoms));
  if (atoms == left || atoms == right)
    return atoms == left ? a : b;
  if (atoms.size() > kMostAtoms)
    atoms.clear();
  Extent joined = makeSymbol(result, axis, atoms);
  noteMeeting(a, joined);
  return joined;
}

Shape ExtentAnalysis::join(ArrayRef<Shape> shapes, Value result) {
  Shape joined;
  for (const Shape &shape : shapes)
    joined.resize(std::max(joined.size(), shape.size()));
  for (const Shape &shape : shapes)
    for (auto [axis, extent] : llvm::zip(
             llvm::seq(joined.size() - shape.size(), joined.size()), shape))
      joined[axis] = join(joined[axis], extent, result, axis);
  return joined;
}

std::pair<Value, unsigned> ExtentAnalysis::getSource(Extent extent) const {
  const Symbol &symbol = symbols[find(extent)];
  return {symbol.value, symbol.axis};
}

OpFoldResult ExtentAnalysis::build(ImplicitLocOpBuilder &builder,
                                   Extent extent) const {
  if (extent.isStatic())
    return builder.getIndexAttr(extent.getSize());
  auto [source, axis] = getSource(extent);
  return tensor::DimOp::create(builder, source, axis).getResult();
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

void ExtentAnalysis::setPartly(Value value,
                               ArrayRef<std::optional<Extent>> shape) {
  if (!isa<RankedTensorType>(value.getType()) || shapes.contains(value))
    return;
  Shape known;
  for (auto [axis, size] : llvm::enumerate(getShape(value))) {
    if (ShapedType::isStatic(size))
      known.push_back(size);
    else if (axis < shape.size() && shape[axis])
      known.push_back(*shape[axis]);
    else
      known.push_back(makeSymbol(value, axis));
  }
  shapes.try_emplace(value, std::move(known));
  values.push_back(value);
}

void ExtentAnalysis::set(Value value, ArrayRef<Extent> shape) {
  setPartly(value, PartialShape(shape.begin(), shape.end()));
}

void ExtentAnalysis::setBroadcast(Value result, ValueRange operands) {
  set(result,
      join(llvm::map_to_vector(operands, [&](Value x) { return get(x); }),
           result));
}

Shape ExtentAnalysis::get(Value value) {
  ArrayRef<int64_t> sizes = getShape(value);
  if (ShapedType::isStaticShape(sizes))
    return Shape(sizes.begin(), sizes.end());
  if (Operation *op = value.getDefiningOp(); op && !shapes.contains(value))
    visit(op);
  setPartly(value, {});
  return shapes.lookup(value);
}

PartialShape ExtentAnalysis::getKnownBefore(Value value, Operation *op) {
  PartialShape known;
  for (Extent extent : get(value)) {
    if (extent.isStatic()) {
      known.push_back(extent);
      continue;
    }
    Value source = getSource(extent).first;
    if (source.getDefiningOp() == op ||
        op->isAncestor(source.getParentBlock()->getParentOp()))
      known.push_back(std::nullopt);
    else
      known.push_back(~static_cast<int64_t>(find(extent)));
  }
  return known;
}

std::optional<Extent> ExtentAnalysis::getHeld(OpFoldResult index) {
  if (std::optional<int64_t> size = getConstantIntValue(index))
    return *size >= 0 ? std::optional<Extent>(*size) : std::nullopt;
  auto value = cast<Value>(index);
  if (auto converted = value.getDefiningOp<arith::IndexCastOp>();
      converted && (value.getType().isInteger(64) ||
                    converted.getIn().getType().isInteger(64)))
    return getHeld(converted.getIn());
  auto dim = value.getDefiningOp<tensor::DimOp>();
  std::optional<int64_t> axis = dim ? dim.getConstantIndex() : std::nullopt;
  if (!axis || *axis < 0 || *axis >= getRank(dim.getSource()))
    return std::nullopt;
  return get(dim.getSource())[*axis];
}

/// This is an optimistic fixed-point iteration. It assumes that every extent is
/// invariant, and drops those that the body changes, so every round but the
/// last drops at least one. An inner loop starts without the extents that it
/// dropped on earlier visits. Otherwise each level of nesting would double the
/// number of rounds.
SmallVector<PartialShape>
ExtentAnalysis::findInvariantShapes(ValueRange inits, ValueRange arguments,
                                    function_ref<ValueRange()> visitTrip) {
  SmallVector<PartialShape> invariants;
  for (auto [init, argument] : llvm::zip_equal(inits, arguments)) {
    PartialShape &shape = invariants.emplace_back();
    for (auto [axis, extent] : llvm::enumerate(get(init)))
      shape.push_back(changingAxes.contains({argument, axis})
                          ? std::nullopt
                          : std::optional(extent));
  }
  ++numOpenLoops;
  for (bool changed = true; std::exchange(changed, false);) {
    Scope scope(*this);
    for (auto [argument, shape] : llvm::zip(arguments, invariants))
      setPartly(argument, shape);
    for (auto [yielded, argument, shape] :
         llvm::zip(visitTrip(), arguments, invariants)) {
      for (auto [axis, assumed, extent] :
           llvm::zip(llvm::seq(shape.size()), shape, get(yielded))) {
        if (assumed && !areEqual(*assumed, extent)) {
          assumed.reset();
          changingAxes.insert({argument, axis});
          changed = true;
        }
      }
    }
  }
  if (--numOpenLoops == 0)
    changingAxes.clear();
  return invariants;
}

void ExtentAnalysis::visit(Operation *op) {
  if (llvm::all_of(op->getResults(),
                   [](Value result) {
                     return ShapedType::isStaticShape(getShape(result));
                   }) &&
      op->getNumRegions() != 0)
    return;

  if (auto known = dyn_cast<ExtentOpInterface>(op)) {
    known.inferExtents(*this);
  } else if (op->hasTrait<BroadcastingElementwise>()) {
    setBroadcast(op->getResult(0), op->getOperands());
  } else if (auto update = dyn_cast<DestinationStyleOpInterface>(op)) {
    for (auto [result, init] :
         llvm::zip(op->getResults(), update.getDpsInits()))
      set(result, get(init));
  } else if (op->hasTrait<OpTrait::Elementwise>()) {
    Shape shape;
    for (Value operand : op->getOperands()) {
      if (shape.empty())
        shape = get(operand);
      else
        assumeEqual(shape, get(operand));
    }
    for (Value result : op->getResults())
      set(result, shape);
  }
  for (Value result : op->getResults())
    if (!ShapedType::isStaticShape(getShape(result)))
      setPartly(result, {});
}
