//===- SparseOps.cpp - Upstream's ops on sparse tensors -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each becomes ops of the autodiff dialect, which have rules and lowerings.
//
//===----------------------------------------------------------------------===//

#include "UpstreamRules.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Rules/Tensors.h"
#include "autodiff/Support/GenericBuilder.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using sparse_tensor::LevelFormat;

static Val toIntegers(Val indices) {
  auto type = cast<RankedTensorType>(indices.getType())
                  .clone(indices.getBuilder().getI64Type());
  if (indices.getElementType().isIndex())
    return indices.create<arith::IndexCastOp>(type, indices);
  return indices.getType() == type
             ? indices
             : indices.create<arith::ExtUIOp>(type, indices);
}

/// The first `count` elements of `array`. The arrays of `assemble` may be
/// longer than their contents.
static Val takeFirst(Val array, Index count) {
  return narrow(array, 0, Index(array.getBuilder(), 0), count);
}

/// Walks down the levels, and keeps the coordinates so far of each position in
/// the current level.
static Val defineAssemble(sparse_tensor::AssembleOp op, Definition val) {
  auto type = cast<RankedTensorType>(op.getType());
  SparseFormat format = SparseFormat::of(op);
  auto encoding = sparse_tensor::getSparseTensorEncoding(type);
  auto arrays = op.getLevels().begin();
  SmallVector<Val> coordinates;
  Val indptr, together;
  Index count(val.builder, 1);
  auto descend = [&](Val parents) {
    for (Val &earlier : coordinates)
      earlier = gather(earlier, parents);
  };
  for (auto [level, axis] : llvm::enumerate(format.axes)) {
    sparse_tensor::LevelType kind = encoding.getLvlType(level);
    if (kind.isa<LevelFormat::Dense>()) {
      count = count * type.getDimSize(axis);
      Val places = range(val.builder, count);
      auto extent =
          static_cast<double>(std::max<int64_t>(type.getDimSize(axis), 1));
      descend(places / extent);
      coordinates.push_back(places - places / extent * extent);
      continue;
    }
    if (kind.isa<LevelFormat::Compressed>()) {
      indptr = takeFirst(toIntegers(val(*arrays++)), count + 1);
      count = readIndex(indptr, count);
      descend(indptr.create<CsrToCooOp>(indptr));
    }
    // One matrix may hold the coordinates of all the remaining levels.
    Val own =
        together ? together : takeFirst(toIntegers(val(*arrays++)), count);
    if (own.getRank() == 2) {
      together = own;
      own = column(together,
                   getShape(together)[1] - (format.getNumSparseAxes() - level));
    }
    coordinates.push_back(own);
  }

  Sizes extents = {count.getFoldResult()};
  for (int64_t extent : type.getShape().drop_front(format.getNumSparseAxes()))
    extents.push_back(val.builder.getIndexAttr(extent));
  Val values = reshape(
      takeFirst(val(op.getValues()), product(val.builder, extents)), extents);
  Val shape = makeShape(
      val.builder, getAsIndexOpFoldResult(op.getContext(), type.getShape()));
  if (format.hasRows)
    return values.create<MakeCsrOp>(indptr, coordinates.back(), values, shape,
                                    type);
  SmallVector<Val> byAxis(coordinates.size());
  for (auto [axis, own] : llvm::zip_equal(format.axes, coordinates))
    byAxis[axis] = own;
  return values.create<MakeCooOp>(stack(byAxis), values, shape, type);
}

static Val defineConvert(sparse_tensor::ConvertOp op, Definition val) {
  Val source = val(op.getSource());
  auto type = cast<RankedTensorType>(op.getType());
  if (!isSparse(source) || !isSparse(type)) {
    Val dense = convert(
        isSparse(source) ? source.create<SparseToDenseOp>(source) : source,
        type.getElementType());
    return isSparse(type) ? dense.create<DenseToSparseOp>(dense, type) : dense;
  }
  Val values =
      convert(source.create<SparseValuesOp>(source), type.getElementType());
  if (SparseFormat::of(source).getNumSparseAxes() ==
      SparseFormat::of(op).getNumSparseAxes())
    return source.create<MakeCooOp>(source.create<SparseCoordinatesOp>(source),
                                    values, shapeOf(source), type);
  // The formats differ in their sparse axes, so entries must be split or
  // merged. An identity `linalg.generic` into the new format does that.
  Sizes extents = extentsOf(source);
  GenericBuilder generic(val.builder, extents);
  Value element = generic.read(withPayload(val.builder, source, values));
  Value init = tensor::EmptyOp::create(
      val.builder, extents, type.getElementType(), type.getEncoding());
  return val(generic.build({element, init, generic.getIdentityMap()}));
}

static Val defineCount(sparse_tensor::NumberOfEntriesOp op, Definition val) {
  Val values = val(SparseValuesOp::create(val.builder, op.getTensor()));
  return val(product(val.builder, extentsOf(values)).getValue());
}

static Val defineDim(tensor::DimOp op, Definition val) {
  return val(
      readIndex(shapeOf(val(op.getSource())), {val.builder, op.getIndex()})
          .getValue());
}

static Val defineCast(tensor::CastOp op, Definition val) {
  return val(op.getSource());
}

static Val defineEmpty(tensor::EmptyOp op, Definition val) {
  Value none = tensor::EmptyOp::create(
      val.builder,
      ArrayRef<int64_t>{0, SparseFormat::of(op).getNumSparseAxes()},
      val.builder.getI64Type());
  return val(SparsePatternOp::create(val.builder,
                                     makeShape(val.builder, op.getMixedSizes()),
                                     none, op.getType())
                 .getResult());
}

static Val defineExtract(tensor::ExtractOp op, Definition val) {
  size_t numAxes = SparseFormat::of(op.getTensor()).getNumSparseAxes();
  Val place = makeShape(val.builder,
                        getAsOpFoldResult(op.getIndices().take_front(numAxes)));
  Val entry = squeeze(
      val(lookUpEntries(val.builder, op.getTensor(), expandDims(place, 0))), 0);
  return entry.create<tensor::ExtractOp>(entry,
                                         op.getIndices().drop_front(numAxes));
}

static Val defineElementwise(Operation *op, Definition val) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (select && !isa<TensorType>(select.getCondition().getType()))
    return branch(
        val(select.getCondition()), select.getType(),
        [&] { return val(select.getTrueValue()); },
        [&] { return val(select.getFalseValue()); });
  Sizes extents = extentsOf(val(op->getOperand(0)));
  GenericBuilder generic(val.builder, extents);
  IRMapping elements;
  for (Value operand : op->getOperands())
    elements.map(operand, generic.read(operand));
  Value element = generic.getDraft().clone(*op, elements)->getResult(0);
  auto type = cast<RankedTensorType>(element.getType());
  element.setType(type.getElementType());
  Value init = tensor::EmptyOp::create(
      val.builder, extents, type.getElementType(), type.getEncoding());
  return val(generic.build({element, init, generic.getIdentityMap()}));
}

/// Attaches `Define` as the decomposition of `Ops`. It applies to an op that
/// has a sparse tensor, if all its sparse formats are supported.
template <auto Define, typename... Ops>
static void attachIfSparse(MLIRContext &context) {
  attachDecomposition<Ops...>(
      context, [](Operation *op, RewriterBase &rewriter) {
        SmallVector<Type> types(op->getOperandTypes());
        llvm::append_range(types, op->getResultTypes());
        llvm::erase_if(types, [](Type type) { return !isSparse(type); });
        if ((types.empty() && !isa<sparse_tensor::ConvertOp>(op)) ||
            !llvm::all_of(types, isAggregate))
          return failure();
        ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
        Definition definition{builder};
        replaceOp(rewriter, op,
                  autodiff::detail::callOn<Call<Define>>(op, definition));
        return success();
      });
}

void upstream::attachSparseDecompositions(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, math::MathDialect,
                      tensor::TensorDialect>();
  attachIfSparse<defineAssemble, sparse_tensor::AssembleOp>(context);
  attachIfSparse<defineConvert, sparse_tensor::ConvertOp>(context);
  attachIfSparse<defineCount, sparse_tensor::NumberOfEntriesOp>(context);
  attachIfSparse<defineDim, tensor::DimOp>(context);
  attachIfSparse<defineCast, tensor::CastOp>(context);
  attachIfSparse<defineEmpty, tensor::EmptyOp>(context);
  attachIfSparse<defineExtract, tensor::ExtractOp>(context);
  attachIfSparse<defineElementwise, arith::AddFOp, arith::SubFOp, arith::MulFOp,
                 arith::DivFOp, arith::NegFOp, arith::MaximumFOp,
                 arith::MinimumFOp, arith::ExtFOp, arith::TruncFOp,
                 arith::SelectOp, math::AbsFOp, math::SqrtOp, math::SinOp,
                 math::TanOp, math::TanhOp, math::ExpM1Op, math::Log1pOp>(
      context);
}
