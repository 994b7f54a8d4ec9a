//===- Divergence.cpp - Members that take different paths -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A region runs for just the members that take it, as a smaller batch. A member
// thus never computes what it would not compute alone: no index goes out of
// range, and no NaN of another path gets into its gradient.
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

/// Whether members can be gathered from a batched value of `type`.
static bool isMovable(Type type) {
  Type element = getElementTypeOrSelf(type);
  return isAggregate(type) || element.isIndex() || isElementType(element);
}

/// The part of `x` that belongs to `members`, a vector of their numbers.
static BatchValue gatherMembers(BatchValue x, Val members) {
  if (!x.isBatched)
    return x;
  Val all = members.wrap(x.value);
  if (isa<SequenceType>(all.getType()))
    x.value = all.create<TensorToSeqOp>(
        gather(all.create<SeqToTensorOp>(all), members, 1));
  else
    x.value = fromIntegers(gather(toIntegers(all), members), all.getType());
  return x;
}

namespace {
/// A batcher for some of the members of another.
class Subset : public Batcher {
public:
  /// Gathers what `regions` capture.
  Subset(Batcher &whole, Val members, MutableArrayRef<Region> regions)
      : Batcher(whole.session, whole.getBuilder(), extentOf(members, 0),
                &whole),
        members(members) {
    SetVector<Value> captures;
    getUsedValuesDefinedAbove(regions, captures);
    for (Value x : captures) {
      BatchValue own = gatherMembers(whole.lookup(x), members);
      if (own.isBatched)
        own.value = castTo(getBuilder(), own.value, getType(x.getType()));
      map(x, own);
    }
  }

  /// `stacks` with `own`, whose members have `types`, in the places of this
  /// subset.
  SmallVector<Value> scatter(ValueRange stacks, ArrayRef<BatchValue> own,
                             TypeRange types) {
    SmallVector<Value> updated;
    for (auto [stack, x, type] : llvm::zip_equal(stacks, own, types))
      updated.push_back(
          castTo(getBuilder(),
                 members.create<ScatterNdOp>(
                     stack, expandDims(members, 1),
                     toIntegers(members.wrap(toBatched(x, type).value))),
                 stack.getType()));
    return updated;
  }

private:
  Val members;
};
} // namespace

/// Builds room for each result of `op`, with integers in place of indices.
/// Fails if the results of its members may not fit together.
static FailureOr<SmallVector<Value>> buildStacks(Operation *op,
                                                 Batcher &batcher) {
  if (llvm::any_of(getInputs(op), [&](Value x) {
        return batcher.isBatched(x) && !isMovable(x.getType());
      }))
    return failure();
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  SmallVector<Value> stacks;
  for (OpResult result : op->getResults()) {
    std::optional<Sizes> extents = findSharedExtents(batcher, result);
    if (!extents || !isMovable(result.getType()))
      return failure();
    Type element = getElementTypeOrSelf(result);
    stacks.push_back(
        tensor::EmptyOp::create(b, batcher.withSize(*extents),
                                element.isIndex() ? b.getI64Type() : element));
  }
  return stacks;
}

static LogicalResult setResults(Operation *op, ValueRange stacks,
                                Batcher &batcher) {
  for (auto [result, stack] : llvm::zip_equal(op->getResults(), stacks))
    std::ignore = batcher.set(
        result, fromIntegers({batcher.getBuilder(), stack}, result.getType()));
  return success();
}

/// Whether each member takes `region` of the branch `op`.
static Val buildTakes(Operation *op, Region &region, Batcher &batcher) {
  Val choice = toIntegers(batcher.get(op->getOperand(0)));
  unsigned number = region.getRegionNumber();
  auto table = dyn_cast<scf::IndexSwitchOp>(op);
  if (!table)
    return number == 0 ? choice : ~choice;
  auto matches = [&](int64_t label) {
    return eq(choice, choice.create<arith::ConstantIntOp>(label, 64));
  };
  // The default region comes first.
  if (number != 0)
    return matches(table.getCases()[number - 1]);
  Val isOther = eq(choice, choice);
  for (int64_t label : table.getCases())
    isOther = isOther & ~matches(label);
  return isOther;
}

LogicalResult batching::batchDivergentBranch(Operation *op, Batcher &batcher) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  FailureOr<SmallVector<Value>> stacks = buildStacks(op, batcher);
  if (failed(stacks))
    return failure();
  for (Region &region : op->getRegions()) {
    if (region.empty())
      continue;
    Val members = findTrue(buildTakes(op, region, batcher));
    FailureOr<SmallVector<BatchValue>> yielded;
    // Shared work must not run either unless some member takes the region.
    stacks = buildIf(
        b, extentOf(members, 0).ne(0), ValueRange(*stacks).getTypes(),
        [&] {
          Subset subset(batcher, members, region);
          yielded = subset.run(region.front());
          return failed(yielded)
                     ? *stacks
                     : subset.scatter(*stacks, *yielded, op->getResultTypes());
        },
        [&] { return *stacks; });
    if (failed(yielded))
      return failure();
  }
  return setResults(op, *stacks, batcher);
}

namespace {
/// Builds an `scf.while` whose members stop at different times. An inner loop
/// runs until one stops. The outer loop then stores the results, and gathers
/// the others.
class DivergentLoop {
public:
  DivergentLoop(scf::WhileOp op, Batcher &batcher, Flags &flags)
      : op(op), batcher(batcher), b(batcher.getBuilder()),
        types(op.getResultTypes()), flags(flags) {}

  LogicalResult build(ValueRange stacks);

private:
  /// Runs the `before` region. Returns the mask of the members that go on, and
  /// then the packed values that it passes.
  FailureOr<SmallVector<Value>> test(Batcher &subset,
                                     ArrayRef<BatchValue> arguments);
  /// Runs the loop for `members`, from its `after` region on, until one of them
  /// stops.
  FailureOr<SmallVector<Value>> advance(Val members, ValueRange passed);

  scf::WhileOp op;
  Batcher &batcher;
  ImplicitLocOpBuilder &b;
  TypeRange types;
  /// The values that stay shared, such as a counter, are so among the members
  /// that run.
  Flags &flags;
};
} // namespace

FailureOr<SmallVector<Value>>
DivergentLoop::test(Batcher &subset, ArrayRef<BatchValue> arguments) {
  FailureOr<SmallVector<BatchValue>> passed =
      subset.run(*op.getBeforeBody(), arguments);
  if (failed(passed))
    return failure();
  return join({subset.toBatched(passed->front(), b.getI1Type()).value,
               pack(subset, ArrayRef(*passed).drop_front(), types, flags)});
}

FailureOr<SmallVector<Value>> DivergentLoop::advance(Val members,
                                                     ValueRange passed) {
  Subset subset(batcher, members, op->getRegions());
  Flags assumed = flags;
  bool isBuilt = false;
  SmallVector<Value> finals = buildWhile(
      b, passed,
      [&](ValueRange state) {
        FailureOr<SmallVector<BatchValue>> next =
            subset.run(*op.getAfterBody(), unpack(state, types, assumed));
        FailureOr<SmallVector<Value>> tested;
        if (succeeded(next))
          tested = test(subset, *next);
        if (!(isBuilt = succeeded(tested)))
          return SmallVector<Value>(2, Index(b, 0).eq(0));
        return join({all(members.wrap(tested->front())).getValue(), *tested});
      },
      [&](ValueRange state) -> SmallVector<Value> {
        return state.drop_front();
      });
  if (!isBuilt || flags != assumed)
    return failure();
  return finals;
}

LogicalResult DivergentLoop::build(ValueRange stacks) {
  FailureOr<SmallVector<Value>> first =
      test(batcher, batcher.lookup(op.getInits()));
  if (failed(first))
    return failure();
  Type numbers = RankedTensorType::get(ShapedType::kDynamic, b.getI64Type());
  Val everyone(b, castTo(b, range(b, batcher.getSize()), numbers));
  Subset some(batcher, everyone, {});
  SmallVector<Type> testedTypes = getPackedTypes(some, types, flags);
  testedTypes.insert(testedTypes.begin(), some.getType(b.getI1Type()));

  // The state has the results, the members that have run, and what `test` gave
  // for them.
  bool isBuilt = false;
  size_t count = stacks.size();
  SmallVector<Value> finals = buildWhile(
      b, join({stacks, everyone.getValue(), castAll(b, *first, testedTypes)}),
      [&](ValueRange state) {
        Val members(b, state[count]),
            kept = findTrue(members.wrap(state[count + 1]));
        SmallVector<BatchValue> passed =
            unpack(state.drop_front(count + 2), types, flags);
        SmallVector<Value> stored =
            Subset(batcher, members, {})
                .scatter(state.take_front(count), passed, types);
        for (BatchValue &x : passed)
          x = gatherMembers(x, kept);
        return join({extentOf(kept, 0).ne(0), stored,
                     gather(members, kept).getValue(),
                     pack(some, passed, types, flags)});
      },
      [&](ValueRange state) -> SmallVector<Value> {
        FailureOr<SmallVector<Value>> tested =
            advance({b, state[count]}, state.drop_front(count + 1));
        if (!(isBuilt = succeeded(tested)))
          return {};
        return join({state.take_front(count + 1), *tested});
      });
  return isBuilt ? setResults(op, ValueRange(finals).take_front(count), batcher)
                 : failure();
}

LogicalResult batching::batchDivergentLoop(scf::WhileOp op, Batcher &batcher) {
  FailureOr<SmallVector<Value>> stacks = buildStacks(op, batcher);
  if (failed(stacks))
    return failure();
  return buildUntilStable(
      batcher, *op.getAfterBody(), op.getNumResults(), [&](Flags &flags) {
        return DivergentLoop(op, batcher, flags).build(*stacks);
      });
}

static void rewriteAsWhile(scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Trips trips(b, loop);
  SmallVector<Value> finals = buildWhile(
      b, join({Index(b, 0).getValue(), loop.getInitArgs()}),
      [&](ValueRange state) {
        return Index(b, state.front()).lt(trips.getCount());
      },
      [&](ValueRange state) {
        Index trip(b, state.front());
        IRMapping mapping;
        mapping.map(loop.getBody()->getArguments(),
                    join({trips.getInductionVar(trip), state.drop_front()}));
        for (Operation &inner : loop.getBody()->without_terminator())
          b.clone(inner, mapping);
        SmallVector<Value> next = {(trip + 1).getValue()};
        for (Value yielded : loop.getYieldedValues())
          next.push_back(mapping.lookupOrDefault(yielded));
        return next;
      });
  loop.replaceAllUsesWith(ValueRange(finals).drop_front());
  loop.erase();
}

LogicalResult batching::batchDivergentLoop(scf::ForOp op, Batcher &batcher) {
  return batchRewritten(op, batcher, [](Operation *copy, RewriterBase &) {
    rewriteAsWhile(cast<scf::ForOp>(copy));
    return success();
  });
}
