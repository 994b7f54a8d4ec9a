//===- Structured.cpp - What a linalg body computes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Upstream/Structured.h"

#include "autodiff/Kernel/Builders.h"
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

//===----------------------------------------------------------------------===//
// Reduction
//===----------------------------------------------------------------------===//

/// How the owner of `use` combines an accumulator in that place with its other
/// operands.
static std::optional<AtomicRMWKind> getCombiningKind(OpOperand &use) {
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
    total =
        total ? kernel::buildCombine(builder, loc, kind, total, term) : term;
  }
  return total;
}

//===----------------------------------------------------------------------===//
// BodySlice
//===----------------------------------------------------------------------===//

/// Adds to `values` what `op` and the ops inside it read.
static void addOperands(Operation *op, DenseSet<Value> &values) {
  op->walk(
      [&](Operation *inner) { values.insert_range(inner->getOperands()); });
}

/// Adds the ops of `body` that `values` depend on, and what those read.
static void addProducers(Block &body, DenseSet<Value> &values,
                         DenseSet<Operation *> &ops, const IRMapping &known) {
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    auto isNeeded = [&](Value result) {
      return values.contains(result) && !known.contains(result);
    };
    if (!ops.contains(&op) && llvm::none_of(op.getResults(), isNeeded))
      continue;
    ops.insert(&op);
    addOperands(&op, values);
  }
}

BodySlice::BodySlice(linalg::LinalgOp op, ArrayRef<unsigned> wanted,
                     bool keepEffects)
    : op(op), outputs(wanted) {
  if (keepEffects)
    for (Operation &inner : op.getBlock()->without_terminator())
      if (!isMemoryEffectFree(&inner))
        effects.push_back(&inner);
  ops.insert_range(effects);

  size_t count = 0;
  do {
    count = outputs.size();
    for (unsigned output : outputs)
      values.insert(getYielded(output));
    addProducers(*op.getBlock(), values, ops, IRMapping());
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

Value BodySlice::getYielded(unsigned output) const {
  return op.getBlock()->getTerminator()->getOperand(output);
}

std::optional<Reduction> BodySlice::matchReduction(unsigned output) const {
  Block *body = op.getBlock();
  auto isLive = [&](OpOperand &use) {
    if (use.getOwner() == body->getTerminator())
      return llvm::is_contained(outputs, use.getOperandNumber());
    return ops.contains(body->findAncestorOpInBlock(*use.getOwner()));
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

void BodySlice::clone(OpBuilder &builder, IRMapping &mapping, ValueRange roots,
                      function_ref<Value(unsigned)> getIndex) const {
  DenseSet<Value> read(llvm::from_range, roots);
  DenseSet<Operation *> needed(llvm::from_range, effects);
  addProducers(*op.getBlock(), read, needed, mapping);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (!needed.contains(&inner))
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      mapping.map(index.getResult(), getIndex(index.getDim()));
    else
      builder.clone(inner, mapping);
  }
}
