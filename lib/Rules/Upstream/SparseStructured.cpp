//===- SparseStructured.cpp - linalg on sparse operands -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The op becomes a dense one over the list of points at which its body is not
// zero. That reads each operand at the points' coordinates, and its results are
// added at theirs. So the dense rules and the dense back ends serve it, at a
// cost in proportion to those points.
//
//===----------------------------------------------------------------------===//

#include "SparseSupport.h"
#include "Structured.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Kernel/Builders.h"
#include "autodiff/Upstream/GenericBuilder.h"
#include "autodiff/Upstream/Indexing.h"
#include "autodiff/Upstream/Structured.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

//===----------------------------------------------------------------------===//
// Semiring ops
//===----------------------------------------------------------------------===//

/// What `region` yields for `arguments`, or 0 of `type` if it is empty.
static Val evaluate(ImplicitLocOpBuilder &builder, Region &region,
                    ValueRange arguments, Type type) {
  if (region.empty())
    return {builder, buildScalarZero(builder, builder.getLoc(), type)};
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return {builder,
          mapping.lookupOrDefault(region.front().back().getOperand(0))};
}

/// Replaces `sparse_tensor.unary`, `binary` and `reduce` in the body of `op`.
/// Whether an operand has an entry becomes a further input, of ones. Fails if
/// there is no such op, or one asks that of a computed value.
static LogicalResult expandSemiring(linalg::LinalgOp op,
                                    RewriterBase &rewriter) {
  auto generic = dyn_cast<linalg::GenericOp>(*op);
  SmallVector<Operation *> semiring;
  for (Operation &inner : *op.getBlock()) {
    if (isa<sparse_tensor::UnaryOp, sparse_tensor::BinaryOp>(inner) &&
        !llvm::all_of(inner.getOperands(), [&](Value operand) {
          return llvm::is_contained(op.getBlock()->getArguments(), operand);
        }))
      return failure();
    if (isa<sparse_tensor::UnaryOp, sparse_tensor::BinaryOp,
            sparse_tensor::ReduceOp>(inner))
      semiring.push_back(&inner);
  }
  if (!generic || semiring.empty())
    return failure();

  ImplicitLocOpBuilder outer(op.getLoc(), op), builder(op.getLoc(), op);
  auto addInput = [&](Value tensor, OpOperand &like) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    unsigned position = op.getNumDpsInputs();
    maps.insert(maps.begin() + position, op.getMatchingIndexingMap(&like));
    generic.setIndexingMapsAttr(outer.getAffineMapArrayAttr(maps));
    generic.getInputsMutable().append(tensor);
    return Val(builder,
               op.getBlock()->insertArgument(
                   position, getElementTypeOrSelf(tensor), op.getLoc()));
  };
  auto isPresent = [&](Value element) -> Val {
    OpOperand &operand = *op.getMatchingOpOperand(cast<BlockArgument>(element));
    if (!isSparse(operand.get()))
      return {builder, arith::ConstantIntOp::create(builder, 1, 1)};
    Val ones = convert(onesLike({outer, getPayload(outer, operand.get())}),
                       outer.getF32Type());
    return addInput(withPayload(outer, operand.get(), ones), operand) > 0;
  };

  for (Operation *inner : semiring) {
    builder.setInsertionPoint(inner);
    Type type = inner->getResult(0).getType();
    auto of = [&](unsigned region, ValueRange arguments) {
      return evaluate(builder, inner->getRegion(region), arguments, type);
    };
    Val x(builder, inner->getOperand(0)), result;
    if (isa<sparse_tensor::ReduceOp>(inner)) {
      result = of(0, inner->getOperands().take_front(2));
    } else if (isa<sparse_tensor::UnaryOp>(inner)) {
      result = branch(
          isPresent(x), type, [&] { return of(0, x.getValue()); },
          [&] { return of(1, {}); });
    } else {
      auto binary = cast<sparse_tensor::BinaryOp>(inner);
      Val y = x.wrap(binary.getY()), hasX = isPresent(x), hasY = isPresent(y);
      auto right = [&] {
        return binary.getRightIdentity() ? y : of(2, y.getValue());
      };
      auto left = [&] {
        return binary.getLeftIdentity() ? x : of(1, x.getValue());
      };
      auto neither = [&] {
        return x.wrap(buildScalarZero(builder, op.getLoc(), type));
      };
      result = branch(
          hasX, type,
          [&] {
            return branch(hasY, type, [&] { return of(0, {x, y}); }, left);
          },
          [&] { return branch(hasY, type, right, neither); });
    }
    rewriter.replaceOp(inner, result.getValue());
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Decomposing
//===----------------------------------------------------------------------===//

namespace {
class SparseDecomposer {
public:
  SparseDecomposer(linalg::LinalgOp op, RewriterBase &rewriter)
      : op(op), rewriter(rewriter), builder(op.getLoc(), rewriter),
        extents(getLoopExtents(op,
                               [&](Value operand, unsigned axis) {
                                 return OpFoldResult(
                                     extentOf({builder, operand}, axis));
                               })),
        supports(builder, op, extents), init(*op.getDpsInitOperand(0)),
        slice(op, 0, /*keepEffects=*/false) {}

  /// Each gives the op's one result, or null if it does not apply.
  Val asProduct();
  Val overSupport();
  void densify();

private:
  /// `operand`, checked against the loops.
  Val getChecked(OpOperand &operand);
  /// Whether the items of `support` are the entries of `operand`.
  bool isListed(const Support &support, OpOperand &operand) {
    return support.source &&
           supports.find(op.getMatchingBlockArgument(&operand)).source ==
               support.source;
  }
  Val buildTerms(const Support &support, ArrayRef<unsigned> keptLoops,
                 const std::optional<Reduction> &sum);
  Val addToDense(Val dense, const Support &support, Val terms);

  linalg::LinalgOp op;
  RewriterBase &rewriter;
  ImplicitLocOpBuilder builder;
  Sizes extents;
  SupportBuilder supports;
  OpOperand &init;
  BodySlice slice;
};
} // namespace

Val SparseDecomposer::getChecked(OpOperand &operand) {
  Val value(builder, operand.get());
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (op.isScalar(&operand) || !map.isProjectedPermutation())
    return value;
  return expectShape(value, applyPermutationMap<OpFoldResult>(map, extents),
                     ("operand " + Twine(operand.getOperandNumber())).str());
}

/// A sparse matrix times a dense matrix or vector has a kernel of its own.
Val SparseDecomposer::asProduct() {
  std::optional<Reduction> sum = slice.matchReduction(0);
  auto product = sum && sum->chain.size() == 1 &&
                         isa<arith::AddFOp>(sum->chain[0]->getOwner())
                     ? sum->getSources().front().getDefiningOp<arith::MulFOp>()
                     : nullptr;
  if (!product || op.getNumDpsInputs() != 2 || isSparse(init.get()) ||
      !llvm::is_contained(product->getOperands(),
                          op.getBlock()->getArgument(0)) ||
      !llvm::is_contained(product->getOperands(),
                          op.getBlock()->getArgument(1)))
    return {};
  OpOperand *a = op.getDpsInputOperand(0), *b = op.getDpsInputOperand(1);
  if (!isSparse(a->get()))
    std::swap(a, b);
  if (isSparse(b->get()) || op.isScalar(b) || getRank(a->get()) != 2 ||
      getSparseLoops(op, *a).size() != 2)
    return {};

  AffineMap ofA = op.getMatchingIndexingMap(a),
            ofB = op.getMatchingIndexingMap(b);
  AffineMap ofOut = op.getMatchingIndexingMap(&init);
  bool adjointA = ofB.isFunctionOfDim(ofA.getDimPosition(0));
  auto row = ofOut.getResultPosition(ofA.getResult(adjointA));
  auto inner = ofB.getResultPosition(ofA.getResult(!adjointA));
  if (!row || !inner || !ofB.isProjectedPermutation() || op.getNumLoops() > 3 ||
      ofB.getNumResults() + 1 != op.getNumLoops() ||
      ofB.dropResult(*inner) != ofOut.dropResult(*row))
    return {};
  Val result(builder, SparseMatmulOp::create(builder, a->get(), b->get(),
                                             adjointA, *inner == 1));
  return getChecked(init) + (*row == 1 ? transpose(result) : result);
}

/// The body's value at each item and each point of `keptLoops`, summed over the
/// other loops that the items leave open.
Val SparseDecomposer::buildTerms(const Support &support,
                                 ArrayRef<unsigned> keptLoops,
                                 const std::optional<Reduction> &sum) {
  Sizes box = {extentOf(support.coordinates.begin()->second, 0)};
  SmallVector<unsigned> renumbered(extents.size());
  for (auto [loop, extent] : llvm::enumerate(extents)) {
    if (support.coordinates.contains(loop))
      continue;
    renumbered[loop] = box.size();
    box.push_back(extent);
  }
  SmallVector<Val> sources;
  for (OpOperand &operand : op->getOpOperands()) {
    Val &source = sources.emplace_back(getChecked(operand));
    if (!isSparse(source))
      continue;
    source = source.wrap(
        isListed(support, operand)
            ? getPayload(builder, source)
            : lookUpEntries(
                  builder, source,
                  supports.getPlaces(support, getSparseLoops(op, operand))));
  }

  GenericBuilder generic(builder, box);
  ImplicitLocOpBuilder &draft = generic.getDraft();
  SmallVector<Value> point;
  for (auto [loop, own] : llvm::enumerate(renumbered))
    point.push_back(own ? generic.getIndex(own)
                        : arith::IndexCastOp::create(
                              draft, draft.getIndexType(),
                              generic.read(support.coordinates.at(loop),
                                           generic.getMap(0U))));
  IRMapping elements;
  for (auto [operand, source] : llvm::zip_equal(op->getOpOperands(), sources)) {
    SmallVector<Value> place =
        autodiff::evaluate(draft, op.getMatchingIndexingMap(&operand), point);
    if (isSparse(operand.get())) {
      place.erase(place.begin() + 1,
                  place.begin() + getSparseLoops(op, operand).size());
      place.front() = generic.getIndex(0);
    }
    elements.map(op.getMatchingBlockArgument(&operand),
                 op.isScalar(&operand)
                     ? source.getValue()
                     : tensor::ExtractOp::create(draft, source, place));
  }
  slice.clone(draft, elements,
              sum ? sum->getSources() : SmallVector<Value>{slice.getYielded(0)},
              [&](unsigned loop) { return point[loop]; });
  Value term = sum ? sum->buildTerm(draft, elements)
                   : elements.lookupOrDefault(slice.getYielded(0));

  SmallVector<unsigned> loops = {0};
  Sizes shape = {box.front()};
  for (unsigned loop : keptLoops) {
    loops.push_back(renumbered[loop]);
    shape.push_back(extents[loop]);
  }
  if (loops.size() == box.size())
    return {builder, generic.buildMap(term, loops)};
  Value start = zeros({builder, init.get()}, shape);
  return {builder,
          generic.build({term, start, generic.getMap(loops), sum->kind})};
}

Val SparseDecomposer::addToDense(Val dense, const Support &support, Val terms) {
  AffineMap map = op.getMatchingIndexingMap(&init);
  SmallVector<int64_t> order, open;
  Val rows = zerosLike(support.coordinates.begin()->second);
  Index numRows(builder, 1);
  for (int64_t axis : llvm::seq(dense.getRank())) {
    unsigned loop = map.getDimPosition(axis);
    bool isKey = support.coordinates.contains(loop);
    (isKey ? order : open).push_back(axis);
    if (!isKey)
      continue;
    rows =
        rows * toInteger(builder, extents[loop]) + support.coordinates.at(loop);
    numRows = numRows * extents[loop];
  }
  order.append(open);
  dense = transpose(dense, order);
  Sizes whole = extentsOf(dense), merged = {numRows};
  llvm::append_range(merged, ArrayRef(whole).take_back(open.size()));
  return transpose(
      reshape(indexAdd(reshape(dense, merged), rows, terms), whole),
      invertPermutationVector(order));
}

Val SparseDecomposer::overSupport() {
  // Either terms are added to the init, or each point has an element to itself.
  std::optional<Reduction> sum;
  if (getRepeatingLoops(op, init).any() || !isSparse(init.get()))
    sum = slice.matchReduction(0);
  bool adds =
      sum && sum->chain.size() == 1 &&
      llvm::is_contained(
          {arith::AtomicRMWKind::addf, arith::AtomicRMWKind::addi}, sum->kind);
  if (!adds && (sum || !op.getMatchingIndexingMap(&init).isPermutation()))
    return {};
  SmallVector<Value> factors =
      sum ? sum->getSources() : SmallVector<Value>{slice.getYielded(0)};
  Support support = supports.find(factors.front());
  if (support.isFull())
    return {};

  for (OpOperand &operand : op->getOpOperands())
    if (isSparse(operand.get()))
      support = supports.extend(support, getSparseLoops(op, operand));
  AffineMap map = op.getMatchingIndexingMap(&init);
  SmallVector<unsigned> kept;
  for (unsigned axis : llvm::seq(map.getNumResults()))
    if (!support.coordinates.contains(map.getDimPosition(axis)))
      kept.push_back(map.getDimPosition(axis));
  Val start = getChecked(init);
  if (!isSparse(start))
    return addToDense(sum ? start : zerosLike(start), support,
                      buildTerms(support, kept, sum));

  SmallVector<unsigned> loops = getSparseLoops(op, init);
  if (loops.size() + kept.size() != map.getNumResults())
    return {};
  Val terms = buildTerms(support, kept, sum);
  if (isListed(support, init))
    return start.wrap(withPayload(
        builder, start,
        sum ? start.wrap(getPayload(builder, start)) + terms : terms));
  Val result = terms.create<MakeCooOp>(supports.getPlaces(support, loops),
                                       terms, shapeOf(start), start.getType());
  return sum && !init.get().getDefiningOp<tensor::EmptyOp>()
             ? start.create<SparseAddOp>(start, result)
             : result;
}

void SparseDecomposer::densify() {
  Operation *dense = builder.clone(*op);
  builder.setInsertionPoint(dense);
  for (OpOperand &operand : dense->getOpOperands())
    if (isSparse(operand.get()))
      operand.set(SparseToDenseOp::create(builder, operand.get()));
  builder.setInsertionPointAfter(dense);
  SmallVector<Val> results;
  for (auto [result, type] :
       llvm::zip_equal(dense->getResults(), op->getResultTypes())) {
    result.setType(cast<RankedTensorType>(type).dropEncoding());
    results.emplace_back(
        builder, isSparse(type) ? DenseToSparseOp::create(builder, result, type)
                                : Value(result));
  }
  replaceOp(rewriter, op, results);
}

LogicalResult upstream::decomposeSparse(linalg::LinalgOp op,
                                        RewriterBase &rewriter) {
  if (llvm::any_of(op->getOperandTypes(), [](Type type) {
        return isSparse(type) && !isAggregate(type);
      }))
    return failure();
  if (succeeded(expandSemiring(op, rewriter)))
    return success();
  if (llvm::any_of(*op.getBlock(), [](Operation &inner) {
        return isa_and_present<sparse_tensor::SparseTensorDialect>(
            inner.getDialect());
      }))
    return failure();

  SparseDecomposer decomposer(op, rewriter);
  Val result;
  if (op.getNumDpsInits() == 1 && isMemoryEffectFree(op) &&
      llvm::all_of(
          op->getOpOperands(),
          [&](OpOperand &operand) {
            return (op.isDpsInput(&operand) && !isSparse(operand.get())) ||
                   op.getMatchingIndexingMap(&operand).isProjectedPermutation();
          }) &&
      !(result = decomposer.asProduct()))
    result = decomposer.overSupport();
  if (result) {
    replaceOp(rewriter, op, result);
    return success();
  }
  // An op that writes every element of a dense result has that cost anyway.
  if (op.getNumReductionLoops() ||
      llvm::any_of(op->getResultTypes(), isAggregate))
    emitWarning(op.getLoc())
        << "'" << op->getName()
        << "' op is not a map or a sum that is 0 where its "
           "sparse operands have no entries, so they are made dense";
  decomposer.densify();
  return success();
}
