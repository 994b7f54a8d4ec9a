//===- Lowering.cpp - Builds the nests that replace one op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "Sparse.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Runtime/Runtime.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;
using arith::AtomicRMWKind;

Type Lowering::getResultElementType() const {
  return getElementTypeOrSelf(op->getResult(0));
}

Value Lowering::castToType(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (isa<SequenceType>(type))
    return castSequence(*this, value, type);
  Extents shape = getExtents(value), written = shape;
  for (auto [extent, size] :
       llvm::zip_equal(written, cast<TensorType>(type).getShape()))
    if (ShapedType::isStatic(size))
      extent = getIndexAttr(size);
  for (auto [actual, expected] : llvm::zip_equal(shape, written))
    unify(expected, actual, "gives shape ", shape,
          ", which does not match the written shape ", written);
  if (isSparse(type))
    return Sparse(*this, value).pack(type);
  // If the types are incompatible, a check above always fails. The IR must
  // still be valid, since this may be in a branch that never runs.
  if (!tensor::CastOp::areCastCompatible(value.getType(), type))
    value = empty(written, getElementTypeOrSelf(type));
  return createOrFold<tensor::CastOp>(type, value);
}

void Lowering::replaceOp(ValueRange results) {
  for (auto [old, result] : llvm::zip_equal(op->getResults(), results))
    old.replaceAllUsesWith(castToType(result, old.getType()));
  op->erase();
}

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

Extents Lowering::getExtents(Value tensor) {
  if (!isa<TensorType>(tensor.getType()))
    return {};
  Extents shape = isSparse(tensor) ? Sparse(*this, tensor).shape
                                   : kernel::getExtents(*this, tensor);
  for (OpFoldResult &extent : shape) {
    extent = known.find(extent);
    if (auto value = dyn_cast<Value>(extent))
      known.sizes.insert(value);
  }
  return shape;
}

Extents Lowering::readEntries(Value shape) {
  Extents entries = known.shapes.lookup(shape);
  if (entries.empty()) {
    for (int64_t i :
         llvm::seq(cast<TensorType>(shape.getType()).getDimSize(0))) {
      Scalar entry = read(shape, index(i).getValue());
      auto converted = Value(entry).getDefiningOp<arith::IndexCastOp>();
      entries.push_back(index(converted && converted.getType().isInteger(64)
                                  ? converted.getIn()
                                  : Value(entry.to(getIndexType()))));
    }
  }
  for (OpFoldResult &entry : entries)
    entry = known.find(entry);
  return entries;
}

bool Lowering::isExtent(OpFoldResult index) const {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return *number >= 0;
  auto value = cast<Value>(index);
  return known.sizes.contains(value) || value.getDefiningOp<tensor::DimOp>();
}

Extents Lowering::readShape(Value shape) {
  const Extents entries = readEntries(shape);
  Extents extents;
  for (OpFoldResult entry : entries) {
    if (!isExtent(entry))
      check(index(entry).ge(0), "shape ", entries, " has a negative extent");
    if (auto value = dyn_cast<Value>(entry))
      known.sizes.insert(value);
    // A negative constant fails the check, but is clamped since no type can
    // hold it.
    extents.push_back(isa<Value>(entry) ? entry : index(entry).max(0));
  }
  return known.shapes[shape] = extents;
}

Extents Lowering::readDenseShape(Value shape) {
  constexpr double kMostElements = 0x1p56;
  Extents extents = readShape(shape);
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

Value Lowering::buildShape(const Extents &shape) {
  SmallVector<Value> entries;
  for (OpFoldResult extent : shape)
    entries.push_back(Scalar(*this, index(extent).getValue()).to(getI64Type()));
  auto type = RankedTensorType::get(std::ssize(shape), getI64Type());
  Value result = createOrFold<tensor::FromElementsOp>(type, entries);
  known.shapes[result] = shape;
  return result;
}

OpFoldResult Lowering::broadcastExtents(OpFoldResult a, OpFoldResult b,
                                        const Message &message) {
  a = known.find(a);
  b = known.find(b);
  if (known.fits(b, a))
    return a;
  if (known.fits(a, b))
    return b;
  if (isa<Attribute>(b))
    std::swap(a, b);
  if (isa<Attribute>(a)) {
    checkFit(b, a, message);
    return a;
  }
  if (OpFoldResult found = known.findBroadcast(cast<Value>(a), cast<Value>(b)))
    return found;
  Index result = index(b).where(index(a).eq(1), a);
  buildCheck(arith::OrIOp::create(*this, index(b).eq(1), result.eq(b)),
             message);
  known.addBroadcast(result.getValue(), cast<Value>(a), cast<Value>(b));
  return result;
}

Extents Lowering::broadcast(const Extents &a, const Extents &b) {
  Message message = describe("cannot broadcast shapes ", a, " and ", b);
  Extents shape = a.size() < b.size() ? b : a;
  for (auto [extent, left, right] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b)))
    extent = broadcastExtents(left, right, message);
  return shape;
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

void Message::append(StringRef part) {
  for (char c : part) {
    // `{}` is the placeholder for a value, so break it up in literal text.
    if (c == '}' && text.ends_with('{'))
      text += ' ';
    text += c;
  }
}

void Message::append(OpFoldResult index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return append(*number);
  text += "{}";
  values.push_back(cast<Value>(index));
}

void Message::append(const Extents &shape) {
  text += '[';
  llvm::interleave(
      shape, [&](OpFoldResult extent) { append(extent); },
      [&] { text += ", "; });
  text += ']';
}

void Lowering::buildCheck(Value condition, const Message &message) {
  if (matchPattern(condition, m_One()))
    return;
  kernel::CheckOp::create(
      *this, condition,
      ("'" + op->getName().getStringRef() + "' op " + message.text).str(),
      message.values);
}

OpFoldResult Lowering::unifyExtents(OpFoldResult a, OpFoldResult b,
                                    const Message &message) {
  a = known.find(a);
  b = known.find(b);
  if (a != b) {
    buildCheck(index(a).eq(b), message);
    known.addEqual(a, b);
  }
  return known.find(a);
}

void Lowering::checkFit(OpFoldResult extent, OpFoldResult target,
                        const Message &message) {
  extent = known.find(extent);
  target = known.find(target);
  if (known.fits(extent, target))
    return;
  if (isa<Attribute>(extent) || isOneInteger(target)) {
    unifyExtents(extent, target, message);
    return;
  }
  Value isOne = index(extent).eq(1);
  buildCheck(createOrFold<arith::OrIOp>(isOne, index(extent).eq(target)),
             message);
  known.addFit(extent, target);
}

void Lowering::checkShape(StringRef what, Value tensor, const Extents &shape) {
  Extents own = getExtents(tensor);
  for (auto [actual, expected] : llvm::zip_equal(own, shape))
    unify(expected, actual, "expects ", what, " of shape ", shape, ", but got ",
          own);
}

void Lowering::checkBroadcastsTo(const Extents &from, const Extents &to) {
  Message message = describe("shape ", from, " does not broadcast to ", to);
  for (auto [extent, target] :
       llvm::zip_equal(from, ArrayRef(to).take_back(from.size())))
    checkFit(extent, target, message);
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static Value skipCasts(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>()) {
    if (!cast.getSource().getType().hasRank())
      break;
    tensor = cast.getSource();
  }
  return tensor;
}

/// Whether all elements of `tensor` are one scalar that is available without a
/// load.
static bool isUniform(Value tensor) {
  SplatElementsAttr constant;
  tensor = skipCasts(tensor);
  return !isa<TensorType>(tensor.getType()) ||
         tensor.getDefiningOp<tensor::SplatOp>() ||
         matchPattern(tensor, m_Constant(&constant));
}

static Extents dropUnitExtents(Extents shape) {
  llvm::erase_if(shape, isOneInteger);
  return shape;
}

Scalar Lowering::read(Value tensor, ValueRange indices) {
  tensor = skipCasts(tensor);
  if (!isa<TensorType>(tensor.getType()))
    return {*this, tensor};
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    return {*this, splat.getInput()};

  // Adding or removing extents of 1 should not hide a producer from fusion.
  if (auto reshape = tensor.getDefiningOp<kernel::ReshapeOp>()) {
    Extents from = getExtents(reshape.getSource()), to = getExtents(tensor);
    if (dropUnitExtents(from) == dropUnitExtents(to)) {
      Indices moved;
      size_t next = 0;
      for (OpFoldResult extent : from) {
        while (next < to.size() && isOneInteger(to[next]))
          ++next;
        moved.push_back(isOneInteger(extent) ? index(0).getValue()
                                             : indices[next++]);
      }
      return read(reshape.getSource(), moved);
    }
  }
  return {*this, createOrFold<tensor::ExtractOp>(tensor, indices)};
}

Indices Lowering::unbroadcast(ValueRange indices, const Extents &to,
                              const Extents &from) {
  Indices result;
  for (auto [position, outer, inner] :
       llvm::zip_equal(indices.take_back(from.size()),
                       ArrayRef(to).take_back(from.size()), from))
    result.push_back(kernel::buildBroadcastIndex(
        *this, getLoc(), position, known.find(outer), known.find(inner)));
  return result;
}

Scalar Lowering::readBroadcast(Value tensor, ValueRange indices,
                               const Extents &shape) {
  return read(tensor, unbroadcast(indices, shape, getExtents(tensor)));
}

void Lowering::store(AtomicRMWKind kind, Value value, Value dest,
                     ValueRange indices) {
  kernel::StoreOp::create(*this, kind, value, dest, indices);
}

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
// Tensors
//===----------------------------------------------------------------------===//

Value Lowering::empty(const Extents &shape, Type elementType) {
  return kernel::buildEmpty(*this, getLoc(), shape, elementType);
}

Value Lowering::splat(const Extents &shape, Value scalar) {
  return buildSplat(*this, getLoc(), shape, scalar);
}

/// The element of a tensor that `isUniform`.
static Scalar readUniform(Lowering &b, Value tensor) {
  size_t rank = b.getExtents(tensor).size();
  return b.read(tensor, Indices(rank, rank ? b.index(0).getValue() : Value()));
}

Value Lowering::reshape(Value tensor, const Extents &shape) {
  if (getExtents(tensor) == shape)
    return tensor;
  if (isUniform(tensor))
    return splat(shape, readUniform(*this, tensor));
  return kernel::buildReshape(*this, getLoc(), skipCasts(tensor), shape);
}

Value Lowering::map(const Extents &shape, Type elementType, ElementFn element) {
  return kernel::buildMap(
      *this, getLoc(), shape, elementType,
      [&](ValueRange indices) { return element(indices).to(elementType); });
}

Value Lowering::update(Value init, const Extents &loops,
                       function_ref<void(ValueRange, Value)> body,
                       ArrayRef<int64_t> ordered) {
  auto buildBody = [&](ValueRange indices, ValueRange dests) {
    body(indices, dests.front());
  };
  return kernel::buildNest(*this, getLoc(), loops, skipCasts(init), buildBody,
                           ordered)
      .getResult(0);
}

Value Lowering::elementwise(ValueRange operands, Type elementType,
                            function_ref<Scalar(ArrayRef<Scalar>)> function) {
  Extents shape;
  for (Value operand : operands)
    shape = broadcast(shape, getExtents(operand));

  auto element = [&](ValueRange indices) {
    SmallVector<Scalar> scalars;
    for (Value operand : operands)
      scalars.push_back(isUniform(operand)
                            ? readUniform(*this, operand)
                            : readBroadcast(operand, indices, shape));
    return function(scalars).to(elementType);
  };
  if (llvm::none_of(operands.getTypes(), llvm::IsaPred<TensorType>))
    return element({});
  // Integer arithmetic can fail at run time, and must not for an empty tensor.
  // It is therefore never evaluated outside a nest.
  if (llvm::all_of(operands, isUniform) && !elementType.isInteger())
    return splat(shape, element({}));
  return map(shape, elementType, element);
}

Value Lowering::convert(Value tensor, Type elementType) {
  if (getElementTypeOrSelf(tensor) == elementType)
    return tensor;
  return elementwise(tensor, elementType,
                     [](ArrayRef<Scalar> scalars) { return scalars.front(); });
}

Value Lowering::widen(Value tensor) {
  return convert(tensor, getComputeType(getElementTypeOrSelf(tensor)));
}

Value Lowering::broadcastTo(Value tensor, const Extents &shape) {
  checkBroadcastsTo(getExtents(tensor), shape);
  Extents target = llvm::map_to_vector(
      shape, [&](OpFoldResult extent) { return known.find(extent); });
  if (isUniform(tensor))
    return splat(target, readUniform(*this, tensor));
  if (getExtents(tensor) == target)
    return tensor;
  return map(target, getElementTypeOrSelf(tensor), [&](ValueRange indices) {
    return readBroadcast(tensor, indices, target);
  });
}

Scalar Lowering::reduceAll(AtomicRMWKind kind, Type type, const Extents &loops,
                           ElementFn element) {
  Value start = splat({}, buildIdentity(*this, getLoc(), kind, type));
  return read(update(start, loops,
                     [&](ValueRange point, Value dest) {
                       store(kind, element(point).to(type), dest, {});
                     }),
              {});
}

Lowering::Values Lowering::branch(Value condition,
                                  function_ref<Values()> buildThen,
                                  function_ref<Values()> buildElse) {
  SmallVector<Type> types;
  // The result types are known only once the sides are built. They are
  // therefore built in a temporary `scf.if`, and then moved to the real one.
  auto draft = scf::IfOp::create(*this, TypeRange(), condition, true, true);
  const std::array sides = {buildThen, buildElse};
  for (auto [region, build] : llvm::zip_equal(draft->getRegions(), sides)) {
    InsertionGuard guard(*this);
    llvm::SaveAndRestore scope(known);
    setInsertionPointToStart(&region.front());
    Values results = build();
    for (Value &result : results)
      if (auto type = dyn_cast<RankedTensorType>(result.getType()))
        result = createOrFold<tensor::CastOp>(
            type.clone(
                SmallVector<int64_t>(type.getRank(), ShapedType::kDynamic)),
            result);
    types = llvm::to_vector(ValueRange(results).getTypes());
    scf::YieldOp::create(*this, results);
  }
  auto op = scf::IfOp::create(*this, types, condition);
  for (auto [to, from] : llvm::zip_equal(op->getRegions(), draft->getRegions()))
    to.takeBody(from);
  draft.erase();
  return op.getResults();
}

Lowering::Values Lowering::loop(ValueRange inits,
                                function_ref<Value(ValueRange)> continues,
                                function_ref<Values(ValueRange)> step) {
  auto op = scf::WhileOp::create(*this, inits.getTypes(), inits);
  InsertionGuard guard(*this);
  llvm::SaveAndRestore scope(known);
  SmallVector<Location> locs(inits.size(), getLoc());
  ValueRange before =
      createBlock(&op.getBefore(), {}, inits.getTypes(), locs)->getArguments();
  scf::ConditionOp::create(*this, continues(before), before);
  ValueRange after =
      createBlock(&op.getAfter(), {}, inits.getTypes(), locs)->getArguments();
  scf::YieldOp::create(*this, step(after));
  return op.getResults();
}

Lowering::Values
Lowering::callLibrary(StringRef name, ArrayRef<OpFoldResult> inputs,
                      ArrayRef<std::pair<Extents, Type>> results) {
  SmallVector<Type> types;
  Values sizes;
  for (const auto &[shape, elementType] : results) {
    SmallVector<int64_t> staticShape;
    dispatchIndexOpFoldResults(shape, sizes, staticShape);
    types.push_back(RankedTensorType::get(staticShape, elementType));
  }
  return kernel::LibraryOp::create(
             *this, types, name,
             getValueOrCreateConstantIndexOp(*this, getLoc(), inputs), sizes,
             /*outputs=*/ValueRange())
      .getResults();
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
