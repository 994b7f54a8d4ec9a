//===- CarriedCotangents.cpp - The state of a reverse loop ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CarriedCotangents.h"

#include "Accumulators.h"
#include "Precision.h"
#include "Program.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::autodiff;

CarriedCotangents::CarriedCotangents(Operation *loop, Pullback &pullback)
    : loop(loop) {
  Sweep &sweep = pullback.getSweep();
  auto whileOp = dyn_cast<scf::WhileOp>(loop);
  ValueRange state = cast<LoopLikeOpInterface>(loop).getRegionIterArgs();
  for (auto [i, result, argument] : llvm::enumerate(
           loop->getResults(),
           whileOp ? ValueRange(whileOp.getAfterArguments()) : state))
    if (pullback.isActive(result) || pullback.isActive(argument))
      leaving.positions.push_back(i);
  for (auto [i, argument] : llvm::enumerate(state))
    if (whileOp && pullback.isActive(argument))
      entering.positions.push_back(i);
  if (!whileOp)
    entering = leaving;
  findConditional(pullback);

  for (unsigned position : leaving.positions)
    inits.push_back(pullback.getCotangent(loop->getResult(position)));
  captures = sweep.activity.getActiveCaptures(loop);
  for (Value capture : captures) {
    Value sum = pullback.takeCotangent(capture);
    inits.push_back(sum ? sum : pullback.buildZeros(capture).getValue());
    if (!sum)
      zeroInitialized.insert(capture);
  }
  for (unsigned i : leaving.conditional)
    inits.push_back(
        sweep.cotangents.buildIsPresent(loop->getResult(leaving.positions[i])));
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

/// Marks the `inputs` on which, within `block`, any of the `outputs` marked in
/// `live` depends.
static BitVector findLiveInputs(Block &block, ValueRange inputs,
                                ValueRange outputs, const BitVector &live) {
  SmallVector<Value> sinks;
  for (unsigned position : live.set_bits())
    sinks.push_back(outputs[position]);
  Activity activity(getBodyOps(block), inputs, sinks);
  BitVector found;
  for (Value input : inputs)
    found.push_back(activity.isActive(input));
  return found;
}

void CarriedCotangents::findConditional(Pullback &pullback) {
  const Cotangents &cotangents = pullback.getSweep().cotangents;
  BitVector alwaysLeaving, alwaysEntering;
  for (Value result : loop->getResults())
    alwaysLeaving.push_back(cotangents.has(result) &&
                            !cotangents.getCondition(result));

  // Iterate to a fixed point. Every round but the last clears a bit, so this
  // terminates.
  BitVector previous;
  do {
    previous = alwaysLeaving;
    if (auto op = dyn_cast<scf::WhileOp>(loop)) {
      alwaysEntering =
          findLiveInputs(*op.getBeforeBody(), op.getBeforeArguments(),
                         op.getConditionOp().getArgs(), alwaysLeaving);
      alwaysLeaving &=
          findLiveInputs(*op.getAfterBody(), op.getAfterArguments(),
                         op.getYieldOp().getOperands(), alwaysEntering);
    } else {
      auto forOp = cast<scf::ForOp>(loop);
      alwaysLeaving &=
          findLiveInputs(*forOp.getBody(), forOp.getRegionIterArgs(),
                         forOp.getYieldedValues(), alwaysLeaving);
      alwaysEntering = alwaysLeaving;
    }
  } while (alwaysLeaving != previous);

  for (auto [side, always] : {std::pair(&leaving, &alwaysLeaving),
                              std::pair(&entering, &alwaysEntering)})
    for (auto [i, position] : llvm::enumerate(side->positions))
      if (!always->test(position))
        side->conditional.push_back(i);
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

/// An upper bound on how often an op inside `op` runs.
static uint64_t boundTripCount(Operation *op) {
  uint64_t inner = 1;
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      inner = std::max(inner, boundTripCount(&nested));
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (!loop)
    return inner;
  std::optional<APInt> count = loop.getStaticTripCount();
  return count ? llvm::SaturatingMultiply(count->getLimitedValue(), inner)
               : UINT64_MAX;
}

/// Widens the sums that the reverse loop carries, to limit their rounding
/// error. Returns `finals` converted back to their original types.
SmallVector<Value> CarriedCotangents::widenSums(ValueRange finals,
                                                Sweep &sweep) const {
  /// The most terms to add one after another in single precision.
  constexpr uint64_t kLongestRun = 4096;
  bool isLong = boundTripCount(loop) > kLongestRun;
  SmallVector<Value> results(finals);
  SmallVector<Type> types(finals.getTypes());
  size_t numStates = entering.positions.size();
  for (auto [i, type] : llvm::enumerate(
           ArrayRef(types).take_front(numStates + captures.size()))) {
    // The cotangent of a loop-carried tensor is not a plain sum, so it is not
    // widened to `f64`: that would double the memory traffic of all the loop's
    // work on it.
    bool isCapture = i >= numStates,
         isScalar = !isAggregate(type) && getRank(finals[i]) == 0;
    unsigned precision = isLong && (isCapture || isScalar) ? 64 : 32;
    if (getPrecision(finals[i].getType()) >= precision)
      continue;
    // Inside another loop, converting a whole tensor on entry and exit could
    // cost more than the few elements that this loop touches.
    bool mayConvert =
        sweep.isOutermost || isScalar ||
        (isCapture && zeroInitialized.contains(captures[i - numStates]));
    widenAccumulator(cast<OpResult>(finals[i]), precision,
                     {/*isPlainSum=*/isCapture, /*onlyIfDense=*/!mayConvert},
                     sweep.request.program);
  }
  for (auto [result, type] : llvm::zip_equal(results, types))
    result = convertNumbers(sweep.builder, result, getNumberType(type));
  return results;
}

void CarriedCotangents::accumulate(ValueRange finals,
                                   Pullback &pullback) const {
  if (finals.empty())
    return;
  Sweep &sweep = pullback.getSweep();
  SmallVector<Value> results = widenSums(finals, sweep);
  SmallVector<Value> conditions(entering.positions.size());
  for (auto [i, condition] : llvm::zip_equal(
           entering.conditional, finals.take_back(entering.conditional.size())))
    conditions[i] = condition;

  ValueRange starts = cast<LoopLikeOpInterface>(loop).getInits();
  for (auto [position, cotangent, condition] :
       llvm::zip(entering.positions, results, conditions))
    sweep.cotangents.addIf(condition, starts[position], cotangent);
  for (auto [capture, sum] : llvm::zip(
           captures, ArrayRef(results).drop_front(entering.positions.size())))
    pullback.accumulate(capture, sum);
}
