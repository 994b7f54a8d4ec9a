//===- Checkpoints.cpp - Reversing a loop in bounded memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This is the binomial checkpointing schedule of Griewank and Walther,
// "Algorithm 799: revolve" (2000). With s stored states and at most r repeats
// of any iteration, C(s + r, s) iterations can be reversed.
//
//===----------------------------------------------------------------------===//

#include "ControlFlow.h"

#include "autodiff/Analysis/LoopShapes.h"
#include "autodiff/IR/Dialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;

/// How many of the remaining `numTrips` iterations, at least 2, to run before
/// taking the next checkpoint. `numStates` is the number of states that may be
/// stored, including the one that these iterations start from.
static Index buildStride(ImplicitLocOpBuilder &builder, Index numTrips,
                         Index numStates) {
  // Find the least r for which C(s + r, s) >= numTrips. The loop carries r, C(s
  // + r, s) and C(s + r - 1, s).
  Value one = Index(builder, 1).getValue();
  SmallVector<Value> found = buildWhile(
      builder, {Index(builder, 0).getValue(), one, one},
      [&](ValueRange state) { return join({numTrips.gt(state[1]), state}); },
      [&](ValueRange state) {
        Index repeats = Index(builder, state[0]) + 1;
        Index reach = (numStates + repeats) * state[1] / repeats;
        return join({repeats.getValue(), reach.getValue(), state[1]});
      });
  // The iterations before the checkpoint have one repeat fewer, which limits
  // their number to `most`.
  Index most(builder, found[2]);
  // The iterations after it have one state fewer, and should number at least
  // `least`.
  Index least = most * numStates / (numStates + found[0] - 1);
  return most.min(numTrips - least);
}

namespace {
/// A stack of checkpoints of a loop's state. In the IR, the stack consists of
/// its height, a tensor of the iterations before which the states were saved,
/// and a tape of the states.
class Checkpoints {
public:
  Checkpoints(scf::ForOp loop, int64_t limit, Sweep &sweep);

  /// Builds a stack that holds only the loop's initial state.
  SmallVector<Value> create();

  /// Recomputes the state before iteration `trip` from the nearest checkpoint.
  /// Returns the updated stack, which holds no later state, and that state.
  std::pair<SmallVector<Value>, SmallVector<Value>> restore(ValueRange stack,
                                                            Index trip);

  const Trips &getTrips() const { return trips; }

private:
  SmallVector<Value> advance(ValueRange state, Index begin, Index end);
  SmallVector<Value> push(ValueRange stack, Index trip, ValueRange state);
  Index getTopTrip(ValueRange stack);

  scf::ForOp loop;
  ImplicitLocOpBuilder &builder;
  Trips trips;
  Index numSlots;
  Tape tape;
};
} // namespace

Checkpoints::Checkpoints(scf::ForOp loop, int64_t limit, Sweep &sweep)
    : loop(loop), builder(sweep.builder), trips(builder, loop),
      numSlots(trips.getCount().max(1).min(limit)) {
  for (auto [result, shape] :
       llvm::zip(loop.getResults(), getInvariantShapes(loop, sweep.extents)))
    tape.addEntry(builder, sweep.extents, result.getType(), shape);
}

SmallVector<Value> Checkpoints::create() {
  Index zero(builder, 0);
  Value taken = tensor::EmptyOp::create(builder, numSlots.getFoldResult(),
                                        builder.getIndexType());
  return push(join({zero.getValue(), taken, tape.create(builder, numSlots)}),
              zero, loop.getInitArgs());
}

SmallVector<Value> Checkpoints::push(ValueRange stack, Index trip,
                                     ValueRange state) {
  Index height(builder, stack[0]);
  Value taken =
      tensor::InsertOp::create(builder, trip.getValue(), stack[1], stack[0]);
  return join({(height + 1).getValue(), taken,
               tape.write(builder, stack.drop_front(2), height, state)});
}

Index Checkpoints::getTopTrip(ValueRange stack) {
  Value top = (Index(builder, stack[0]) - 1).getValue();
  return {builder,
          tensor::ExtractOp::create(builder, stack[1], top).getResult()};
}

SmallVector<Value> Checkpoints::advance(ValueRange state, Index begin,
                                        Index end) {
  SmallVector<Value> results =
      buildLoop(builder, begin, end, state, [&](Index trip, ValueRange now) {
        IRMapping mapping;
        mapping.map(loop.getInductionVar(), trips.getInductionVar(trip));
        mapping.map(loop.getRegionIterArgs(), now);
        for (Operation &op : loop.getBody()->without_terminator())
          builder.clone(op, mapping);
        return llvm::map_to_vector(loop.getYieldedValues(), [&](Value value) {
          return mapping.lookupOrDefault(value);
        });
      });
  Effects().strip(results.front().getDefiningOp());
  return results;
}

std::pair<SmallVector<Value>, SmallVector<Value>>
Checkpoints::restore(ValueRange stack, Index trip) {
  // Iterations are restored from last to first, so only the top checkpoint can
  // lie after `trip`. If it does, pop it.
  SmallVector<Value> popped(stack);
  Index height(builder, stack[0]);
  height = (height - 1).where(getTopTrip(stack).gt(trip), height);
  popped[0] = height.getValue();
  Index from = getTopTrip(popped);
  SmallVector<Value> state =
      tape.read(builder, stack.drop_front(2), height - 1);

  // Advance to `trip` in strides, and push a checkpoint after every stride but
  // the last.
  size_t size = stack.size();
  SmallVector<Value> results = buildWhile(
      builder, join({popped, state, from.getValue()}),
      [&](ValueRange carried) {
        Index at(builder, carried.back());
        Index numStates = numSlots - carried[0] + 1;
        Index numTrips = (trip - at + 1).max(2);
        Index stop = (at + buildStride(builder, numTrips, numStates)).min(trip);
        SmallVector<Value> now =
            advance(carried.drop_front(size).drop_back(), at, stop);
        return join(
            {stop.lt(trip), carried.take_front(size), now, stop.getValue()});
      },
      [&](ValueRange carried) {
        return join({push(carried.take_front(size), {builder, carried.back()},
                          carried.drop_front(size).drop_back()),
                     carried.drop_front(size)});
      });
  ValueRange all(results);
  return {all.take_front(size), all.drop_front(size).drop_back()};
}

/// Emits a run-time check that the step is positive, which the schedule needs
/// in order to count iterations. The check stays even if the forward loop is
/// dead.
static void assertPositiveStep(scf::ForOp loop) {
  if (std::optional<APInt> step = loop.getConstantStep();
      step && step->isStrictlyPositive())
    return;
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Value step = loop.getStep();
  Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(step.getType()));
  auto greater = loop.getUnsignedCmp() ? arith::CmpIPredicate::ugt
                                       : arith::CmpIPredicate::sgt;
  cf::AssertOp::create(
      builder, arith::CmpIOp::create(builder, greater, step, zero),
      ("'scf.for' op with '" + kCheckpointsAttrName + "' needs a positive step")
          .str());
}

FailureOr<SmallVector<Value>>
autodiff::reverseWithCheckpoints(scf::ForOp loop, int64_t numStates,
                                 const CarriedCotangents &carried,
                                 Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  Sweep &sweep = pullback.getSweep();
  SmallVector<PartialShape> shapes = getInvariantShapes(loop, sweep.extents);
  assertPositiveStep(loop);
  Checkpoints checkpoints(loop, numStates, sweep);
  const Trips &trips = checkpoints.getTrips();
  ArrayRef<unsigned> positions = carried.leaving.positions,
                     conditional = carried.leaving.conditional;
  size_t numCarried = carried.inits.size();
  LogicalResult outcome = success();

  auto reverseTrip = [&](Index done, ValueRange now) -> SmallVector<Value> {
    Index trip = trips.getCount() - 1 - done;
    auto [stack, state] = checkpoints.restore(now.drop_front(numCarried), trip);
    ExtentAnalysis::Scope scope(sweep.extents);
    for (auto [value, shape] : llvm::zip(state, shapes))
      sweep.extents.setPartly(value, shape);

    SmallVector<bool> isActive(state.size() + 1);
    SmallVector<Value> seeds(state.size());
    for (auto [position, seed] : llvm::zip(positions, now)) {
      isActive[position + 1] = true;
      seeds[position] = seed;
    }
    SmallVector<Value> conditions(state.size());
    for (auto [i, condition] : llvm::zip(
             conditional, now.drop_front(numCarried - conditional.size())))
      conditions[positions[i]] = condition;
    CapturedCotangents running;
    for (auto [capture, sum] :
         llvm::zip(carried.captures, now.drop_front(positions.size())))
      running[capture] = sum;
    FailureOr<BlockPullback> body = pullback.differentiateBlock(
        *loop.getBody(), join({trips.getInductionVar(trip), state}), isActive,
        seeds, running, conditions);
    if (failed(body)) {
      outcome = failure();
      return now;
    }

    SmallVector<Value> next;
    for (unsigned position : positions) {
      Value cotangent = body->argumentCotangents[position + 1];
      next.push_back(cotangent
                         ? cotangent
                         : pullback.buildZeros(state[position]).getValue());
    }
    for (Value capture : carried.captures)
      next.push_back(body->capturedCotangents.lookup(capture));
    for (unsigned i : conditional) {
      Value condition = body->argumentConditions[positions[i] + 1];
      bool isPresent = body->argumentCotangents[positions[i] + 1] != nullptr;
      next.push_back(condition
                         ? condition
                         : arith::ConstantIntOp::create(builder, isPresent, 1));
    }
    return join({next, stack});
  };
  SmallVector<Value> finals =
      buildLoop(builder, {builder, 0}, trips.getCount(),
                join({carried.inits, checkpoints.create()}), reverseTrip);
  if (failed(outcome))
    return failure();
  finals.truncate(numCarried);
  return finals;
}
