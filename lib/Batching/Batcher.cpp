//===- Batcher.cpp - The values of a batch --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

#include "autodiff/Batching/Interfaces.cpp.inc"

Sizes Batcher::withSize(ArrayRef<OpFoldResult> extents) const {
  Sizes all = {size};
  llvm::append_range(all, extents);
  return all;
}

Type Batcher::getType(Type type) const {
  if (auto sequence = dyn_cast<SequenceType>(type))
    return SequenceType::get(type.getContext(), cast<RankedTensorType>(getType(
                                                    sequence.getItemType())));
  if (std::optional<SparseFormat> format = SparseFormat::get(type))
    type = format->getValuesType(type);
  return getBatchedType(type,
                        size.getConstant().value_or(ShapedType::kDynamic));
}

BatchValue Batcher::lookup(Value x) const {
  auto found = values.find(x);
  if (found != values.end())
    return found->second;
  assert(parent && "a value is used before it is batched");
  return parent->lookup(x);
}

SmallVector<BatchValue> Batcher::lookup(ValueRange list) const {
  return llvm::map_to_vector(list, [&](Value x) { return lookup(x); });
}

void Batcher::map(ValueRange list, ArrayRef<BatchValue> counterparts) {
  for (auto [x, counterpart] : llvm::zip_equal(list, counterparts))
    values[x] = counterpart;
}

bool Batcher::areShared(ValueRange list) const {
  return llvm::none_of(list, [&](Value x) { return isBatched(x); });
}

/// Repeats the dense `x` along a new first axis.
static Val repeat(Val x, Index count) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Sizes extents = extentsOf(x);
  extents.insert(extents.begin(), count);
  if (x.getValue().getDefiningOp<tensor::EmptyOp>())
    return x.create<tensor::EmptyOp>(extents, x.getElementType());
  if (isElementType(x.getElementType()))
    return broadcastTo(x, extents);
  Value empty = tensor::EmptyOp::create(b, extents, x.getElementType());
  return x.wrap(linalg::BroadcastOp::create(b, asTensor(x), empty,
                                            ArrayRef<int64_t>(int64_t(0)))
                    ->getResult(0));
}

BatchValue Batcher::toBatched(BatchValue x, Type type) const {
  if (x.isBatched)
    return x;
  Val own(builder, isAggregate(type) ? getPayload(builder, x.value) : x.value);
  Val all = repeat(own, size);
  if (isa<SequenceType>(type))
    all = all.create<TensorToSeqOp>(moveAxis(all, 0, 1));
  return {castTo(builder, all, getType(type)), true,
          isSparse(type) ? x.value : nullptr};
}

Val Batcher::getAligned(Value x, int64_t rank) const {
  Val own = get(x);
  while (isBatched(x) && own.getRank() <= rank)
    own = expandDims(own, 1);
  return own;
}

Val Batcher::getPattern(Value x) const {
  BatchValue own = lookup(x);
  return {builder, own.isBatched ? own.pattern : own.value};
}

Sizes Batcher::getExtents(Value x) const {
  if (isSparse(x))
    return extentsOf(getPattern(x));
  Sizes extents;
  for (int64_t axis : llvm::seq(getRank(x)))
    extents.push_back(extentOf(get(x), axis + isBatched(x)));
  return extents;
}

Sizes Batcher::readShape(Value shape) const {
  if (auto query = shape.getDefiningOp<ShapeOfOp>())
    return getExtents(query.getX());
  Sizes entries;
  for (int64_t i : llvm::seq(getShape(shape).front()))
    entries.push_back(readIndex(get(shape), {builder, i}));
  return entries;
}

Sizes Batcher::getShared(ArrayRef<OpFoldResult> indices) const {
  return llvm::map_to_vector(indices, [&](OpFoldResult index) -> OpFoldResult {
    auto value = dyn_cast<Value>(index);
    return value ? get(value).getValue() : index;
  });
}

bool Batcher::haveEqualShapes(Value a, Value b) const {
  ExtentAnalysis &extents = *session.extents;
  return extents.areEqual(extents.get(a), extents.get(b));
}

LogicalResult Batcher::set(Value result, Value batched, Value pattern) {
  assert(isSparse(result) == (pattern != nullptr) &&
         "only a sparse tensor has a pattern");
  values[result] = {castTo(builder, batched, getType(result.getType())), true,
                    pattern};
  return success();
}

LogicalResult Batcher::setShared(Value result, Value shared) {
  values[result] = {castTo(builder, shared, result.getType())};
  return success();
}

Operation *Batcher::cloneBatched(Operation *op, ValueRange operands) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  for (auto [result, batched] :
       llvm::zip_equal(op->getResults(), copy->getResults())) {
    batched.setType(getType(result.getType()));
    values[result] = {batched, true};
  }
  return copy;
}

//===----------------------------------------------------------------------===//
// Passing values to regions and functions
//===----------------------------------------------------------------------===//

SmallVector<Value> batching::pack(Batcher &batcher, ArrayRef<BatchValue> list,
                                  TypeRange types, Flags &flags) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  SmallVector<Value> packed;
  for (auto [given, type, flag] : llvm::zip_equal(list, types, flags)) {
    flag |= given.isBatched;
    BatchValue x = flag ? batcher.toBatched(given, type) : given;
    if (x.pattern) {
      // The values of the pattern may be of another type.
      Val stored(b, x.value);
      packed.push_back(castTo(
          b,
          withPayload(b, x.pattern,
                      zeros(stored, ArrayRef(extentsOf(stored)).drop_front())),
          type));
    }
    packed.push_back(castTo(b, x.value, flag ? batcher.getType(type) : type));
  }
  return packed;
}

SmallVector<Type> batching::getPackedTypes(Batcher &batcher, TypeRange types,
                                           const Flags &flags) {
  SmallVector<Type> packed;
  for (auto [type, flag] : llvm::zip_equal(types, flags)) {
    if (!flag || isSparse(type))
      packed.push_back(type);
    if (flag)
      packed.push_back(batcher.getType(type));
  }
  return packed;
}

SmallVector<BatchValue> batching::unpack(ValueRange packed, TypeRange types,
                                         const Flags &flags) {
  SmallVector<BatchValue> list;
  auto next = packed.begin();
  for (auto [type, flag] : llvm::zip_equal(types, flags)) {
    Value pattern = flag && isSparse(type) ? *next++ : nullptr;
    list.push_back({*next++, flag, pattern});
  }
  return list;
}

Val batching::toIntegers(Val x) {
  if (!x.getElementType().isIndex())
    return x;
  Type type = x.getBuilder().getI64Type();
  if (auto tensor = dyn_cast<ShapedType>(x.getType()))
    type = tensor.clone(type);
  return x.create<arith::IndexCastOp>(type, x);
}

Val batching::fromIntegers(Val x, Type like) {
  Type element = getElementTypeOrSelf(like);
  if (!element.isIndex())
    return x;
  return x.create<arith::IndexCastOp>(
      cast<ShapedType>(x.getType()).clone(element), x);
}
