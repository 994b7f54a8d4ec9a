//===- Aggregates.cpp - Values that consist of several tensors ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Aggregates.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

bool autodiff::isAggregate(Type type) {
  return isa<SequenceType>(type) || SparseFormat::get(type);
}

static bool hasIndptrPart(const SparseFormat &format, Layout layout) {
  return layout == Layout::Own && format.hasRows &&
         llvm::is_sorted(format.axes);
}

SmallVector<Type> autodiff::getPartTypes(Type type, Layout layout) {
  if (auto sequence = dyn_cast<SequenceType>(type))
    return {sequence.getStackedType()};
  std::optional<SparseFormat> format = SparseFormat::get(type);
  if (!format)
    return {type};
  auto indices = [&](ArrayRef<int64_t> shape) {
    return RankedTensorType::get(shape,
                                 IntegerType::get(type.getContext(), 64));
  };
  SmallVector<Type> types;
  if (hasIndptrPart(*format, layout))
    types.assign(2, indices(ShapedType::kDynamic));
  else
    types.push_back(
        indices({ShapedType::kDynamic, format->getNumSparseAxes()}));
  types.append(
      {format->getValuesType(type), indices(cast<ShapedType>(type).getRank())});
  return types;
}

size_t autodiff::getPayloadPosition(Type type) {
  return isSparse(type) ? getPartTypes(type).size() - 2 : 0;
}

static SmallVector<Value> buildParts(ImplicitLocOpBuilder &builder, Value value,
                                     Layout layout) {
  if (!isAggregate(value.getType()))
    return {value};
  if (isa<SequenceType>(value.getType()))
    return {getPayload(builder, value)};
  SmallVector<Value> parts;
  if (hasIndptrPart(SparseFormat::of(value), layout))
    parts = {SparseIndptrOp::create(builder, value),
             SparseIndicesOp::create(builder, value)};
  else
    parts = {SparseCoordinatesOp::create(builder, value)};
  parts.append({SparseValuesOp::create(builder, value),
                ShapeOfOp::create(builder, value)});
  for (auto [part, type] :
       llvm::zip_equal(parts, getPartTypes(value.getType(), layout)))
    part.setType(type);
  return parts;
}

static Value buildSequence(ImplicitLocOpBuilder &builder, Type type,
                           Value stacked) {
  Value sequence = TensorToSeqOp::create(builder, stacked);
  sequence.setType(type);
  return sequence;
}

static Value buildWhole(ImplicitLocOpBuilder &builder, Type type,
                        ValueRange own, Layout layout) {
  if (!isAggregate(type))
    return own.front();
  if (isa<SequenceType>(type))
    return buildSequence(builder, type, own.front());
  Value whole =
      hasIndptrPart(*SparseFormat::get(type), layout)
          ? MakeCsrOp::create(builder, own[0], own[1], own[2], own[3], type)
                .getResult()
          : MakeCooOp::create(builder, own[0], own[1], own[2], type);
  whole.setType(type);
  return whole;
}

SmallVector<Value> autodiff::takeApart(ImplicitLocOpBuilder &builder,
                                       ValueRange values, Layout layout) {
  SmallVector<Value> parts;
  for (Value value : values)
    parts.append(buildParts(builder, value, layout));
  return parts;
}

SmallVector<Value> autodiff::putTogether(ImplicitLocOpBuilder &builder,
                                         TypeRange types, ValueRange parts,
                                         Layout layout) {
  SmallVector<Value> values;
  for (Type type : types) {
    size_t count = getPartTypes(type, layout).size();
    values.push_back(
        buildWhole(builder, type, parts.take_front(count), layout));
    parts = parts.drop_front(count);
  }
  return values;
}

Value autodiff::getPayload(ImplicitLocOpBuilder &builder, Value aggregate) {
  if (isa<SequenceType>(aggregate.getType()))
    return SeqToTensorOp::create(builder, aggregate);
  if (auto made = aggregate.getDefiningOp<WithValuesOp>())
    return made.getValues();
  return SparseValuesOp::create(builder, aggregate);
}

Value autodiff::withPayload(ImplicitLocOpBuilder &builder, Value like,
                            Value payload) {
  if (isa<SequenceType>(like.getType()))
    return buildSequence(builder, like.getType(), payload);
  // Take the pattern from the earliest value that has it, which keeps the
  // fewest values alive.
  Type type = cast<RankedTensorType>(like.getType())
                  .clone(getElementTypeOrSelf(payload));
  while (Value earlier = getPatternOperand(like))
    like = earlier;
  Value result = WithValuesOp::create(builder, like, payload);
  result.setType(type);
  return result;
}

Value autodiff::buildEmptyAggregate(ImplicitLocOpBuilder &builder, Type type) {
  auto sequence = dyn_cast<SequenceType>(type);
  auto whole = cast<ShapedType>(sequence ? sequence.getStackedType() : type);
  auto extents = llvm::map_to_vector(whole.getShape(), [](int64_t extent) {
    return std::max<int64_t>(extent, 0);
  });
  if (sequence)
    return buildSequence(
        builder, type,
        tensor::EmptyOp::create(builder, extents, whole.getElementType()));
  Value shape =
      arith::ConstantOp::create(builder, builder.getI64TensorAttr(extents));
  Value none = tensor::EmptyOp::create(
      builder,
      ArrayRef<int64_t>{0, SparseFormat::get(type)->getNumSparseAxes()},
      builder.getI64Type());
  Value empty = SparsePatternOp::create(builder, shape, none, type).getResult();
  empty.setType(type);
  return empty;
}

Value autodiff::lookUpEntries(ImplicitLocOpBuilder &builder, Value a,
                              Value indices) {
  Value values = SparseValuesOp::create(builder, a);
  SmallVector<int64_t> low(getRank(values)), high = low;
  high.front() = 1;
  Value zero =
      CastOp::create(builder, arith::ConstantIntOp::create(builder, 0, 1),
                     getElementTypeOrSelf(a));
  Value padded = PadOp::create(builder, values, zero, low, high);
  return GatherOp::create(builder, padded,
                          SparseFindOp::create(builder, a, indices));
}

Value autodiff::castTo(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (isAggregate(type)) {
    Value same = withPayload(builder, value, getPayload(builder, value));
    same.setType(type);
    return same;
  }
  if (!isa<TensorType>(type)) {
    if (auto wrapped = value.getDefiningOp<tensor::FromElementsOp>())
      return wrapped.getElements().front();
    return tensor::ExtractOp::create(builder, value, ValueRange());
  }
  if (!isa<TensorType>(value.getType()))
    return builder.createOrFold<tensor::FromElementsOp>(type, value);
  return tensor::CastOp::create(builder, type, value);
}
