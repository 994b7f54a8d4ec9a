//===- Structured.cpp - What a linalg body computes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Structured.h"

#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using arith::AtomicRMWKind;

/// The loop `i` of an expression `a * i + b`.
static std::optional<unsigned> getOnlyLoop(AffineExpr expr) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return loop.getPosition();
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (binary && isa<AffineConstantExpr>(binary.getRHS()) &&
      llvm::is_contained({AffineExprKind::Add, AffineExprKind::Mul},
                         binary.getKind()))
    return getOnlyLoop(binary.getLHS());
  return std::nullopt;
}

llvm::SmallBitVector autodiff::getDeterminedLoops(AffineMap map) {
  llvm::SmallBitVector loops(map.getNumDims());
  for (AffineExpr expr : map.getResults())
    if (std::optional<unsigned> loop = getOnlyLoop(expr))
      loops.set(*loop);
  return loops;
}

llvm::SmallBitVector autodiff::getRepeatingLoops(linalg::LinalgOp op,
                                                 OpOperand &operand) {
  llvm::SmallBitVector loops =
      getDeterminedLoops(op.getMatchingIndexingMap(&operand)).flip();
  for (auto [loop, extent] : llvm::enumerate(op.getStaticLoopRanges()))
    if (extent == 1)
      loops.reset(loop);
  return loops;
}

bool autodiff::isBijective(linalg::LinalgOp op, OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  for (auto [expr, size] :
       llvm::zip_equal(map.getResults(), op.getShape(&operand)))
    if (!isa<AffineDimExpr>(expr) && size != 1)
      return false;
  return map.dropZeroResults().isProjectedPermutation() &&
         getRepeatingLoops(op, operand).none();
}

SmallVector<std::pair<Value, unsigned>>
autodiff::getAxesOfLoop(linalg::LinalgOp op, unsigned loop) {
  SmallVector<std::pair<Value, unsigned>> axes;
  for (auto [operand, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray()))
    for (auto [axis, expr] : llvm::enumerate(map.getResults()))
      if (expr == getAffineDimExpr(loop, op.getContext()))
        axes.emplace_back(operand, axis);
  return axes;
}

SmallVector<OpFoldResult> autodiff::getLoopExtents(
    linalg::LinalgOp op,
    function_ref<OpFoldResult(Value, unsigned axis)> getExtent) {
  SmallVector<OpFoldResult> extents;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    SmallVector<std::pair<Value, unsigned>> axes = getAxesOfLoop(op, loop);
    auto *known = llvm::find_if(axes, [](std::pair<Value, unsigned> axis) {
      return !cast<ShapedType>(axis.first.getType()).isDynamicDim(axis.second);
    });
    extents.push_back(
        std::apply(getExtent, known == axes.end() ? axes.front() : *known));
  }
  return extents;
}

Producers::Producers(Block &block, ValueRange roots, const IRMapping &known,
                     ArrayRef<Operation *> seeds)
    : ops(llvm::from_range, seeds), values(llvm::from_range, roots) {
  auto isNeeded = [&](Value result) {
    return values.contains(result) && !known.contains(result);
  };
  for (Operation &op : llvm::reverse(block)) {
    if (!ops.contains(&op) && llvm::none_of(op.getResults(), isNeeded))
      continue;
    ops.insert(&op);
    op.walk(
        [&](Operation *inner) { values.insert_range(inner->getOperands()); });
  }
}

//===----------------------------------------------------------------------===//
// Reduction
//===----------------------------------------------------------------------===//

std::optional<AtomicRMWKind> autodiff::getCombiningKind(OpOperand &use) {
  using Kind = std::optional<AtomicRMWKind>;
  auto always = [](AtomicRMWKind kind) {
    return [kind](Operation *) { return kind; };
  };
  auto at = [&](unsigned position, AtomicRMWKind kind) {
    Kind result = use.getOperandNumber() == position ? Kind(kind) : Kind();
    return [result](Operation *) { return result; };
  };
  return TypeSwitch<Operation *, Kind>(use.getOwner())
      .Case<arith::AddFOp, complex::AddOp>(always(AtomicRMWKind::addf))
      .Case<arith::SubFOp, complex::SubOp>(at(0, AtomicRMWKind::addf))
      .Case<math::FmaOp>(at(2, AtomicRMWKind::addf))
      .Case<arith::MulFOp, complex::MulOp>(always(AtomicRMWKind::mulf))
      .Case<arith::MaximumFOp>(always(AtomicRMWKind::maximumf))
      .Case<arith::MinimumFOp>(always(AtomicRMWKind::minimumf))
      .Case<arith::MaxNumFOp>(always(AtomicRMWKind::maxnumf))
      .Case<arith::MinNumFOp>(always(AtomicRMWKind::minnumf))
      .Case<arith::AddIOp>(always(AtomicRMWKind::addi))
      .Case<arith::MulIOp>(always(AtomicRMWKind::muli))
      .Case<arith::MaxSIOp>(always(AtomicRMWKind::maxs))
      .Case<arith::MinSIOp>(always(AtomicRMWKind::mins))
      .Case<arith::MaxUIOp>(always(AtomicRMWKind::maxu))
      .Case<arith::MinUIOp>(always(AtomicRMWKind::minu))
      .Case<arith::AndIOp>(always(AtomicRMWKind::andi))
      .Case<arith::OrIOp>(always(AtomicRMWKind::ori))
      .Case<arith::XOrIOp>(always(AtomicRMWKind::xori))
      .Default(Kind());
}

SmallVector<Value> Reduction::getSources() const {
  SmallVector<Value> sources;
  for (OpOperand *use : chain)
    for (OpOperand &operand : use->getOwner()->getOpOperands())
      if (&operand != use)
        sources.push_back(operand.get());
  return sources;
}

Value Reduction::buildTerm(OpBuilder &builder, const IRMapping &mapping) const {
  Value total;
  for (OpOperand *use : chain) {
    Operation *op = use->getOwner();
    Location loc = op->getLoc();
    Value term = mapping.lookupOrDefault(
        op->getOperand(use->getOperandNumber() == 0 ? 1 : 0));
    if (isa<arith::SubFOp>(op))
      term = arith::NegFOp::create(builder, loc, term);
    else if (isa<complex::SubOp>(op))
      term = complex::NegOp::create(builder, loc, term);
    else if (isa<math::FmaOp>(op))
      term = arith::MulFOp::create(builder, loc, term,
                                   mapping.lookupOrDefault(op->getOperand(1)));
    total = total ? buildCombine(builder, loc, kind, total, term) : term;
  }
  return total;
}

//===----------------------------------------------------------------------===//
// BodySlice
//===----------------------------------------------------------------------===//

BodySlice::BodySlice(linalg::LinalgOp op, ArrayRef<unsigned> wanted,
                     bool keepEffects)
    : op(op), outputs(wanted), producers(*op.getBlock(), {}) {
  if (keepEffects)
    for (Operation &inner : op.getBlock()->without_terminator())
      if (!isMemoryEffectFree(&inner))
        effects.push_back(&inner);

  // Iterate to a fixed point. Every round but the last adds one of the op's
  // outputs.
  size_t count = 0;
  do {
    count = outputs.size();
    auto roots = llvm::map_to_vector(
        outputs, [&](unsigned output) { return getYielded(output); });
    producers = Producers(*op.getBlock(), roots, {}, effects);
    for (unsigned output : llvm::seq(op.getNumDpsInits()))
      if (reads(*op.getDpsInitOperand(output)) &&
          !llvm::is_contained(outputs, output))
        outputs.push_back(output);
  } while (count != outputs.size());
  llvm::sort(outputs);
}

bool BodySlice::reads(OpOperand &operand) const {
  return reads(op.getBlock()->getArgument(operand.getOperandNumber()));
}

bool BodySlice::contains(Operation *inner) const {
  return producers.ops.contains(op.getBlock()->findAncestorOpInBlock(*inner));
}

Value BodySlice::getYielded(unsigned output) const {
  return op.getBlock()->getTerminator()->getOperand(output);
}

std::optional<Reduction> BodySlice::matchReduction(unsigned output) const {
  Block *body = op.getBlock();
  auto isLive = [&](OpOperand &use) {
    if (use.getOwner() == body->getTerminator())
      return llvm::is_contained(outputs, use.getOperandNumber());
    return contains(use.getOwner());
  };
  std::optional<Reduction> reduction;
  Value running = body->getArgument(op.getNumDpsInputs() + output);
  while (true) {
    auto uses = llvm::make_filter_range(running.getUses(), isLive);
    if (!llvm::hasSingleElement(uses))
      return std::nullopt;
    OpOperand &use = *uses.begin();
    if (use.getOwner() == body->getTerminator())
      return use.getOperandNumber() == output ? reduction : std::nullopt;
    std::optional<AtomicRMWKind> kind = getCombiningKind(use);
    if (!kind || use.getOwner()->getBlock() != body ||
        (reduction && reduction->kind != kind))
      return std::nullopt;
    if (!reduction)
      reduction = Reduction{*kind, {}};
    reduction->chain.push_back(&use);
    running = use.getOwner()->getResult(0);
  }
}

/// The input tensor that `value` is an elementwise function of, if any. The
/// function must be safe to evaluate on elements that the op does not read.
static OpOperand *findOnlyInput(linalg::LinalgOp op, Value value) {
  OpOperand *input = nullptr;
  SetVector<Value> pending;
  pending.insert(value);
  for (size_t i = 0; i < pending.size(); ++i) {
    Value next = pending[i];
    if (next.getParentBlock() != op.getBlock())
      continue;
    if (Operation *producer = next.getDefiningOp()) {
      if (!isPure(producer) || producer->getNumRegions() ||
          isa<linalg::IndexOp, tensor::ExtractOp>(producer))
        return nullptr;
      pending.insert_range(producer->getOperands());
    } else if (input) {
      return nullptr;
    } else {
      input = &op->getOpOperand(cast<BlockArgument>(next).getArgNumber());
    }
  }
  return input && op.isDpsInput(input) && !op.isScalar(input) ? input : nullptr;
}

SmallVector<Factor, 2> BodySlice::matchContraction() const {
  if (outputs.size() != 1 || !isMemoryEffectFree(op))
    return {};
  std::optional<Reduction> sum = matchReduction(outputs.front());
  if (!sum || sum->chain.size() != 1 ||
      !isa<arith::AddFOp>(sum->chain.front()->getOwner()))
    return {};
  Value term = sum->getSources().front();
  if (auto extension = term.getDefiningOp<arith::ExtFOp>())
    term = extension.getIn();
  auto product = term.getDefiningOp<arith::MulFOp>();
  if (!product)
    return {};
  SmallVector<Factor, 2> factors;
  for (Value value : product->getOperands()) {
    OpOperand *input = findOnlyInput(op, value);
    if (!input ||
        getUnusedDimsBitVector(op.getMatchingIndexingMap(input)).none())
      return {};
    factors.push_back({value, input});
  }
  return factors;
}

void BodySlice::clone(OpBuilder &builder, IRMapping &mapping, ValueRange roots,
                      function_ref<Value(unsigned)> getIndex) const {
  Producers needed(*op.getBlock(), roots, mapping, effects);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (!needed.ops.contains(&inner))
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(inner); index && getIndex)
      mapping.map(index.getResult(), getIndex(index.getDim()));
    else
      builder.clone(inner, mapping);
  }
}
