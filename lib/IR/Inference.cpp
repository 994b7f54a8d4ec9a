//===- Inference.cpp - Checks arguments and infers result types -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"

#include "autodiff/IR/Dialect.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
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

std::string autodiff::formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t extent) {
    return ShapedType::isDynamic(extent) ? "?" : std::to_string(extent);
  };
  return "[" + llvm::join(llvm::map_to_vector(shape, format), ", ") + "]";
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

LogicalResult Inference::checkElementType(Type type, Elements elements) {
  std::optional<Elements> kind = classify(type);
  if (kind && includes(elements, *kind))
    return success();
  // The rule of an upstream op may build an `autodiff` op on an unsupported
  // float type. The verifier rejects that op later, but until then it needs its
  // true result type.
  if (!loc && !kind && isa<FloatType>(getRealType(type)))
    return success();
  return error("does not take elements of type ", type, ", only ",
               describe(elements));
}

LogicalResult Inference::checkTensorOrScalar(Value value, Elements elements) {
  Type type = value.getType();
  if (isa<UnrankedTensorType>(type))
    return error("needs to know the rank of ", type,
                 "; give it one with 'tensor.cast', or write the result's "
                 "type after '->'");
  if (sparse_tensor::getSparseTensorEncoding(type))
    return error("takes dense tensors; for a sparse one use ",
                 getSparseCounterpart(opName));
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor && tensor.getEncoding())
    return error("does not know the tensor encoding ", tensor.getEncoding());
  if (!tensor && isa<ShapedType>(type))
    return error("expects a tensor, but got ", type);
  return checkElementType(getElementTypeOrSelf(type), elements);
}

LogicalResult Inference::checkTensor(Value value, Elements elements) {
  if (!isa<TensorType>(value.getType()))
    return error("expects a tensor, but got ", value.getType());
  return checkTensorOrScalar(value, elements);
}

LogicalResult Inference::checkTensors(ValueRange values, Elements elements) {
  for (Value value : values)
    if (failed(checkTensor(value, elements)))
      return failure();
  return checkSameElementType(values);
}

LogicalResult Inference::checkSameElementType(ValueRange values) {
  Type first = getElementTypeOrSelf(values.front());
  for (Value value : values)
    if (Type type = getElementTypeOrSelf(value); type != first)
      return error("mixes elements of type ", first, " and ", type,
                   "; convert one with 'autodiff.cast'");
  return success();
}

LogicalResult Inference::checkIndices(Value indices) {
  Type type = getElementTypeOrSelf(indices);
  if (!type.isSignlessInteger(32) && !type.isSignlessInteger(64))
    return error("expects indices of type i32 or i64, but got ", type);
  return checkTensor(indices);
}

FailureOr<Type> Inference::readChosenElementType() {
  if (written.empty())
    return error("needs to be told its result's element type");
  Type type = getElementTypeOrSelf(written.front());
  // A builder, which has no location, may also ask for `f80` and `f128`.
  Type real = getRealType(type);
  if (!classify(type) && (loc || !(real.isF80() || real.isF128())))
    return error("cannot make elements of type ", type, ", only ",
                 describe(Elements::Any));
  return type;
}

//===----------------------------------------------------------------------===//
// Axes and shapes
//===----------------------------------------------------------------------===//

LogicalResult Inference::checkShape(StringRef what, Value value,
                                    ArrayRef<int64_t> shape) {
  if (llvm::equal(getShape(value), shape, mayBeEqual))
    return success();
  return error("expects ", what, " of shape ", formatShape(shape), ", but got ",
               formatShape(getShape(value)));
}

FailureOr<SmallVector<int64_t>>
Inference::reduce(ArrayRef<int64_t> shape,
                  std::optional<ArrayRef<int64_t>> axes, bool keepDims,
                  bool needsElement) {
  if (axes && failed(checkAxes(*axes, std::ssize(shape))))
    return failure();
  SmallVector<int64_t> reduced = normalizeAxes(axes, std::ssize(shape)), left;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (!llvm::is_contained(reduced, axis))
      left.push_back(extent);
    else if (needsElement && extent == 0)
      return error("has no value for axis ", axis, ", which is empty");
    else if (keepDims)
      left.push_back(1);
  }
  return left;
}

FailureOr<Matrices> Inference::readMatrices(Value a, Elements elements,
                                            bool isSquare) {
  if (failed(checkTensor(a, elements)))
    return failure();
  ArrayRef<int64_t> shape = getShape(a);
  if (shape.size() < 2 ||
      (isSquare && !mayBeEqual(shape.back(), shape.end()[-2])))
    return error("expects ", isSquare ? "square " : "",
                 "matrices, but got shape ", formatShape(shape));
  return Matrices{SmallVector<int64_t>(shape.drop_back(2)), shape.end()[-2],
                  shape.back()};
}

LogicalResult Inference::checkIndex(StringRef what, Value value) {
  if (!value.getType().isIndex())
    return error("expects a ", what, " of type index, but got ",
                 value.getType());
  return success();
}

LogicalResult Inference::tridiagonal(ValueRange operands, Elements elements) {
  if (failed(checkTensors(operands, elements)))
    return failure();
  FailureOr<Matrices> b = readMatrices(operands.back(), elements);
  if (failed(b))
    return failure();
  for (Value diagonal : operands.drop_back()) {
    ArrayRef<int64_t> shape = getShape(diagonal);
    if (shape.empty() || !mayBeEqual(shape.back(), b->rows))
      return error("expects diagonals with an entry for each row of shape ",
                   formatShape(getShape(operands.back())), ", but got shape ",
                   formatShape(shape));
    FailureOr<SmallVector<int64_t>> batch =
        broadcast(b->batch, shape.drop_back());
    if (failed(batch))
      return failure();
    b->batch = *batch;
  }
  return yield(b->of({b->rows, b->columns}), operands.back());
}

LogicalResult Inference::alongAxis(Value x, int64_t axis, Elements elements) {
  if (failed(checkTensor(x, elements)) || failed(checkAxis(axis, getRank(x))))
    return failure();
  return yield(getShape(x), x);
}

LogicalResult Inference::checkAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    return error("axis ", axis, " is out of range for rank ", rank);
  return success();
}

LogicalResult Inference::checkAxes(ArrayRef<int64_t> axes, int64_t rank) {
  SmallVector<bool> seen(rank);
  for (int64_t axis : axes) {
    if (failed(checkAxis(axis, rank)))
      return failure();
    if (std::exchange(seen[normalizeAxis(axis, rank)], true))
      return error("names axis ", normalizeAxis(axis, rank), " twice");
  }
  return success();
}

LogicalResult Inference::checkBroadcastsTo(ArrayRef<int64_t> from,
                                           ArrayRef<int64_t> to) {
  auto fits = [](int64_t a, int64_t b) { return a == 1 || mayBeEqual(a, b); };
  if (from.size() <= to.size() &&
      llvm::equal(from, to.take_back(from.size()), fits))
    return success();
  return error("shape ", formatShape(from), " does not broadcast to ",
               formatShape(to));
}

FailureOr<SmallVector<int64_t>> Inference::readShape(Value shape,
                                                     int64_t least) {
  auto type = dyn_cast<RankedTensorType>(shape.getType());
  if (!type || type.getRank() != 1 || !type.hasStaticShape() ||
      type.getEncoding() || !type.getElementType().isSignlessInteger(64))
    return error("expects a shape of type tensor<Nxi64> with a static N, but "
                 "got ",
                 shape.getType());
  if (type.getDimSize(0) > kMaxShapeLength)
    return error("takes a shape of at most ", kMaxShapeLength, " extents");
  SmallVector<int64_t> extents = getKnownEntries(shape);
  for (int64_t extent : extents)
    if (ShapedType::isStatic(extent) && extent < least)
      return error("shape ", formatShape(extents), " has a negative extent");
  return extents;
}

FailureOr<SmallVector<int64_t>> Inference::broadcast(ArrayRef<int64_t> a,
                                                     ArrayRef<int64_t> b) {
  SmallVector<int64_t> shape(a.size() < b.size() ? b : a);
  ArrayRef<int64_t> shorter = a.size() < b.size() ? a : b;
  for (auto [extent, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(shorter))) {
    if (other == 1)
      continue;
    if (extent == 1 || ShapedType::isDynamic(extent))
      extent = other;
    else if (!mayBeEqual(extent, other))
      return error("cannot broadcast shapes ", formatShape(a), " and ",
                   formatShape(b));
  }
  return shape;
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

LogicalResult Inference::yield(Type type) {
  results.push_back(type);
  return success();
}

LogicalResult Inference::yield(ArrayRef<int64_t> shape, Type elementType) {
  return yield(RankedTensorType::get(shape, elementType));
}

LogicalResult Inference::yieldBroadcast(ValueRange operands, Type elementType) {
  if (llvm::none_of(operands.getTypes(), llvm::IsaPred<TensorType>)) {
    results.push_back(elementType);
    return success();
  }
  if (lacksRank(operands.getTypes()))
    return yield(UnrankedTensorType::get(elementType));
  FailureOr<SmallVector<int64_t>> shape = SmallVector<int64_t>();
  for (Value operand : operands)
    if (shape = broadcast(*shape, getShape(operand)); failed(shape))
      return failure();
  return yield(*shape, elementType);
}

LogicalResult Inference::elementwise(ValueRange operands, Elements elements,
                                     Yields yields) {
  for (Value operand : operands)
    if (failed(lacksRank(operand.getType())
                   ? checkElementType(getElementTypeOrSelf(operand), elements)
                   : checkTensorOrScalar(operand, elements)))
      return failure();
  if (failed(checkSameElementType(operands)))
    return failure();

  Type type = getElementTypeOrSelf(operands.front());
  switch (yields) {
  case Yields::Same:
    break;
  case Yields::Bool:
    type = IntegerType::get(type.getContext(), 1);
    break;
  case Yields::Real:
    if (auto complex = dyn_cast<ComplexType>(type))
      type = complex.getElementType();
    break;
  case Yields::Complex:
    type = ComplexType::get(type);
    break;
  case Yields::Chosen:
    type = readChosenElementType().value_or(nullptr);
    break;
  }
  return type ? yieldBroadcast(operands, type) : failure();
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
