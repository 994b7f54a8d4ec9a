//===- Indexing.cpp - Ops that read or write parts of a tensor ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "autodiff/Analysis/Dependences.h"
#include "autodiff/Support/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;
using kernel::Extents;

/// Maps the indices of an element to its indices in a larger tensor.
using Placement = function_ref<SmallVector<Value>(ValueRange indices)>;

/// `dest` after each element of `source` is stored at its place.
static Value storeAll(NestBuilder &b, Value source, Value dest, Placement place,
                      AtomicRMWKind kind = AtomicRMWKind::assign) {
  return b.update(dest, b.getExtents(source),
                  [&](ValueRange indices, Value to) {
                    SmallVector<Value> target = place(indices);
                    b.store(kind, b.read(source, indices), to, target);
                  });
}

/// The tensor of `shape` that reads each element from its place in `source`.
static Value readAll(NestBuilder &b, Value source, const Extents &shape,
                     Placement place) {
  return b.map(shape, getElementTypeOrSelf(source), [&](ValueRange indices) {
    return b.read(source, place(indices));
  });
}

static void checkIndices(NestBuilder &b, Value tensor, ValueRange indices) {
  for (auto [axis, index] : llvm::enumerate(indices))
    checkIndex(b, index, axis, b.getExtent(tensor, axis));
}

static LogicalResult convert(NestBuilder &b, tensor::InsertOp op) {
  checkIndices(b, op.getDest(), op.getIndices());
  return success();
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// Checks that the slice lies in `whole`, and returns the shape of its
/// elements.
template <typename SliceOp>
static Extents checkSlice(NestBuilder &b, SliceOp op, Value whole) {
  Extents sizes = checkSizes(b, op.getMixedSizes());
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Extents shape;
  for (auto [axis, offset, size, stride, extent] :
       llvm::enumerate(op.getMixedOffsets(), sizes, op.getMixedStrides(),
                       b.getExtents(whole))) {
    if (!dropped.test(axis))
      shape.push_back(size);
    if (isZeroInteger(offset) && isOneInteger(stride) && size == extent)
      continue;
    Index last = (b.index(size) - 1) * stride + offset;
    Value fits =
        buildIsInRange(b, b.materialize({offset, last}), {extent, extent});
    b.check(b.createOrFold<arith::OrIOp>(fits, b.index(size).eq(0)),
            "slice from ", offset, " to ", last, " is out of range for axis ",
            axis, " of size ", extent);
  }
  return shape;
}

template <typename SliceOp>
static SmallVector<Value> placeInSlice(NestBuilder &b, SliceOp op,
                                       ValueRange indices) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Extents place = op.getMixedOffsets();
  auto index = indices.begin();
  for (auto [axis, stride] : llvm::enumerate(op.getMixedStrides()))
    if (!dropped.test(axis))
      place[axis] = b.index(*index++) * stride + place[axis];
  return b.materialize(place);
}

/// If `op` completes `t[slice] = t[slice] + x`, returns the operand of the
/// addition that is `t[slice]`. Returns null otherwise.
static OpOperand *matchSliceUpdate(tensor::InsertSliceOp op) {
  Operation *sum = op.getSource().getDefiningOp();
  auto named = dyn_cast_or_null<linalg::AddOp>(sum);
  if (!isa_and_nonnull<arith::AddFOp>(sum) &&
      !(named && isa<FloatType, ComplexType>(op.getType().getElementType())))
    return nullptr;
  if (!sum->hasOneUse() || sum->getBlock() != op->getBlock() ||
      sum->getOperand(0).getType() != sum->getOperand(1).getType())
    return nullptr;
  for (OpOperand &use : sum->getOpOperands().take_front(2)) {
    auto slice = use.get().getDefiningOp<tensor::ExtractSliceOp>();
    if (slice && slice.getSource() == op.getDest() && slice->hasOneUse() &&
        slice.getType() == op.getSourceType() &&
        slice.isSameAs(op, isEqualConstantIntOrValue))
      return &use;
  }
  return nullptr;
}

bool upstream::isPartOfSliceUpdate(Operation *op) {
  Operation *sum = op;
  if (isa<tensor::ExtractSliceOp>(op) && op->hasOneUse())
    sum = *op->user_begin();
  if (!sum->hasOneUse())
    return false;
  auto insert = dyn_cast<tensor::InsertSliceOp>(*sum->user_begin());
  OpOperand *use = insert ? matchSliceUpdate(insert) : nullptr;
  return use && (use->getOwner() == op || use->get().getDefiningOp() == op);
}

/// Other back ends support slices whose strides are positive constants.
static LogicalResult replaceSlice(NestBuilder &b, Value result) {
  auto op = cast<OffsetSizeAndStrideOpInterface>(b.getOp());
  bool isPlain = llvm::all_of(op.getStaticStrides(),
                              [](int64_t stride) { return stride > 0; });
  return isPlain ? replaceUnlessPortable(b, result) : replace(b, result);
}

static LogicalResult convert(NestBuilder &b, tensor::ExtractSliceOp op) {
  return replaceSlice(b, readAll(b, op.getSource(),
                                 checkSlice(b, op, op.getSource()),
                                 [&](ValueRange indices) {
                                   return placeInSlice(b, op, indices);
                                 }));
}

/// What the slice update `op` adds.
static Value getTerm(tensor::InsertSliceOp op) {
  OpOperand *old = matchSliceUpdate(op);
  return old->getOwner()->getOperand(1 - old->getOperandNumber());
}

/// The slice update just before `op`, if `op` is one too and its slice is the
/// same but for a short shift. The gradient of a stencil is a chain of these.
static tensor::InsertSliceOp getPreviousTap(tensor::InsertSliceOp op) {
  constexpr int64_t kLongestShift = 8;
  auto previous = op.getDest().getDefiningOp<tensor::InsertSliceOp>();
  if (!previous || previous->getBlock() != op->getBlock() ||
      !previous.getResult().hasNUses(2) || !matchSliceUpdate(op) ||
      !matchSliceUpdate(previous) ||
      op.getDroppedDims() != previous.getDroppedDims())
    return nullptr;
  for (auto [axis, a, b] : llvm::enumerate(getSpans(op), getSpans(previous))) {
    LinearForm own(a.offset), other(b.offset);
    int64_t shift = std::exchange(other.constant, own.constant) - own.constant;
    // Unless the slices mostly overlap, there are only borders.
    int64_t size = getConstantIntValue(a.size).value_or(INT64_MAX);
    if (own != other || std::abs(shift) > std::min(kLongestShift, size / 4) ||
        !isEqualConstantIntOrValue(a.size, b.size) || !isOneInteger(a.stride) ||
        !isOneInteger(b.stride))
      return nullptr;
  }
  return previous;
}

/// Converts a chain of such updates to one pass, in which each element gathers
/// its terms. Only the elements at the borders test which terms they have.
static LogicalResult convertTaps(NestBuilder &b,
                                 ArrayRef<tensor::InsertSliceOp> taps) {
  tensor::InsertSliceOp first = taps.front();
  Value whole = first.getDest();
  // Positions count from `origin`, the first element that any tap adds to.
  Extents origin = first.getMixedOffsets(), sizes = first.getMixedSizes();
  SmallVector<int64_t> reaches;
  SmallVector<SmallVector<int64_t>> shifts(taps.size());
  for (auto [axis, offset] : llvm::enumerate(origin)) {
    auto offsets =
        llvm::map_to_vector(taps, [&, at = axis](tensor::InsertSliceOp tap) {
          return LinearForm(tap.getMixedOffsets()[at]).constant;
        });
    int64_t least = *llvm::min_element(offsets);
    reaches.push_back(*llvm::max_element(offsets) - least);
    for (auto [shift, own] : llvm::zip_equal(shifts, offsets))
      shift.push_back(own - least);
    offset = b.index(offset) + (least - offsets.front());
  }
  for (tensor::InsertSliceOp tap : taps)
    checkExtents(b, "the source", getTerm(tap), checkSlice(b, tap, whole));

  llvm::SmallBitVector dropped = first.getDroppedDims();
  // `limit` is the axis, if any, along which only the first `sizes` count.
  auto addTerms = [&](const Extents &begins, const Extents &box, bool isInner,
                      std::optional<size_t> limit) {
    whole = b.update(whole, box, [&](ValueRange point, Value dest) {
      Value sum;
      for (auto [tap, shift] : llvm::zip_equal(taps, shifts)) {
        Extents place;
        for (auto [axis, index] : llvm::enumerate(point))
          if (!dropped.test(axis))
            place.push_back(b.index(index) +
                            (b.index(begins[axis]) - shift[axis]));
        Value term =
            isInner ? Value(b.read(getTerm(tap), b.materialize(place)))
                    : readOr(b, getTerm(tap), b.materialize(place), [&] {
                        return buildScalarZero(b, b.getLoc(),
                                               getElementTypeOrSelf(whole));
                      });
        sum = sum ? buildCombine(b, b.getLoc(), AtomicRMWKind::addf, sum, term)
                  : term;
      }
      if (limit)
        sum = b.createOrFold<arith::SelectOp>(
            b.index(point[*limit]).lt(sizes[*limit]), sum,
            buildScalarZero(b, b.getLoc(), sum.getType()));
      Extents place;
      for (auto [index, begin, offset] : llvm::zip_equal(point, begins, origin))
        place.push_back(b.index(index) + (b.index(begin) + offset));
      b.store(AtomicRMWKind::addf, sum, dest, b.materialize(place));
    });
  };
  // Each round takes the two borders of one axis off the box that is left. They
  // overlap if the slices are shorter than the reach.
  Value isEmpty = product(b, sizes).eq(0);
  Extents begins(sizes.size(), b.index(0)), box;
  for (auto [size, reach] : llvm::zip_equal(sizes, reaches))
    box.push_back(b.index(size) + reach);
  for (auto [axis, reach] : llvm::enumerate(reaches)) {
    if (reach == 0)
      continue;
    box[axis] = b.index(reach);
    // A border keeps its static width if another axis can empty it.
    Extents border = box;
    OpFoldResult &other = axis == 0 ? border.back() : border.front();
    other = b.index(0).where(isEmpty, other);
    addTerms(begins, border, /*isInner=*/false, axis);
    begins[axis] = sizes[axis];
    addTerms(begins, border, /*isInner=*/false, std::nullopt);
    begins[axis] = b.index(reach);
    box[axis] = (b.index(sizes[axis]) - reach).max(0);
  }
  addTerms(begins, box, /*isInner=*/true, std::nullopt);
  return replace(b, whole);
}

static LogicalResult convert(NestBuilder &b, tensor::InsertSliceOp op) {
  OpOperand *update = matchSliceUpdate(op);
  Value source = update ? getTerm(op) : op.getSource();
  if (update && !b.state.isPortable) {
    // The last update of a chain converts all of it.
    if (llvm::any_of(op->getUsers(), [&](Operation *user) {
          auto next = dyn_cast<tensor::InsertSliceOp>(user);
          return next && getPreviousTap(next) == op;
        }))
      return success();
    SmallVector<tensor::InsertSliceOp> taps = {op};
    while (tensor::InsertSliceOp previous = getPreviousTap(taps.back()))
      taps.push_back(previous);
    std::reverse(taps.begin(), taps.end());
    if (taps.size() > 1)
      return convertTaps(b, taps);
  }
  checkExtents(b, "the source", source, checkSlice(b, op, op.getDest()));
  for (auto [size, stride] :
       llvm::zip_equal(op.getMixedSizes(), op.getMixedStrides()))
    if (getConstantIntValue(stride).value_or(0) == 0)
      b.check(b.createOrFold<arith::OrIOp>(b.index(stride).ne(0),
                                           b.index(size).le(1)),
              "a stride of 0 puts ", size, " elements in one place");
  Value result = storeAll(
      b, source, op.getDest(),
      [&](ValueRange indices) { return placeInSlice(b, op, indices); },
      update ? AtomicRMWKind::addf : AtomicRMWKind::assign);
  return update ? replace(b, result) : replaceSlice(b, result);
}

//===----------------------------------------------------------------------===//
// Ops that build a tensor from pieces
//===----------------------------------------------------------------------===//

/// `dest` with `source` stored at `offsets`.
static Value storeAt(NestBuilder &b, Value source, Value dest,
                     ArrayRef<OpFoldResult> offsets) {
  return storeAll(b, source, dest, [&](ValueRange indices) {
    Extents place;
    for (auto [index, offset] : llvm::zip_equal(indices, offsets))
      place.push_back(b.index(index) + offset);
    return b.materialize(place);
  });
}

/// Clones the body of a `generate` or a `pad`, and returns its element. The new
/// ops are added to `cloned`, to be converted once the element has its user.
static Value cloneBody(NestBuilder &b, Block &body, ValueRange indices,
                       SmallVectorImpl<Operation *> &cloned) {
  IRMapping mapping;
  mapping.map(body.getArguments(), indices);
  for (Operation &op : body.without_terminator())
    cloned.push_back(b.clone(op, mapping));
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

static LogicalResult convert(NestBuilder &b, tensor::GenerateOp op) {
  RankedTensorType type = op.getType();
  Extents shape =
      checkSizes(b, getMixedValues(type.getShape(), op.getDynamicExtents(), b));
  SmallVector<Operation *> cloned;
  Value result = b.map(shape, type.getElementType(), [&](ValueRange indices) {
    return cloneBody(b, op.getBody().front(), indices, cloned);
  });
  if (failed(convertOps(cloned, b.state, OutOfRange::Fails)))
    return failure();
  return replace(b, result);
}

static LogicalResult convert(NestBuilder &b, tensor::PadOp op) {
  Value source = op.getSource();
  Extents lows = op.getMixedLowPad();
  Extents sizes;
  bool onlyGrows = true;
  for (auto [low, extent, high] :
       llvm::zip_equal(lows, b.getExtents(source), op.getMixedHighPad())) {
    sizes.push_back(b.index(extent) + low + high);
    onlyGrows &= isTrue(buildIsNonNegative(b, low)) &&
                 isTrue(buildIsNonNegative(b, high));
  }
  Extents shape = onlyGrows ? sizes : checkSizes(b, sizes);

  Block &body = op.getRegion().front();
  Value padding = body.getTerminator()->getOperand(0);
  if (onlyGrows && body.without_terminator().empty() &&
      padding.getParentBlock() != &body)
    return replaceUnlessPortable(
        b, storeAt(b, source, b.splat(shape, padding), lows));

  SmallVector<Operation *> cloned;
  auto buildElement = [&](ValueRange indices) {
    Extents place;
    for (auto [index, low] : llvm::zip_equal(indices, lows))
      place.push_back(b.index(index) - low);
    return readOr(b, source, b.materialize(place),
                  [&] { return cloneBody(b, body, indices, cloned); });
  };
  Value result = b.map(shape, padding.getType(), buildElement);
  if (failed(convertOps(cloned, b.state, OutOfRange::Fails)))
    return failure();
  return replace(b, result);
}

static LogicalResult convert(NestBuilder &b, tensor::ConcatOp op) {
  unsigned axis = op.getDim();
  Extents shape = b.getExtents(op.getInputs().front());
  Index total = b.index(0);
  for (auto [number, input] : llvm::enumerate(op.getInputs())) {
    shape[axis] = b.getExtent(input, axis);
    checkExtents(b, "operand " + Twine(number), input, shape);
    total = total + shape[axis];
  }
  shape = b.getExtents(op.getInputs().front());
  shape[axis] = total;
  return replace(b, b.concatenate(op.getInputs(), axis, shape));
}

//===----------------------------------------------------------------------===//
// Gather and scatter
//===----------------------------------------------------------------------===//

/// The shape of the slices of `whole` that `coordinates` picks along `axes`.
/// A type of `rank` keeps those axes with extent 1, or drops them all.
static Extents getGatheredShape(NestBuilder &b, Value whole, Value coordinates,
                                ArrayRef<int64_t> axes, int64_t rank) {
  Extents shape = b.getExtents(coordinates);
  checkExtent(b, "the indices", shape.size() - 1, shape.back(),
              b.index(std::ssize(axes)));
  shape.pop_back();
  Extents wholeShape = b.getExtents(whole);
  bool keepsAxes = rank == std::ssize(shape) + std::ssize(wholeShape);
  for (auto [axis, extent] : llvm::enumerate(wholeShape)) {
    if (!llvm::is_contained(axes, axis))
      shape.push_back(extent);
    else if (keepsAxes)
      shape.push_back(b.index(1));
  }
  return shape;
}

/// The checked place in `whole` of the gathered element at `indices`.
static SmallVector<Value> placeGathered(NestBuilder &b, Value whole,
                                        Value coordinates,
                                        ArrayRef<int64_t> axes,
                                        ValueRange indices) {
  SmallVector<Value> place =
      buildGatheredPlace(b, whole, coordinates, axes, indices);
  for (int64_t axis : axes)
    checkIndex(b, place[axis], axis, b.getExtent(whole, axis));
  return place;
}

static LogicalResult convert(NestBuilder &b, tensor::GatherOp op) {
  Extents shape = getGatheredShape(b, op.getSource(), op.getIndices(),
                                   op.getGatherDims(), op.getType().getRank());
  return replace(b, readAll(b, op.getSource(), shape, [&](ValueRange indices) {
                   return placeGathered(b, op.getSource(), op.getIndices(),
                                        op.getGatherDims(), indices);
                 }));
}

static LogicalResult convert(NestBuilder &b, tensor::ScatterOp op) {
  checkExtents(b, "the source", op.getSource(),
               getGatheredShape(b, op.getDest(), op.getIndices(),
                                op.getScatterDims(),
                                op.getSourceType().getRank()));
  return replace(
      b, storeAll(b, op.getSource(), op.getDest(), [&](ValueRange indices) {
        return placeGathered(b, op.getDest(), op.getIndices(),
                             op.getScatterDims(), indices);
      }));
}

std::optional<LogicalResult>
upstream::convertIndexingOp(NestBuilder &b, OutOfRange outOfRange) {
  return TypeSwitch<Operation *, std::optional<LogicalResult>>(b.getOp())
      .Case([&](tensor::ExtractOp op) {
        if (outOfRange == OutOfRange::ReadsZero)
          guardExtract(op, b.getExtents(op.getTensor()));
        else
          checkIndices(b, op.getTensor(), op.getIndices());
        return success();
      })
      .Case([&](tensor::ParallelInsertSliceOp op) {
        b.setInsertionPoint(op->getParentOp());
        checkExtents(b, "the source", op.getSource(),
                     checkSlice(b, op, op.getDest()));
        return success();
      })
      .Case<tensor::InsertOp, tensor::ExtractSliceOp, tensor::InsertSliceOp,
            tensor::GenerateOp, tensor::PadOp, tensor::ConcatOp,
            tensor::GatherOp, tensor::ScatterOp>(
          [&](auto op) { return convert(b, op); })
      .Default(std::nullopt);
}
