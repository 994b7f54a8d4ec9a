//===- Tensors.cpp - Whole-tensor operations for rules --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Utils/Tensors.h"

#include "autodiff/Support/Builders.h"
#include "autodiff/Utils/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Index autodiff::extentOf(Val x, int64_t axis) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  axis = normalizeAxis(axis, x.getRank());
  if (int64_t extent = getShape(x)[axis]; ShapedType::isStatic(extent))
    return {builder, extent};
  return {builder, tensor::DimOp::create(builder, x, axis).getResult()};
}

Sizes autodiff::extentsOf(Val x) {
  Sizes extents;
  for (int64_t axis : llvm::seq(x.getRank()))
    extents.push_back(extentOf(x, axis));
  return extents;
}

Val autodiff::shapeOf(Val x) { return x.create<ShapeOfOp>(x); }

Val autodiff::makeShape(ImplicitLocOpBuilder &builder,
                        ArrayRef<OpFoldResult> extents) {
  return {builder, buildShapeTensor(builder, extents)};
}

Val autodiff::toInteger(ImplicitLocOpBuilder &builder, OpFoldResult index) {
  return {builder, builder.createOrFold<arith::IndexCastOp>(
                       builder.getI64Type(), Index(builder, index).getValue())};
}

Val autodiff::asTensor(Val x) {
  if (isa<TensorType>(x.getType()))
    return x;
  return x.wrap(
      castTo(x.getBuilder(), x, RankedTensorType::get({}, x.getType())));
}

Index autodiff::readIndex(Val vector, Index position) {
  ImplicitLocOpBuilder &builder = vector.getBuilder();
  Value element =
      builder.createOrFold<tensor::ExtractOp>(vector, position.getValue());
  if (!element.getType().isIndex())
    element = builder.createOrFold<arith::IndexCastOp>(builder.getIndexType(),
                                                       element);
  return {builder, element};
}

Val autodiff::expectShape(Val x, ArrayRef<OpFoldResult> extents,
                          StringRef what) {
  if (ShapedType::isStaticShape(getShape(x)) &&
      llvm::equal(extentsOf(x), extents, isEqualConstantIntOrValue))
    return x;
  return x.create<ExpectShapeOp>(x, makeShape(x.getBuilder(), extents), what);
}

//===----------------------------------------------------------------------===//
// New tensors
//===----------------------------------------------------------------------===//

Val autodiff::broadcastTo(Val x, ArrayRef<OpFoldResult> extents) {
  return x.create<BroadcastToOp>(x, makeShape(x.getBuilder(), extents));
}

Val autodiff::zeros(Val like, ArrayRef<OpFoldResult> extents) {
  return broadcastTo(like.constant(0), extents);
}

Val autodiff::zerosLike(Val x) { return x.create<ZerosLikeOp>(x); }
Val autodiff::onesLike(Val x) { return x.create<OnesLikeOp>(x); }

Val autodiff::iota(Val shape, int64_t axis) {
  return shape.create<IotaOp>(shape, axis, shape.getElementType());
}

Val autodiff::range(ImplicitLocOpBuilder &builder, OpFoldResult count) {
  return iota(makeShape(builder, count), 0);
}

//===----------------------------------------------------------------------===//
// Moving elements
//===----------------------------------------------------------------------===//

Val autodiff::reshape(Val x, ArrayRef<OpFoldResult> extents) {
  return x.create<ReshapeOp>(x, makeShape(x.getBuilder(), extents));
}

Val autodiff::transpose(Val x, ArrayRef<int64_t> permutation) {
  return isIdentityPermutation(permutation)
             ? x
             : x.create<TransposeOp>(x, permutation);
}

Val autodiff::transpose(Val matrices) {
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(matrices.getRank()));
  std::swap(order.end()[-1], order.end()[-2]);
  return transpose(matrices, order);
}

Val autodiff::adjoint(Val matrices) { return conj(transpose(matrices)); }

Val autodiff::moveAxis(Val x, int64_t from, int64_t to) {
  from = normalizeAxis(from, x.getRank());
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(x.getRank()));
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalizeAxis(to, x.getRank()), from);
  return transpose(x, order);
}

Val autodiff::flatten(Val x) {
  if (x.getRank() == 1)
    return x;
  return reshape(asTensor(x), {product(x.getBuilder(), extentsOf(x))});
}

Val autodiff::expandDims(Val x, int64_t axis) {
  return x.create<ExpandDimsOp>(x, axis);
}
Val autodiff::squeeze(Val x, int64_t axis) {
  return x.create<SqueezeOp>(x, axis);
}

Val autodiff::slice(Val x, int64_t axis, std::optional<int64_t> start,
                    std::optional<int64_t> stop) {
  return x.create<SliceOp>(x, axis, start, stop);
}

Val autodiff::narrow(Val x, int64_t axis, Index start, Index count) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  axis = normalizeAxis(axis, x.getRank());
  Sizes sizes = extentsOf(x), offsets(sizes.size(), builder.getIndexAttr(0));
  offsets[axis] = start;
  sizes[axis] = count;
  // Upstream rejects an offset at the end of an axis, even for an empty slice.
  if (llvm::any_of(sizes, isZeroInteger))
    return zeros(x, sizes);
  return x.create<tensor::ExtractSliceOp>(
      x, offsets, sizes, Sizes(sizes.size(), builder.getIndexAttr(1)));
}

Val autodiff::overwrite(Val x, int64_t axis, Index start, Val part) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Sizes sizes = extentsOf(part), offsets(sizes.size(), builder.getIndexAttr(0));
  offsets[normalizeAxis(axis, x.getRank())] = start;
  if (llvm::any_of(sizes, isZeroInteger))
    return x;
  return x.create<tensor::InsertSliceOp>(
      part, x, offsets, sizes, Sizes(sizes.size(), builder.getIndexAttr(1)));
}

Val autodiff::column(Val x, int64_t position) {
  return squeeze(slice(x, -1, position, position + 1), -1);
}

Val autodiff::concat(ArrayRef<Val> parts, int64_t axis) {
  if (parts.size() == 1)
    return parts.front();
  return parts.front().create<ConcatOp>(SmallVector<Value>(parts), axis);
}

Val autodiff::stack(ArrayRef<Val> parts) {
  return concat(
      llvm::map_to_vector(parts, [](Val x) { return expandDims(x, -1); }), -1);
}

Val autodiff::gather(Val x, Val indices, int64_t axis) {
  return x.create<GatherOp>(x, indices, axis);
}

Val autodiff::indexAdd(Val x, Val indices, Val updates, int64_t axis) {
  return x.create<IndexAddOp>(x, indices, updates, axis);
}

/// The prefix sums of the mask are an `indptr` whose rows have one entry or
/// none, and `csr_to_coo` lists the rows that have one.
Val autodiff::findTrue(Val mask) {
  Val counts = convert(mask, mask.getBuilder().getI64Type());
  Val padded = counts.create<PadOp>(counts, counts.constant(0), 1, 0);
  return mask.create<CsrToCooOp>(padded.create<CumsumOp>(padded, 0));
}

//===----------------------------------------------------------------------===//
// The rest
//===----------------------------------------------------------------------===//

Val autodiff::all(Val mask) {
  ImplicitLocOpBuilder &builder = mask.getBuilder();
  Val misses = convert(~asTensor(mask), builder.getI64Type());
  Val holds = eq(misses.create<ReduceSumOp>(misses), 0);
  return mask.wrap(castTo(builder, holds, builder.getI1Type()));
}

Val autodiff::sum(Val x, ArrayRef<int64_t> axes) {
  return x.create<ReduceSumOp>(x, axes);
}

Val autodiff::sumKeeping(Val x, ArrayRef<int64_t> axes) {
  return x.create<ReduceSumOp>(x, axes, /*keep_dims=*/true);
}

Val autodiff::branch(Val condition, Type type, function_ref<Val()> buildThen,
                     function_ref<Val()> buildElse) {
  return condition.wrap(buildIf(
      condition.getBuilder(), condition, type,
      [&] { return SmallVector<Value>{buildThen()}; },
      [&] { return SmallVector<Value>{buildElse()}; })[0]);
}

void autodiff::replaceOp(RewriterBase &rewriter, Operation *op,
                         ArrayRef<Val> results) {
  SmallVector<Value> values;
  for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
    values.push_back(castTo(result.getBuilder(), result, type));
  rewriter.replaceOp(op, values);
}
