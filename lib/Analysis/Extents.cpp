//===- Extents.cpp - Which run-time extents are equal ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Extents.h"

#include "autodiff/Analysis/Interfaces.h"
#include "autodiff/IR/Inference.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

#include "autodiff/Analysis/Interfaces.cpp.inc"

ExtentAnalysis::Scope::Scope(ExtentAnalysis &analysis)
    : analysis(analysis), facts(analysis.solver),
      numValues(analysis.values.size()), numFloors(analysis.floors.size()) {}

ExtentAnalysis::Scope::~Scope() {
  while (analysis.values.size() > numValues)
    analysis.shapes.erase(analysis.values.pop_back_val());
  analysis.floors.truncate(numFloors);
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

void ExtentAnalysis::noteMeeting(Extent a, Extent b) {
  if (!a.isStatic() && !b.isStatic()) {
    unsigned first = getParty(solver.find(a));
    meetings.join(first, getParty(solver.find(b)));
  }
}

unsigned ExtentAnalysis::getParty(Extent extent) const {
  meetings.grow(extent.getSymbol() + 1);
  return meetings.findLeader(extent.getSymbol());
}

bool ExtentAnalysis::areEqual(Extent a, Extent b) const {
  return solver.areEqual(a, b);
}

bool ExtentAnalysis::areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) const {
  return llvm::equal(a, b, [&](Extent x, Extent y) { return areEqual(x, y); });
}

/// A symbol is not equated with a number, since its tensors' types would still
/// say that it is dynamic.
void ExtentAnalysis::assumeEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  for (auto [x, y] : llvm::zip(a, b))
    if (!x.isStatic() && !y.isStatic() && !areEqual(x, y))
      solver.assumeEqual(x, y);
}

Extent ExtentAnalysis::join(Extent a, Extent b, ExtentSolver::Source source) {
  if (a.isOne() || b.isOne())
    return a.isOne() ? b : a;
  if (a.isStatic() || b.isStatic())
    return a.isStatic() ? a : b;
  noteMeeting(a, b);
  if (solver.fits(b, a))
    return a;
  if (solver.fits(a, b))
    return b;
  Extent joined = solver.makeBroadcast(a, b, source);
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
      joined[axis] = join(joined[axis], extent, {result, unsigned(axis)});
  return joined;
}

std::pair<Value, unsigned> ExtentAnalysis::getSource(Extent extent) const {
  auto [value, axis] = solver.getSource(extent);
  return {value, axis};
}

int64_t ExtentAnalysis::getSourceOffset(Extent extent) const {
  return sourceOffsets.lookup(solver.find(extent).getSymbol());
}

OpFoldResult ExtentAnalysis::build(ImplicitLocOpBuilder &builder,
                                   Extent extent) const {
  if (extent.isStatic())
    return builder.getIndexAttr(extent.getSize());
  auto [source, axis] = getSource(extent);
  // A slice would otherwise have to be kept, or built again, for its size.
  auto slice = source.getDefiningOp<tensor::ExtractSliceOp>();
  Value size =
      slice && slice.getSizes().size() == slice.getType().getNumDynamicDims()
          ? slice.getSizes()[slice.getType().getDynamicDimIndex(axis)]
          : Value(tensor::DimOp::create(builder, source, axis));
  int64_t offset = getSourceOffset(extent);
  return offset ? (Index(builder, size) + offset).getValue() : size;
}

//===----------------------------------------------------------------------===//
// Shifts
//===----------------------------------------------------------------------===//

void ExtentAnalysis::assumeAtLeast(Extent extent, int64_t least) {
  if (!findFloor(extent) && !getSourceOffset(extent) && llvm::isUInt<31>(least))
    floors.push_back({least, solver.getSource(extent), {{extent, 0}}});
}

std::optional<std::pair<size_t, int64_t>>
ExtentAnalysis::findFloor(Extent extent) const {
  if (extent.isStatic())
    return std::nullopt;
  for (auto [position, floor] : llvm::enumerate(floors))
    for (auto [symbol, offset] : floor.shifts)
      if (solver.find(symbol).getSymbol() == solver.find(extent).getSymbol())
        return std::pair(position, offset);
  return std::nullopt;
}

SmallVector<ExtentAnalysis::Shift>
ExtentAnalysis::getShifts(Extent extent) const {
  auto found = findFloor(extent);
  return found && !found->second ? floors[found->first].shifts
                                 : SmallVector<Shift>();
}

std::optional<int64_t> ExtentAnalysis::getDifference(Extent a, Extent b) const {
  auto first = findFloor(a), second = findFloor(b);
  if (!first || !second || first->first != second->first)
    return std::nullopt;
  return first->second - second->second;
}

int64_t ExtentAnalysis::getLeast(Extent extent) const {
  auto found = findFloor(extent);
  return found ? floors[found->first].least + found->second : 0;
}

std::optional<Extent> ExtentAnalysis::shift(Extent extent, int64_t offset) {
  // This bounds the time of `findFloor`.
  constexpr size_t kMostShifts = 64;
  auto found = findFloor(extent);
  if (!found || !llvm::isInt<31>(offset) || getLeast(extent) + offset < 0)
    return std::nullopt;
  Floor &floor = floors[found->first];
  offset += found->second;
  for (auto [symbol, known] : floor.shifts)
    if (known == offset)
      return symbol;
  if (floor.shifts.size() == kMostShifts)
    return std::nullopt;
  Extent symbol = solver.makeSymbol(floor.source);
  sourceOffsets[symbol.getSymbol()] = offset;
  floor.shifts.emplace_back(symbol, offset);
  return symbol;
}

void ExtentAnalysis::assumeAsIn(const ExtentAnalysis &other,
                                ArrayRef<Extent> theirs,
                                ArrayRef<Extent> ours) {
  // For each class and each floor of `other`, the first position that has it.
  DenseMap<unsigned, size_t> firstOfClass, firstOfFloor;
  for (auto [position, given, own] : llvm::enumerate(theirs, ours)) {
    if (given.isStatic() || own.isStatic())
      continue;
    auto equal =
        firstOfClass.try_emplace(other.solver.find(given).getSymbol(), position)
            .first;
    assumeEqual(ours[equal->second], own);
    auto floor = other.findFloor(given);
    if (!floor)
      continue;
    size_t first =
        firstOfFloor.try_emplace(floor->first, position).first->second;
    if (first == position)
      assumeAtLeast(own, other.getLeast(given));
    else if (std::optional<Extent> shifted =
                 shift(ours[first], *other.getDifference(given, theirs[first])))
      assumeEqual(*shifted, own);
  }
}

/// An extent that is expected to be `max(x, k)` is at least `k`.
void ExtentAnalysis::visitExpectation(Operation *op) {
  auto list = cast<ExpectShapeOp>(op)
                  .getShape()
                  .getDefiningOp<tensor::FromElementsOp>();
  if (!list)
    return;
  for (auto [extent, element] :
       llvm::zip(get(op->getResult(0)), list.getElements())) {
    auto converted = element.getDefiningOp<arith::IndexCastOp>();
    auto greater =
        converted ? converted.getIn().getDefiningOp<arith::MaxSIOp>() : nullptr;
    if (std::optional<int64_t> least =
            greater ? getConstantIntValue(greater.getRhs()) : std::nullopt;
        least && !extent.isStatic())
      assumeAtLeast(extent, *least);
  }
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
    ExtentSolver::Source source{value, unsigned(axis)};
    if (ShapedType::isStatic(size))
      known.push_back(size);
    else if (axis < shape.size() && shape[axis])
      known.push_back(*shape[axis]);
    else
      known.push_back(solver.makeSymbol(source));
    // A shape function makes a broadcast before it is known to be a result's.
    if (!known.back().isStatic() && !solver.getSource(known.back()).value)
      solver.setSource(known.back(), source);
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
      known.push_back(solver.find(extent));
  }
  return known;
}

std::optional<Extent> ExtentAnalysis::getHeld(OpFoldResult index,
                                              unsigned depth) {
  if (std::optional<int64_t> size = getConstantIntValue(index))
    return *size >= 0 ? std::optional<Extent>(*size) : std::nullopt;
  auto value = cast<Value>(index);
  if (auto converted = value.getDefiningOp<arith::IndexCastOp>();
      converted && (value.getType().isInteger(64) ||
                    converted.getIn().getType().isInteger(64)))
    return getHeld(converted.getIn(), depth);
  if (Operation *op = value.getDefiningOp();
      depth &&
      isa_and_present<arith::AddIOp, arith::SubIOp, arith::MaxSIOp>(op)) {
    std::optional<int64_t> constant = getConstantIntValue(op->getOperand(1));
    std::optional<Extent> held = constant && llvm::isInt<31>(*constant)
                                     ? getHeld(op->getOperand(0), depth - 1)
                                     : std::nullopt;
    if (!held || held->isStatic())
      return std::nullopt;
    if (isa<arith::MaxSIOp>(op))
      return getLeast(*held) >= *constant ? held : std::nullopt;
    return shift(*held, isa<arith::AddIOp>(op) ? *constant : -*constant);
  }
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

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// Runs a shape function on symbols. An extent that it computes is unknown,
/// unless it is a shift.
class ExtentAnalysis::SymbolicInference : public Inference {
public:
  SymbolicInference(ExtentAnalysis &extents, Operation *op)
      : Inference(std::nullopt, "", op->getResultTypes()), extents(extents),
        op(op) {}

  void run() {
    // The operands' symbols must be earlier than any that the op makes.
    for (Value operand : op->getOperands())
      extents.get(operand);
    cast<ShapeFunctionOpInterface>(op).inferShapes(*this);
    for (auto [result, shape] : llvm::zip(op->getResults(), getResultShapes()))
      extents.setPartly(result, llvm::map_to_vector(shape, [&](Dim dim) {
                          return unwrap(dim);
                        }));
  }

private:
  Dim wrap(std::optional<Extent> extent) {
    if (!extent || extent->isStatic())
      return extent ? extent->getSize() : Dim::unknown();
    symbols.push_back(*extent);
    return {*this, unsigned(symbols.size() - 1)};
  }

  std::optional<Extent> unwrap(Dim dim) const {
    if (std::optional<unsigned> symbol = dim.getSymbol())
      return symbols[*symbol];
    return dim.getNumber();
  }

  Dims getDims(Value value) override {
    return llvm::map_to_vector<4>(extents.get(value),
                                  [&](Extent x) { return wrap(x); });
  }

  Dim getValue(Value index) override { return wrap(extents.getHeld(index)); }

  Dims getEntries(Value shape) override {
    if (auto shapeOf = shape.getDefiningOp<ShapeOfOp>())
      return getDims(shapeOf.getX());
    Dims entries = Inference::getEntries(shape);
    if (auto list = shape.getDefiningOp<tensor::FromElementsOp>())
      for (auto [entry, element] : llvm::zip(entries, list.getElements()))
        if (entry.isUnknown())
          entry = getValue(element);
    return entries;
  }

  bool isSize(Dim dim) override {
    return dim.getSymbol() || Inference::isSize(dim);
  }

  Dim compute(Dim::Operator kind, ArrayRef<Dim> operands) override {
    Dim a = operands[0], b = operands[1];
    // An extent that must not exceed another usually equals it.
    if (kind == Dim::Operator::AtMost && a.getSymbol() && b.getSymbol())
      extents.noteMeeting(*unwrap(a), *unwrap(b));
    if (a.getNumber() && kind != Dim::Operator::Sub)
      std::swap(a, b);
    std::optional<int64_t> number = b.getNumber();
    if (!a.getSymbol() || !number || !llvm::isInt<31>(*number) ||
        !extents.findFloor(*unwrap(a)))
      return Dim::unknown();
    if (kind == Dim::Operator::Add || kind == Dim::Operator::Sub)
      return wrap(extents.shift(
          *unwrap(a), kind == Dim::Operator::Add ? *number : -*number));
    return kind == Dim::Operator::Max && extents.getLeast(*unwrap(a)) >= *number
               ? a
               : Dim::unknown();
  }

  Dim equate(Dim a, Dim b, Describe describe) override {
    if (a.getSymbol() && b.getSymbol())
      extents.assumeEqual(*unwrap(a), *unwrap(b));
    return Inference::equate(a, b, describe);
  }

  Dim combine(Dim a, Dim b, Describe describe) override {
    if (a.getSymbol() && b.getSymbol())
      return wrap(extents.join(*unwrap(a), *unwrap(b), {}));
    return Inference::combine(a, b, describe);
  }

  ExtentAnalysis &extents;
  Operation *op;
  SmallVector<Extent> symbols;
};

void ExtentAnalysis::visit(Operation *op) {
  auto isStatic = [](Value value) {
    return ShapedType::isStaticShape(getShape(value));
  };
  if (llvm::all_of(op->getResults(), isStatic) &&
      (op->getNumRegions() != 0 || llvm::all_of(op->getOperands(), isStatic)))
    return;

  if (auto known = dyn_cast<ExtentOpInterface>(op)) {
    // A symbol that is first made inside a region would not outlive it.
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { get(use->get()); });
    known.inferExtents(*this);
  } else if (isa<ShapeFunctionOpInterface>(op) && !op->hasTrait<Composite>()) {
    // The checks of a composite op are those of its decomposition, so what its
    // shape function requires may not be assumed.
    SymbolicInference(*this, op).run();
    if (isa<ExpectShapeOp>(op))
      visitExpectation(op);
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
