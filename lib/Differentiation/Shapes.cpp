//===- Shapes.cpp - Values with the shape of another ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Shapes.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Utils/Tensors.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static SmallVector<int64_t> getSizes(ArrayRef<Extent> shape) {
  return llvm::map_to_vector(shape, [](Extent x) { return x.getSize(); });
}

Value autodiff::buildShape(ImplicitLocOpBuilder &builder,
                           ExtentAnalysis &extents, ArrayRef<Extent> shape) {
  SmallVector<int64_t> sizes = getSizes(shape);
  if (ShapedType::isStaticShape(sizes))
    return arith::ConstantOp::create(builder, builder.getI64TensorAttr(sizes));
  for (Extent extent : shape) {
    if (extent.isStatic())
      continue;
    Value source = extents.getSource(extent).first;
    if (!source.getDefiningOp<tensor::ExtractSliceOp>() &&
        llvm::equal(getShape(source), sizes) &&
        extents.areEqual(extents.get(source), shape))
      return ShapeOfOp::create(builder, source);
  }
  return buildShapeTensor(builder,
                          llvm::map_to_vector(shape, [&](Extent extent) {
                            return extents.build(builder, extent);
                          }));
}

Value autodiff::broadcastTo(ImplicitLocOpBuilder &builder,
                            ExtentAnalysis &extents, Value x,
                            ArrayRef<Extent> shape) {
  if (extents.areEqual(extents.get(x), shape))
    return x;
  x = BroadcastToOp::create(builder, x, buildShape(builder, extents, shape));
  extents.set(x, shape);
  return x;
}

Value autodiff::buildZeros(ImplicitLocOpBuilder &builder,
                           ExtentAnalysis &extents, Value like) {
  if (auto foreign = dyn_cast<DifferentiableTypeInterface>(like.getType()))
    return foreign.buildZero(builder, like);
  if (isAggregate(like.getType()))
    return withPayload(builder, like,
                       ZerosLikeOp::create(builder, getPayload(builder, like)));
  Value zero = Val(builder, like).constant(0);
  return castTo(builder, broadcastTo(builder, extents, zero, extents.get(like)),
                like.getType());
}

Value autodiff::expectShape(ImplicitLocOpBuilder &builder,
                            ExtentAnalysis &extents, Value given, Value like,
                            const Twine &what) {
  if (auto foreign = dyn_cast<DifferentiableTypeInterface>(like.getType())) {
    for (auto [own, wanted] :
         llvm::zip_equal(foreign.buildShape(builder, given),
                         foreign.buildShape(builder, like)))
      cf::AssertOp::create(builder, Index(builder, own).eq(wanted),
                           (what + " has the wrong shape").str());
    return given;
  }
  if (isa<SequenceType>(like.getType()))
    return withPayload(builder, like,
                       expectShape(builder, extents, getPayload(builder, given),
                                   getPayload(builder, like), what));
  Shape shape = extents.get(like);
  if (!extents.areEqual(extents.get(given), shape))
    given = ExpectShapeOp::create(
        builder, given, buildShape(builder, extents, shape), what.str());
  if (!isSparse(like))
    return given;
  return withPayload(builder, like,
                     lookUpEntries(builder, given,
                                   SparseCoordinatesOp::create(builder, like)));
}
