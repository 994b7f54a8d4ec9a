//===- VectorAccesses.cpp - Loads and stores of vectors -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "Vectors.h"

#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

namespace {
/// Where the elements of a vector lie in a buffer or a tensor.
class Lanes {
public:
  /// Consecutive elements along the last axes of `base`.
  Lanes(VectorBuilder &b, Value base, ValueRange start, VectorType type,
        Value mask)
      : b(b), base(base), start(start), type(type), mask(b(mask)),
        map(AffineMap::getMinorIdentityMap(
            start.size(), std::min<size_t>(type.getRank(), start.size()),
            b.getContext())),
        maskMap(b.getMultiDimIdentityMap(type.getRank())) {}
  Lanes(VectorBuilder &b, VectorTransferOpInterface op);

  /// Makes `vector` give each element's row-major distance from the start. It
  /// may lead out of the row, as it does where upstream's vectorizer has
  /// gathered for a `tensor.extract`.
  Lanes &scatteredBy(Value vector) {
    offsets = b(vector);
    for (size_t axis : llvm::seq(start.size()))
      shape.push_back(linalg::createFoldedDimOp(b, b.getLoc(), base, axis));
    return *this;
  }
  /// Packs the elements that are not masked, without gaps.
  Lanes &compressed();

  /// The elements that are masked or out of bounds are those of `padding`.
  Value read(Value padding);
  /// Returns the updated tensor, or null for a buffer.
  Value write(Value vector);

private:
  bool isBuffer() const { return isa<MemRefType>(base.getType()); }
  bool isSlice();
  SmallVector<OpFoldResult> getSliceSizes();
  Value buildSlice();
  std::pair<SmallVector<Value>, Value> locate(ImplicitLocOpBuilder &inner,
                                              ValueRange point);

  VectorBuilder &b;
  Value base;
  SmallVector<Value> start;
  VectorType type;
  Value mask, offsets;
  /// That of `base`, if there are offsets.
  SmallVector<OpFoldResult> shape;
  /// From the axes of `base` to those of the vector, and from the axes of the
  /// vector to those of `mask`.
  AffineMap map, maskMap;
  /// The axes of `base` along which the vector may stick out, with their sizes.
  SmallVector<std::pair<unsigned, OpFoldResult>> limits;
};
} // namespace

Lanes::Lanes(VectorBuilder &b, VectorTransferOpInterface op)
    : b(b), base(op.getBase()), start(op.getIndices()),
      type(op.getVectorType()), mask(b.mask ? b.mask : b(op.getMask())),
      map(op.getPermutationMap()),
      maskMap(map.getNumResults() ? inversePermutation(compressUnusedDims(map))
                                  : AffineMap::get(b.getContext())) {
  for (auto [lane, expr] : llvm::enumerate(map.getResults()))
    if (auto axis = dyn_cast<AffineDimExpr>(expr);
        axis && !op.isDimInBounds(lane))
      limits.emplace_back(
          axis.getPosition(),
          linalg::createFoldedDimOp(b, b.getLoc(), base, axis.getPosition()));
}

Lanes &Lanes::compressed() {
  SmallVector<Value> positions;
  Index next(b, 0);
  for (Value isSet : extractAll(b, mask)) {
    positions.push_back(next.getValue());
    next = (next + 1).where(isSet, next);
  }
  return scatteredBy(tensor::FromElementsOp::create(
      b, RankedTensorType::get(type.getShape(), b.getIndexType()), positions));
}

bool Lanes::isSlice() {
  return !mask && !offsets && limits.empty() && map.isMinorIdentity() &&
         map.getNumResults() == type.getRank();
}

SmallVector<OpFoldResult> Lanes::getSliceSizes() {
  SmallVector<OpFoldResult> sizes(start.size() - type.getRank(),
                                  b.getIndexAttr(1));
  llvm::append_range(sizes, b.getExtents(type));
  return sizes;
}

Value Lanes::buildSlice() {
  SmallVector<OpFoldResult> first = getAsOpFoldResult(start),
                            sizes = getSliceSizes(),
                            strides(start.size(), b.getIndexAttr(1));
  if (!isBuffer())
    return tensor::ExtractSliceOp::create(
        b, cast<RankedTensorType>(getRaisedType(type)), base, first, sizes,
        strides);
  MemRefType slice = memref::SubViewOp::inferRankReducedResultType(
      type.getShape(), cast<MemRefType>(base.getType()), first, sizes, strides);
  return memref::SubViewOp::create(b, slice, base, first, sizes, strides);
}

/// The indices in `base` of the element at `point`, and whether it is accessed.
std::pair<SmallVector<Value>, Value> Lanes::locate(ImplicitLocOpBuilder &inner,
                                                   ValueRange point) {
  SmallVector<Value> place = start;
  if (offsets) {
    Value offset = tensor::ExtractOp::create(inner, offsets, point);
    if (!offset.getType().isIndex())
      offset = arith::IndexCastOp::create(inner, inner.getIndexType(), offset);
    place = unravel(inner, linearize(inner, start, shape) + offset, shape);
  } else {
    for (auto [index, expr] : llvm::zip(point, map.getResults()))
      if (auto axis = dyn_cast<AffineDimExpr>(expr))
        place[axis.getPosition()] =
            (Index(inner, start[axis.getPosition()]) + index).getValue();
  }
  Value isAccessed = arith::ConstantIntOp::create(inner, 1, 1);
  if (mask)
    isAccessed =
        tensor::ExtractOp::create(inner, mask, evaluate(inner, maskMap, point));
  for (auto [axis, size] : limits)
    isAccessed = inner.createOrFold<arith::AndIOp>(
        isAccessed, buildIsInRange(inner, place[axis], size));
  return {place, isAccessed};
}

Value Lanes::read(Value padding) {
  if (isSlice())
    return convertAtBorder(b, buildSlice(), getRaisedType(type));
  // Nothing uses a poison lane, but its zero cotangent must not meet an
  // infinite derivative. Those are rare at 1.
  if (padding && padding.getDefiningOp<ub::PoisonOp>())
    padding = arith::ConstantOp::create(b, b.getOneAttr(type.getElementType()));
  padding = b(padding);
  return b.generate(
      type, [&](GenericBuilder &generic, ValueRange point) -> Value {
        ImplicitLocOpBuilder &draft = generic.getDraft();
        auto [place, isAccessed] = locate(draft, point);
        auto load = [&, &at = place]() -> Value {
          if (isBuffer())
            return memref::LoadOp::create(draft, base, at);
          return tensor::ExtractOp::create(draft, base, at);
        };
        if (isTrue(isAccessed))
          return load();
        Value other = isa<TensorType>(padding.getType()) ? generic.read(padding)
                                                         : padding;
        return when(draft, isAccessed, load, other);
      });
}

Value Lanes::write(Value vector) {
  Value tensor = b(vector);
  if (isSlice() && isBuffer()) {
    storeTensor(b, tensor, buildSlice());
    return nullptr;
  }
  if (isSlice())
    return tensor::InsertSliceOp::create(
        b, tensor, base, getAsOpFoldResult(start), getSliceSizes(),
        SmallVector<OpFoldResult>(start.size(), b.getIndexAttr(1)));

  auto writeLane = [&](OpBuilder &, Location, ValueRange point,
                       ValueRange carried) {
    auto [place, isAccessed] = locate(b, point);
    auto store = [&, &at = place](OpBuilder &, Location) {
      Value element = tensor::ExtractOp::create(b, tensor, point);
      SmallVector<Value> next;
      if (isBuffer())
        memref::StoreOp::create(b, element, base, at);
      else
        next.push_back(tensor::InsertOp::create(b, element, carried[0], at));
      scf::YieldOp::create(b, next);
    };
    auto skip = [&](OpBuilder &, Location) {
      scf::YieldOp::create(b, carried);
    };
    return scf::ValueVector(
        scf::IfOp::create(b, isAccessed, store, skip).getResults());
  };
  SmallVector<Value> ends = getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                            b.getExtents(type)),
                     starts(ends.size(), Index(b, 0).getValue()),
                     steps(ends.size(), Index(b, 1).getValue());
  scf::LoopNest loops =
      scf::buildLoopNest(b, b.getLoc(), starts, ends, steps,
                         SmallVector<Value>(!isBuffer(), base), writeLane);
  return isBuffer() ? nullptr : loops.results.front();
}

std::optional<Value> raising::raiseVectorAccess(VectorBuilder &b,
                                                Operation *op) {
  auto getLanes = [&](auto access, Value mask) {
    return Lanes(b, access.getBase(), access.getIndices(),
                 access.getVectorType(), mask);
  };
  return TypeSwitch<Operation *, std::optional<Value>>(op)
      .Case([&](vector::TransferReadOp read) {
        return Lanes(b, read).read(b.passThru ? b.passThru : read.getPadding());
      })
      .Case([&](vector::TransferWriteOp write) {
        return Lanes(b, write).write(write.getVector());
      })
      .Case([&](vector::LoadOp load) {
        return getLanes(load, nullptr).read(nullptr);
      })
      .Case([&](vector::StoreOp store) {
        return getLanes(store, nullptr).write(store.getValueToStore());
      })
      .Case([&](vector::MaskedLoadOp load) {
        return getLanes(load, load.getMask()).read(load.getPassThru());
      })
      .Case([&](vector::MaskedStoreOp store) {
        return getLanes(store, store.getMask()).write(store.getValueToStore());
      })
      .Case([&](vector::ExpandLoadOp load) {
        return getLanes(load, load.getMask())
            .compressed()
            .read(load.getPassThru());
      })
      .Case([&](vector::CompressStoreOp store) {
        return getLanes(store, store.getMask())
            .compressed()
            .write(store.getValueToStore());
      })
      .Case([&](vector::GatherOp gather) {
        Value mask = b(gather.getMask());
        if (b.mask)
          mask = arith::AndIOp::create(b, mask, b.mask);
        return Lanes(b, gather.getBase(), gather.getOffsets(),
                     gather.getVectorType(), mask)
            .scatteredBy(gather.getIndices())
            .read(gather.getPassThru());
      })
      .Case([&](vector::ScatterOp scatter) {
        return Lanes(b, scatter.getBase(), scatter.getOffsets(),
                     scatter.getVectorType(), scatter.getMask())
            .scatteredBy(scatter.getIndices())
            .write(scatter.getValueToStore());
      })
      .Default(std::nullopt);
}
