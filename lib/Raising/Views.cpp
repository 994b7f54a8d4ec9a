//===- Views.cpp - Accesses through views of buffers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "Cells.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;
using Sizes = Views::Sizes;

static RankedTensorType getTensorType(Value buffer) {
  return cast<RankedTensorType>(getRaisedType(buffer.getType()));
}

static SmallVector<int64_t> getPermutation(memref::TransposeOp op) {
  return llvm::map_to_vector(op.getPermutation().getResults(),
                             [](AffineExpr axis) -> int64_t {
                               return cast<AffineDimExpr>(axis).getPosition();
                             });
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

void Views::bind(Value base, Value cell, Sizes own) {
  cells[base] = cell;
  sizes[base] = std::move(own);
}

void Views::add(ImplicitLocOpBuilder &b, Value view) {
  Sizes from = getSizes(getViewed(view)), own;
  TypeSwitch<Operation *>(view.getDefiningOp())
      .Case([&](memref::SubViewOp op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        for (auto [axis, size] : llvm::enumerate(op.getMixedSizes()))
          if (!dropped.test(axis))
            own.push_back(size);
      })
      .Case([&](memref::CollapseShapeOp op) {
        for (const ReassociationIndices &group : op.getReassociationIndices())
          own.push_back(
              product(b, ArrayRef(from).slice(group.front(), group.size())));
      })
      .Case([&](memref::ExpandShapeOp op) { own = op.getMixedOutputShape(); })
      .Case([&](memref::ReinterpretCastOp op) { own = op.getMixedSizes(); })
      .Case([&](memref::TransposeOp op) {
        own = applyPermutation(from, getPermutation(op));
      })
      .Case([&](memref::ReshapeOp op) {
        Value shape = read(b, op.getShape());
        for (int64_t axis : llvm::seq(getTensorType(view).getRank()))
          own.push_back(getValueOrCreateCastToIndexLike(
              b, b.getLoc(), b.getIndexType(),
              tensor::ExtractOp::create(b, shape, Index(b, axis).getValue())));
      })
      .Case([](memref::ExtractStridedMetadataOp) {})
      .Default([&](Operation *) { own = from; });
  for (auto [size, written] :
       llvm::zip_equal(own, getTensorType(view).getShape()))
    if (ShapedType::isStatic(written))
      size = b.getIndexAttr(written);
  sizes[view] = own;
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

SmallVector<Value> Views::locate(ImplicitLocOpBuilder &b, Value buffer,
                                 ValueRange indices) const {
  Value source = getViewed(buffer);
  if (!source)
    return indices;
  ArrayRef<OpFoldResult> own = getSizes(buffer), from = getSizes(source);
  SmallVector<Value> place;
  TypeSwitch<Operation *>(buffer.getDefiningOp())
      .Case([&](memref::SubViewOp op) {
        llvm::SmallBitVector dropped = op.getDroppedDims();
        auto next = indices.begin();
        for (auto [axis, offset, stride] :
             llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
          Index index = dropped.test(axis) ? Index(b, 0) : Index(b, *next++);
          place.push_back((index * stride + offset).getValue());
        }
      })
      .Case([&](memref::CollapseShapeOp op) {
        for (auto [index, group] :
             llvm::zip_equal(indices, op.getReassociationIndices()))
          place.append(
              unravel(b, {b, index}, from.slice(group.front(), group.size())));
        place.resize(from.size(), Index(b, 0).getValue());
      })
      .Case([&](memref::ExpandShapeOp op) {
        for (const ReassociationIndices &group : op.getReassociationIndices())
          place.push_back(linearize(b,
                                    indices.slice(group.front(), group.size()),
                                    own.slice(group.front(), group.size()))
                              .getValue());
      })
      .Case([&](memref::ReshapeOp) {
        place = unravel(b, linearize(b, indices, own), from);
      })
      .Case([&](memref::TransposeOp op) {
        place = applyPermutation(SmallVector<Value>(indices),
                                 invertPermutationVector(getPermutation(op)));
      })
      // These two count from the start of the memory, whatever view they take.
      .Case<memref::ExtractStridedMetadataOp, memref::ReinterpretCastOp>(
          [&](Operation *op) {
            Index position(b, 0);
            if (auto strided = dyn_cast<memref::ReinterpretCastOp>(op)) {
              position = Index(b, strided.getMixedOffsets().front());
              for (auto [index, stride] :
                   llvm::zip_equal(indices, strided.getMixedStrides()))
                position = position + Index(b, index) * stride;
            }
            source = getBase(source);
            place = unravel(b, position, getSizes(source));
          })
      .Default([&](Operation *) { place = indices; });
  return locate(b, source, place);
}

SmallVector<Value> Views::describe(ImplicitLocOpBuilder &b,
                                   Value buffer) const {
  SmallVector<Value> indices(getSizes(buffer).size(), Index(b, 0).getValue());
  auto getPosition = [&] {
    return linearize(b, locate(b, buffer, indices), getSizes(getBase(buffer)));
  };
  Index offset = getPosition();
  SmallVector<Value> parts = {offset.getValue()};
  parts.append(
      getValueOrCreateConstantIndexOp(b, b.getLoc(), getSizes(buffer)));
  for (Value &index : indices) {
    Value zero = std::exchange(index, Index(b, 1).getValue());
    parts.push_back((getPosition() - offset).getValue());
    index = zero;
  }
  return parts;
}

//===----------------------------------------------------------------------===//
// Whole views
//===----------------------------------------------------------------------===//

Value raising::reshapeTo(ImplicitLocOpBuilder &b, Value tensor, Type type,
                         ArrayRef<OpFoldResult> sizes) {
  if (tensor.getType() == type &&
      cast<ShapedType>(type).getNumDynamicDims() <= 1)
    return tensor;
  return tensor::ReshapeOp::create(b, type, tensor, buildShapeTensor(b, sizes));
}

static Value transpose(ImplicitLocOpBuilder &b, Value tensor,
                       ArrayRef<int64_t> permutation, const Sizes &sizes) {
  Value init = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(b, tensor, init, permutation)
      ->getResult(0);
}

static bool isReshape(Operation *op) {
  return isa<memref::CollapseShapeOp, memref::ExpandShapeOp, memref::ReshapeOp>(
      op);
}

static bool isStrided(Operation *op) {
  return isa<memref::ExtractStridedMetadataOp, memref::ReinterpretCastOp>(op);
}

Value Views::read(ImplicitLocOpBuilder &b, Value buffer) const {
  if (!sizes.contains(buffer))
    return convertAtBorder(b, buffer, getTensorType(buffer),
                           /*isOverwritten=*/true);
  Value source = getViewed(buffer), tensor;
  Operation *op = buffer.getDefiningOp();
  RankedTensorType type = getTensorType(buffer);
  if (!source) {
    tensor = readCell(b, getCell(buffer));
  } else if (isStrided(op)) {
    Value whole = readCell(b, getCell(buffer));
    GenericBuilder generic(b, getSizes(buffer));
    ImplicitLocOpBuilder &draft = generic.getDraft();
    tensor = generic.buildMap(tensor::ExtractOp::create(
        draft, whole, locate(draft, buffer, generic.getIndices())));
  } else if (auto slice = dyn_cast<memref::SubViewOp>(op)) {
    tensor = tensor::ExtractSliceOp::create(
        b, type, read(b, source), slice.getMixedOffsets(),
        slice.getMixedSizes(), slice.getMixedStrides());
  } else if (auto permuted = dyn_cast<memref::TransposeOp>(op)) {
    tensor = transpose(b, read(b, source), getPermutation(permuted),
                       getSizes(buffer));
  } else {
    tensor = read(b, source);
    if (isReshape(op))
      tensor = reshapeTo(b, tensor, type, getSizes(buffer));
  }
  return castTo(b, tensor, type);
}

void Views::write(ImplicitLocOpBuilder &b, Value buffer, Value tensor) const {
  if (!sizes.contains(buffer))
    return writeCell(b, buffer, tensor);
  Value source = getViewed(buffer);
  if (!source)
    return writeCell(b, getCell(buffer), tensor);
  Operation *op = buffer.getDefiningOp();
  tensor = castTo(b, tensor, getTensorType(buffer));
  if (isStrided(op)) {
    SmallVector<Value> ends = getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                              getSizes(buffer)),
                       starts(ends.size(), Index(b, 0).getValue()),
                       steps(ends.size(), Index(b, 1).getValue());
    scf::buildLoopNest(b, b.getLoc(), starts, ends, steps,
                       [&](OpBuilder &, Location, ValueRange point) {
                         memref::StoreOp::create(
                             b, tensor::ExtractOp::create(b, tensor, point),
                             getCell(buffer), locate(b, buffer, point));
                       });
    return;
  }
  if (auto slice = dyn_cast<memref::SubViewOp>(op))
    tensor = tensor::InsertSliceOp::create(
        b, tensor, read(b, source), slice.getMixedOffsets(),
        slice.getMixedSizes(), slice.getMixedStrides());
  else if (auto permuted = dyn_cast<memref::TransposeOp>(op))
    tensor =
        transpose(b, tensor, invertPermutationVector(getPermutation(permuted)),
                  getSizes(source));
  else if (isReshape(op))
    tensor = reshapeTo(b, tensor, getTensorType(source), getSizes(source));
  write(b, source, tensor);
}
