//===- Shapes.cpp - Ops that make, query or change a shape ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using kernel::Extents;

static LogicalResult convert(NestBuilder &b, tensor::EmptyOp op) {
  checkSizes(b, getAsOpFoldResult(op.getDynamicSizes()));
  return success();
}

static LogicalResult convert(NestBuilder &b, tensor::SplatOp op) {
  checkSizes(b, getAsOpFoldResult(op.getDynamicSizes()));
  return success();
}

static LogicalResult convert(NestBuilder &b, tensor::RankOp op) {
  return replace(b, b.index(op.getTensor().getType().getRank()).getValue());
}

static LogicalResult convert(NestBuilder &b, tensor::DimOp op) {
  int64_t rank = op.getSource().getType().getRank();
  std::optional<int64_t> axis = op.getConstantIndex();
  if (axis && *axis >= 0 && *axis < rank) {
    // The op is not erased here, since `getExtent` may have returned this very
    // op.
    Value extent = b.index(b.getExtent(op.getSource(), *axis)).getValue();
    if (extent != op.getResult())
      op.replaceAllUsesWith(extent);
    return success();
  }
  Index chosen = b.index(op.getIndex());
  b.check(buildIsInRange(b, chosen, b.index(rank)), "axis ", chosen,
          " is out of range for rank ", rank);
  Index result = b.index(0);
  for (auto [number, extent] : llvm::enumerate(b.getExtents(op.getSource())))
    result = b.index(extent).where(chosen.eq(number), result);
  return replace(b, result.getValue());
}

static LogicalResult convert(NestBuilder &b, tensor::CastOp op) {
  return replace(b, op.getSource());
}

static LogicalResult convert(NestBuilder &b, tensor::BitcastOp op) {
  Type element = op.getType().getElementType();
  auto buildElement = [&](ValueRange indices) -> Value {
    return arith::BitcastOp::create(b, element,
                                    b.read(op.getSource(), indices));
  };
  if (!element.isSignlessIntOrFloat() ||
      !getElementTypeOrSelf(op.getSource()).isSignlessIntOrFloat())
    return op.emitOpError(
        "can be compiled only for floats and signless integers");
  return replace(b, b.map(b.getExtents(op.getSource()), element, buildElement));
}

static Extents multiplyGroups(NestBuilder &b, const Extents &shape,
                              ArrayRef<ReassociationIndices> groups) {
  return llvm::map_to_vector(
      groups, [&](ReassociationIndicesRef group) -> OpFoldResult {
        return product(b, ArrayRef(shape).slice(group.front(), group.size()));
      });
}

static LogicalResult convert(NestBuilder &b, tensor::CollapseShapeOp op) {
  Extents shape = multiplyGroups(b, b.getExtents(op.getSrc()),
                                 op.getReassociationIndices());
  return replaceUnlessPortable(b, b.reshape(op.getSrc(), shape));
}

/// Replaces the op by a reshape, after a check that the element counts agree.
/// If they are known to differ, that check always fails, and an empty tensor is
/// used so that an invalid reshape is never folded.
static LogicalResult replaceByReshape(NestBuilder &b, Value source,
                                      const Extents &shape) {
  auto from = product(b, b.getExtents(source)).getConstant();
  auto to = product(b, shape).getConstant();
  if (from && to && from != to)
    return replace(b, b.empty(shape, getElementTypeOrSelf(source)));
  return replace(b, b.reshape(source, shape));
}

static LogicalResult convert(NestBuilder &b, tensor::ExpandShapeOp op) {
  Extents shape = checkSizes(b, op.getMixedOutputShape());
  checkExtents(b, "the source", op.getSrc(),
               multiplyGroups(b, shape, op.getReassociationIndices()));
  return replaceByReshape(b, op.getSrc(), shape);
}

static LogicalResult convert(NestBuilder &b, tensor::ReshapeOp op) {
  Extents sizes;
  for (int64_t axis : llvm::seq(op.getResultType().getRank())) {
    Value size = b.read(op.getShape(), b.index(axis).getValue());
    sizes.push_back(
        getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(), size));
  }
  Extents shape = checkSizes(b, sizes);
  Index from = product(b, b.getExtents(op.getSource()));
  Index to = product(b, shape);
  b.check(from.eq(to), "cannot reshape ", from, " elements into a shape of ",
          to);
  return replaceByReshape(b, op.getSource(), shape);
}

/// The shape of `packed` before it was tiled: the number of tiles along each
/// axis, or the extent of an axis that has none.
template <typename Op>
static SmallVector<OpFoldResult> getOuterPart(Op op,
                                              ArrayRef<OpFoldResult> packed) {
  auto outer = llvm::to_vector(packed.drop_back(op.getInnerDimsPos().size()));
  if (!op.getOuterDimsPerm().empty())
    applyPermutationToVector(outer,
                             invertPermutationVector(op.getOuterDimsPerm()));
  return outer;
}

/// Checks that the tiles of `packed` cover `plain`, with no room to spare if
/// `exact`.
template <typename Op>
static void checkTiles(NestBuilder &b, Op op, Value plain, Value packed,
                       bool exact) {
  Extents packedShape = b.getExtents(packed);
  Extents covered = getOuterPart(op, packedShape);
  for (auto [number, axis, tile] :
       llvm::enumerate(op.getInnerDimsPos(), op.getMixedTiles())) {
    unsigned inner = covered.size() + number;
    checkExtent(b, "the packed tensor", inner, packedShape[inner], tile);
    covered[axis] = b.index(covered[axis]) * tile;
  }
  for (auto [axis, extent] : llvm::enumerate(b.getExtents(plain))) {
    if (exact || !llvm::is_contained(op.getInnerDimsPos(), axis))
      checkExtent(b, "the plain tensor", axis, extent, covered[axis]);
    else
      b.check(b.index(extent).le(covered[axis]),
              "shape mismatch: tiles of total size ", covered[axis],
              " do not cover ", extent);
  }
}

static LogicalResult convert(NestBuilder &b, linalg::PackOp op) {
  Value source = op.getSource();
  Value padding = op.getPaddingValue();
  checkTiles(b, op, source, op.getDest(), /*exact=*/!padding);
  auto buildElement = [&](ValueRange indices) -> Value {
    Extents point = getAsOpFoldResult(indices);
    Extents place = getOuterPart(op, point);
    for (auto [number, axis, tile] :
         llvm::enumerate(op.getInnerDimsPos(), op.getMixedTiles()))
      place[axis] = b.index(place[axis]) * tile + point[place.size() + number];
    if (!padding)
      return b.read(source, b.materialize(place));
    return readOr(b, source, b.materialize(place), [&] { return padding; });
  };
  return replace(b, b.map(b.getExtents(op.getDest()),
                          getElementTypeOrSelf(source), buildElement));
}

static LogicalResult convert(NestBuilder &b, linalg::UnPackOp op) {
  checkTiles(b, op, op.getDest(), op.getSource(), /*exact=*/false);
  auto buildElement = [&](ValueRange indices) {
    Extents outer = getAsOpFoldResult(indices);
    Extents inner;
    for (auto [axis, tile] :
         llvm::zip_equal(op.getInnerDimsPos(), op.getMixedTiles())) {
      inner.push_back(b.index(outer[axis]) % tile);
      outer[axis] = b.index(outer[axis]) / tile;
    }
    if (!op.getOuterDimsPerm().empty())
      applyPermutationToVector(outer, op.getOuterDimsPerm());
    outer.append(inner);
    return b.read(op.getSource(), b.materialize(outer));
  };
  return replace(b, b.map(b.getExtents(op.getDest()),
                          getElementTypeOrSelf(op.getSource()), buildElement));
}

std::optional<LogicalResult> upstream::convertShapeOp(NestBuilder &b) {
  return TypeSwitch<Operation *, std::optional<LogicalResult>>(b.getOp())
      .Case<tensor::EmptyOp, tensor::SplatOp, tensor::RankOp, tensor::DimOp,
            tensor::CastOp, tensor::BitcastOp, tensor::CollapseShapeOp,
            tensor::ExpandShapeOp, tensor::ReshapeOp, linalg::PackOp,
            linalg::UnPackOp>([&](auto op) { return convert(b, op); })
      .Default(std::nullopt);
}
