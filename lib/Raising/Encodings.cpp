//===- Encodings.cpp - Block and all-dense encodings ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tensor without a sparse level becomes a dense one. A tensor with dense
// blocks, such as a BSR matrix, becomes one without blocks that stores the same
// elements, zeros included.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using sparse_tensor::SparseTensorType;

/// The extents of a block of `type`, or none if it has no dense blocks.
static SmallVector<int64_t> getBlockShape(Type type) {
  auto encoding = sparse_tensor::getSparseTensorEncoding(type);
  if (!encoding || encoding.isPermutation() || encoding.isSlice() ||
      !sparse_tensor::isBlockSparsity(encoding.getDimToLvl()))
    return {};
  SmallVector<int64_t> shape(encoding.getDimRank(), 1);
  for (auto [level, expr] :
       llvm::enumerate(encoding.getDimToLvl().getResults())) {
    if (expr.getKind() != AffineExprKind::Mod)
      continue;
    if (!encoding.isDenseLvl(level))
      return {};
    auto remainder = cast<AffineBinaryOpExpr>(expr);
    shape[cast<AffineDimExpr>(remainder.getLHS()).getPosition()] =
        cast<AffineConstantExpr>(remainder.getRHS()).getValue();
  }
  return shape;
}

Type raising::getRaisedEncodedType(Type type) {
  auto encoding = sparse_tensor::getSparseTensorEncoding(type);
  if (!encoding || encoding.isSlice())
    return type;
  RankedTensorType dense = cast<RankedTensorType>(type).dropEncoding();
  if (encoding.isAllDense())
    return dense;
  if (getBlockShape(type).empty())
    return type;
  return getSparseType(dense, dense.getRank(),
                       /*hasRows=*/dense.getRank() == 2);
}

/// Builds a matrix with a row for each of `count` entries and a column for each
/// axis. `getPlace` gives the coordinates of an entry.
static Value buildCoordinates(
    ImplicitLocOpBuilder &b, Index count, int64_t rank,
    function_ref<SmallVector<Index>(ImplicitLocOpBuilder &, Index)> getPlace) {
  GenericBuilder generic(b, {count, b.getIndexAttr(rank)});
  ImplicitLocOpBuilder &draft = generic.getDraft();
  Index axis(draft, generic.getIndex(1)), chosen(draft, 0);
  for (auto [number, coordinate] :
       llvm::enumerate(getPlace(draft, {draft, generic.getIndex(0)})))
    chosen = coordinate.where(axis.eq(number), chosen);
  return generic.buildMap(
      arith::IndexCastOp::create(draft, b.getI64Type(), chosen.getValue()));
}

static Index readInteger(ImplicitLocOpBuilder &b, Value array,
                         ArrayRef<Index> place) {
  Value element = tensor::ExtractOp::create(
      b, array, llvm::map_to_vector(place, std::mem_fn(&Index::getValue)));
  if (!element.getType().isIndex())
    element = arith::IndexCastUIOp::create(b, b.getIndexType(), element);
  return {b, element};
}

/// `sparse`, with zeros stored in the rest of each block that has an entry.
static Value fillBlocks(ImplicitLocOpBuilder &b, Value sparse,
                        ArrayRef<int64_t> block) {
  auto type = cast<RankedTensorType>(sparse.getType());
  int64_t rank = type.getRank(), volume = llvm::product_of(block);
  Value shape = ShapeOfOp::create(b, sparse),
        entries = SparseCoordinatesOp::create(b, sparse),
        values = SparseValuesOp::create(b, sparse);
  Value sizes = arith::ConstantOp::create(b, b.getI64TensorAttr(block));
  Value corners = MulOp::create(b, DivOp::create(b, entries, sizes), sizes);
  corners = SparseCoordinatesOp::create(
      b, SparsePatternOp::create(b, shape, corners, type).getResult());
  Index count =
      Index(b, tensor::getMixedSize(b, b.getLoc(), corners, 0)) * volume;
  Value all = buildCoordinates(b, count, rank, [&](auto &draft, Index entry) {
    SmallVector<Index> place;
    int64_t stride = volume;
    for (auto [axis, size] : llvm::enumerate(block))
      place.push_back(
          readInteger(draft, corners, {entry / volume, Index(draft, axis)}) +
          entry / (stride /= size) % size);
    return place;
  });
  Value zeros =
      buildSplat(b, b.getLoc(), {count},
                 buildScalarZero(b, b.getLoc(), type.getElementType()));
  return MakeCooOp::create(b, ConcatOp::create(b, ValueRange{entries, all}, 0),
                           ConcatOp::create(b, ValueRange{values, zeros}, 0),
                           shape, type);
}

/// Rewrites `op` to assemble its levels as the axes of a tensor, and then moves
/// each entry to its place.
static Value raiseAssemble(ImplicitLocOpBuilder &b,
                           sparse_tensor::AssembleOp op) {
  SparseTensorType type(cast<RankedTensorType>(op.getType()));
  auto raised = cast<RankedTensorType>(getRaisedType(op.getType()));
  SmallVector<int64_t> levels = type.getLvlShape();
  if (type.isAllDense()) {
    GenericBuilder generic(
        b, getAsIndexOpFoldResult(b.getContext(), raised.getShape()));
    ImplicitLocOpBuilder &draft = generic.getDraft();
    Index position = linearize(
        draft,
        evaluate(draft, type.getExpandedDimToLvl(), generic.getIndices()),
        getAsIndexOpFoldResult(b.getContext(), levels));
    return generic.buildMap(
        tensor::ExtractOp::create(draft, op.getValues(), position.getValue()));
  }
  auto byLevel = RankedTensorType::get(levels, type.getElementType());
  Value entries = sparse_tensor::AssembleOp::create(
      b, byLevel.cloneWithEncoding(type.getEncoding().withoutDimToLvl()),
      op.getLevels(), op.getValues());
  entries = sparse_tensor::ConvertOp::create(
      b, getSparseType(byLevel, byLevel.getRank(), /*hasRows=*/false), entries);
  Value places = SparseCoordinatesOp::create(b, entries);
  Index count(b, tensor::getMixedSize(b, b.getLoc(), places, 0));
  Value coordinates = buildCoordinates(
      b, count, raised.getRank(), [&](auto &draft, Index entry) {
        auto point =
            llvm::map_to_vector(llvm::seq(levels.size()), [&](size_t level) {
              return readInteger(draft, places, {entry, Index(draft, level)})
                  .getValue();
            });
        return llvm::map_to_vector(
            type.getLvlToDim().getResults(),
            [&](AffineExpr expr) { return evaluate(draft, expr, point); });
      });
  Value shape =
      arith::ConstantOp::create(b, b.getI64TensorAttr(raised.getShape()));
  return MakeCooOp::create(b, coordinates, SparseValuesOp::create(b, entries),
                           shape, raised);
}

void raising::raiseEncodings(func::FuncOp function) {
  auto changes = [](Type type) { return getRaisedEncodedType(type) != type; };
  if (!hasType(function, changes))
    return;
  SmallVector<std::pair<Value, SmallVector<int64_t>>> unfilled;
  function.walk([&](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value raised;
    if (auto assemble = dyn_cast<sparse_tensor::AssembleOp>(op);
        assemble && changes(assemble.getType())) {
      raised = raiseAssemble(b, assemble);
    } else if (auto count = dyn_cast<sparse_tensor::NumberOfEntriesOp>(op);
               count && !isSparse(getRaisedType(count.getTensor().getType()))) {
      raised =
          product(b, tensor::getMixedSizes(b, b.getLoc(), count.getTensor()))
              .getValue();
    } else if (isa<linalg::LinalgOp, sparse_tensor::ConcatenateOp,
                   sparse_tensor::ConvertOp, tensor::CollapseShapeOp,
                   tensor::ExpandShapeOp, tensor::ReshapeOp>(op)) {
      for (Value result : op->getResults())
        if (changes(result.getType()) &&
            isSparse(getRaisedType(result.getType())))
          unfilled.emplace_back(result, getBlockShape(result.getType()));
    }
    if (raised) {
      op->getResult(0).replaceAllUsesWith(raised);
      op->erase();
    }
  });
  retype(function, getRaisedEncodedType);
  for (auto &[value, block] : unfilled) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
    ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
    b.setInsertionPointAfterValue(value);
    Value filled = fillBlocks(b, value, block);
    // The zeros that a block takes from a dense tensor have a gradient too.
    if (auto convert = value.getDefiningOp<sparse_tensor::ConvertOp>();
        convert && !isSparse(convert.getSource().getType()) &&
        getElementTypeOrSelf(convert.getSource()) ==
            getElementTypeOrSelf(value))
      filled = SparseSampleOp::create(b, filled, convert.getSource());
    for (OpOperand *use : uses)
      use->set(filled);
  }
}
