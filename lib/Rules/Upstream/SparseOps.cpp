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
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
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

/// The entries of `x`, which may be dense, with a coordinate for every axis.
static std::pair<Val, Val> listEntries(Val x) {
  auto type = cast<RankedTensorType>(x.getType()).dropEncoding();
  if (!isSparse(x) || SparseFormat::of(x).getNumSparseAxes() != x.getRank())
    x = x.create<sparse_tensor::ConvertOp>(
        getSparseType(type, x.getRank(), /*hasRows=*/false), x);
  return {x.create<SparseCoordinatesOp>(x), x.create<SparseValuesOp>(x)};
}

/// The inverse of `listEntries`, for a result of `type`.
static Val collectEntries(Val coordinates, Val values,
                          ArrayRef<OpFoldResult> extents,
                          RankedTensorType type) {
  bool isDirect = isSparse(type) &&
                  SparseFormat::get(type)->getNumSparseAxes() == type.getRank();
  Val listed = values.create<MakeCooOp>(
      coordinates, values, makeShape(values.getBuilder(), extents),
      isDirect ? type
               : getSparseType(type.dropEncoding(), type.getRank(),
                               /*hasRows=*/false));
  return isDirect ? listed
                  : listed.create<sparse_tensor::ConvertOp>(type, listed);
}

static Val defineReshape(Operation *op, Definition val) {
  Val source = val(op->getOperand(0));
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Sizes from = extentsOf(source), to;
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    to = expand.getMixedOutputShape();
  else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    for (const ReassociationIndices &group : collapse.getReassociationIndices())
      to.push_back(product(val.builder,
                           ArrayRef(from).slice(group.front(), group.size())));
  else
    for (int64_t axis : llvm::seq(type.getRank()))
      to.push_back(
          readIndex(toIntegers(val(op->getOperand(1))), {val.builder, axis}));
  Value fits = product(val.builder, from).eq(product(val.builder, to));
  if (!isTrue(fits))
    cf::AssertOp::create(val.builder, fits,
                         "a reshape cannot change the number of elements");
  if (!isSparse(source) || type.getRank() == 0) {
    Val dense =
        isSparse(source) ? source.create<SparseToDenseOp>(source) : source;
    return source.create<sparse_tensor::ConvertOp>(type, reshape(dense, to));
  }

  auto [coordinates, values] = listEntries(source);
  Val position = column(coordinates, 0);
  for (int64_t axis : llvm::seq<int64_t>(1, source.getRank()))
    position = position * toInteger(val.builder, from[axis]) +
               column(coordinates, axis);
  SmallVector<Val> places(to.size());
  for (size_t axis : llvm::reverse(llvm::seq<size_t>(1, to.size()))) {
    Val size = toInteger(val.builder, Index(val.builder, to[axis]).max(1)),
        outer = position / size;
    places[axis] = position - outer * size;
    position = outer;
  }
  places.front() = position;
  return collectEntries(stack(places), values, to, type);
}

static Val defineConcatenate(Operation *op, Definition val) {
  auto own = dyn_cast<sparse_tensor::ConcatenateOp>(op);
  size_t axis = own ? own.getDimension() : cast<tensor::ConcatOp>(op).getDim();
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  auto parts = llvm::map_to_vector(op->getOperands(), val);
  if (!isSparse(type)) {
    for (Val &part : parts)
      if (isSparse(part))
        part = part.create<SparseToDenseOp>(part);
    return concat(parts, static_cast<int64_t>(axis));
  }
  Sizes extents = extentsOf(parts.front()),
        offsets(extents.size(), val.builder.getIndexAttr(0));
  SmallVector<Val> places, numbers;
  for (Val part : parts) {
    Sizes sizes = extentsOf(part);
    extents[axis] = sizes[axis];
    auto [coordinates, values] = listEntries(
        expectShape(part, extents, "an operand of the concatenation"));
    places.push_back(coordinates + makeShape(val.builder, offsets));
    numbers.push_back(values);
    offsets[axis] = Index(val.builder, offsets[axis]) + sizes[axis];
  }
  extents[axis] = offsets[axis];
  return collectEntries(concat(places, 0), concat(numbers, 0), extents, type);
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
  attachDecomposition<Ops...>(context, [](Operation *op,
                                          RewriterBase &rewriter) {
    SmallVector<Type> types(op->getOperandTypes());
    llvm::append_range(types, op->getResultTypes());
    llvm::erase_if(types, [](Type type) { return !isSparse(type); });
    if ((types.empty() &&
         !isa<sparse_tensor::ConcatenateOp, sparse_tensor::ConvertOp>(op)) ||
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
  attachIfSparse<defineReshape, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                 tensor::ReshapeOp>(context);
  attachIfSparse<defineConcatenate, sparse_tensor::ConcatenateOp,
                 tensor::ConcatOp>(context);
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
