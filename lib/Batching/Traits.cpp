//===- Traits.cpp - Batching rules that follow from traits ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/GenericBuilder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

static bool isScalar(Type type) {
  return !isa<TensorType>(type) && getBatchedType(type, 1);
}

//===----------------------------------------------------------------------===//
// The autodiff dialect
//===----------------------------------------------------------------------===//

/// The first `count` operands of `op` broadcast together, and the others must
/// be shared.
static LogicalResult batchBroadcasting(Operation *op, size_t count,
                                       Batcher &batcher) {
  if (!batcher.areShared(op->getOperands().drop_front(count)))
    return failure();
  int64_t rank = 0;
  for (Value operand : op->getOperands().take_front(count))
    rank = std::max(rank, getRank(operand));
  batcher.cloneBatched(
      op, llvm::map_to_vector(op->getOperands(), [&](Value x) -> Value {
        return batcher.getAligned(x, rank);
      }));
  return success();
}

static LogicalResult batchAlongAxes(Operation *op, Batcher &batcher) {
  SmallVector<Value> operands;
  for (Value x : op->getOperands()) {
    bool isTensor = isa<TensorType>(x.getType());
    if (!isTensor && batcher.isBatched(x))
      return failure();
    operands.push_back(isTensor ? batcher.getBatched(x) : batcher.get(x));
  }
  Operation *copy = batcher.cloneBatched(op, operands);
  Builder b(op);
  auto shift = [](int64_t axis) { return axis + (axis >= 0); };
  for (StringAttr name : op->getName().getAttributeNames()) {
    if (name == "axes") {
      auto given = op->getAttrOfType<DenseI64ArrayAttr>(name);
      SmallVector<int64_t> axes =
          given ? llvm::to_vector(given.asArrayRef())
                : normalizeAxes(std::nullopt, getRank(op->getOperand(0)));
      copy->setAttr(name,
                    b.getDenseI64ArrayAttr(llvm::map_to_vector(axes, shift)));
    } else if (auto axis = op->getAttrOfType<IntegerAttr>(name);
               axis && name.strref().starts_with("axis")) {
      copy->setAttr(name, b.getI64IntegerAttr(shift(axis.getInt())));
    }
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Elementwise ops of other dialects
//===----------------------------------------------------------------------===//

static LogicalResult batchMappable(Operation *op, Batcher &batcher) {
  Value result = op->getResult(0);
  SmallVector<Value> operands;
  for (Value x : op->getOperands()) {
    if (isa<TensorType>(x.getType()) == isa<TensorType>(result.getType())) {
      operands.push_back(batcher.getBatched(x));
      continue;
    }
    // This is the scalar condition of a `select`, which picks a whole tensor.
    if (!isa<arith::SelectOp>(op))
      return failure();
    if (!batcher.isBatched(x)) {
      operands.push_back(batcher.get(x));
      continue;
    }
    if (!batcher.haveEqualShapes(op->getOperand(1), op->getOperand(2)))
      return failure();
    Val spread =
        broadcastTo(batcher.getAligned(x, getRank(result)),
                    batcher.withSize(batcher.getExtents(op->getOperand(1))));
    operands.push_back(
        castTo(batcher.getBuilder(), spread,
               cast<ShapedType>(batcher.getType(result.getType()))
                   .clone(x.getType())));
  }
  batcher.cloneBatched(op, operands);
  return success();
}

LogicalResult batching::batchScalars(Operation *op, Batcher &batcher) {
  WalkResult outcome = op->walk([](Operation *inner) {
    return isMemoryEffectFree(inner) &&
                   !isa<AutodiffDialect>(inner->getDialect()) &&
                   !isa<LoopLikeOpInterface>(inner) &&
                   llvm::all_of(inner->getOperandTypes(), isScalar) &&
                   llvm::all_of(inner->getResultTypes(), isScalar)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  if (outcome.wasInterrupted() || op->getNumResults() == 0)
    return failure();
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Sizes loops = batcher.withSize({});
  GenericBuilder generic(b, loops);
  IRMapping mapping;
  for (Value input : getInputs(op))
    mapping.map(input, batcher.isBatched(input)
                           ? generic.read(batcher.get(input))
                           : batcher.get(input).getValue());
  auto outputs = llvm::map_to_vector(
      generic.getDraft().clone(*op, mapping)->getResults(), [&](Value result) {
        return GenericBuilder::Output{
            result, tensor::EmptyOp::create(b, loops, result.getType()),
            generic.getIdentityMap()};
      });
  for (auto [result, batched] :
       llvm::zip_equal(op->getResults(), generic.build(outputs)))
    std::ignore = batcher.set(result, batched);
  return success();
}

//===----------------------------------------------------------------------===//
// Structured ops
//===----------------------------------------------------------------------===//

/// Merges the members into the images of a convolution or a pooling. The op
/// thus keeps its name, on which the gradient of a pooling depends where
/// entries tie.
static LogicalResult batchAsImages(linalg::LinalgOp op, Batcher &batcher) {
  if (!isa<linalg::ConvolutionOpInterface>(*op) ||
      !batcher.areShared(op->getOperands().drop_front().drop_back()))
    return failure();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto image = dyn_cast<AffineDimExpr>(maps.front().getResult(0));
  if (!image || image != maps.back().getResult(0) ||
      maps[1].isFunctionOfDim(image.getPosition()))
    return failure();
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value x) -> Value { return batcher.get(x); });
  for (size_t position : {size_t(0), operands.size() - 1}) {
    Val all = batcher.getBatched(op->getOperand(position));
    SmallVector<ReassociationIndices> groups = {{0, 1}};
    for (int64_t axis : llvm::seq<int64_t>(2, all.getRank()))
      groups.push_back({axis});
    operands[position] = all.create<tensor::CollapseShapeOp>(all, groups);
  }
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  if (!isElementType(getElementTypeOrSelf(operands.back())))
    return failure();
  Val merged(b, clone(b, op.getOperation(), operands.back().getType(), operands)
                    ->getResult(0));
  return batcher.set(op->getResult(0),
                     reshape(merged, batcher.withSize(batcher.getExtents(
                                         op.getDpsInits().front()))));
}

/// Makes the ops within `body` that use `captured` use its counterpart. The
/// first loop runs over the members.
static LogicalResult redirectCapture(Region &body, Value captured,
                                     Batcher &batcher) {
  Value all = batcher.get(captured);
  for (OpOperand &use : llvm::make_early_inc_range(captured.getUses())) {
    Operation *user = use.getOwner();
    if (!body.isAncestor(user->getParentRegion()))
      continue;
    ImplicitLocOpBuilder b(user->getLoc(), user);
    if (!batcher.isBatched(captured)) {
      use.set(all);
    } else if (auto extract = dyn_cast<tensor::ExtractOp>(user)) {
      use.set(all);
      extract->insertOperands(1, linalg::IndexOp::create(b, 0).getResult());
    } else if (auto dim = dyn_cast<tensor::DimOp>(user)) {
      use.set(all);
      dim.getIndexMutable().assign((Index(b, dim.getIndex()) + 1).getValue());
    } else {
      return failure();
    }
  }
  return success();
}

/// Adds a parallel loop over the members, which the shared operands ignore.
static LogicalResult batchStructured(linalg::LinalgOp op, Batcher &batcher) {
  if (!op.hasPureTensorSemantics())
    return failure();
  if (succeeded(attempt(batcher, [&] { return batchAsImages(op, batcher); })))
    return success();
  if (isa<linalg::ConvolutionOpInterface>(*op) &&
      op->getName().stripDialect().starts_with("pooling"))
    return failure();

  ImplicitLocOpBuilder &b = batcher.getBuilder();
  AffineExpr member = b.getAffineDimExpr(0);
  SmallVector<Value> inputs, inits;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    bool isInit = op.isDpsInit(&operand);
    AffineMap map = op.getMatchingIndexingMap(&operand).shiftDims(1);
    maps.push_back(isInit || batcher.isBatched(operand.get())
                       ? map.insertResult(member, 0)
                       : map);
    (isInit ? inits : inputs)
        .push_back(isInit ? batcher.getBatched(operand.get())
                          : batcher.get(operand.get()));
  }
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  iterators.insert(iterators.begin(), utils::IteratorType::parallel);

  // A captured scalar that is batched becomes an input.
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  auto scalars = llvm::filter_to_vector(captures, [&](Value x) {
    return batcher.isBatched(x) && isScalar(x.getType());
  });
  for (Value scalar : scalars) {
    maps.insert(maps.begin() + inputs.size(),
                AffineMap::get(iterators.size(), 0, member));
    inputs.push_back(batcher.get(scalar));
    captures.remove(scalar);
  }
  auto generic = linalg::GenericOp::create(
      b, ValueRange(inits).getTypes(), inputs, inits, maps, iterators,
      [&](OpBuilder &inside, Location, ValueRange elements) {
        IRMapping mapping;
        mapping.map(scalars, elements.drop_front(op.getNumDpsInputs()));
        for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
          mapping.map(op.getMatchingBlockArgument(operand),
                      elements[operand->getOperandNumber() +
                               (op.isDpsInit(operand) ? scalars.size() : 0)]);
        for (Operation &inner : *op.getBlock())
          inside.clone(inner, mapping);
      });
  generic.walk([&](linalg::IndexOp index) {
    if (index->getParentOfType<linalg::LinalgOp>() == generic.getOperation())
      index.setDim(index.getDim() + 1);
  });
  for (Value captured : captures)
    if (failed(redirectCapture(generic.getRegion(), captured, batcher)))
      return failure();
  for (auto [result, batched] :
       llvm::zip_equal(op->getResults(), generic.getResults()))
    std::ignore = batcher.set(result, batched);
  return success();
}

LogicalResult batching::batchByTraits(Operation *op, Batcher &batcher) {
  auto isDense = [](Value x) {
    return getBatchedType(x.getType(), 1) != nullptr;
  };
  if (!llvm::all_of(getInputs(op), isDense) ||
      !llvm::all_of(op->getResults(), isDense))
    return failure();
  if (op->hasTrait<BroadcastingElementwise>())
    return batchBroadcasting(op, op->getNumOperands(), batcher);
  if (op->hasTrait<BroadcastingMatrices>())
    return batchBroadcasting(op, 2, batcher);
  if (op->hasTrait<LeadingBatchAxes>())
    return batchAlongAxes(op, batcher);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return batchStructured(structured, batcher);
  if (OpTrait::hasElementwiseMappableTraits(op) && op->getNumResults() != 0)
    return batchMappable(op, batcher);
  return batchScalars(op, batcher);
}
