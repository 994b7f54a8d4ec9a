//===- Simplify.cpp - Folding, sharing and hoisting -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Upstream's CSE compares the bodies of all nests with equal operands, which is
// quadratic, and its folds turn splats into constants, which take memory. So
// this pass numbers values itself.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

//===----------------------------------------------------------------------===//
// Local rewrites. Each inserts before its op, and says whether it did anything.
//===----------------------------------------------------------------------===//

static bool replace(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
  return true;
}

static bool rewrite(OpBuilder &builder, arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || !isa<RankedTensorType>(op.getType()))
    return false;
  Value scalar =
      builder.getContext()
          ->getLoadedDialect<tensor::TensorDialect>()
          ->materializeConstant(builder, splat.getSplatValue<Attribute>(),
                                splat.getElementType(), op.getLoc())
          ->getResult(0);
  return replace(
      op, buildSplat(builder, op.getLoc(), getExtents(builder, op), scalar));
}

static bool rewrite(OpBuilder &builder, tensor::FromElementsOp op) {
  return !op.getElements().empty() && llvm::all_equal(op.getElements()) &&
         replace(op, buildSplat(builder, op.getLoc(), getExtents(builder, op),
                                op.getElements().front()));
}

static bool rewrite(OpBuilder &builder, tensor::DimOp op) {
  std::optional<int64_t> axis = op.getConstantIndex();
  auto type = dyn_cast<RankedTensorType>(op.getSource().getType());
  if (!type || !axis || *axis < 0 || *axis >= type.getRank())
    return false;
  Value extent = getValueOrCreateConstantIndexOp(
      builder, op.getLoc(), traceExtent(builder, op.getSource(), *axis));
  return extent != op && replace(op, extent);
}

/// Replaces a cast or reshape of a fresh tensor by a fresh tensor.
static bool refresh(OpBuilder &builder, Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type || !isFresh(source))
    return false;
  auto splat = source.getDefiningOp<tensor::SplatOp>();
  if (!splat)
    return replace(op, buildEmptyLike(builder, op->getLoc(), result));
  Value fresh =
      tensor::SplatOp::create(builder, op->getLoc(), type, splat.getInput(),
                              getDynamicSizes(builder, result, type));
  return replace(op, fresh);
}

/// Picks an element of a short row that a nest has in registers. A read would
/// need the row in memory, and then the nest could not be vectorized.
static bool selectElement(OpBuilder &outer, tensor::ExtractOp op,
                          tensor::FromElementsOp row) {
  auto nest = op->getParentOfType<NestOp>();
  ValueRange elements = row.getElements();
  if (!nest || nest != row->getParentOfType<NestOp>() || elements.empty() ||
      !CostModel::isShort(std::ssize(elements)) ||
      getConstantIntValues(getAsOpFoldResult(op.getIndices())))
    return false;
  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  Index position =
      linearize(builder, op.getIndices(), getExtents(builder, row));
  Value chosen = elements.front();
  for (int64_t i : llvm::seq<int64_t>(1, std::ssize(elements)))
    chosen =
        arith::SelectOp::create(builder, position.eq(i), elements[i], chosen);
  return replace(op, chosen);
}

/// Reads through splats, casts, and reshapes that only move axes of extent 1.
static bool rewrite(OpBuilder &builder, tensor::ExtractOp op) {
  Operation *producer = op.getTensor().getDefiningOp();
  if (auto splat = dyn_cast_if_present<tensor::SplatOp>(producer))
    return replace(op, splat.getInput());
  if (auto row = dyn_cast_if_present<tensor::FromElementsOp>(producer))
    return selectElement(builder, op, row);
  if (!isa_and_present<tensor::CastOp, ReshapeOp>(producer))
    return false;
  Value source = producer->getOperand(0);
  if (!isa<RankedTensorType>(source.getType()))
    return false;
  if (isa<tensor::CastOp>(producer)) {
    op.getTensorMutable().assign(source);
    return true;
  }

  Extents from = getExtents(builder, op.getTensor());
  auto indices = moveUnitAxes(builder, op.getLoc(), op.getIndices(), from,
                              getExtents(builder, source));
  if (indices)
    Access::get(op)->redirect(source, *indices);
  return indices.has_value();
}

static bool rewrite(OpBuilder &, CheckOp op) {
  return matchPattern(op.getCondition(), m_One()) && replace(op, {});
}

/// Merges a combining store with an earlier one to the same element.
static bool rewrite(OpBuilder &builder, StoreOp op) {
  auto dest = dyn_cast<BlockArgument>(op.getDest());
  auto isAlike = [&](Operation *user) {
    return isa<StoreOp>(user) && cast<StoreOp>(user).getKind() == op.getKind();
  };
  if (op.getKind() == AtomicRMWKind::assign || !dest ||
      !isa<NestOp>(dest.getOwner()->getParentOp()) ||
      !llvm::all_of(dest.getUsers(), isAlike))
    return false;
  for (Operation *user : dest.getUsers()) {
    auto earlier = cast<StoreOp>(user);
    if (user->getBlock() != op->getBlock() ||
        !llvm::equal(earlier.getIndices(), op.getIndices()) ||
        !user->isBeforeInBlock(op))
      continue;
    earlier.getValueMutable().assign(buildCombine(
        builder, op.getLoc(), op.getKind(), earlier.getValue(), op.getValue()));
    earlier->moveBefore(op);
    return replace(op, {});
  }
  return false;
}

/// If `value` is `x + 0` and has no other use, returns `x`.
static Value dropAddedZero(Value value) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  return sum && value.hasOneUse() &&
                 matchPattern(sum.getRhs(), m_PosZeroFloat())
             ? sum.getLhs()
             : Value();
}

/// Adding 0 only turns -0 into 0, so once at the end of a sum is enough. The
/// terms of a cotangent often have one each.
static bool rewrite(OpBuilder &builder, arith::AddFOp op) {
  Value left = dropAddedZero(op.getLhs()), right = dropAddedZero(op.getRhs());
  if (!left && !right)
    return false;
  Value padded = left ? op.getLhs() : op.getRhs();
  if (padded.getParentBlock() != op->getBlock())
    return false;
  if (matchPattern(op.getRhs(), m_PosZeroFloat()))
    return replace(op, padded);
  Value sum =
      arith::AddFOp::create(builder, op.getLoc(), left ? left : op.getLhs(),
                            right ? right : op.getRhs(), op.getFastmath());
  return replace(op,
                 arith::AddFOp::create(builder, op.getLoc(), sum,
                                       padded.getDefiningOp()->getOperand(1))
                     .getResult());
}

static void inlineBefore(Operation *op, Block *block) {
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         block->getOperations());
}

static bool rewrite(OpBuilder &, scf::IfOp op) {
  APInt condition;
  if (!matchPattern(op.getCondition(), m_ConstantInt(&condition)))
    return false;
  Block *taken = condition.isOne() ? op.thenBlock() : op.elseBlock();
  if (!taken)
    return replace(op, {});
  Operation *yield = taken->getTerminator();
  inlineBefore(op, taken);
  replace(op, yield->getOperands());
  return replace(yield, {});
}

/// Turns the stores that reach each element once into assignments.
static void assignCoveredResults(OpBuilder &builder, NestOp nest) {
  for (auto [position, init] : llvm::enumerate(nest.getInitsMutable())) {
    StoreOp store = getCoveringStore(nest, position);
    if (!store)
      continue;
    Location loc = store.getLoc();
    if (store.getKind() != AtomicRMWKind::assign) {
      OpBuilder inner(store);
      Value old =
          tensor::ExtractOp::create(inner, loc, init.get(), store.getIndices());
      store.getValueMutable().assign(
          buildCombine(inner, loc, store.getKind(), old, store.getValue()));
      store.setKind(AtomicRMWKind::assign);
    }
    if (!init.get().getDefiningOp<tensor::EmptyOp>())
      init.set(buildEmptyLike(builder, loc, init.get()));
  }
}

/// Replaces a map that only repeats one value by a splat.
static bool makeSplat(OpBuilder &builder, NestOp nest) {
  StoreOp store =
      llvm::hasSingleElement(*nest.getBody()) ? matchMap(nest) : nullptr;
  if (!store || !isDefinedOutside(nest, store.getValue()))
    return false;
  auto type = cast<RankedTensorType>(nest.getResult(0).getType());
  return replace(nest, tensor::SplatOp::create(
                           builder, nest.getLoc(), type, store.getValue(),
                           getDynamicSizes(builder, nest.getInits()[0], type))
                           .getResult());
}

/// Replaces a nest that runs once and makes single elements by its body.
static bool scalarize(OpBuilder &builder, NestOp nest) {
  SmallVector<StoreOp> stores;
  for (auto [position, result] : llvm::enumerate(nest.getResults())) {
    stores.push_back(getCoveringStore(nest, position));
    if (!stores.back() || !cast<ShapedType>(result.getType()).hasStaticShape())
      return false;
  }
  inlineBefore(nest, nest.getBody());
  SmallVector<Value> results;
  for (auto [store, init] : llvm::zip_equal(stores, nest.getInits())) {
    results.push_back(buildSplat(builder, store.getLoc(),
                                 getExtents(builder, init), store.getValue()));
    store.erase();
  }
  return replace(nest, results);
}

static bool rewrite(OpBuilder &builder, NestOp nest) {
  Extents extents = nest.getExtents();
  for (OpFoldResult &extent : extents)
    if (std::optional<int64_t> constant = getConstantIntValue(extent))
      extent = builder.getIndexAttr(std::max<int64_t>(*constant, 0));
  if (llvm::any_of(extents, isZeroInteger))
    return replace(nest, nest.getInits());
  setExtents(nest, extents);

  Operation *previous = nest->getPrevNode();
  for (unsigned loop : llvm::reverse(llvm::seq<unsigned>(extents.size())))
    if (isOneInteger(extents[loop]))
      eraseLoop(nest, loop,
                arith::ConstantIndexOp::create(builder, nest.getLoc(), 0));
  assignCoveredResults(builder, nest);
  return (!nest.getNumLoops() && scalarize(builder, nest)) ||
         makeSplat(builder, nest) || nest->getPrevNode() != previous;
}

static bool fold(OpBuilder &builder, Operation *op) {
  if (op->getNumRegions() || !op->getNumResults() ||
      op->hasTrait<OpTrait::ConstantLike>() || isa<tensor::SplatOp>(op))
    return false;
  SmallVector<Value> results;
  return succeeded(builder.tryFold(op, results)) &&
         (results.empty() || replace(op, results));
}

static bool rewrite(Operation *op) {
  OpBuilder builder(op);
  return TypeSwitch<Operation *, bool>(op)
             .Case<arith::AddFOp, arith::ConstantOp, tensor::FromElementsOp,
                   tensor::DimOp, tensor::ExtractOp, CheckOp, StoreOp,
                   scf::IfOp, NestOp>(
                 [&](auto op) { return rewrite(builder, op); })
             .Case<tensor::CastOp, ReshapeOp>(
                 [&](Operation *op) { return refresh(builder, op); })
             .Default(false) ||
         fold(builder, op);
}

//===----------------------------------------------------------------------===//
// Value numbering
//===----------------------------------------------------------------------===//

/// Whether `op` is scalar code that may run where it would not have.
static bool isHoistable(Operation *op) {
  if (op->getNumRegions() || op->getNumResults() != 1 ||
      isa<ShapedType>(op->getResult(0).getType()))
    return false;
  auto extract = dyn_cast<tensor::ExtractOp>(op);
  if (!extract)
    return isPure(op);
  ArrayRef<int64_t> shape = extract.getTensor().getType().getShape();
  return llvm::all_of(llvm::zip(extract.getIndices(), shape), [](auto pair) {
    std::optional<int64_t> index = getConstantIntValue(std::get<0>(pair));
    return index && *index >= 0 && *index < std::get<1>(pair);
  });
}

namespace {
struct SameComputation : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(const Operation *op) {
    return OperationEquivalence::computeHash(
        const_cast<Operation *>(op), OperationEquivalence::directHashValue,
        OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
  }
  static bool isEqual(const Operation *a, const Operation *b) {
    auto isOp = [](const Operation *op) {
      return op != getEmptyKey() && op != getTombstoneKey();
    };
    return a == b ||
           (isOp(a) && isOp(b) &&
            OperationEquivalence::isEquivalentTo(
                const_cast<Operation *>(a), const_cast<Operation *>(b),
                OperationEquivalence::IgnoreLocations));
  }
};

class Simplifier {
public:
  explicit Simplifier(func::FuncOp function)
      : budget(maxRewritesPerOp * countOps(function)) {}

  void simplify(Block &block);

private:
  /// Whether `op` was rewritten, so that its place needs another visit.
  bool tryRewriting(Operation *op);

  /// Moves `op` as far out as it can go, or replaces it by an earlier equal.
  void share(Operation *op);

  struct Scope {
    Block *block;
    DenseSet<Operation *, SameComputation> ops;
  };
  /// The blocks around the current op, outermost first.
  SmallVector<Scope, 4> scopes;
  DenseSet<Operation *> rewrittenNests;
  /// The rewrites that are left. The sweep steps back only after one, so it
  /// ends whatever the folders of other dialects do. It needs far fewer.
  static constexpr size_t maxRewritesPerOp = 64;
  size_t budget;
};
} // namespace

void Simplifier::share(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>() ||
      !(isa<CheckOp>(op) || isMemoryEffectFree(op)))
    return;
  for (Scope &scope : scopes) {
    auto found = scope.ops.find(op);
    if (found == scope.ops.end())
      continue;
    if (*found != op)
      replace(op, (*found)->getResults());
    return;
  }

  size_t home = scopes.size() - 1;
  if (op->hasTrait<OpTrait::ConstantLike>()) {
    home = 0;
    op->moveBefore(&scopes[0].block->front());
  } else if (isHoistable(op)) {
    for (size_t depth = 1; depth <= home; ++depth) {
      Operation *parent = scopes[depth].block->getParentOp();
      auto isOutside = [&](Value v) { return isDefinedOutside(parent, v); };
      if (isa<NestOp>(parent) && llvm::all_of(op->getOperands(), isOutside)) {
        home = depth - 1;
        op->moveBefore(parent);
      }
    }
  }
  scopes[home].ops.insert(op);
}

bool Simplifier::tryRewriting(Operation *op) {
  // To look at a nest's extents may add a `dim`, which the sweep then replaces.
  // A second look would add it again.
  if (budget == 0 || (isa<NestOp>(op) && !rewrittenNests.insert(op).second) ||
      !rewrite(op))
    return false;
  --budget;
  return true;
}

void Simplifier::simplify(Block &block) {
  scopes.push_back({&block, {}});
  for (Operation *op = block.empty() ? nullptr : &block.front(); op;) {
    Operation *previous = op->getPrevNode(), *next = op->getNextNode();
    if (tryRewriting(op)) {
      // Go on with whatever took its place.
      op = previous        ? previous->getNextNode()
           : block.empty() ? nullptr
                           : &block.front();
      continue;
    }
    if (!op->getNumRegions())
      share(op);
    else if (!op->hasTrait<OpTrait::IsIsolatedFromAbove>())
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          simplify(inner);
    op = next;
  }
  scopes.pop_back();
}

namespace {
struct SimplifyPass : autodiff::impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    Simplifier simplifier(getOperation());
    for (Block &block : getOperation().getBody())
      simplifier.simplify(block);
    eraseDeadOps(getOperation());
  }
};
} // namespace
