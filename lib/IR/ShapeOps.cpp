//===- ShapeOps.cpp - Shape and indexing ops ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::autodiff;
using autodiff::detail::foldTo;

using Shape = SmallVector<int64_t>;

/// The extents of `value`, as a copy to edit. Inside an op that has a `shape`
/// operand, `getShape` is that operand's accessor.
static Shape shapeOf(Value value) { return Shape(getShape(value)); }

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

LogicalResult ShapeOfOp::infer(Inference &inference, Adaptor op) {
  // Any ranked tensor has a shape, whatever it holds.
  if (!isa<RankedTensorType>(op.getX().getType()) &&
      failed(inference.checkTensorOrScalar(op.getX())))
    return failure();
  return inference.yield(getRank(op.getX()),
                         IntegerType::get(op.getX().getContext(), 64));
}

OpFoldResult ShapeOfOp::fold(FoldAdaptor) {
  if (lacksRank(*this))
    return nullptr;
  auto type = cast<ShapedType>(getType());
  if (ShapedType::isStaticShape(getShape(getX())) && type.hasStaticShape())
    return DenseIntElementsAttr::get(type, getShape(getX()));
  Value source = getShapeSource(getX());
  if (source == getX() || getShape(source) != getShape(getX()))
    return nullptr;
  getXMutable().assign(source);
  return getResult();
}

LogicalResult IotaOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Shape> shape = inference.readShape(op.getShape());
  if (failed(shape) ||
      failed(inference.checkAxis(op.getAxis(), std::ssize(*shape))))
    return failure();
  FailureOr<Type> type = inference.readChosenElementType();
  return failed(type) ? failure() : inference.yield(*shape, *type);
}

/// Checks the entries of `indices`, if it is a constant. Entry `i` indexes an
/// axis of extent `extents[i % extents.size()]`.
static LogicalResult checkConstantIndices(Inference &inference, Value indices,
                                          ArrayRef<int64_t> extents) {
  DenseIntElementsAttr constant;
  if (!matchPattern(indices, m_Constant(&constant)))
    return success();
  for (auto [position, entry] : llvm::enumerate(constant)) {
    if (constant.isSplat() && position == extents.size())
      break;
    int64_t index = entry.getSExtValue();
    int64_t extent = extents[position % extents.size()];
    if (ShapedType::isStatic(extent) && (index < -extent || index >= extent))
      return inference.error("index ", index, " is out of range for extent ",
                             extent);
  }
  return success();
}

LogicalResult OneHotOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkIndices(op.getIndices())))
    return failure();
  if (!op.getDepth().getType().isIndex())
    return inference.error("expects a depth of type index, but got ",
                           op.getDepth().getType());
  std::optional<int64_t> depth = getConstantIntValue(op.getDepth());
  if (depth && *depth < 0)
    return inference.error("depth ", *depth, " is negative");
  Shape shape = shapeOf(op.getIndices());
  shape.push_back(depth.value_or(kDynamic));
  if (failed(checkConstantIndices(inference, op.getIndices(), shape.back())))
    return failure();
  FailureOr<Type> type = inference.readChosenElementType();
  return failed(type) ? failure() : inference.yield(shape, *type);
}

LogicalResult BroadcastToOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensorOrScalar(op.getX())))
    return failure();
  FailureOr<Shape> shape = inference.readShape(op.getShape());
  if (failed(shape) ||
      failed(inference.checkBroadcastsTo(shapeOf(op.getX()), *shape)))
    return failure();
  return inference.yield(*shape, op.getX());
}

OpFoldResult BroadcastToOp::fold(FoldAdaptor) {
  return hasShape(getX(), getShape()) ? foldTo(*this, getX()) : nullptr;
}

LogicalResult SumToShapeOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX(), Elements::Number)))
    return failure();
  FailureOr<Shape> shape = inference.readShape(op.getShape());
  if (failed(shape) ||
      failed(inference.checkBroadcastsTo(*shape, shapeOf(op.getX()))))
    return failure();
  return inference.yield(*shape, op.getX());
}

OpFoldResult SumToShapeOp::fold(FoldAdaptor) {
  return hasShape(getX(), getShape()) ? foldTo(*this, getX()) : nullptr;
}

/// Rewrites the op to a `reduce_sum` if the types show which axes are summed.
LogicalResult SumToShapeOp::canonicalize(SumToShapeOp op,
                                         PatternRewriter &rewriter) {
  if (lacksRank(op))
    return failure();
  Shape from = shapeOf(op.getX()), to = getKnownEntries(op.getShape());
  if (!llvm::equal(to, shapeOf(op)) || !ShapedType::isStaticShape(to))
    return failure();
  int64_t leading = std::ssize(from) - std::ssize(to);
  Shape axes = llvm::to_vector(llvm::seq(leading));
  for (int64_t axis : llvm::seq(leading, std::ssize(from))) {
    if (from[axis] == to[axis - leading])
      continue;
    if (to[axis - leading] != 1)
      return failure();
    axes.push_back(axis);
  }
  Value sum = ReduceSumOp::create(rewriter, op.getLoc(), op.getX(), axes,
                                  /*keep_dims=*/leading == 0);
  if (sum.getType() != op.getType())
    sum = ReshapeOp::create(rewriter, op.getLoc(), sum, op.getShape());
  rewriter.replaceOp(op, sum);
  return success();
}

LogicalResult BroadcastGradientArgsOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Shape> a = inference.readShape(op.getShapeA());
  if (failed(a))
    return failure();
  FailureOr<Shape> b = inference.readShape(op.getShapeB());
  if (failed(b) || failed(inference.broadcast(*a, *b)) ||
      failed(inference.yield(kDynamic, op.getShapeA())))
    return failure();
  return inference.yield(kDynamic, op.getShapeB());
}

//===----------------------------------------------------------------------===//
// Rearranging
//===----------------------------------------------------------------------===//

/// The product of `extents`: dynamic if that is unknown, and nothing if it
/// overflows.
static std::optional<int64_t> multiply(ArrayRef<int64_t> extents) {
  if (llvm::is_contained(extents, 0))
    return 0;
  if (!ShapedType::isStaticShape(extents))
    return kDynamic;
  std::optional<int64_t> product = 1;
  for (int64_t extent : extents)
    if (product = llvm::checkedMul(*product, extent); !product)
      break;
  return product;
}

LogicalResult ReshapeOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())))
    return failure();
  FailureOr<Shape> asked = inference.readShape(op.getShape(), /*least=*/-1);
  if (failed(asked))
    return failure();
  if (llvm::count(*asked, -1) > 1)
    return inference.error("shape ", formatShape(*asked),
                           " has more than one -1");

  Shape shape = *asked;
  int64_t *wildcard = llvm::find(shape, -1);
  if (wildcard != shape.end())
    *wildcard = 1;
  std::optional<int64_t> count = multiply(shapeOf(op.getX()));
  std::optional<int64_t> given = multiply(shape);
  bool fits = count && given;
  if (fits && wildcard == shape.end()) {
    fits = mayBeEqual(*count, *given);
  } else if (fits) {
    bool known = ShapedType::isStaticShape({*count, *given});
    fits = *given != 0 && (!known || *count % *given == 0);
    *wildcard = fits && known ? *count / *given : kDynamic;
  }
  if (!fits)
    return inference.error("cannot arrange the elements of shape ",
                           formatShape(shapeOf(op.getX())), " as ",
                           formatShape(*asked));
  return inference.yield(shape, op.getX());
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (hasShape(getX(), getShape()))
    return foldTo(*this, getX());
  // An inner reshape can be skipped only if it has nothing to check at run
  // time.
  auto inner = getX().getDefiningOp<ReshapeOp>();
  if (!inner || lacksRank(inner) ||
      !ShapedType::isStaticShape(shapeOf(inner.getX())) ||
      !ShapedType::isStaticShape(getKnownEntries(inner.getShape())))
    return nullptr;
  getXMutable().assign(inner.getX());
  return getResult();
}

LogicalResult TransposeOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())))
    return failure();
  int64_t rank = getRank(op.getX());
  if (std::ssize(op.getPermutation()) != rank)
    return inference.error("expects a permutation of ", rank, " axes, but got ",
                           op.getPermutation().size());
  if (failed(inference.checkAxes(op.getPermutation(), rank)))
    return failure();
  Shape shape;
  for (int64_t axis : op.getPermutation())
    shape.push_back(getShape(op.getX())[normalizeAxis(axis, rank)]);
  return inference.yield(shape, op.getX());
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  int64_t rank = getRank(getX());
  auto inner = getX().getDefiningOp<TransposeOp>();
  if (lacksRank(*this) || (inner && lacksRank(inner)))
    return nullptr;
  Shape permutation;
  for (int64_t axis : getPermutation()) {
    axis = normalizeAxis(axis, rank);
    permutation.push_back(
        inner ? normalizeAxis(inner.getPermutation()[axis], rank) : axis);
  }
  if (isIdentityPermutation(permutation))
    return foldTo(*this, inner ? inner.getX() : getX());
  if (!inner)
    return nullptr;
  setPermutation(permutation);
  getXMutable().assign(inner.getX());
  return getResult();
}

LogicalResult ExpandDimsOp::infer(Inference &inference, Adaptor op) {
  int64_t rank = getRank(op.getX()) + 1;
  if (failed(inference.checkTensor(op.getX())) ||
      failed(inference.checkAxis(op.getAxis(), rank)))
    return failure();
  Shape shape = shapeOf(op.getX());
  shape.insert(shape.begin() + normalizeAxis(op.getAxis(), rank), 1);
  return inference.yield(shape, op.getX());
}

/// Checks `x` and `axis`, and returns the axis counted from the start.
static FailureOr<int64_t> readAxis(Inference &inference, Value x,
                                   int64_t axis) {
  if (failed(inference.checkTensor(x)) ||
      failed(inference.checkAxis(axis, getRank(x))))
    return failure();
  return normalizeAxis(axis, getRank(x));
}

LogicalResult SqueezeOp::infer(Inference &inference, Adaptor op) {
  FailureOr<int64_t> axis = readAxis(inference, op.getX(), op.getAxis());
  if (failed(axis))
    return failure();
  Shape shape = shapeOf(op.getX());
  if (!mayBeEqual(shape[*axis], 1))
    return inference.error("cannot squeeze an axis of extent ", shape[*axis]);
  shape.erase(shape.begin() + *axis);
  return inference.yield(shape, op.getX());
}

OpFoldResult SqueezeOp::fold(FoldAdaptor) {
  int64_t rank = getRank(getX());
  auto inner = getX().getDefiningOp<ExpandDimsOp>();
  if (!inner ||
      normalizeAxis(inner.getAxis(), rank) != normalizeAxis(getAxis(), rank))
    return nullptr;
  return foldTo(*this, inner.getX());
}

LogicalResult SliceOp::infer(Inference &inference, Adaptor op) {
  FailureOr<int64_t> axis = readAxis(inference, op.getX(), op.getAxis());
  if (failed(axis))
    return failure();
  int64_t step = op.getStep();
  if (step == 0)
    return inference.error("cannot take a step of 0");
  Shape shape = shapeOf(op.getX());
  int64_t &extent = shape[*axis];
  if (ShapedType::isStatic(extent))
    extent = resolveSlice(extent, op.getStart(), op.getStop(), step).second;
  return inference.yield(shape, op.getX());
}

LogicalResult PadOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())) ||
      failed(inference.checkTensorOrScalar(op.getValue())) ||
      failed(inference.checkSameElementType(op.getOperands())))
    return failure();
  if (getRank(op.getValue()) != 0)
    return inference.error("pads with a scalar or rank-0 tensor, but got ",
                           op.getValue().getType());
  Shape shape = shapeOf(op.getX());
  if (op.getLow().size() != shape.size() || op.getHigh().size() != shape.size())
    return inference.error("expects one entry of low and of high for each of ",
                           shape.size(), " axes");
  for (auto [extent, low, high] : llvm::zip(shape, op.getLow(), op.getHigh())) {
    if (!llvm::isInt<62>(low) || !llvm::isInt<62>(high))
      return inference.error("widths ", low, " and ", high, " are too large");
    if (ShapedType::isDynamic(extent))
      continue;
    std::optional<int64_t> padded = llvm::checkedAdd(extent, low + high);
    if (!padded || *padded < 0)
      return inference.error("cannot pad an extent of ", extent, " by ", low,
                             " and ", high);
    extent = *padded;
  }
  return inference.yield(shape, op.getX());
}

LogicalResult ConcatOp::infer(Inference &inference, Adaptor op) {
  ValueRange inputs = op.getInputs();
  if (inputs.empty())
    return inference.error("needs at least one tensor");
  FailureOr<int64_t> axis = readAxis(inference, inputs.front(), op.getAxis());
  if (failed(axis) || failed(inference.checkTensors(inputs)))
    return failure();
  Shape shape = shapeOf(inputs.front());
  for (Value input : inputs.drop_front()) {
    Shape next = shapeOf(input);
    bool fits = next.size() == shape.size();
    for (int64_t i = 0; fits && i < std::ssize(shape); ++i) {
      if (i != *axis) {
        fits = mayBeEqual(shape[i], next[i]);
        shape[i] = std::max(shape[i], next[i]);
      } else if (ShapedType::isStaticShape({shape[i], next[i]})) {
        fits = !llvm::AddOverflow(shape[i], next[i], shape[i]);
      } else {
        shape[i] = kDynamic;
      }
    }
    if (!fits)
      return inference.error("cannot join shapes ",
                             formatShape(getShape(inputs.front())), " and ",
                             formatShape(next), " along axis ", *axis);
  }
  return inference.yield(shape, inputs.front());
}

LogicalResult ReverseOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())) ||
      failed(inference.checkAxes(op.getAxes(), getRank(op.getX()))))
    return failure();
  return inference.yield(getShape(op.getX()), op.getX());
}

LogicalResult RollOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())))
    return failure();
  if (op.getShifts().size() != op.getAxes().size())
    return inference.error("expects one shift for each of ",
                           op.getAxes().size(), " axes, but got ",
                           op.getShifts().size());
  for (int64_t axis : op.getAxes())
    if (failed(inference.checkAxis(axis, getRank(op.getX()))))
      return failure();
  return inference.yield(getShape(op.getX()), op.getX());
}

LogicalResult TileOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())))
    return failure();
  ArrayRef<int64_t> multiples = op.getMultiples();
  Shape shape = shapeOf(op.getX());
  if (multiples.size() < shape.size())
    return inference.error("expects a multiple for each of ", shape.size(),
                           " axes, but got ", multiples.size());
  shape.insert(shape.begin(), multiples.size() - shape.size(), 1);
  for (auto [extent, multiple] : llvm::zip(shape, multiples)) {
    std::optional<int64_t> tiled = multiply({extent, multiple});
    if (multiple < 0 || !tiled)
      return inference.error("cannot repeat an axis ", multiple, " times");
    extent = *tiled;
  }
  return inference.yield(shape, op.getX());
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

/// The shape of `x` with `count` axes from `first` on replaced by `axes`.
static Shape replaceAxes(Value x, int64_t first, int64_t count,
                         ArrayRef<int64_t> axes) {
  Shape shape(getShape(x).take_front(first));
  llvm::append_range(shape, axes);
  llvm::append_range(shape, getShape(x).drop_front(first + count));
  return shape;
}

/// Checks `indices` into `axis` of `x`, and returns the axis counted from the
/// start.
static FailureOr<int64_t> readIndexedAxis(Inference &inference, Value x,
                                          Value indices, int64_t axis) {
  FailureOr<int64_t> result = readAxis(inference, x, axis);
  if (failed(result) || failed(inference.checkIndices(indices)) ||
      failed(checkConstantIndices(inference, indices, getShape(x)[*result])))
    return failure();
  return result;
}

static FailureOr<Shape> inferGather(Inference &inference, Value x,
                                    Value indices, int64_t axis) {
  FailureOr<int64_t> first = readIndexedAxis(inference, x, indices, axis);
  if (failed(first))
    return failure();
  return replaceAxes(x, *first, 1, getShape(indices));
}

static FailureOr<Shape> inferGatherNd(Inference &inference, Value x,
                                      Value indices) {
  if (failed(inference.checkTensor(x)) ||
      failed(inference.checkIndices(indices)))
    return failure();
  ArrayRef<int64_t> lists = getShape(indices);
  if (lists.empty() || ShapedType::isDynamic(lists.back()))
    return inference.error("expects indices whose last extent, the number of "
                           "coordinates, is static, but got ",
                           indices.getType());
  if (lists.back() > getRank(x))
    return inference.error("has ", lists.back(),
                           " coordinates for a tensor of rank ", getRank(x));
  if (failed(checkConstantIndices(inference, indices,
                                  getShape(x).take_front(lists.back()))))
    return failure();
  return replaceAxes(x, 0, lists.back(), lists.drop_back());
}

/// All of `infer` for an op that writes `updates`, which must have the shape
/// `expected`, into `x`.
static LogicalResult inferUpdate(Inference &inference, Value x, Value updates,
                                 FailureOr<Shape> expected, Elements elements) {
  if (failed(expected) ||
      failed(inference.checkTensors({x, updates}, elements)))
    return failure();
  if (!llvm::equal(getShape(updates), *expected, mayBeEqual))
    return inference.error("expects updates of shape ", formatShape(*expected),
                           ", but got ", formatShape(getShape(updates)));
  return inference.yield(getShape(x), x);
}

LogicalResult GatherOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Shape> shape =
      inferGather(inference, op.getX(), op.getIndices(), op.getAxis());
  return failed(shape) ? failure() : inference.yield(*shape, op.getX());
}

LogicalResult GatherNdOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Shape> shape = inferGatherNd(inference, op.getX(), op.getIndices());
  return failed(shape) ? failure() : inference.yield(*shape, op.getX());
}

LogicalResult IndexAddOp::infer(Inference &inference, Adaptor op) {
  return inferUpdate(
      inference, op.getX(), op.getUpdates(),
      inferGather(inference, op.getX(), op.getIndices(), op.getAxis()),
      Elements::Number);
}

LogicalResult ScatterNdOp::infer(Inference &inference, Adaptor op) {
  return inferUpdate(inference, op.getX(), op.getUpdates(),
                     inferGatherNd(inference, op.getX(), op.getIndices()),
                     Elements::Any);
}

LogicalResult TakeAlongAxisOp::infer(Inference &inference, Adaptor op) {
  FailureOr<int64_t> axis =
      readIndexedAxis(inference, op.getX(), op.getIndices(), op.getAxis());
  if (failed(axis))
    return failure();
  ArrayRef<int64_t> x = getShape(op.getX()), shape = getShape(op.getIndices());
  bool fits = x.size() == shape.size();
  for (int64_t i = 0; fits && i < std::ssize(x); ++i)
    fits = i == *axis || ShapedType::isDynamic(x[i]) || shape[i] <= x[i];
  if (!fits)
    return inference.error("indices of shape ", formatShape(shape),
                           " do not fit shape ", formatShape(x), " off axis ",
                           *axis);
  return inference.yield(shape, op.getX());
}

LogicalResult InvertPermutationOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkIndices(op.getP())))
    return failure();
  ArrayRef<int64_t> shape = getShape(op.getP());
  if (shape.size() != 1)
    return inference.error("expects a vector, but got ", op.getP().getType());
  if (failed(checkConstantIndices(inference, op.getP(), shape)))
    return failure();
  return inference.yield(shape, op.getP());
}

#define GET_OP_CLASSES
#include "autodiff/IR/ShapeOps.cpp.inc"

void AutodiffDialect::addShapeOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/ShapeOps.cpp.inc"
      >();
}
