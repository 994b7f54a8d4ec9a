//===- SparseDensify.cpp - linalg on dense copies -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This is the last resort for an op with sparse operands. Each dense copy has a
// mask of the stored entries, so that the op keeps its sparse semantics.
//
//===----------------------------------------------------------------------===//

#include "SparseBody.h"
#include "Structured.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Rules/Tensors.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Indexing.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;

namespace {
class Densifier {
public:
  Densifier(PresenceAnalysis &analysis, RewriterBase &rewriter);
  SmallVector<Val> run();

private:
  Val buildCopy(OpOperand &operand);
  /// A dense tensor that is true where `operand` has an entry.
  Val buildMask(OpOperand &operand);
  Operation *buildWithMasks();
  Operation *buildWithoutMasks();
  bool dependsOnDense(Value root);
  Val buildResultMask(const OutputUpdate &update, Val result);

  PresenceAnalysis &analysis;
  linalg::LinalgOp op;
  ImplicitLocOpBuilder builder;
  SmallVector<OutputUpdate, 1> updates;
  SmallVector<Value> copies;
};
} // namespace

Densifier::Densifier(PresenceAnalysis &analysis, RewriterBase &rewriter)
    : analysis(analysis), op(analysis.getOp()), builder(op.getLoc(), rewriter) {
  for (unsigned output : llvm::seq(op.getNumDpsInits()))
    updates.push_back(analysis.getUpdate(output));
}

Val Densifier::buildCopy(OpOperand &operand) {
  Val value(builder, operand.get());
  Value background;
  for (const OutputUpdate &update : updates)
    if (update.init == &operand && update.needsIdentity())
      background = buildReduceIdentity(builder, update);
  if (isSparse(value))
    return value.create<SparseToDenseOp>(value, background);
  return background ? value.wrap(castTo(
                          builder,
                          broadcastTo(value.wrap(background), extentsOf(value)),
                          value.getType()))
                    : value;
}

Val Densifier::buildMask(OpOperand &operand) {
  Val marked = markEntries({builder, operand.get()});
  return ne(marked.create<SparseToDenseOp>(marked), 0);
}

/// Builds the op on the dense copies, with a body that reads the masks.
Operation *Densifier::buildWithMasks() {
  ValueRange inits = ArrayRef(copies).take_back(updates.size());
  auto dense = linalg::GenericOp::create(
      builder, inits.getTypes(), ArrayRef(copies).drop_back(inits.size()),
      inits, op.getIndexingMapsArray(), op.getIteratorTypesArray());
  Block &block = dense.getRegion().emplaceBlock();
  for (BlockArgument argument : op.getBlock()->getArguments())
    block.addArgument(argument.getType(), argument.getLoc());
  auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), &block);
  SparseBodyBuilder::Point point;
  point.elements.map(op.getBlock()->getArguments(), block.getArguments());
  point.getIndex = [&](unsigned loop) -> Value {
    return linalg::IndexOp::create(inner, loop);
  };
  point.isStored = [&](OpOperand &operand) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(dense);
    return appendInput(dense, buildMask(operand),
                       op.getMatchingIndexingMap(&operand));
  };
  SparseBodyBuilder body(inner, analysis, std::move(point));
  SmallVector<Operation *> effects;
  for (Operation &own : op.getBlock()->without_terminator())
    if (!isMemoryEffectFree(&own))
      effects.push_back(&own);
  body.buildProducers(op.getBlock()->getTerminator()->getOperands(), effects);

  SmallVector<Value> yielded;
  for (const OutputUpdate &update : updates) {
    Val running = body.buildValue(
        op.getBlock()->getArgument(update.init->getOperandNumber()));
    Type type = running.getType();
    if (!update.reduction) {
      Val value = body.buildValue(update.yielded);
      yielded.push_back(update.accumulates
                            ? body.choose(
                                  body.buildTest(update.presence), type,
                                  [&] { return value; },
                                  [&] { return running; })
                            : value);
      continue;
    }
    // A missing term is replaced by the reduction's identity. Unlike a branch
    // around the update, that keeps the op recognizable as a reduction.
    AtomicRMWKind kind = update.reduction->kind;
    Val term = body.buildTerm(update);
    term = body.choose(
        body.buildTest(update.presence), type, [&] { return term; },
        [&] {
          return term.wrap(buildIdentity(inner, op.getLoc(), kind, type));
        });
    yielded.push_back(buildCombine(inner, op.getLoc(), kind, running, term));
  }
  linalg::YieldOp::create(inner, yielded);
  return dense;
}

Operation *Densifier::buildWithoutMasks() {
  Operation *dense = builder.clone(*op);
  dense->setOperands(copies);
  for (auto [result, init] : llvm::zip_equal(
           dense->getResults(), ArrayRef(copies).take_back(updates.size())))
    result.setType(init.getType());
  return dense;
}

/// Whether `root` may vary among the points at which no sparse operand has an
/// entry.
bool Densifier::dependsOnDense(Value root) {
  SetVector<Value> pending;
  pending.insert(root);
  for (size_t i = 0; i < pending.size(); ++i) {
    Value value = pending[i];
    if (matchPattern(value, m_Constant()) || analysis.get(value)->isBounded)
      continue;
    if (value.getParentBlock() != op.getBlock())
      return true;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      if (!isSparse(op->getOperand(argument.getArgNumber())))
        return true;
      continue;
    }
    Operation *producer = value.getDefiningOp();
    if (producer->getNumRegions() || !producer->getNumOperands())
      return true;
    pending.insert_range(producer->getOperands());
  }
  return false;
}

/// A mask of the elements of `result` that the sparse output stores. A 0 is
/// left out only if no derivative is lost with it, or if the op just converts
/// dense operands.
Val Densifier::buildResultMask(const OutputUpdate &update, Val result) {
  Block &block = *op.getBlock();
  Producers producers(block, update.yielded);
  SmallVector<OpOperand *> sparse;
  for (OpOperand &operand : op->getOpOperands())
    if (isSparse(operand.get()) && producers.values.contains(block.getArgument(
                                       operand.getOperandNumber())))
      sparse.push_back(&operand);
  bool converts = sparse.empty() && !update.accumulates;
  bool isUniform = !converts && !analysis.hasSemiringOps() &&
                   !update.presence->isBounded &&
                   !dependsOnDense(update.yielded);
  const Presence *presence = update.presence;
  if (isUniform) {
    presence = analysis.getConstant(false);
    for (OpOperand *operand : sparse)
      presence = analysis.getOr(presence, analysis.getStored(*operand));
  }

  GenericBuilder generic(
      builder, getLoopExtents(op, [&](Value operand, unsigned axis) {
        return OpFoldResult(extentOf({builder, operand}, axis));
      }));
  ImplicitLocOpBuilder &draft = generic.getDraft();
  SparseBodyBuilder::Point point;
  for (auto [argument, copy, map] :
       llvm::zip_equal(block.getArguments(), copies, op.getIndexingMapsArray()))
    point.elements.map(argument, generic.read(copy, map));
  point.getIndex = [&](unsigned loop) { return generic.getIndex(loop); };
  point.isStored = [&](OpOperand &operand) {
    return generic.read(buildMask(operand),
                        op.getMatchingIndexingMap(&operand));
  };
  SparseBodyBuilder body(draft, analysis, std::move(point));
  body.buildProducers(update.yielded);
  Value mark = body.buildTest(presence);
  Val mask = result.wrap(generic.build(
      {mark, buildMask(*update.init), op.getMatchingIndexingMap(update.init),
       update.accumulates ? AtomicRMWKind::ori : AtomicRMWKind::assign}));
  if (converts)
    return mask & ne(result, 0);
  return isUniform ? mask | ne(result, 0) : mask;
}

SmallVector<Val> Densifier::run() {
  for (OpOperand &operand : op->getOpOperands())
    copies.push_back(buildCopy(operand));
  // Named ops and contractions get no masks, so that they keep their dedicated
  // kernels.
  bool staysWhole =
      !analysis.hasSemiringOps() &&
      (!isa<linalg::GenericOp>(*op) ||
       (updates.size() == 1 &&
        !BodySlice(op, 0, /*keepEffects=*/false).matchContraction().empty()));
  Operation *dense = staysWhole ? buildWithoutMasks() : buildWithMasks();

  SmallVector<Val> results;
  for (auto [value, update] : llvm::zip_equal(dense->getResults(), updates)) {
    Val &result = results.emplace_back(builder, value);
    if (!isSparse(update.init->get()))
      continue;
    Val mask = buildResultMask(update, result);
    // An entry with dense axes may have elements that no point has written.
    if (update.needsIdentity())
      result = select(mask, result, 0);
    Val pattern = mask.create<DenseToSparseOp>(
        convert(mask, result.getElementType()), update.init->get().getType());
    result = result.create<SparseSampleOp>(pattern, result);
  }
  return results;
}

void upstream::densify(PresenceAnalysis &analysis, RewriterBase &rewriter) {
  Densifier densifier(analysis, rewriter);
  replaceOp(rewriter, analysis.getOp(), densifier.run());
}
