//===- TensorOps.cpp - Batching the tensor dialect ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static LogicalResult batchTensorOp(tensor::DimOp op, Batcher &batcher) {
  if (batcher.isBatched(op.getIndex()))
    return failure();
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Index axis(b, batcher.get(op.getIndex()).getValue());
  Value source = op.getSource();
  return batcher.setShared(
      op, isSparse(source) ? tensor::DimOp::create(
                                 b, batcher.getPattern(source), axis.getValue())
                           : b.createOrFold<tensor::DimOp>(
                                 batcher.get(source), (axis + 1).getValue()));
}

static LogicalResult batchTensorOp(tensor::RankOp op, Batcher &batcher) {
  return batcher.setShared(
      op, Index(batcher.getBuilder(), getRank(op.getTensor())).getValue());
}

static LogicalResult batchTensorOp(tensor::CastOp op, Batcher &batcher) {
  if (!getBatchedType(op.getType(), 1) || isSparse(op.getSource()))
    return failure();
  return batcher.set(op, batcher.get(op.getSource()));
}

static SmallVector<ReassociationIndices>
shiftGroups(SmallVector<ReassociationIndices> groups) {
  for (ReassociationIndices &group : groups)
    for (int64_t &axis : group)
      ++axis;
  groups.insert(groups.begin(), {0});
  return groups;
}

/// The groups of a reshape between a tensor of `rank` and one with `groups` of
/// its axes.
static SmallVector<ReassociationIndices>
batchGroups(SmallVector<ReassociationIndices> groups, int64_t rank) {
  return groups.empty() ? SmallVector<ReassociationIndices>{llvm::to_vector<2>(
                              llvm::seq(rank + 1))}
                        : shiftGroups(groups);
}

static LogicalResult batchTensorOp(tensor::CollapseShapeOp op,
                                   Batcher &batcher) {
  if (isSparse(op.getSrc()))
    return failure();
  Val x = batcher.get(op.getSrc());
  return batcher.set(op, x.create<tensor::CollapseShapeOp>(
                             x, batchGroups(op.getReassociationIndices(),
                                            getRank(op.getSrc()))));
}

static LogicalResult batchTensorOp(tensor::ExpandShapeOp op, Batcher &batcher) {
  if (isSparse(op.getSrc()) || !batcher.areShared(op.getOutputShape()))
    return failure();
  Val x = batcher.get(op.getSrc());
  return batcher.set(
      op, x.create<tensor::ExpandShapeOp>(
              batcher.getType(op.getType()), x,
              batchGroups(op.getReassociationIndices(), getRank(op)),
              batcher.withSize(batcher.getShared(op.getMixedOutputShape()))));
}

/// Whether our ops take the elements of the dense `x`, perhaps after
/// `toIntegers`.
static bool hasPlainElements(Value x) {
  Type element = getElementTypeOrSelf(x);
  return getBatchedType(x.getType(), 1) &&
         (element.isIndex() || isElementType(element));
}

/// Sets `result` to `x`, which has been through `toIntegers`.
static LogicalResult setRestored(Value result, Val x, Batcher &batcher) {
  return batcher.set(result, fromIntegers(x, result.getType()));
}

static LogicalResult batchTensorOp(tensor::ReshapeOp op, Batcher &batcher) {
  if (!hasPlainElements(op) || !hasPlainElements(op.getSource()) ||
      batcher.isBatched(op.getShape()))
    return failure();
  return setRestored(
      op,
      reshape(toIntegers(batcher.get(op.getSource())),
              batcher.withSize(batcher.readShape(op.getShape()))),
      batcher);
}

//===----------------------------------------------------------------------===//
// New tensors
//===----------------------------------------------------------------------===//

/// The batched scalar `x` in each element of a tensor of `extents`.
static Val spreadScalar(Value x, ArrayRef<OpFoldResult> extents,
                        Batcher &batcher) {
  Val own = toIntegers(batcher.get(x));
  while (batcher.isBatched(x) && own.getRank() <= std::ssize(extents))
    own = expandDims(own, 1);
  return broadcastTo(own, batcher.withSize(extents));
}

static LogicalResult batchTensorOp(tensor::SplatOp op, Batcher &batcher) {
  if (!hasPlainElements(op) || !batcher.areShared(op.getDynamicSizes()))
    return failure();
  Sizes extents = batcher.getShared(getMixedValues(
      op.getType().getShape(), op.getDynamicSizes(), op.getContext()));
  return setRestored(op, spreadScalar(op.getInput(), extents, batcher),
                     batcher);
}

static LogicalResult batchTensorOp(tensor::FromElementsOp op,
                                   Batcher &batcher) {
  if (!hasPlainElements(op))
    return failure();
  Val columns = stack(llvm::map_to_vector(op.getElements(), [&](Value x) {
    return toIntegers(batcher.getBatched(x));
  }));
  return setRestored(
      op,
      reshape(columns, batcher.withSize(getAsIndexOpFoldResult(
                           op.getContext(), op.getType().getShape()))),
      batcher);
}

static LogicalResult batchTensorOp(tensor::ConcatOp op, Batcher &batcher) {
  if (isSparse(op) ||
      llvm::any_of(op.getInputs(), [](Value x) { return isSparse(x); }))
    return failure();
  auto inputs = llvm::map_to_vector(
      op.getInputs(), [&](Value x) -> Value { return batcher.getBatched(x); });
  return batcher.set(op, tensor::ConcatOp::create(batcher.getBuilder(),
                                                  op.getDim() + 1, inputs));
}

/// Any other pad is batched as its decomposition.
static LogicalResult batchTensorOp(tensor::PadOp op, Batcher &batcher) {
  Value padding = op.getConstantPaddingValue();
  if (!padding || isSparse(op.getSource()) ||
      !batcher.areShared(op->getOperands().drop_front()))
    return failure();
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Sizes low = batcher.getShared(op.getMixedLowPad()),
        high = batcher.getShared(op.getMixedHighPad());
  low.insert(low.begin(), b.getIndexAttr(0));
  high.insert(high.begin(), b.getIndexAttr(0));
  auto pad = [&](Val x, Value value) {
    return x.create<tensor::PadOp>(Type(), x, low, high, value);
  };
  Val x = batcher.getBatched(op.getSource());
  if (op.getRegion().isAncestor(padding.getParentRegion()))
    return batcher.set(op,
                       pad(x, b.clone(*padding.getDefiningOp())->getResult(0)));
  if (!batcher.isBatched(padding))
    return batcher.set(op, pad(x, batcher.get(padding)));
  if (!isElementType(x.getElementType()))
    return failure();
  Val yes = x.create<arith::ConstantIntOp>(1, 1);
  Val inside = pad(broadcastTo(yes, extentsOf(x)), yes.constant(0));
  return batcher.set(
      op, select(inside, pad(x, castTo(b, x.constant(0), x.getElementType())),
                 batcher.getAligned(padding, getRank(op))));
}

//===----------------------------------------------------------------------===//
// Elements and slices
//===----------------------------------------------------------------------===//

namespace {
/// The slice of a tensor that an op reads or writes. An element is a slice too.
class Window {
public:
  Window(Value whole, Value part, Sizes offsets, Sizes sizes, Sizes strides,
         Batcher &batcher)
      : whole(whole), part(part), offsets(std::move(offsets)),
        sizes(std::move(sizes)), strides(std::move(strides)), batcher(batcher),
        b(batcher.getBuilder()) {}

  /// `part` is the op's result.
  LogicalResult read();
  LogicalResult write(Value result);

private:
  bool isShared(ArrayRef<OpFoldResult> indices) const {
    return llvm::none_of(indices, [&](OpFoldResult x) {
      return isa<Value>(x) && batcher.isBatched(cast<Value>(x));
    });
  }
  bool isSupported() const {
    return !isSparse(whole) && !isSparse(part) && isShared(sizes) &&
           isShared(strides) && (isShared(offsets) || hasPlainElements(whole));
  }
  /// The shared `indices` after `first`, which is for the batch axis.
  Sizes after(int64_t first, ArrayRef<OpFoldResult> indices) const {
    Sizes all = batcher.getShared(indices);
    all.insert(all.begin(), b.getIndexAttr(first));
    return all;
  }
  Val buildCoordinates(bool hasMembers);

  Value whole, part;
  Sizes offsets, sizes, strides;
  Batcher &batcher;
  ImplicitLocOpBuilder &b;
};
} // namespace

/// The coordinates of each element of each member's slice, along a last axis.
Val Window::buildCoordinates(bool hasMembers) {
  Sizes extents = batcher.getShared(sizes), steps = batcher.getShared(strides);
  Val shape = makeShape(b, batcher.withSize(extents));
  SmallVector<Val> coordinates(hasMembers, iota(shape, 0));
  for (auto [axis, offset, step] : llvm::enumerate(offsets, steps)) {
    Val first = isa<Value>(offset)
                    ? spreadScalar(cast<Value>(offset), extents, batcher)
                    : toInteger(b, offset);
    coordinates.push_back(first + iota(shape, static_cast<int64_t>(axis) + 1) *
                                      toInteger(b, step));
    // Our ops would count a negative index from the end.
    assertAll(coordinates.back() >= 0, "an index into a tensor is negative");
  }
  return stack(coordinates);
}

LogicalResult Window::read() {
  if (!isSupported())
    return failure();
  Val x = batcher.get(whole);
  auto type = cast<RankedTensorType>(batcher.getType(part.getType()));
  if (isShared(offsets) && !batcher.getSize().is(0))
    return batcher.set(part, x.create<tensor::ExtractSliceOp>(
                                 type, x, after(0, offsets),
                                 batcher.withSize(batcher.getShared(sizes)),
                                 after(1, strides)));
  // The result keeps those axes of the slice that have no static extent of 1.
  Sizes extents;
  auto *size = sizes.begin();
  for (int64_t extent : type.getShape().drop_front()) {
    size = std::find_if(size, sizes.end(), [&](OpFoldResult own) {
      return extent == 1 || !isa<Attribute>(own) || !isOneInteger(own);
    });
    extents.push_back(extent == 1 ? b.getIndexAttr(1)
                                  : batcher.getShared(*size++).front());
  }
  x = toIntegers(x);
  return setRestored(part,
                     reshape(x.create<GatherNdOp>(
                                 x, buildCoordinates(batcher.isBatched(whole))),
                             batcher.withSize(extents)),
                     batcher);
}

LogicalResult Window::write(Value result) {
  if (!isSupported())
    return failure();
  Val x = batcher.getBatched(whole), updates = batcher.getBatched(part);
  Sizes extents = batcher.withSize(batcher.getShared(sizes));
  if (batcher.getSize().is(0))
    return batcher.set(result, x);
  if (isShared(offsets))
    return batcher.set(
        result, x.create<tensor::InsertSliceOp>(updates, x, after(0, offsets),
                                                extents, after(1, strides)));
  x = toIntegers(x);
  Val coordinates = buildCoordinates(/*hasMembers=*/true);
  return setRestored(result,
                     x.create<ScatterNdOp>(
                         x, coordinates, reshape(toIntegers(updates), extents)),
                     batcher);
}

static Window getElement(Value whole, Value part, ValueRange indices,
                         Batcher &batcher) {
  Sizes ones(indices.size(), batcher.getBuilder().getIndexAttr(1));
  return {whole, part, Sizes(indices.begin(), indices.end()),
          ones,  ones, batcher};
}

static Window getSlice(Value whole, Value part,
                       OffsetSizeAndStrideOpInterface op, Batcher &batcher) {
  return {whole,
          part,
          op.getMixedOffsets(),
          op.getMixedSizes(),
          op.getMixedStrides(),
          batcher};
}

static LogicalResult batchTensorOp(tensor::ExtractOp op, Batcher &batcher) {
  return getElement(op.getTensor(), op, op.getIndices(), batcher).read();
}

static LogicalResult batchTensorOp(tensor::InsertOp op, Batcher &batcher) {
  return getElement(op.getDest(), op.getScalar(), op.getIndices(), batcher)
      .write(op);
}

static LogicalResult batchTensorOp(tensor::ExtractSliceOp op,
                                   Batcher &batcher) {
  return getSlice(op.getSource(), op, op, batcher).read();
}

static LogicalResult batchTensorOp(tensor::InsertSliceOp op, Batcher &batcher) {
  return getSlice(op.getDest(), op.getSource(), op, batcher).write(op);
}

template <typename... Ops>
static void attachAll(MLIRContext &context) {
  (attachBatching<Ops>(
       context,
       [](Ops op, Batcher &batcher) { return batchTensorOp(op, batcher); }),
   ...);
}

void batching::attachTensorRules(MLIRContext &context) {
  attachAll<tensor::CastOp, tensor::CollapseShapeOp, tensor::ConcatOp,
            tensor::DimOp, tensor::ExpandShapeOp, tensor::ExtractOp,
            tensor::ExtractSliceOp, tensor::FromElementsOp, tensor::InsertOp,
            tensor::InsertSliceOp, tensor::PadOp, tensor::RankOp,
            tensor::ReshapeOp, tensor::SplatOp>(context);
}
