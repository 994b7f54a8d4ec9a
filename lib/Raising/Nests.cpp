//===- Nests.cpp - Loop nests as linalg -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cells.h"
#include "Statements.h"
#include "Steps.h"

#include "autodiff/Analysis/Channels.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/DebugLog.h"

#define DEBUG_TYPE "autodiff-raise"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

static Value getAccessedCell(Operation *op) {
  if (!isa<memref::LoadOp, memref::StoreOp>(op))
    return nullptr;
  Value buffer = op->getOperand(isa<memref::StoreOp>(op));
  return isCell(buffer) ? buffer : nullptr;
}

SmallVector<scf::ForOp> Nest::getLoopsAround(Operation *op) const {
  SmallVector<scf::ForOp> loops;
  while (op != root) {
    op = op->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      loops.insert(loops.begin(), loop);
  }
  return loops;
}

bool Nest::isInvariant(Value value) const {
  return scf::ForOp(root).isDefinedOutsideOfLoop(value);
}

bool Nest::isAffine(Operation *access) const {
  return llvm::all_of(getSpans(access), [&](const Span &span) {
    return llvm::all_of(LinearForm(span.offset).terms, [&](const auto &term) {
      return isInvariant(term.first) ||
             (scf::getForInductionVarOwner(term.first) && term.second > 0);
    });
  });
}

bool Nest::isAlwaysInRange(Operation *access) const {
  auto isUnconditional = [](Operation *op) {
    return isa<scf::ForOp>(op->getParentOp());
  };
  Value cell = getAccessedCell(access);
  SmallVector<Span> spans = getSpans(access);
  // A twin that always runs shows that the indices are in range.
  auto isTwin = [&](Operation *other) {
    return isUnconditional(other) && other->getParentOp()->isAncestor(access) &&
           llvm::equal(spans, getSpans(other),
                       [](const Span &a, const Span &b) {
                         return LinearForm(a.offset) == LinearForm(b.offset);
                       });
  };
  auto isWithin = [&](const Span &span, int64_t size) {
    return ShapedType::isStatic(size) &&
           isKnownInRange(span.offset, Builder(access).getIndexAttr(size));
  };
  return isUnconditional(access) ||
         llvm::any_of(accesses.find(cell)->second, isTwin) ||
         llvm::equal(spans, cast<MemRefType>(cell.getType()).getShape(),
                     isWithin);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

namespace {
/// The ops through which a running value passes, if all they do is to combine
/// it with terms in one way.
struct RunningValue {
  /// Follows `value` to its last use, which is returned. Returns null if it is
  /// used in any other way.
  OpOperand *follow(Value value);
  OpOperand *follow(OpOperand &use);
  /// Whether the value that a loop carries to `result` is such a running value.
  bool passesThrough(OpResult result);

  SmallVector<OpOperand *, 1> links;
  /// The results of the loops that it passes through.
  SmallVector<Value> loopResults;
};
} // namespace

OpOperand *RunningValue::follow(Value value) {
  // In a branch, each side has one use.
  auto branch = value.use_empty()
                    ? nullptr
                    : dyn_cast<scf::IfOp>(value.user_begin()->getParentOp());
  if (branch && branch->getBlock() == value.getParentBlock() &&
      value.hasNUses(2)) {
    SmallVector<OpOperand *> ends;
    for (OpOperand &use : value.getUses())
      ends.push_back(use.getOwner()->getParentOp() == branch ? follow(use)
                                                             : nullptr);
    auto isYield = [](OpOperand *end) {
      return end && isa<scf::YieldOp>(end->getOwner());
    };
    if (!llvm::all_of(ends, isYield) ||
        ends[0]->getOwner() == ends[1]->getOwner() ||
        ends[0]->getOperandNumber() != ends[1]->getOperandNumber())
      return nullptr;
    return follow(branch.getResult(ends[0]->getOperandNumber()));
  }
  if (!value.hasOneUse() ||
      value.user_begin()->getBlock() != value.getParentBlock())
    return nullptr;
  return follow(*value.use_begin());
}

OpOperand *RunningValue::follow(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    OpResult result = loop.getTiedLoopResult(&use);
    return result && passesThrough(result) ? follow(result) : nullptr;
  }
  std::optional<arith::AtomicRMWKind> kind = getCombiningKind(use);
  if (!kind)
    return &use;
  if (!links.empty() && kind != getCombiningKind(*links.front()))
    return nullptr;
  links.push_back(&use);
  return follow(op->getResult(0));
}

bool RunningValue::passesThrough(OpResult result) {
  auto loop = cast<scf::ForOp>(result.getOwner());
  loopResults.push_back(result);
  BlockArgument argument = loop.getRegionIterArg(result.getResultNumber());
  return follow(argument) == loop.getTiedLoopYieldedValue(argument);
}

//===----------------------------------------------------------------------===//
// Nests
//===----------------------------------------------------------------------===//

namespace {
class NestRaiser {
public:
  explicit NestRaiser(scf::ForOp root) : b(root.getLoc(), root) {
    nest.root = root;
  }

  /// Says why the nest has to stay a nest, or returns nothing.
  std::optional<StringRef> analyze();
  void raise();

private:
  std::optional<StringRef> collect(Operation *op);
  bool isTooSmall();
  void findUpdate(memref::LoadOp load);
  bool areIndependent(Operation *a, Operation *b);
  bool isReduction(Operation *access);
  void raise(Operation *op);
  void add(const Statement &statement);
  void flush();

  ImplicitLocOpBuilder b;
  Nest nest;
  /// For each loop result that starts a reduction, its links.
  llvm::MapVector<Value, SmallVector<OpOperand *, 1>> totals;
  /// The results of all loops that those reductions pass through.
  DenseSet<Value> carried;
  /// The loads and stores that update one element, with the links between them.
  DenseMap<Operation *, SmallVector<OpOperand *, 1>> updates;
  /// The first link of each update that meets another one of the same element.
  DenseSet<Operation *> reductions;
  /// The cell that each link of `totals` adds to.
  DenseMap<Operation *, std::pair<Value, OpOperand *>> links;
  /// The statements that have not been built yet.
  SmallVector<Statement> pending;
};
} // namespace

std::optional<StringRef> NestRaiser::collect(Operation *op) {
  if (Value cell = getAccessedCell(op)) {
    nest.accesses[cell].push_back(op);
    return std::nullopt;
  }
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop) {
    bool isScalar =
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
    if (isScalar && (isa<scf::IfOp>(op) ||
                     (op->getNumRegions() == 0 && isMemoryEffectFree(op))))
      return std::nullopt;
    return "it has a side effect, or an op on whole arrays";
  }
  if (loop != nest.root && !isa<scf::ForOp>(op->getParentOp()))
    return "it has a loop in a branch";
  if (loop.getUnsignedCmp() ||
      getConstantIntValue(loop.getStep()).value_or(0) <= 0 ||
      !nest.isInvariant(loop.getLowerBound()) ||
      !nest.isInvariant(loop.getUpperBound()))
    return "its loops are not rectangular";
  for (OpResult result : loop.getResults()) {
    RunningValue running;
    if (carried.contains(result))
      continue;
    if (!isa<ComplexType, FloatType, IndexType, IntegerType>(
            result.getType()) ||
        !running.passesThrough(result))
      return "it carries a value that is no reduction";
    carried.insert_range(running.loopResults);
    totals[result] = running.links;
  }
  return std::nullopt;
}

/// Records `load` if all that happens to its value is to be combined with terms
/// and stored back.
void NestRaiser::findUpdate(memref::LoadOp load) {
  RunningValue running;
  OpOperand *end = running.follow(load.getResult());
  auto store = end ? dyn_cast<memref::StoreOp>(end->getOwner()) : nullptr;
  if (!store || end->getOperandNumber() != 0 || running.links.empty() ||
      store.getMemRef() != load.getMemRef() ||
      !llvm::equal(
          load.getIndices(), store.getIndices(),
          [](Value x, Value y) { return LinearForm(x) == LinearForm(y); }) ||
      llvm::any_of(running.links, [&](OpOperand *link) {
        return link->getOwner()->getBlock() != load->getBlock();
      }))
    return;
  for (Operation *other : nest.accesses[load.getMemRef()]) {
    Operation *beside = load->getBlock()->findAncestorOpInBlock(*other);
    if (isa<memref::StoreOp>(other) && beside &&
        load->isBeforeInBlock(beside) && beside->isBeforeInBlock(store))
      return;
  }
  updates[load] = updates[store] = running.links;
}

/// Whether different iterations of `a` and `b` may run in any order.
bool NestRaiser::areIndependent(Operation *a, Operation *b) {
  if (llvm::none_of(nest.getLoopsAround(a), [&](scf::ForOp loop) {
        return loop->isAncestor(b) && (mayOverlapLater(a, b, loop) ||
                                       (a != b && mayOverlapLater(b, a, loop)));
      }))
    return true;
  if (!updates.contains(a) || !updates.contains(b) ||
      getCombiningKind(*updates[a].front()) !=
          getCombiningKind(*updates[b].front()))
    return false;
  reductions.insert_range(
      ArrayRef{updates[a].front()->getOwner(), updates[b].front()->getOwner()});
  return true;
}

/// Inside another loop, a few scalar steps cost less than an op on tensors.
bool NestRaiser::isTooSmall() {
  constexpr uint64_t kFewPoints = 16;
  if (!nest.root->getParentOfType<LoopLikeOpInterface>())
    return false;
  return !nest.root
              ->walk([&](scf::ForOp inner) {
                uint64_t points = 1;
                for (scf::ForOp loop :
                     nest.getLoopsAround(inner.getBody()->getTerminator())) {
                  std::optional<APInt> count = loop.getStaticTripCount();
                  points = llvm::SaturatingMultiply(
                      points, count ? count->getLimitedValue() : UINT64_MAX);
                }
                return points > kFewPoints ? WalkResult::interrupt()
                                           : WalkResult::advance();
              })
              .wasInterrupted();
}

std::optional<StringRef> NestRaiser::analyze() {
  std::optional<StringRef> reason;
  nest.root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    reason = collect(op);
    return reason ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (reason)
    return reason;
  if (nest.accesses.empty())
    return "it uses no buffer";
  if (isTooSmall())
    return "it is too small";
  // The test of all pairs must not make compiling quadratic.
  constexpr size_t kMostPairs = 1 << 14;
  for (auto &[cell, all] : nest.accesses) {
    auto stores = llvm::filter_to_vector(all, llvm::IsaPred<memref::StoreOp>);
    if (stores.size() * all.size() > kMostPairs)
      return "it has too many accesses";
    for (Operation *access : all)
      if (auto load = dyn_cast<memref::LoadOp>(access); load && !stores.empty())
        findUpdate(load);
    for (Operation *store : stores) {
      if (!nest.isAffine(store) || !nest.isAlwaysInRange(store))
        return "its stores do not fill slices";
      if (!llvm::all_of(all, [&](Operation *other) {
            return areIndependent(store, other);
          }))
        return "an iteration depends on another";
    }
  }
  return std::nullopt;
}

/// Whether two statements are known to update different elements.
static bool areApart(const Statement &a, const Statement &b) {
  auto mayMeet = [](const Span &x, const Span &y) {
    LinearForm first(x.offset), second(y.offset);
    return !first.terms.empty() || !second.terms.empty() || first == second;
  };
  return a.cell != b.cell ||
         (a.store &&
          !llvm::equal(getSpans(a.store), getSpans(b.store), mayMeet));
}

void NestRaiser::flush() {
  if (pending.empty())
    return;
  buildStatements(b, nest, pending);
  pending.clear();
}

/// Consecutive reductions share one op, since their terms often share their
/// work.
void NestRaiser::add(const Statement &statement) {
  if (statement.links.empty() ||
      !llvm::all_of(pending, [&](const Statement &other) {
        return areApart(statement, other);
      }))
    flush();
  pending.push_back(statement);
  if (statement.links.empty())
    flush();
}

bool NestRaiser::isReduction(Operation *access) {
  return updates.contains(access) &&
         reductions.contains(updates[access].front()->getOwner());
}

void NestRaiser::raise(Operation *op) {
  if (op->getNumRegions() != 0 || op == &op->getBlock()->back())
    flush();
  b.setLoc(op->getLoc());
  if (auto load = dyn_cast<memref::LoadOp>(op); load && !isReduction(op)) {
    Value cell = load.getMemRef();
    if (llvm::any_of(pending, [&](const Statement &statement) {
          return statement.cell == cell;
        }))
      flush();
    nest.tensors[load] = readCell(b, cell);
  } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
    add(isReduction(op)
            ? Statement{op, store.getMemRef(), store, nullptr, updates[op]}
            : Statement{op, store.getMemRef(), store, store.getValue()});
  } else if (auto [cell, link] = links.lookup(op); cell) {
    add({op, cell, nullptr, nullptr, {link}});
  }

  // A reduction gets a cell with an element for each run of its loop.
  SmallVector<std::pair<Value, Value>> cells;
  for (OpResult result : op->getResults()) {
    if (!totals.contains(result))
      continue;
    Value init = cast<scf::ForOp>(op).getInitArgs()[result.getResultNumber()];
    auto extents =
        llvm::map_to_vector(nest.getLoopsAround(op), [&](scf::ForOp loop) {
          return buildTripCount(b, loop);
        });
    bool isUniform = nest.isInvariant(init);
    Value first = isUniform
                      ? buildSplat(b, b.getLoc(), extents, init)
                      : tensor::EmptyOp::create(b, extents, init.getType());
    Value cell = createCell(b, cast<RankedTensorType>(first.getType()));
    writeCell(b, cell, first);
    if (!isUniform)
      add({op, cell, nullptr, init});
    for (OpOperand *link : totals[result])
      links[link->getOwner()] = {cell, link};
    cells.emplace_back(result, cell);
  }
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      raise(&inner);
  for (auto [result, cell] : cells)
    nest.tensors[result] = readCell(b, cell);
}

void NestRaiser::raise() {
  raise(nest.root);
  for (Value result : nest.root.getResults())
    result.replaceAllUsesWith(
        tensor::ExtractOp::create(b, nest.tensors[result], ValueRange()));
  nest.root.erase();
}

/// Moves the constants and the invariant integer arithmetic of `loop` before
/// it. Other float ops stay, since a loop with no iterations would give them a
/// zero cotangent, which an infinite derivative turns into NaN.
static void hoistIndices(scf::ForOp loop) {
  loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumRegions() != 0 && !hasChannels(op))
      return WalkResult::skip();
    bool isIndexing = op->getNumResults() == 1 && op->getNumRegions() == 0 &&
                      op->getResult(0).getType().isIntOrIndex() && isPure(op);
    if (!(isIndexing || op->hasTrait<OpTrait::ConstantLike>()) ||
        !llvm::all_of(op->getOperands(),
                      [&](Value x) { return loop.isDefinedOutsideOfLoop(x); }))
      return WalkResult::advance();
    op->moveBefore(loop);
    return WalkResult::skip();
  });
}

void raising::raiseNests(func::FuncOp function) {
  function.walk(hoistIndices);
  function.walk<WalkOrder::PreOrder>([](scf::ForOp loop) {
    NestRaiser raiser(loop);
    if (std::optional<StringRef> reason = raiser.analyze()) {
      LDBG() << "kept the loop at " << loop.getLoc() << ": " << *reason;
      return WalkResult::advance();
    }
    raiser.raise();
    return WalkResult::skip();
  });
}

#undef DEBUG_TYPE
