//===- Lowering.cpp - Builds the nests that replace one op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "Sparse.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/IndexInference.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Runtime/Runtime.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;
using arith::AtomicRMWKind;

Value Lowering::castToType(Value value, Type type) {
  if (value.getType() == type || !isAggregate(type))
    return NestBuilder::castToType(value, type);
  if (isa<SequenceType>(type))
    return castSequence(*this, value, type);
  checkWrittenShape(value, type);
  return Sparse(*this, value).pack(type);
}

Extents Lowering::getExtents(Value tensor) {
  return isSparse(tensor) ? findExtents(Sparse(*this, tensor).shape)
                          : NestBuilder::getExtents(tensor);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

namespace {
/// Runs a shape function so that each of its checks becomes a run-time check,
/// unless an earlier one implies it.
class CheckingInference : public IndexInference {
public:
  explicit CheckingInference(Lowering &b)
      : IndexInference(b, b.getOp()), b(b) {}

private:
  Dims getDims(Value value) override { return wrap(b.getExtents(value)); }
  Dims getEntries(Value shape) override { return wrap(b.readEntries(shape)); }
  Dim getValue(Value index) override { return wrap(b.state.known.find(index)); }
  Dim getNumEntries(Value sparse) override {
    return wrap(Sparse(b, sparse).getNumEntries());
  }
  bool isSize(Dim dim) override { return b.isExtent(unwrap(dim)); }

  void require(Dim condition, Describe describe) override {
    if (condition.getSymbol() || condition.is(0))
      b.buildCheck(condition.is(0) ? Scalar(b, b.getI1Type(), 0)
                                   : cast<Value>(unwrap(condition)),
                   translate(describe));
  }

  Dim equate(Dim x, Dim y, Describe describe) override {
    if (x.isUnknown() || y.isUnknown() || x.is(y))
      return IndexInference::equate(x, y, describe);
    return wrap(b.unifyExtents(unwrap(x), unwrap(y), translate(describe)));
  }

  void requireFit(Dim extent, Dim target, Describe describe) override {
    if (!extent.is(target))
      b.checkFit(unwrap(extent), unwrap(target), translate(describe));
  }

  Dim combine(Dim x, Dim y, Describe describe) override {
    if (x.is(y))
      return x;
    return wrap(b.broadcastExtents(unwrap(x), unwrap(y), translate(describe)));
  }

  lowering::Message translate(Describe describe) {
    lowering::Message message;
    for (auto part : describe().parts) {
      if (auto *text = std::get_if<StringRef>(&part))
        message.append(*text);
      else if (OpFoldResult value = unwrap(std::get<Dim>(part)))
        message.append(value);
      else
        message.append("?");
    }
    return message;
  }

  Lowering &b;
};
} // namespace

void Lowering::applyShapeFunction() {
  if (!isa<ShapeFunctionOpInterface>(getOp()))
    return;
  CheckingInference inference(*this);
  resultShapes = inference.run();
  assert(!inference.hasFailed() && "a valid op can fail only at run time");
}

Extents Lowering::getResultShape(unsigned result) {
  return findExtents(resultShapes[result]);
}

Extents Lowering::getGivenShape(Value shape) {
  constexpr double kMostElements = 0x1p56;
  Extents extents = getResultShape();
  if (shape.getDefiningOp<ShapeOfOp>() &&
      !SparseFormat::get(shape.getDefiningOp<ShapeOfOp>().getX().getType()))
    return extents;
  Scalar count(*this, getF64Type(), 1);
  for (OpFoldResult extent : extents)
    count = count * Scalar(*this, index(extent).getValue())
                        .to(getI64Type())
                        .to(getF64Type());
  check(count < kMostElements, "a tensor of shape ", extents, " is too large");
  return extents;
}

/// The `index` from which the entry of a shape was made, or null. It may have
/// passed through other shapes.
static Value findIndex(Value entry) {
  Value found;
  while (entry.getType().isIndex() || entry.getType().isInteger(64)) {
    if (entry.getType().isIndex())
      found = entry;
    auto read = entry.getDefiningOp<tensor::ExtractOp>();
    auto shape = read && read.getIndices().size() == 1
                     ? read.getTensor().getDefiningOp<tensor::FromElementsOp>()
                     : nullptr;
    uint64_t axis =
        shape ? getConstantIntValue(read.getIndices()[0]).value_or(-1) : 0;
    if (shape && axis < shape.getElements().size())
      entry = shape.getElements()[axis];
    else if (auto cast = entry.getDefiningOp<arith::IndexCastOp>())
      entry = cast.getIn();
    else
      break;
  }
  return found;
}

Extents Lowering::readEntries(Value shape) {
  Extents entries = state.known.shapes.lookup(shape);
  if (entries.empty()) {
    for (int64_t i :
         llvm::seq(cast<TensorType>(shape.getType()).getDimSize(0))) {
      Scalar entry = read(shape, index(i).getValue());
      Value origin = findIndex(entry);
      entries.push_back(index(origin ? origin : entry.to(getIndexType())));
    }
    state.known.shapes[shape] = entries;
  }
  for (OpFoldResult &entry : entries)
    entry = state.known.find(entry);
  return entries;
}

Value Lowering::buildShape(const Extents &shape) {
  SmallVector<Value> entries;
  for (OpFoldResult extent : shape)
    entries.push_back(Scalar(*this, index(extent).getValue()).to(getI64Type()));
  auto type = RankedTensorType::get(std::ssize(shape), getI64Type());
  Value result = createOrFold<tensor::FromElementsOp>(type, entries);
  state.known.shapes[result] = shape;
  return result;
}

//===----------------------------------------------------------------------===//
// The runtime
//===----------------------------------------------------------------------===//

Index lowering::getLibraryType(Lowering &b, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return b.index(complex.getElementType().isF32() ? AutodiffComplexF32
                                                    : AutodiffComplexF64);
  return b.index(type.isInteger() ? AutodiffI64
                 : type.isF32()   ? AutodiffF32
                                  : AutodiffF64);
}

AtomicRMWKind lowering::getAddKind(Type type) {
  return type.isInteger() ? AtomicRMWKind::addi : AtomicRMWKind::addf;
}

//===----------------------------------------------------------------------===//
// LoweringTable
//===----------------------------------------------------------------------===//

template <typename Formula, size_t... Positions>
static LoweringTable::Function lowerBy(Formula formula,
                                       std::index_sequence<Positions...>) {
  return [formula](Lowering &b) {
    auto function = [&](ArrayRef<Scalar> scalars) {
      return formula(scalars[Positions].widen()...);
    };
    return LoweringTable::Results{b.elementwise(
        b.getOp()->getOperands(), b.getResultElementType(), function)};
  };
}

void LoweringTable::addFormula(TypeID op, Scalar (*formula)(Scalar)) {
  functions[op] = lowerBy(formula, std::make_index_sequence<1>());
}

void LoweringTable::addFormula(TypeID op, Scalar (*formula)(Scalar, Scalar)) {
  functions[op] = lowerBy(formula, std::make_index_sequence<2>());
}

void LoweringTable::addFormula(TypeID op,
                               Scalar (*formula)(Scalar, Scalar, Scalar)) {
  functions[op] = lowerBy(formula, std::make_index_sequence<3>());
}

void LoweringTable::addFormula(TypeID op, Scalar (*formula)(Scalar, Scalar,
                                                            Scalar, Scalar)) {
  functions[op] = lowerBy(formula, std::make_index_sequence<4>());
}

const LoweringTable::Function *LoweringTable::lookup(Operation *op) const {
  auto entry = functions.find(op->getName().getTypeID());
  return entry == functions.end() ? nullptr : &entry->second;
}
