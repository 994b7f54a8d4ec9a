//===- SparseStructured.cpp - linalg on sparse operands -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The op is rewritten as a dense op over the list of points at which its body
// is present. The new op gathers each operand at the points' coordinates, and
// its results are scattered to the output. The dense rules and back ends then
// apply, at a cost proportional to the number of points.
//
//===----------------------------------------------------------------------===//

#include "SparseBody.h"
#include "SparseSegments.h"
#include "SparseSupport.h"
#include "Structured.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;

namespace {
/// Decomposes an op with one output, whose sparse operands and output are
/// indexed by distinct loops.
class SparseDecomposer {
public:
  SparseDecomposer(PresenceAnalysis &analysis, RewriterBase &rewriter)
      : analysis(analysis), op(analysis.getOp()),
        builder(op.getLoc(), rewriter),
        extents(getLoopExtents(op,
                               [&](Value operand, unsigned axis) {
                                 return OpFoldResult(
                                     extentOf({builder, operand}, axis));
                               })),
        supports(builder, op, extents), init(*op.getDpsInitOperand(0)),
        slice(op, 0, /*keepEffects=*/false), update(analysis.getUpdate(0)) {}

  /// These two return the op's result, or null if they do not apply.
  Val asProduct();
  Val overSupport();

private:
  /// The value of `operand`, with its shape checked against the loops' extents.
  Val getChecked(OpOperand &operand);
  /// Whether the items are the entries of `operand`.
  bool isListed(OpOperand &operand) {
    return support.source &&
           analysis.getStored(operand)->operand == support.source;
  }
  bool isSum() const;
  /// The loops along the output's axes that the support leaves open.
  SmallVector<unsigned> getKeptLoops();
  /// The items' positions along each axis of the output, or null.
  SmallVector<Val> getOutputCoordinates();

  void listPoints();
  SparseBodyBuilder readPoint(ImplicitLocOpBuilder &inner, Value item,
                              ArrayRef<Value> indices,
                              const std::function<Value(Val)> &readItem);
  SparseBodyBuilder readPoint(GenericBuilder &generic);
  Sizes getIterationSpace();
  Val buildTerms();
  Val updateRows(Val start, Val rows);
  Val buildDenseResult();
  Val buildSparseResult();

  PresenceAnalysis &analysis;
  linalg::LinalgOp op;
  ImplicitLocOpBuilder builder;
  Sizes extents;
  SupportBuilder supports;
  OpOperand &init;
  BodySlice slice;
  OutputUpdate update;
  /// The points at which the body runs.
  Support support;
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

//===----------------------------------------------------------------------===//
// The body at the points
//===----------------------------------------------------------------------===//

bool SparseDecomposer::isSum() const {
  return update.reduction && !update.yielded.getType().isInteger(1) &&
         llvm::is_contained({AtomicRMWKind::addf, AtomicRMWKind::addi},
                            update.reduction->kind);
}

/// Makes `support` the points at which the output is updated.
void SparseDecomposer::listPoints() {
  support = supports.find(update.presence);
  for (OpOperand &operand : op->getOpOperands())
    if (isSparse(operand.get()))
      support = supports.extend(support, getSparseLoops(op, operand));
  // An open loop that does not index the output can stay open only for a sum,
  // which reduces over it densely. A select may distinguish the points of any
  // loop, so then all loops are listed.
  AffineMap map = op.getMatchingIndexingMap(&init);
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (update.presence->hasSelection ||
        (!isSum() && !map.isFunctionOfDim(loop)))
      support = supports.extend(support, loop);
  if (update.presence->isExact)
    return;

  Val holds;
  {
    GenericBuilder generic(builder, getIterationSpace());
    SparseBodyBuilder body = readPoint(generic);
    body.buildProducers(update.yielded);
    holds = {builder, generic.buildMap(body.buildTest(update.presence), 0U)};
  }
  support = support.pick(findTrue(holds));
}

/// The iteration space of the dense op: the number of items, and then the
/// extents of the open loops.
Sizes SparseDecomposer::getIterationSpace() {
  Sizes box = {support.getNumItems()};
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (!support.coordinates.contains(loop))
      box.push_back(extent);
  return box;
}

/// Reads the operands at `item`. `indices` has the value of each open loop, and
/// `readItem` gives the item's element of a vector.
SparseBodyBuilder
SparseDecomposer::readPoint(ImplicitLocOpBuilder &inner, Value item,
                            ArrayRef<Value> indices,
                            const std::function<Value(Val)> &readItem) {
  SmallVector<Value> loops(indices);
  for (auto [loop, coordinates] : support.coordinates)
    loops[loop] = arith::IndexCastOp::create(inner, inner.getIndexType(),
                                             readItem(coordinates));
  auto getPlaces = [this](OpOperand &operand) {
    return supports.getPlaces(support, getSparseLoops(op, operand));
  };

  SparseBodyBuilder::Point point;
  for (OpOperand &operand : op->getOpOperands()) {
    Value source = getChecked(operand);
    SmallVector<Value> place =
        evaluate(inner, op.getMatchingIndexingMap(&operand), loops);
    if (isSparse(source)) {
      source = isListed(operand)
                   ? getPayload(builder, source)
                   : lookUpEntries(builder, source, getPlaces(operand));
      place.erase(place.begin() + 1,
                  place.begin() + getSparseLoops(op, operand).size());
      place.front() = item;
    }
    point.elements.map(op.getBlock()->getArgument(operand.getOperandNumber()),
                       op.isScalar(&operand)
                           ? source
                           : tensor::ExtractOp::create(inner, source, place));
  }
  point.getIndex = [loops](unsigned loop) { return loops[loop]; };
  point.isStored = [this, getPlaces, readItem](OpOperand &operand) {
    Val sparse = getChecked(operand);
    Index count = extentOf(sparse.wrap(getPayload(builder, sparse)), 0);
    return readItem(sparse.create<SparseFindOp>(sparse, getPlaces(operand)) <
                    toInteger(builder, count));
  };
  SparseBodyBuilder body(inner, analysis, std::move(point));
  if (support.source)
    body.assume(analysis.getStored(*support.source));
  return body;
}

/// Reads the operands in the draft of `generic`, whose loops have the extents
/// `getIterationSpace()`.
SparseBodyBuilder SparseDecomposer::readPoint(GenericBuilder &generic) {
  SmallVector<Value> indices(extents.size());
  unsigned numOpen = 0;
  for (auto [loop, index] : llvm::enumerate(indices))
    if (!support.coordinates.contains(loop))
      index = generic.getIndex(++numOpen);
  return readPoint(generic.getDraft(), generic.getIndex(0), indices,
                   [&generic](Val vector) {
                     return generic.read(vector, generic.getMap(0U));
                   });
}

SmallVector<unsigned> SparseDecomposer::getKeptLoops() {
  AffineMap map = op.getMatchingIndexingMap(&init);
  SmallVector<unsigned> kept;
  for (unsigned axis : llvm::seq(map.getNumResults()))
    if (!support.coordinates.contains(map.getDimPosition(axis)))
      kept.push_back(map.getDimPosition(axis));
  return kept;
}

/// The body's value, or its reduction's term, at each item and each point of
/// the kept loops. It is summed over the other loops that the items leave open.
Val SparseDecomposer::buildTerms() {
  Sizes box = getIterationSpace();
  GenericBuilder generic(builder, box);
  SparseBodyBuilder body = readPoint(generic);
  body.assume(update.presence);
  Value term = update.reduction ? body.buildTerm(update)
                                : body.buildValue(update.yielded);

  SmallVector<unsigned> loops = {0};
  Sizes shape = {box.front()};
  for (unsigned loop : getKeptLoops()) {
    loops.push_back(1 + llvm::count_if(llvm::seq(loop), [&](unsigned before) {
                      return !support.coordinates.contains(before);
                    }));
    shape.push_back(extents[loop]);
  }
  if (loops.size() == box.size())
    return {builder, generic.buildMap(term, loops)};
  Value start = zeros({builder, init.get()}, shape);
  return {builder, generic.build({term, start, generic.getMap(loops),
                                  update.reduction->kind})};
}

//===----------------------------------------------------------------------===//
// The output
//===----------------------------------------------------------------------===//

SmallVector<Val> SparseDecomposer::getOutputCoordinates() {
  AffineMap map = op.getMatchingIndexingMap(&init);
  return llvm::map_to_vector(
      llvm::seq(map.getNumResults()), [&](unsigned axis) {
        auto listed = support.coordinates.find(map.getDimPosition(axis));
        return listed == support.coordinates.end() ? Val() : listed->second;
      });
}

/// Applies each item's update to its row of `start`. For an output that does
/// not accumulate, `start` must be zeros.
Val SparseDecomposer::updateRows(Val start, Val rows) {
  if (update.reduction)
    return reduceRows(start, rows, buildTerms(), update.reduction->kind);
  if (!update.accumulates && start.getElementType().isInteger(1))
    return reduceRows(start, rows, buildTerms(), AtomicRMWKind::ori);
  if (!update.accumulates)
    return indexAdd(start, rows, buildTerms());

  auto step = [&](ImplicitLocOpBuilder &inner, Value item, ValueRange inRow,
                  Value running) -> Value {
    SmallVector<Value> indices(extents.size());
    for (auto [loop, index] : llvm::zip_equal(getKeptLoops(), inRow))
      indices[loop] = index;
    SparseBodyBuilder body =
        readPoint(inner, item, indices, [&](Val vector) -> Value {
          return tensor::ExtractOp::create(inner, vector, item);
        });
    body.assume(update.presence);
    body.setElement(op.getBlock()->getArgument(init.getOperandNumber()),
                    running);
    return body.buildValue(update.yielded);
  };
  return foldRows(start, rows, step);
}

Val SparseDecomposer::buildDenseResult() {
  Val start = getChecked(init);
  if (!update.accumulates)
    start = zerosLike(start);
  else if (update.needsIdentity())
    start = broadcastTo(buildReduceIdentity(builder, update), extentsOf(start));
  RowView view(start, getOutputCoordinates(), support.getNumItems());
  return view.restore(updateRows(view.flatten(start), view.getRows()));
}

Val SparseDecomposer::buildSparseResult() {
  Val start = getChecked(init);
  SmallVector<unsigned> loops = getSparseLoops(op, init);
  Val places = supports.getPlaces(support, loops);
  bool keepsEntries = update.accumulates && !update.startsEmpty();
  bool startsAtZero =
      !update.reduce || isConstantZero(update.reduce.getIdentity());

  // If each item covers a whole entry, `make_coo` both places the entries and
  // sums the duplicates.
  if (loops.size() + getKeptLoops().size() == size_t(start.getRank()) &&
      (!update.accumulates || (isSum() && startsAtZero))) {
    Val terms = buildTerms();
    if (isListed(init))
      return start.wrap(withPayload(
          builder, start,
          keepsEntries ? start.wrap(getPayload(builder, start)) + terms
                       : terms));
    Val result =
        terms.create<MakeCooOp>(places, terms, shapeOf(start), start.getType());
    return keepsEntries ? start.create<SparseAddOp>(start, result) : result;
  }

  // Otherwise the pattern is made first, and its values are a dense output.
  Val all = keepsEntries
                ? concat({start.create<SparseCoordinatesOp>(start), places}, 0)
                : places;
  Val pattern =
      start.wrap(SparsePatternOp::create(builder, shapeOf(start),
                                         all.getValue(), start.getType())
                     .getResult());
  auto readAtPattern = [&](Val sparse) {
    return sparse.wrap(lookUpEntries(
        builder, sparse, pattern.create<SparseCoordinatesOp>(pattern)));
  };
  Val values = keepsEntries ? readAtPattern(start)
                            : pattern.wrap(getPayload(builder, pattern));
  SmallVector<Val> coordinates = {
      pattern.create<SparseFindOp>(pattern, places)};
  llvm::append_range(coordinates,
                     llvm::drop_begin(getOutputCoordinates(), loops.size()));
  RowView view(values, coordinates, support.getNumItems());
  Val rows = view.getRows();
  values = view.flatten(values);
  if (!startsAtZero) {
    Val isNew =
        indexAdd(zeros(rows, {extentOf(values, 0)}), rows, onesLike(rows)) > 0;
    while (isNew.getRank() < values.getRank())
      isNew = expandDims(isNew, -1);
    if (keepsEntries)
      isNew = isNew & eq(view.flatten(readAtPattern(markEntries(start))), 0);
    values = select(isNew, buildReduceIdentity(builder, update), values);
  }
  return pattern.wrap(
      withPayload(builder, pattern, view.restore(updateRows(values, rows))));
}

Val SparseDecomposer::overSupport() {
  if (!update.presence->isBounded || update.yielded.getType().isIndex())
    return {};
  listPoints();
  // The order of the items matters to a reduction of no known kind.
  if (update.accumulates && !update.reduction)
    support = supports.sort(support);
  return isSparse(init.get()) ? buildSparseResult() : buildDenseResult();
}

//===----------------------------------------------------------------------===//
// Decomposing
//===----------------------------------------------------------------------===//

/// Rewrites a `sparse_tensor.unary` that needs only the pattern of the output
/// to read that pattern from an extra input. The output is then read only once,
/// so a sum can be recognized.
static void readPatternsFromInputs(linalg::GenericOp op,
                                   RewriterBase &rewriter) {
  for (auto unary : op.getBlock()->getOps<sparse_tensor::UnaryOp>()) {
    auto element = dyn_cast<BlockArgument>(unary.getX());
    if (!element || element.getOwner() != op.getBlock())
      continue;
    OpOperand *init = op.getMatchingOpOperand(element);
    Region &present = unary.getPresentRegion();
    if (!op.isDpsInit(init) || !isSparse(init->get()) || present.empty() ||
        !present.getArgument(0).use_empty())
      continue;
    rewriter.modifyOpInPlace(op, [&] {
      unary.getXMutable().assign(
          appendInput(op, init->get(), op.getMatchingIndexingMap(init)));
    });
  }
}

/// If the new dense result of an elementwise op is only converted to a sparse
/// tensor, makes the op write that tensor directly. As in upstream's
/// sparsifier, the stored zeros are then kept.
static void writeConvertedResult(linalg::GenericOp op, RewriterBase &rewriter) {
  if (op.getNumResults() != 1 || op.getNumReductionLoops() ||
      !op->hasOneUse() || isSparse(op.getResult(0)))
    return;
  auto conversion = dyn_cast<sparse_tensor::ConvertOp>(*op->user_begin());
  OpOperand *init = op.getDpsInitOperand(0);
  auto empty = init->get().getDefiningOp<tensor::EmptyOp>();
  if (!conversion || !empty || !isAggregate(conversion.getType()) ||
      empty.getType().getElementType() !=
          getElementTypeOrSelf(conversion.getType()))
    return;
  RankedTensorType type = empty.getType().cloneWithEncoding(
      sparse_tensor::getSparseTensorEncoding(conversion.getType()));
  Value sparse = tensor::EmptyOp::create(rewriter, empty.getLoc(), type,
                                         empty.getDynamicSizes());
  rewriter.modifyOpInPlace(op, [&] {
    init->set(sparse);
    op.getResult(0).setType(type);
  });
}

/// The constant that every element of `tensor` is known to be, or null.
static Attribute getSplatValue(Value tensor) {
  Value scalar;
  if (auto splat = tensor.getDefiningOp<tensor::SplatOp>())
    scalar = splat.getInput();
  else if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    scalar = fill.value();
  Attribute constant;
  if (!matchPattern(scalar ? scalar : tensor, m_Constant(&constant)))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    return splat.getSplatValue<Attribute>();
  return scalar ? constant : Attribute();
}

/// Warns if a `sparse_tensor.reduce` starts from a constant other than its
/// identity. Whether upstream's sparsifier reads such an init depends on the
/// order of its loops.
static void warnIfInitIsNotIdentity(const OutputUpdate &update) {
  sparse_tensor::ReduceOp reduce = update.reduce;
  Attribute start = getSplatValue(update.init->get()), identity;
  if (reduce && start &&
      matchPattern(reduce.getIdentity(), m_Constant(&identity)) &&
      start != identity)
    emitWarning(reduce.getLoc())
        << "'" << reduce->getName() << "' op starts from the output's " << start
        << ", not from its identity " << identity;
}

/// Whether the operands of `op` can be read and written at a list of points.
static bool canListPoints(linalg::LinalgOp op) {
  return op.getNumDpsInits() == 1 && isMemoryEffectFree(op) &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           return (op.isDpsInput(&operand) && !isSparse(operand.get())) ||
                  op.getMatchingIndexingMap(&operand).isProjectedPermutation();
         });
}

LogicalResult upstream::decomposeSparse(linalg::LinalgOp op,
                                        RewriterBase &rewriter) {
  if (llvm::any_of(
          op->getOperandTypes(),
          [](Type type) { return isSparse(type) && !isAggregate(type); }) ||
      failed(PresenceAnalysis(op).checkSupported()))
    return failure();
  // An op that writes every element of a dense result has a dense cost anyway,
  // so it needs no warning.
  bool losesSparsity = op.getNumReductionLoops() ||
                       llvm::any_of(op->getResultTypes(), isAggregate);
  if (auto generic = dyn_cast<linalg::GenericOp>(*op)) {
    readPatternsFromInputs(generic, rewriter);
    writeConvertedResult(generic, rewriter);
  }

  PresenceAnalysis analysis(op);
  for (unsigned output : llvm::seq(op.getNumDpsInits()))
    warnIfInitIsNotIdentity(analysis.getUpdate(output));
  if (canListPoints(op)) {
    SparseDecomposer decomposer(analysis, rewriter);
    Val result = decomposer.asProduct();
    if (result || (result = decomposer.overSupport())) {
      replaceOp(rewriter, op, result);
      return success();
    }
  }
  if (losesSparsity)
    emitWarning(op.getLoc())
        << "'" << op->getName()
        << "' op is not a map or a reduction that skips the missing entries of "
           "its sparse operands, so they are made dense";
  densify(analysis, rewriter);
  return success();
}
