//===- Inference.cpp - Checks arguments and infers result types -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Inference.h"

#include "autodiff/IR/Dialect.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Bounds the work that the type of a shape operand can ask for.
static constexpr int64_t kMaxShapeLength = 64;

bool autodiff::areCompatible(Type a, Type b) {
  if (isa<SequenceType>(a) && isa<SequenceType>(b))
    return areCompatible(cast<SequenceType>(a).getItemType(),
                         cast<SequenceType>(b).getItemType());
  auto tensorA = dyn_cast<RankedTensorType>(a);
  auto tensorB = dyn_cast<RankedTensorType>(b);
  if (!tensorA || !tensorB)
    return a == b;
  return tensorA.getElementType() == tensorB.getElementType() &&
         tensorA.getEncoding() == tensorB.getEncoding() &&
         succeeded(verifyCompatibleShape(a, b));
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

static bool includes(Elements set, Elements subset) {
  return (llvm::to_underlying(subset) & ~llvm::to_underlying(set)) == 0;
}

static std::optional<Elements> classify(Type type) {
  if (type.isSignlessInteger(1))
    return Elements::Bool;
  for (unsigned width : {8, 16, 32, 64})
    if (type.isSignlessInteger(width))
      return Elements::Integer;
  if (type.isF16() || type.isBF16())
    return Elements::Half;
  if (type.isF32() || type.isF64())
    return Elements::Part;
  auto complex = dyn_cast<ComplexType>(type);
  if (complex && classify(complex.getElementType()) == Elements::Part)
    return Elements::Complex;
  return std::nullopt;
}

bool autodiff::isElementType(Type type) { return classify(type).has_value(); }

static std::string describe(Elements elements) {
  static constexpr std::pair<Elements, StringLiteral> kNames[] = {
      {Elements::Bool, "i1"},
      {Elements::Integer, "i8, i16, i32, i64"},
      {Elements::Half, "f16, bf16"},
      {Elements::Part, "f32, f64"},
      {Elements::Complex, "complex<f32>, complex<f64>"}};
  SmallVector<StringRef> names;
  for (auto [kind, name] : kNames)
    if (includes(elements, kind))
      names.push_back(name);
  return llvm::join(names, ", ");
}

/// The op that does for a sparse tensor what `opName` does for a dense one.
static StringRef getSparseCounterpart(StringRef opName) {
  return llvm::StringSwitch<StringRef>(opName.split('.').second)
      .Case("add", "'autodiff.sparse_add' or 'autodiff.sparse_dense_add'")
      .Case("mul", "'autodiff.sparse_mul'")
      .Case("div", "'autodiff.sparse_div'")
      .Case("matmul", "'autodiff.sparse_matmul'")
      .Case("reduce_sum", "'autodiff.sparse_reduce_sum'")
      .Case("softmax", "'autodiff.sparse_softmax'")
      .Default("'autodiff.sparse_values' or 'autodiff.sparse_to_dense' first");
}

void Inference::checkElementType(Type type, Elements elements) {
  std::optional<Elements> kind = classify(type);
  // The rule of an upstream op may build an `autodiff` op on an unsupported
  // float type. The verifier rejects that op later, but until then it needs its
  // true result type.
  if (kind ? !includes(elements, *kind)
           : loc || !isa<FloatType>(getRealType(type)))
    fail("does not take elements of type ", type, ", only ",
         describe(elements));
}

void Inference::checkSameElementType(ValueRange values) {
  Type first = getElementTypeOrSelf(values.front());
  for (Value value : values)
    if (Type type = getElementTypeOrSelf(value); type != first)
      fail("mixes elements of type ", first, " and ", type,
           "; convert one with 'autodiff.cast'");
}

void Inference::checkTensors(ValueRange values, Elements elements) {
  for (Value value : values)
    readTensor(value, elements);
  checkSameElementType(values);
}

int64_t Inference::readAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    fail("axis ", axis, " is out of range for rank ", rank);
  return normalizeAxis(axis, rank);
}

void Inference::checkAxes(ArrayRef<int64_t> axes, int64_t rank) {
  SmallVector<bool> seen(rank);
  for (int64_t given : axes)
    if (int64_t axis = readAxis(given, rank);
        !isFailure && std::exchange(seen[axis], true))
      fail("names axis ", axis, " twice");
}

Type Inference::readChosenElementType() {
  if (written.empty()) {
    fail("needs to be told its result's element type");
    return nullptr;
  }
  Type type = getElementTypeOrSelf(written.front());
  // A builder, which has no location, may also ask for `f80` and `f128`.
  Type real = getRealType(type);
  if (!classify(type) && (loc || !(real.isF80() || real.isF128())))
    fail("cannot make elements of type ", type, ", only ",
         describe(Elements::Any));
  return type;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

Dims Inference::getDims(Value value) {
  return llvm::map_to_vector<4>(getShape(value), Dim::fromSize);
}

Dim Inference::getValue(Value index) {
  std::optional<int64_t> number = getConstantIntValue(index);
  return number ? *number : Dim::unknown();
}

Dims Inference::getEntries(Value shape) {
  return llvm::map_to_vector<4>(getKnownEntries(shape), Dim::fromSize);
}

Dims Inference::readTensorOrScalar(Value value, Elements elements) {
  Type type = value.getType();
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (isa<UnrankedTensorType>(type))
    fail("needs to know the rank of ", type,
         "; give it one with 'tensor.cast', or write the result's type after "
         "'->'");
  else if (sparse_tensor::getSparseTensorEncoding(type))
    fail("takes dense tensors; for a sparse one use ",
         getSparseCounterpart(opName));
  else if (tensor && tensor.getEncoding())
    fail("does not know the tensor encoding ", tensor.getEncoding());
  else if (!tensor && isa<ShapedType>(type))
    fail("expects a tensor, but got ", type);
  checkElementType(getElementTypeOrSelf(type), elements);
  return getDims(value);
}

Dims Inference::readTensor(Value value, Elements elements) {
  if (!isa<TensorType>(value.getType()))
    fail("expects a tensor, but got ", value.getType());
  return readTensorOrScalar(value, elements);
}

Dims Inference::readIndices(Value indices) {
  Type type = getElementTypeOrSelf(indices);
  if (!type.isSignlessInteger(32) && !type.isSignlessInteger(64))
    fail("expects indices of type i32 or i64, but got ", type);
  return readTensor(indices);
}

Matrices Inference::readMatrices(Value a, Elements elements, bool isSquare) {
  Dims shape = readTensor(a, elements);
  StringRef problem = isSquare ? "expects square matrices, but got shape "
                               : "expects matrices, but got shape ";
  check(shape.size() >= 2, problem, shape);
  if (isFailure)
    return {};
  if (isSquare)
    unify(shape.end()[-2], shape.back(), problem, shape);
  return {Dims(ArrayRef(shape).drop_back(2)), shape.end()[-2], shape.back()};
}

Dim Inference::readIndex(StringRef what, Value value) {
  if (value.getType().isIndex())
    return getValue(value);
  fail("expects a ", what, " of type index, but got ", value.getType());
  return Dim::unknown();
}

Dims Inference::readEntries(Value shape) {
  auto type = dyn_cast<RankedTensorType>(shape.getType());
  if (!type || type.getRank() != 1 || !type.hasStaticShape() ||
      type.getEncoding() || !type.getElementType().isSignlessInteger(64))
    fail("expects a shape of type tensor<Nxi64> with a static N, but got ",
         shape.getType());
  else if (type.getDimSize(0) > kMaxShapeLength)
    fail("takes a shape of at most ", kMaxShapeLength, " extents");
  return isFailure ? Dims() : getEntries(shape);
}

Dims Inference::readShape(Value shape) {
  Dims extents = readEntries(shape);
  for (Dim extent : extents)
    if (!isSize(extent))
      check(extent.ge(0), "shape ", extents, " has a negative extent");
  return extents;
}

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

void Inference::Message::add(const Dims &shape) {
  add("[");
  llvm::interleave(shape, [&](Dim dim) { add(dim); }, [&] { add(", "); });
  add("]");
}

void Inference::require(Dim condition, Describe describe) {
  if (!condition.is(0))
    return;
  std::string text;
  for (auto part : describe().parts) {
    if (auto *dim = std::get_if<Dim>(&part))
      text += dim->getNumber() ? std::to_string(*dim->getNumber()) : "?";
    else
      text += std::get<StringRef>(part);
  }
  fail(text);
}

Dim Inference::equate(Dim a, Dim b, Describe describe) {
  require(a.eq(b), describe);
  return a.isUnknown() || b.getNumber() ? b : a;
}

void Inference::requireFit(Dim extent, Dim target, Describe describe) {
  require(extent.eq(1) | extent.eq(target), describe);
}

Dim Inference::combine(Dim a, Dim b, Describe describe) {
  if (a.is(1) || b.is(1))
    return a.is(1) ? b : a;
  if (a.getNumber() && b.getNumber())
    return equate(a, b, describe);
  return a.getNumber() ? a : b.getNumber() ? b : Dim::unknown();
}

Dims Inference::checkShape(StringRef what, Value value, const Dims &shape) {
  Dims own = getDims(value);
  return unifyShapes(shape, own, "expects ", what, " of shape ", shape,
                     ", but got ", own);
}

void Inference::checkBroadcastsTo(const Dims &from, const Dims &to) {
  auto describe = [&] {
    return Message("shape ", from, " does not broadcast to ", to);
  };
  require(from.size() <= to.size(), describe);
  for (auto [extent, target] :
       llvm::zip(llvm::reverse(from), llvm::reverse(to)))
    requireFit(extent, target, describe);
}

Dims Inference::broadcast(const Dims &a, const Dims &b) {
  auto describe = [&] {
    return Message("cannot broadcast shapes ", a, " and ", b);
  };
  Dims shape = a.size() < b.size() ? b : a;
  for (auto [extent, left, right] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b)))
    extent = combine(left, right, describe);
  return shape;
}

Dims Inference::reduce(const Dims &shape, std::optional<ArrayRef<int64_t>> axes,
                       bool keepDims, bool needsElement) {
  if (axes)
    checkAxes(*axes, std::ssize(shape));
  SmallVector<int64_t> reduced = normalizeAxes(axes, std::ssize(shape));
  Dims left;
  for (int64_t axis : llvm::seq(std::ssize(shape))) {
    bool isReduced = llvm::is_contained(reduced, axis);
    if (isReduced && needsElement)
      check(shape[axis].ge(1), "has no value for axis ", axis,
            ", which is empty");
    if (!isReduced || keepDims)
      left.push_back(isReduced ? 1 : shape[axis]);
  }
  return left;
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

LogicalResult Inference::yield(Type type) {
  results.push_back(type);
  shapes.emplace_back();
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    shapes.back() = llvm::map_to_vector<4>(tensor.getShape(), Dim::fromSize);
  return failure(isFailure);
}

LogicalResult Inference::yield(ArrayRef<Dim> shape, Type elementType,
                               Attribute encoding) {
  if (isFailure)
    return failure();
  // A negative number has failed a run-time check, but no type can hold it.
  Dims &dims = shapes.emplace_back();
  SmallVector<int64_t> sizes;
  for (Dim dim : shape) {
    dims.push_back(dim.getNumber() ? dim.max(0) : dim);
    sizes.push_back(dims.back().getNumber().value_or(ShapedType::kDynamic));
  }
  results.push_back(RankedTensorType::get(sizes, elementType, encoding));
  return success();
}

LogicalResult Inference::yieldLike(Value like) {
  return yield(getDims(like), getElementTypeOrSelf(like),
               sparse_tensor::getSparseTensorEncoding(like.getType()));
}

LogicalResult Inference::yieldBroadcast(ValueRange operands, Type elementType) {
  if (isFailure)
    return failure();
  if (llvm::none_of(operands.getTypes(), llvm::IsaPred<TensorType>))
    return yield(elementType);
  if (lacksRank(operands.getTypes()))
    return yield(UnrankedTensorType::get(elementType));
  Dims shape;
  for (Value operand : operands)
    shape = broadcast(shape, getDims(operand));
  return yield(shape, elementType);
}

LogicalResult Inference::elementwise(ValueRange operands, Elements elements,
                                     Yields yields) {
  for (Value operand : operands) {
    if (lacksRank(operand.getType()))
      checkElementType(getElementTypeOrSelf(operand), elements);
    else
      readTensorOrScalar(operand, elements);
  }
  checkSameElementType(operands);
  if (isFailure)
    return failure();

  Type type = getElementTypeOrSelf(operands.front());
  switch (yields) {
  case Yields::Same:
    break;
  case Yields::Bool:
    type = IntegerType::get(type.getContext(), 1);
    break;
  case Yields::Real:
    type = getRealType(type);
    break;
  case Yields::Complex:
    type = ComplexType::get(type);
    break;
  case Yields::Chosen:
    type = readChosenElementType();
    break;
  }
  return yieldBroadcast(operands, type);
}

LogicalResult Inference::alongAxis(Value x, int64_t axis, Elements elements) {
  readAxis(axis, std::ssize(readTensor(x, elements)));
  return yieldLike(x);
}

LogicalResult Inference::tridiagonal(ValueRange operands, Elements elements) {
  checkTensors(operands, elements);
  Matrices b = readMatrices(operands.back(), elements);
  for (Value diagonal : operands.drop_back()) {
    Dims shape = getDims(diagonal), batch = shape;
    Dims length = batch.empty() ? Dims() : Dims{batch.pop_back_val()};
    unifyShapes({b.rows}, length,
                "expects diagonals with an entry for each row of shape ",
                getDims(operands.back()), ", but got shape ", shape);
    b.batch = broadcast(b.batch, batch);
  }
  return yield(b.of({b.rows, b.columns}), operands.back());
}

LogicalResult Inference::refine(SmallVectorImpl<Type> &types) {
  if (types.empty())
    types.assign(results);
  for (auto [type, inferred] : llvm::zip(types, results))
    if (auto tensor = dyn_cast<RankedTensorType>(inferred);
        tensor && !tensor.getEncoding() &&
        type == UnrankedTensorType::get(tensor.getElementType()))
      type = tensor;
  if (llvm::equal(types, results, areCompatible))
    return success();
  return error("gives ", results, ", which does not match the written type ",
               types);
}
