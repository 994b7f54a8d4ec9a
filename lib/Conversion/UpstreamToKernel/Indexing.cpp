//===- Indexing.cpp - Ops that read or write parts of a tensor ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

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

static LogicalResult convert(NestBuilder &b, tensor::InsertSliceOp op) {
  Value source = op.getSource();
  OpOperand *update = matchSliceUpdate(op);
  if (update)
    source = update->getOwner()->getOperand(1 - update->getOperandNumber());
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
