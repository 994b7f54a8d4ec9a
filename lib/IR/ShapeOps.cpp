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
  if (!isa<RankedTensorType>(op.getX().getType()))
    inference.readTensorOrScalar(op.getX());
  return inference.yield(Dim(getRank(op.getX())),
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
  Dims shape = inference.readShape(op.getShape());
  inference.readAxis(op.getAxis(), std::ssize(shape));
  return inference.yield(shape, inference.readChosenElementType());
}

/// Checks the entries of `indices`, if it is a constant. Entry `i` indexes an
/// axis of extent `extents[i % extents.size()]`.
static void checkConstantIndices(Inference &inference, Value indices,
                                 ArrayRef<Dim> extents) {
  DenseIntElementsAttr constant;
  if (inference.hasFailed() || !matchPattern(indices, m_Constant(&constant)))
    return;
  for (auto [position, entry] : llvm::enumerate(constant)) {
    if (constant.isSplat() && position == extents.size())
      break;
    int64_t index = entry.getSExtValue();
    std::optional<int64_t> extent =
        extents[position % extents.size()].getNumber();
    if (extent && (index >= *extent || index < -*extent))
      return inference.check(false, "index ", index,
                             " is out of range for extent ", *extent);
  }
}

LogicalResult OneHotOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readIndices(op.getIndices());
  Dim depth = inference.readIndex("depth", op.getDepth());
  if (!inference.isSize(depth))
    inference.check(depth.ge(0), "depth ", depth, " is negative");
  checkConstantIndices(inference, op.getIndices(), depth);
  shape.push_back(depth);
  return inference.yield(shape, inference.readChosenElementType());
}

LogicalResult BroadcastToOp::infer(Inference &inference, Adaptor op) {
  Dims x = inference.readTensorOrScalar(op.getX()),
       shape = inference.readShape(op.getShape());
  inference.checkBroadcastsTo(x, shape);
  return inference.yield(shape, op.getX());
}

OpFoldResult BroadcastToOp::fold(FoldAdaptor) {
  return hasShape(getX(), getShape()) ? foldTo(*this, getX()) : nullptr;
}

LogicalResult SumToShapeOp::infer(Inference &inference, Adaptor op) {
  Dims x = inference.readTensor(op.getX(), Elements::Number),
       shape = inference.readShape(op.getShape());
  inference.checkBroadcastsTo(shape, x);
  return inference.yield(shape, op.getX());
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
  Dims a = inference.readShape(op.getShapeA());
  inference.broadcast(a, inference.readShape(op.getShapeB()));
  std::ignore = inference.yield(Dim::unknown(), op.getShapeA());
  return inference.yield(Dim::unknown(), op.getShapeB());
}

//===----------------------------------------------------------------------===//
// Rearranging
//===----------------------------------------------------------------------===//

/// The product of two numbers that are not negative, or `INT64_MAX` if that is
/// less.
static Dim multiplySaturating(Dim x, Dim y) {
  if (x.is(1) || x.is(0) || y.is(0))
    return x * y;
  return (x * y).where(x.le(Dim(INT64_MAX) / y.max(1)), INT64_MAX);
}

LogicalResult ReshapeOp::infer(Inference &inference, Adaptor op) {
  const Dims from = inference.readTensor(op.getX()),
             asked = inference.readEntries(op.getShape());
  if (llvm::equal(from, asked, [](Dim a, Dim b) { return a.is(b); }))
    return inference.yield(from, op.getX());

  // `given` is the product of the entries other than the wildcard -1.
  Dim given = 1, wildcards = 0, count = 1;
  for (Dim entry : asked) {
    if (!inference.isSize(entry)) {
      inference.check(entry.ge(-1), "shape ", asked, " has a negative extent");
      wildcards = (wildcards + 1).where(entry.le(-1), wildcards);
      entry = entry.where(entry.ge(0), 1);
    }
    given = multiplySaturating(given, entry);
  }
  inference.check(wildcards.le(1), "shape ", asked, " has more than one -1");
  // The elements of a tensor that exists at run time can be counted exactly.
  for (Dim extent : from)
    count = count.getNumber() && extent.getNumber()
                ? multiplySaturating(count, extent)
                : count * extent;
  Dim rest = count / given.max(1);
  Dim fits = (wildcards.eq(0) & given.eq(count)) |
             (wildcards.eq(1) & given.ge(1) & (rest * given).eq(count));
  inference.check(fits & !count.is(INT64_MAX) & !given.is(INT64_MAX),
                  "cannot arrange the elements of shape ", from, " as ", asked);
  Dims shape = asked;
  for (Dim &entry : shape)
    if (!inference.isSize(entry))
      entry = entry.where(entry.ge(0), rest);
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
  Dims x = inference.readTensor(op.getX()), shape;
  if (op.getPermutation().size() != x.size())
    return inference.error("expects a permutation of ", x.size(),
                           " axes, but got ", op.getPermutation().size());
  inference.checkAxes(op.getPermutation(), std::ssize(x));
  if (inference.hasFailed())
    return failure();
  for (int64_t axis : op.getPermutation())
    shape.push_back(x[normalizeAxis(axis, std::ssize(x))]);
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
  Dims shape = inference.readTensor(op.getX());
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(shape) + 1);
  if (inference.hasFailed())
    return failure();
  shape.insert(shape.begin() + axis, 1);
  return inference.yield(shape, op.getX());
}

LogicalResult SqueezeOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX());
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(shape));
  if (inference.hasFailed())
    return failure();
  inference.unify(1, shape[axis], "cannot squeeze an axis of extent ",
                  shape[axis]);
  shape.erase(shape.begin() + axis);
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
  Dims shape = inference.readTensor(op.getX());
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(shape));
  if (inference.hasFailed() || op.getStep() == 0)
    return inference.error("cannot take a step of 0");

  // The positions are those in [low, high), walked from either end. A bound
  // that is too large for `low`, or too small for `high`, leaves that empty.
  bool isBackward = op.getStep() < 0;
  std::optional<int64_t> lower = isBackward ? op.getStop() : op.getStart(),
                         upper = isBackward ? op.getStart() : op.getStop();
  Dim extent = shape[axis], low = 0, high = extent;
  auto resolve = [&](int64_t bound) {
    Dim offset = std::min(bound, INT64_MAX - 1) + isBackward;
    return bound < 0 ? (extent + offset).max(0) : offset;
  };
  if (lower)
    low = resolve(*lower);
  if (upper)
    high = *upper < 0 ? resolve(*upper) : resolve(*upper).min(extent);
  Dim span = low.is(0) ? high : (high - low).max(0);
  int64_t stride = std::abs(std::max(op.getStep(), -INT64_MAX));
  shape[axis] = stride == 1 ? span : ((span - 1) / stride + 1).min(span);
  return inference.yield(shape, op.getX());
}

LogicalResult NarrowOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX());
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(shape));
  Dim start = inference.readIndex("start", op.getStart()),
      count = inference.readIndex("count", op.getCount());
  if (inference.hasFailed())
    return failure();
  Dim extent = shape[axis], first = start.where(start.ge(0), start + extent);
  inference.check(first.ge(0) & count.ge(0) & count.le(extent - first),
                  "cannot take ", count, " slices from position ", start,
                  " of an axis of extent ", extent);
  shape[axis] = count;
  return inference.yield(shape, op.getX());
}

LogicalResult PadOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX());
  Dims value = inference.readTensorOrScalar(op.getValue());
  inference.checkSameElementType(op.getOperands());
  if (!value.empty())
    return inference.error("pads with a scalar or rank-0 tensor, but got ",
                           op.getValue().getType());
  if (op.getLow().size() != shape.size() || op.getHigh().size() != shape.size())
    return inference.error("expects one entry of low and of high for each of ",
                           shape.size(), " axes");
  for (auto [extent, low, high] : llvm::zip(shape, op.getLow(), op.getHigh())) {
    if (!llvm::isInt<62>(low) || !llvm::isInt<62>(high))
      return inference.error("widths ", low, " and ", high, " are too large");
    // The result may never be stored, so no allocation would see an overflow.
    Dim padded = extent + (low + high);
    if (padded.getNumber() || low + high < 0 || low + high > INT32_MAX)
      inference.check(padded.ge(0), "cannot pad an extent of ", extent, " by ",
                      low, " and ", high);
    extent = padded;
  }
  return inference.yield(shape, op.getX());
}

LogicalResult ConcatOp::infer(Inference &inference, Adaptor op) {
  ValueRange inputs = op.getInputs();
  if (inputs.empty())
    return inference.error("needs at least one tensor");
  const Dims first = inference.readTensor(inputs.front());
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(first));
  inference.checkTensors(inputs);
  if (inference.hasFailed())
    return failure();
  Dims shape = first;
  for (Value input : inputs.drop_front()) {
    Dims next = inference.getDims(input);
    Dim before = std::exchange(shape[axis], Dim::unknown());
    shape = inference.unifyShapes(shape, next, "cannot join shapes ", first,
                                  " and ", next, " along axis ", axis);
    shape[axis] = before + shape[axis];
    inference.check(shape[axis].getNumber().value_or(0) >= 0,
                    "cannot join shapes ", first, " and ", next);
  }
  return inference.yield(shape, inputs.front());
}

LogicalResult ReverseOp::infer(Inference &inference, Adaptor op) {
  inference.checkAxes(op.getAxes(),
                      std::ssize(inference.readTensor(op.getX())));
  return inference.yieldLike(op.getX());
}

LogicalResult RollOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX());
  if (op.getShifts().size() != op.getAxes().size())
    return inference.error("expects one shift for each of ",
                           op.getAxes().size(), " axes, but got ",
                           op.getShifts().size());
  for (int64_t axis : op.getAxes())
    inference.readAxis(axis, std::ssize(shape));
  return inference.yield(shape, op.getX());
}

LogicalResult TileOp::infer(Inference &inference, Adaptor op) {
  ArrayRef<int64_t> multiples = op.getMultiples();
  Dims shape = inference.readTensor(op.getX());
  if (multiples.size() < shape.size())
    return inference.error("expects a multiple for each of ", shape.size(),
                           " axes, but got ", multiples.size());
  shape.insert(shape.begin(), multiples.size() - shape.size(), 1);
  for (auto [extent, multiple] : llvm::zip(shape, multiples)) {
    inference.check(multiple > 1 ? extent.le(INT64_MAX / multiple)
                                 : multiple >= 0,
                    "cannot repeat an axis ", multiple, " times");
    extent = extent * multiple;
  }
  return inference.yield(shape, op.getX());
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

/// `shape` with `count` axes from `first` on replaced by `axes`.
static Dims replaceAxes(Dims shape, int64_t first, int64_t count,
                        ArrayRef<Dim> axes) {
  shape.insert(
      shape.erase(shape.begin() + first, shape.begin() + first + count),
      axes.begin(), axes.end());
  return shape;
}

static Dims inferGather(Inference &inference, Value x, Value indices,
                        int64_t axis) {
  Dims shape = inference.readTensor(x);
  axis = inference.readAxis(axis, std::ssize(shape));
  Dims picks = inference.readIndices(indices);
  if (inference.hasFailed())
    return {};
  checkConstantIndices(inference, indices, shape[axis]);
  return replaceAxes(shape, axis, 1, picks);
}

static Dims inferGatherNd(Inference &inference, Value x, Value indices) {
  Dims shape = inference.readTensor(x), lists = inference.readIndices(indices);
  int64_t numAxes = lists.empty() ? -1 : getShape(indices).back();
  if (numAxes < 0)
    inference.fail("expects indices whose last extent, the number of "
                   "coordinates, is static, but got ",
                   indices.getType());
  if (numAxes > std::ssize(shape))
    inference.fail("has ", numAxes, " coordinates for a tensor of rank ",
                   shape.size());
  if (inference.hasFailed())
    return {};
  checkConstantIndices(inference, indices, ArrayRef(shape).take_front(numAxes));
  return replaceAxes(shape, 0, numAxes, ArrayRef(lists).drop_back());
}

/// The shape function of an op that writes `updates`, which must have the shape
/// `expected`, into `x`.
static LogicalResult inferUpdate(Inference &inference, Value x, Value updates,
                                 const Dims &expected, Elements elements) {
  inference.checkTensors({x, updates}, elements);
  inference.checkShape("updates", updates, expected);
  return inference.yieldLike(x);
}

LogicalResult GatherOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(
      inferGather(inference, op.getX(), op.getIndices(), op.getAxis()),
      op.getX());
}

LogicalResult GatherNdOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(inferGatherNd(inference, op.getX(), op.getIndices()),
                         op.getX());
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

/// The shape of the entries of `op.getX()` that `op.getIndices()` picks.
static Dims inferPicked(Inference &inference, auto op) {
  inferGather(inference, op.getX(), op.getIndices(), op.getAxis());
  Dims x = inference.getDims(op.getX()),
       shape = inference.getDims(op.getIndices());
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(x));
  Dim fits = x.size() == shape.size();
  for (int64_t i = 0; !fits.is(0) && i < std::ssize(x); ++i)
    if (i != axis)
      fits = fits & shape[i].le(x[i]);
  inference.check(fits, "indices of shape ", shape, " do not fit shape ", x,
                  " off axis ", axis);
  return shape;
}

LogicalResult TakeAlongAxisOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(inferPicked(inference, op), op.getX());
}

LogicalResult AddAlongAxisOp::infer(Inference &inference, Adaptor op) {
  return inferUpdate(inference, op.getX(), op.getUpdates(),
                     inferPicked(inference, op), Elements::Number);
}

LogicalResult MaxAlongAxisOp::infer(Inference &inference, Adaptor op) {
  return inferUpdate(inference, op.getX(), op.getUpdates(),
                     inferPicked(inference, op), Elements::Ordered);
}

LogicalResult MinAlongAxisOp::infer(Inference &inference, Adaptor op) {
  return inferUpdate(inference, op.getX(), op.getUpdates(),
                     inferPicked(inference, op), Elements::Ordered);
}

LogicalResult InvertPermutationOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readIndices(op.getP());
  if (shape.size() != 1)
    return inference.error("expects a vector, but got ", op.getP().getType());
  checkConstantIndices(inference, op.getP(), shape);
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
