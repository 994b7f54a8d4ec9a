//===- SparsePresence.cpp - Where a linalg body has values ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SparsePresence.h"

#include "autodiff/IR/SparseFormat.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;

bool upstream::isSemiringOp(Operation *op) {
  return isa_and_present<sparse_tensor::UnaryOp, sparse_tensor::BinaryOp,
                         sparse_tensor::ReduceOp, sparse_tensor::SelectOp>(op);
}

bool upstream::isConstantZero(Value value) {
  return matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero());
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

const Presence *PresenceAnalysis::intern(const Presence &presence,
                                         const void *first,
                                         const void *second) {
  return &conditions.try_emplace({presence.kind, first, second}, presence)
              .first->second;
}

const Presence *PresenceAnalysis::getConstant(bool holds) {
  return intern({.kind = holds ? Presence::Kind::Always : Presence::Kind::Never,
                 .isBounded = !holds});
}

const Presence *PresenceAnalysis::getStored(OpOperand &operand) {
  if (!isSparse(operand.get()))
    return getConstant(true);
  Value pattern = operand.get();
  while (Value earlier = getPatternOperand(pattern))
    pattern = earlier;
  return intern(
      {.kind = Presence::Kind::Stored, .operand = &operand, .isBounded = true},
      pattern.getAsOpaquePointer(),
      op.getMatchingIndexingMap(&operand).getAsOpaquePointer());
}

const Presence *PresenceAnalysis::getSelected(sparse_tensor::SelectOp select) {
  return intern({.kind = Presence::Kind::Selected,
                 .isExact = false,
                 .hasSelection = true},
                select.getOperation());
}

const Presence *PresenceAnalysis::getNot(const Presence *operand) {
  if (operand == getConstant(true) || operand == getConstant(false))
    return getConstant(operand == getConstant(false));
  return intern({.kind = Presence::Kind::Not,
                 .lhs = operand,
                 .isExact = false,
                 .hasSelection = operand->hasSelection},
                operand);
}

static Presence connect(Presence::Kind kind, const Presence *lhs,
                        const Presence *rhs, bool isBounded) {
  return {.kind = kind,
          .lhs = lhs,
          .rhs = rhs,
          .isBounded = isBounded,
          .isExact = lhs->isExact && rhs->isExact,
          .hasSelection = lhs->hasSelection || rhs->hasSelection};
}

const Presence *PresenceAnalysis::getAnd(const Presence *lhs,
                                         const Presence *rhs) {
  if (lhs == rhs || lhs == getConstant(false) || rhs == getConstant(true))
    return lhs;
  if (rhs == getConstant(false) || lhs == getConstant(true))
    return rhs;
  return intern(
      connect(Presence::Kind::And, lhs, rhs, lhs->isBounded || rhs->isBounded),
      lhs, rhs);
}

const Presence *PresenceAnalysis::getOr(const Presence *lhs,
                                        const Presence *rhs) {
  if (lhs == rhs || lhs == getConstant(true) || rhs == getConstant(false))
    return lhs;
  if (rhs == getConstant(true) || lhs == getConstant(false))
    return rhs;
  return intern(
      connect(Presence::Kind::Or, lhs, rhs, lhs->isBounded && rhs->isBounded),
      lhs, rhs);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

/// Whether `op` is present where both of its operands are.
static bool isConjunctive(Operation *op) {
  return isa<arith::MulFOp, arith::MulIOp, arith::AndIOp, complex::MulOp>(op);
}

/// Whether `op` is present where either of its operands is.
static bool isDisjunctive(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::AddIOp, arith::SubIOp,
             arith::OrIOp, arith::XOrIOp, complex::AddOp, complex::SubOp>(op);
}

/// Whether `op` is 0 where both of its operands are, although the sparsifier
/// has no rule for it.
static bool keepsTwoZeros(Operation *op) {
  if (auto test = dyn_cast<arith::CmpFOp>(op))
    return !arith::applyCmpPredicate(test.getPredicate(), APFloat(0.0),
                                     APFloat(0.0));
  if (auto test = dyn_cast<arith::CmpIOp>(op))
    return !arith::applyCmpPredicate(test.getPredicate(), APInt(1, 0),
                                     APInt(1, 0));
  return isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
             arith::MinUIOp, complex::CreateOp>(op);
}

/// Whether `op` is present where its first operand is.
static bool keepsZero(Operation *op) {
  return isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::ShLIOp,
             arith::ShRSIOp, arith::ShRUIOp, arith::NegFOp, arith::ExtFOp,
             arith::TruncFOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp,
             arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp,
             arith::IndexCastOp, arith::BitcastOp, math::AbsFOp, math::AbsIOp,
             math::SqrtOp, math::CbrtOp, math::SinOp, math::SinhOp, math::TanOp,
             math::TanhOp, math::AsinOp, math::AsinhOp, math::AtanOp,
             math::AtanhOp, math::ErfOp, math::ExpM1Op, math::Log1pOp,
             math::CeilOp, math::FloorOp, math::TruncOp, math::RoundOp,
             math::RoundEvenOp, complex::DivOp, complex::NegOp, complex::ConjOp,
             complex::AbsOp, complex::ReOp, complex::ImOp, complex::SqrtOp,
             complex::SinOp, complex::TanhOp, complex::Expm1Op,
             complex::Log1pOp>(op);
}

bool PresenceAnalysis::needsGuard(Operation *inner) {
  return isConjunctive(inner) || keepsZero(inner);
}

PresenceAnalysis::PresenceAnalysis(linalg::LinalgOp op)
    : op(op), isSemiring(llvm::any_of(llvm::make_pointer_range(*op.getBlock()),
                                      isSemiringOp)) {
  // The running value of a reduction is present, whatever its init stores.
  for (OpOperand &operand : op->getOpOperands())
    if (op.isDpsInput(&operand) || !isReduced(operand))
      known[op.getBlock()->getArgument(operand.getOperandNumber())] =
          getStored(operand);
  op.getBlock()->walk([&](Operation *inner) {
    for (OpResult result : inner->getResults()) {
      const Presence *presence =
          isSemiringOp(inner) ? deriveSemiring(inner) : deriveOrdinary(result);
      known[result] = presence;
    }
  });
}

OpOperand *PresenceAnalysis::getInit(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock())
    return nullptr;
  OpOperand *operand = &op->getOpOperand(argument.getArgNumber());
  return op.isDpsInit(operand) ? operand : nullptr;
}

bool PresenceAnalysis::isReduced(OpOperand &init) {
  return !op.getMatchingIndexingMap(&init).isPermutation();
}

/// To the sparsifier, a constant is present everywhere. Only a semiring op can
/// tell a present 0 from a missing value, so without one a constant 0 counts as
/// missing.
const Presence *PresenceAnalysis::get(Value value) {
  if (isConstantZero(value))
    return getConstant(isSemiring);
  const Presence *presence = known.lookup(value);
  return presence ? presence : getConstant(true);
}

const Presence *PresenceAnalysis::getNonzero(Value value) {
  return isConstantZero(value) ? getConstant(false) : get(value);
}

const Presence *PresenceAnalysis::getAtUse(OpOperand &use) {
  OpOperand *init = getInit(use.get());
  if (!init)
    return get(use.get());
  if (isa<sparse_tensor::UnaryOp>(use.getOwner()))
    return getStored(*init);
  if (isa<sparse_tensor::ReduceOp>(use.getOwner()) ||
      init->get().getDefiningOp<tensor::EmptyOp>())
    return getConstant(true);
  return get(use.get());
}

const Presence *PresenceAnalysis::deriveSemiring(Operation *inner) {
  const Presence *x = getAtUse(inner->getOpOperand(0));
  if (auto select = dyn_cast<sparse_tensor::SelectOp>(inner))
    return getAnd(x, getSelected(select));
  if (auto unary = dyn_cast<sparse_tensor::UnaryOp>(inner)) {
    bool present = !unary.getPresentRegion().empty();
    if (present != unary.getAbsentRegion().empty())
      return getConstant(present);
    return present ? x : getNot(x);
  }

  const Presence *y = getAtUse(inner->getOpOperand(1));
  auto binary = dyn_cast<sparse_tensor::BinaryOp>(inner);
  if (!binary)
    return getAnd(x, y);
  bool overlap = !binary.getOverlapRegion().empty();
  bool left = binary.getLeftIdentity() || !binary.getLeftRegion().empty();
  bool right = binary.getRightIdentity() || !binary.getRightRegion().empty();
  if (overlap && !left && !right)
    return getAnd(x, y);
  auto side = [&](bool isGiven, const Presence *own, const Presence *other) {
    return getAnd(getConstant(isGiven),
                  overlap ? own : getAnd(own, getNot(other)));
  };
  return getOr(side(left, x, y), side(right, y, x));
}

const Presence *PresenceAnalysis::deriveOrdinary(OpResult result) {
  Operation *inner = result.getOwner();
  auto operand = [&](unsigned position) { return inner->getOperand(position); };
  auto choose = [&](Value ifTrue, Value ifFalse) {
    return getOr(getAnd(get(operand(0)), getNonzero(ifTrue)),
                 getNonzero(ifFalse));
  };
  if (isConjunctive(inner))
    return getAnd(get(operand(0)), get(operand(1)));
  if (isDisjunctive(inner))
    return getOr(get(operand(0)), get(operand(1)));
  if (keepsTwoZeros(inner))
    return getOr(getNonzero(operand(0)), getNonzero(operand(1)));
  if (keepsZero(inner))
    return get(operand(0));
  if (auto select = dyn_cast<arith::SelectOp>(inner))
    return choose(select.getTrueValue(), select.getFalseValue());
  if (auto branch = dyn_cast<scf::IfOp>(inner))
    return choose(branch.thenYield().getOperand(result.getResultNumber()),
                  branch.elseYield().getOperand(result.getResultNumber()));
  return getConstant(true);
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

bool OutputUpdate::startsEmpty() const {
  return isa_and_present<tensor::EmptyOp>(init->get().getDefiningOp());
}

bool OutputUpdate::needsIdentity() const {
  return reduce && (isSparse(init->get()) || startsEmpty());
}

/// The reduction that `reduce` is, if its region is one known op and nothing
/// else reads `running`.
static std::optional<Reduction> matchCombiner(sparse_tensor::ReduceOp reduce,
                                              Value running) {
  Block &region = reduce.getRegion().front();
  Operation &combiner = region.front();
  if (!running.hasOneUse() || combiner.getNumOperands() != 2 ||
      region.getTerminator()->getOperand(0).getDefiningOp() != &combiner ||
      !llvm::all_of(region.getArguments(), [&](Value argument) {
        return llvm::is_contained(combiner.getOperands(), argument);
      }))
    return std::nullopt;
  Value accumulator = region.getArgument(reduce.getY() == running);
  OpOperand &use = combiner.getOpOperand(combiner.getOperand(1) == accumulator);
  if (std::optional<AtomicRMWKind> kind = getCombiningKind(use))
    return Reduction{*kind, {&use}};
  return std::nullopt;
}

/// Whether `reduction` may skip the terms that are missing. The missing terms
/// of a product or an extremum count as 0, unless a semiring op produces them.
static bool skipsMissing(const Reduction &reduction) {
  return llvm::is_contained({AtomicRMWKind::addf, AtomicRMWKind::addi,
                             AtomicRMWKind::ori, AtomicRMWKind::xori,
                             AtomicRMWKind::maxu},
                            reduction.kind) ||
         (reduction.chain.size() == 1 &&
          isSemiringOp(reduction.getSources().front().getDefiningOp()));
}

OutputUpdate PresenceAnalysis::getUpdate(unsigned output) {
  OpOperand &init = *op.getDpsInitOperand(output);
  Value running = op.getBlock()->getArgument(init.getOperandNumber());
  BodySlice slice(op, llvm::to_vector(llvm::seq<unsigned>(op.getNumDpsInits())),
                  /*keepEffects=*/true);
  OutputUpdate update{&init, slice.getYielded(output)};
  update.presence = get(update.yielded);
  update.accumulates = isReduced(init);

  Operation *root = update.yielded.getDefiningOp();
  if (isSemiringOp(root)) {
    auto reduce = dyn_cast<sparse_tensor::ReduceOp>(root);
    if (reduce && (reduce.getX() == running || reduce.getY() == running)) {
      update.reduce = reduce;
      if (update.yielded.hasOneUse())
        update.reduction = matchCombiner(reduce, running);
    }
    update.accumulates |=
        update.reduce || (!isSparse(init.get()) && slice.reads(init));
    return update;
  }

  if (!update.accumulates && isSparse(init.get()))
    return update;
  std::optional<Reduction> reduction = slice.matchReduction(output);
  if (!reduction || !skipsMissing(*reduction)) {
    if (update.accumulates)
      update.presence = getConstant(true);
    return update;
  }
  update.accumulates = true;
  update.reduction = reduction;
  update.presence = getConstant(false);
  for (OpOperand *use : reduction->chain) {
    const Presence *term = getConstant(true);
    for (Value factor : Reduction{reduction->kind, {use}}.getSources())
      term = getAnd(term, get(factor));
    update.presence = getOr(update.presence, term);
  }
  return update;
}

LogicalResult PresenceAnalysis::checkSupported() {
  Block &body = *op.getBlock();
  WalkResult nested = body.walk([&](Operation *inner) {
    bool isKnown = isa<sparse_tensor::YieldOp>(inner) ||
                   (isSemiringOp(inner) && inner->getBlock() == &body);
    return !isKnown && isa_and_present<sparse_tensor::SparseTensorDialect>(
                           inner->getDialect())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (nested.wasInterrupted())
    return failure();
  if (!isSemiring)
    return success();

  for (unsigned output : llvm::seq(op.getNumDpsInits())) {
    OutputUpdate update = getUpdate(output);
    if (update.needsIdentity()) {
      Value identity = update.reduce.getIdentity();
      if (identity.getParentBlock() == &body &&
          !matchPattern(identity, m_Constant()))
        return failure();
    }
    if (!isReduced(*update.init))
      continue;
    Value running = body.getArgument(update.init->getOperandNumber());
    auto readsRunning = [&](ValueRange values) {
      return Producers(body, values).values.contains(running);
    };
    bool hasPattern = isSparse(update.init->get()) && !update.startsEmpty();
    for (Operation &inner : body) {
      auto unary = dyn_cast<sparse_tensor::UnaryOp>(inner);
      // A unary op that skips the missing entries of the output only samples
      // its pattern, which is supported.
      if (unary && unary.getX() == running && unary.getAbsentRegion().empty())
        continue;
      if (isa<sparse_tensor::SelectOp>(inner) &&
          readsRunning(inner.getResults()))
        return failure();
      if ((unary || isa<sparse_tensor::BinaryOp>(inner)) && hasPattern &&
          readsRunning(inner.getOperands()))
        return failure();
    }
  }
  return success();
}
