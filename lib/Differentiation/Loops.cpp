//===- Loops.cpp - The rules of scf.for and scf.while ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The forward loop is rebuilt to write each iteration's residuals to one slot
// of a tape, saving as little as possible. The backward loop reads the slots in
// reverse order.
//
//===----------------------------------------------------------------------===//

#include "ControlFlow.h"

#include "Program.h"
#include "StableReads.h"
#include "autodiff/Analysis/LoopShapes.h"
#include "autodiff/Differentiation/Loops.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// One block of a loop, split into halves, with the tape of its residuals.
class TapedBlock {
public:
  /// `inputs` and `outputs` are the cotangents of the state that the block
  /// takes and of the state that it passes on.
  static FailureOr<TapedBlock> split(Sweep &sweep, Block &block,
                                     const LoopCotangents &inputs,
                                     const LoopCotangents &outputs,
                                     ValueRange captures,
                                     ArrayRef<PartialShape> shapes);

  bool pushes() const { return halves.pushes(); }

  /// Builds the tensors of the tape at the builder's insertion point.
  SmallVector<Value> createTape(std::optional<Index> numTrips);

  /// Builds the forward half for iteration `trip`. Returns the operands of the
  /// terminator, and then the updated tensors of the tape.
  SmallVector<Value> buildForward(ValueRange arguments, ValueRange tensors,
                                  Index trip) const;

  /// Builds the backward half for iteration `trip`, which takes and returns the
  /// loop-carried cotangents.
  SmallVector<Value> buildBackward(ValueRange carried, ValueRange tensors,
                                   Index trip, Value inductionVar = {}) const;

private:
  TapedBlock(Sweep &sweep, SplitBlock halves, bool hasInductionVar)
      : sweep(sweep), halves(std::move(halves)) {
    for (auto [i, residual] : llvm::enumerate(this->halves.getResiduals()))
      if (auto argument = dyn_cast<BlockArgument>(residual);
          hasInductionVar && argument && argument.getArgNumber() == 0)
        inductionVarPosition = i;
  }

  Sweep &sweep;
  SplitBlock halves;
  Tape tape;
  /// The position of the induction variable among the residuals. It is
  /// recomputed instead of taped.
  std::optional<size_t> inductionVarPosition;
};
} // namespace

static SplitOptions getSplitOptions(Block &block, const LoopCotangents &inputs,
                                    const LoopCotangents &outputs,
                                    ValueRange captures,
                                    ArrayRef<PartialShape> shapes) {
  unsigned skipped = isa<scf::ForOp>(block.getParentOp()) ? 1 : 0;
  SplitOptions options;
  options.saving = Saving::Least;
  options.repeats = true;
  options.numFreeArguments = skipped;
  options.argumentShapes.resize(skipped);
  llvm::append_range(options.argumentShapes, shapes);
  for (unsigned position : inputs.positions)
    options.activeArguments.push_back(position + skipped);
  options.activeCaptures = captures;
  // The first operand of an `scf.condition` is the condition, so skip it.
  for (unsigned position : outputs.positions)
    options.seeded.push_back(position + isa<scf::ConditionOp>(block.back()));
  for (unsigned i : llvm::seq(captures.size()))
    options.running.push_back(inputs.positions.size() + i);
  options.conditionalSeeds = outputs.conditional;
  options.conditionalArguments = inputs.conditional;
  return options;
}

FailureOr<TapedBlock> TapedBlock::split(Sweep &sweep, Block &block,
                                        const LoopCotangents &inputs,
                                        const LoopCotangents &outputs,
                                        ValueRange captures,
                                        ArrayRef<PartialShape> shapes) {
  SplitOptions options =
      getSplitOptions(block, inputs, outputs, captures, shapes);
  FailureOr<SplitBlock> halves = SplitBlock::ofRegion(sweep, block, options);
  if (failed(halves))
    return failure();
  return TapedBlock(sweep, std::move(*halves), options.numFreeArguments);
}

SmallVector<Value> TapedBlock::createTape(std::optional<Index> numTrips) {
  for (auto [i, residual, shape] :
       llvm::enumerate(halves.getResiduals(), halves.getResidualShapes()))
    if (i != inductionVarPosition)
      tape.addEntry(sweep.builder, sweep.extents, residual.getType(), shape);
  return tape.create(sweep.builder, numTrips);
}

SmallVector<Value> TapedBlock::buildForward(ValueRange arguments,
                                            ValueRange tensors,
                                            Index trip) const {
  auto [results, residuals] = halves.buildForward(sweep.builder, arguments);
  if (inductionVarPosition)
    residuals.erase(residuals.begin() + *inductionVarPosition);
  return join({results, tape.write(sweep.builder, tensors, trip, residuals)});
}

SmallVector<Value> TapedBlock::buildBackward(ValueRange carried,
                                             ValueRange tensors, Index trip,
                                             Value inductionVar) const {
  assert((!inductionVarPosition || inductionVar) &&
         "the induction variable is not on the tape");
  SmallVector<Value> saved = tape.read(sweep.builder, tensors, trip);
  if (inductionVarPosition)
    saved.insert(saved.begin() + *inductionVarPosition, inductionVar);
  return halves.buildBackward(sweep.builder, saved, carried);
}

static FailureOr<SmallVector<Value>>
reverseWithTape(scf::ForOp loop, const CarriedCotangents &carried,
                Sweep &sweep) {
  ImplicitLocOpBuilder &builder = sweep.builder;
  StableReads stableReads(sweep, loop);
  FailureOr<TapedBlock> body = TapedBlock::split(
      sweep, *loop.getBody(), carried.entering, carried.leaving,
      carried.captures, getInvariantShapes(loop, sweep.extents));
  if (failed(body))
    return failure();

  auto markIfParallel =
      [&, mark = loop->getAttr(kParallelAttrName)](ValueRange results) {
        if (mark && !body->pushes() && !results.empty())
          results.front().getDefiningOp()->setAttr(kParallelAttrName, mark);
      };
  OpBuilder::InsertPoint backward = builder.saveInsertionPoint();
  builder.setInsertionPoint(loop);
  Trips trips(builder, loop);
  SmallVector<Value> tape = body->createTape(trips.getCount());
  if (!tape.empty() || body->pushes()) {
    size_t numResults = loop.getNumResults();
    ValueRange results =
        scf::ForOp::create(
            builder, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(),
            join({loop.getInitArgs(), tape}),
            [&](OpBuilder &, Location, Value i, ValueRange state) {
              scf::YieldOp::create(
                  builder, body->buildForward(
                               join({i, state.take_front(numResults)}),
                               state.drop_front(numResults), trips.getTrip(i)));
            },
            loop.getUnsignedCmp())
            .getResults();
    copyHostAttributes(loop, results.front().getDefiningOp());
    markIfParallel(results);
    stableReads.unmark(results);
    sweep.replaceForward(loop, results.take_front(numResults));
    tape = results.drop_front(numResults);
  }

  builder.restoreInsertionPoint(backward);
  Index last = trips.getCount() - 1;
  SmallVector<Value> finals =
      buildLoop(builder, {builder, 0}, trips.getCount(), carried.inits,
                [&](Index done, ValueRange cotangents) {
                  Index trip = last - done;
                  return body->buildBackward(cotangents, tape, trip,
                                             trips.getInductionVar(trip));
                });
  markIfParallel(finals);
  stableReads.unmark(finals);
  return finals;
}

/// Runs the backward half of each iteration right after its forward half. The
/// order does not matter if the state's cotangents are the same in all of them,
/// as those of sums are.
static FailureOr<SmallVector<Value>>
reverseJointly(scf::ForOp loop, const CarriedCotangents &carried,
               Sweep &sweep) {
  SplitOptions options = getSplitOptions(
      *loop.getBody(), carried.entering, carried.leaving, carried.captures,
      getInvariantShapes(loop, sweep.extents));
  options.jointOf = sweep.jointOf;
  FailureOr<SplitBlock> body =
      SplitBlock::ofRegion(sweep, *loop.getBody(), options);
  if (failed(body))
    return failure();
  size_t numOwn = loop.getNumResults();
  auto joint = scf::ForOp::create(
      sweep.builder, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(),
      join({loop.getInitArgs(), carried.inits}),
      [&](OpBuilder &builder, Location loc, Value i, ValueRange state) {
        scf::YieldOp::create(
            builder, loc,
            body->buildJoint(builder, join({i, state.take_front(numOwn)}),
                             state.drop_front(numOwn)));
      },
      loop.getUnsignedCmp());
  copyHostAttributes(loop, joint);
  size_t numStates = carried.entering.positions.size();
  if (!carried.entering.conditional.empty() ||
      !llvm::equal(joint.getRegionIterArgs().slice(numOwn, numStates),
                   joint.getYieldedValues().slice(numOwn, numStates)))
    sweep.request.program.requireStacks(sweep.jointOf);
  sweep.mergeForward(loop, joint);
  return SmallVector<Value>(joint.getResults().drop_front(numOwn));
}

static LogicalResult reverseFor(scf::ForOp loop, Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  CarriedCotangents carried(loop, pullback);
  auto limit = loop->getAttrOfType<IntegerAttr>(kCheckpointsAttrName);
  if (limit && (!isReplayable(loop) ||
                !llvm::all_of(loop.getResultTypes(), isStorable))) {
    emitWarning(loop.getLoc())
        << "this loop cannot run again, since it uses the result of a side "
           "effect or carries what no tensor can hold; it keeps a whole tape "
           "despite '"
        << kCheckpointsAttrName << "'";
    limit = nullptr;
  }
  FailureOr<SmallVector<Value>> finals =
      sweep.mustJoin(loop) ? reverseJointly(loop, carried, sweep)
      : limit
          ? reverseWithCheckpoints(loop,
                                   limit.getValue().getLimitedValue(INT32_MAX),
                                   carried, pullback)
          : reverseWithTape(loop, carried, sweep);
  if (failed(finals))
    return failure();
  carried.accumulate(*finals, pullback);
  return success();
}

/// The `before` region runs once more than the `after` region. The backward
/// loop mirrors that: it begins and ends with the backward half of `before`.
static LogicalResult reverseWhile(scf::WhileOp loop, Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  ImplicitLocOpBuilder &builder = sweep.builder;
  CarriedCotangents carried(loop, pullback);
  WhileShapes shapes = getInvariantShapes(loop, sweep.extents);
  FailureOr<TapedBlock> before =
      TapedBlock::split(sweep, *loop.getBeforeBody(), carried.entering,
                        carried.leaving, carried.captures, shapes.before);
  if (failed(before))
    return failure();
  FailureOr<TapedBlock> after =
      TapedBlock::split(sweep, *loop.getAfterBody(), carried.leaving,
                        carried.entering, carried.captures, shapes.after);
  if (failed(after))
    return failure();

  // Both regions carry the loop's own values, the two tapes, and an iteration
  // counter, in that order.
  OpBuilder::InsertPoint backward = builder.saveInsertionPoint();
  builder.setInsertionPoint(loop);
  SmallVector<Value> first = before->createTape(std::nullopt);
  SmallVector<Value> second = after->createTape(std::nullopt);
  auto unpack = [&](ValueRange state) {
    size_t numOwn = state.size() - first.size() - second.size() - 1;
    return std::tuple(state.take_front(numOwn),
                      state.slice(numOwn, first.size()),
                      state.slice(numOwn + first.size(), second.size()),
                      Index(builder, state.back()));
  };
  SmallVector<Value> results = buildWhile(
      builder,
      join({loop.getInits(), first, second, Index(builder, 0).getValue()}),
      [&](ValueRange state) {
        auto [own, tape, other, trip] = unpack(state);
        return join(
            {before->buildForward(own, tape, trip), other, trip.getValue()});
      },
      [&](ValueRange state) {
        auto [own, other, tape, trip] = unpack(state);
        SmallVector<Value> next = after->buildForward(own, tape, trip);
        next.insert(next.end() - tape.size(), other.begin(), other.end());
        next.push_back((trip + 1).getValue());
        return next;
      });
  auto [own, beforeTape, afterTape, count] = unpack(results);
  copyHostAttributes(loop, results.front().getDefiningOp());
  sweep.replaceForward(loop, own);

  builder.restoreInsertionPoint(backward);
  SmallVector<Value> finals = buildWhile(
      builder, join({carried.inits, count.getValue()}),
      [&](ValueRange state) {
        Index trip(builder, state.back());
        SmallVector<Value> next =
            before->buildBackward(state.drop_back(), beforeTape, trip);
        return join({trip.gt(0), next, state.back()});
      },
      [&](ValueRange state) {
        Index trip = Index(builder, state.back()) - 1;
        return join({after->buildBackward(state.drop_back(), afterTape, trip),
                     trip.getValue()});
      });
  finals.pop_back();
  carried.accumulate(finals, pullback);
  return success();
}

LogicalResult autodiff::decomposeLoop(LoopLikeOpInterface loop,
                                      RewriterBase &rewriter) {
  std::optional<Value> index = loop.getSingleInductionVar();
  std::optional<OpFoldResult> begin = loop.getSingleLowerBound(),
                              end = loop.getSingleUpperBound(),
                              step = loop.getSingleStep();
  if (!index || !begin || !end || !step ||
      !index->getParentRegion()->hasOneBlock() ||
      loop.getInits().size() != loop->getNumResults() ||
      loop.getYieldedValues().size() != loop->getNumResults())
    return failure();
  Location loc = loop.getLoc();
  auto getValue = [&](OpFoldResult bound) {
    return getValueOrCreateCastToIndexLike(
        rewriter, loc, index->getType(),
        getValueOrCreateConstantIndexOp(rewriter, loc, bound));
  };
  auto buildBody = [&](OpBuilder &builder, Location, Value i,
                       ValueRange state) {
    IRMapping mapping;
    mapping.map(*index, i);
    mapping.map(loop.getRegionIterArgs(), state);
    for (Operation &op : index->getParentBlock()->without_terminator())
      builder.clone(op, mapping);
    scf::YieldOp::create(
        builder, loc,
        llvm::map_to_vector(loop.getYieldedValues(), [&](Value next) {
          return mapping.lookupOrDefault(next);
        }));
  };
  rewriter.replaceOpWithNewOp<scf::ForOp>(loop, getValue(*begin),
                                          getValue(*end), getValue(*step),
                                          loop.getInits(), buildBody);
  return success();
}

static void connect(ValueRange from, ValueRange to, DependFn depend) {
  for (auto [source, target] : llvm::zip_equal(from, to))
    depend(source, target);
}

static void setShapes(ValueRange values, ArrayRef<PartialShape> shapes,
                      ExtentAnalysis &extents) {
  for (auto [value, shape] : llvm::zip_equal(values, shapes))
    extents.setPartly(value, shape);
}

void autodiff::attachLoopRules(MLIRContext &context) {
  attachRule<scf::ForOp>(
      context,
      [](scf::ForOp loop, Pullback &pullback) {
        return reverseFor(loop, pullback);
      },
      [](scf::ForOp loop, DependFn depend) {
        for (ValueRange from :
             {ValueRange(loop.getInitArgs()), loop.getYieldedValues()}) {
          connect(from, loop.getRegionIterArgs(), depend);
          connect(from, loop.getResults(), depend);
        }
      });
  attachExtents<scf::ForOp>(context, [](scf::ForOp loop,
                                        ExtentAnalysis &extents) {
    setShapes(loop.getResults(), getInvariantShapes(loop, extents), extents);
  });

  attachRule<scf::WhileOp>(
      context,
      [](scf::WhileOp loop, Pullback &pullback) {
        return reverseWhile(loop, pullback);
      },
      [](scf::WhileOp loop, DependFn depend) {
        ValueRange passed = loop.getConditionOp().getArgs();
        connect(loop.getInits(), loop.getBeforeArguments(), depend);
        connect(passed, loop.getAfterArguments(), depend);
        connect(passed, loop.getResults(), depend);
        connect(loop.getYieldOp().getOperands(), loop.getBeforeArguments(),
                depend);
      });
  attachExtents<scf::WhileOp>(
      context, [](scf::WhileOp loop, ExtentAnalysis &extents) {
        setShapes(loop.getResults(), getInvariantShapes(loop, extents).after,
                  extents);
      });
}
