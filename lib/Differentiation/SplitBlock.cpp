//===- SplitBlock.cpp - A block's derivative, in two halves ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SplitBlock.h"

#include "MinCut.h"
#include "Program.h"
#include "Remarks.h"
#include "StableReads.h"
#include "autodiff/Analysis/PartialReads.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/Statistic.h"
#include "llvm/Support/DebugLog.h"

#define DEBUG_TYPE "autodiff-reverse"

using namespace mlir;
using namespace mlir::autodiff;

STATISTIC(numResiduals, "Values that a forward half saves");
STATISTIC(numRecomputed, "Ops that a backward half computes again");

static SmallVector<Value> lookup(const IRMapping &mapping, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// Copies the ops of `block`, and returns what the copy yields.
static SmallVector<Value> cloneBody(OpBuilder &builder, Block &block,
                                    ValueRange arguments, IRMapping &mapping) {
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    builder.clone(op, mapping);
  return lookup(mapping, block.back().getOperands());
}

/// The operands of `op` and the values that it captures.
static SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

//===----------------------------------------------------------------------===//
// Differentiating
//===----------------------------------------------------------------------===//

SplitBlock::SplitBlock(ImplicitLocOpBuilder &builder, Block &block)
    : scratch(builder), forward(scratch.addBlock(block.getArgumentTypes())) {
  for (auto [copy, argument] :
       llvm::zip(forward->getArguments(), block.getArguments()))
    copy.setLoc(argument.getLoc());
  OpBuilder inside = OpBuilder::atBlockEnd(forward);
  IRMapping mapping;
  scf::YieldOp::create(
      inside, builder.getLoc(),
      cloneBody(inside, block, forward->getArguments(), mapping));
}

static SmallVector<Value> getSources(Block &block,
                                     const SplitOptions &options) {
  SmallVector<Value> sources;
  for (unsigned position : options.activeArguments)
    sources.push_back(block.getArgument(position));
  llvm::append_range(sources, options.activeCaptures);
  return sources;
}

static void setArgumentShapes(ExtentAnalysis &extents, Block &block,
                              ArrayRef<PartialShape> shapes) {
  for (auto [i, argument] : llvm::enumerate(block.getArguments()))
    extents.setPartly(argument, i < shapes.size() ? shapes[i] : PartialShape());
}

/// Moves the calls of `function`, and the ops that depend on them, to the end
/// of `block`. The running sums that their joint ops take then lack the terms
/// that depend on their results.
static void postponeCalls(Program &program, Block &block,
                          func::FuncOp function) {
  DenseSet<Operation *> late;
  for (Operation *op : getBodyOps(block)) {
    if (llvm::is_contained(program.getReferences(op), function) ||
        llvm::any_of(getInputs(op), [&](Value input) {
          return late.contains(input.getDefiningOp());
        })) {
      late.insert(op);
      op->moveBefore(&block.back());
    }
  }
}

LogicalResult SplitBlock::differentiate(const Request &request,
                                        ExtentAnalysis &extents, Sweep *parent,
                                        const SplitOptions &options) {
  ExtentAnalysis::Scope scope(extents);
  setArgumentShapes(extents, *forward, options.argumentShapes);
  SmallVector<Value> sources = getSources(*forward, options), sinks;
  for (unsigned position : options.seeded)
    sinks.push_back(forward->back().getOperand(position));
  for (unsigned position : options.running)
    sinks.push_back(sources[position]);

  ImplicitLocOpBuilder builder(scratch.getOp()->getLoc(), &forward->back());
  backward = forward;
  if (options.jointOf) {
    postponeCalls(request.program, *forward, options.jointOf);
  } else {
    backward = scratch.addBlock({});
    builder.setInsertionPointToEnd(backward);
    builder.setInsertionPoint(scf::YieldOp::create(builder));
  }
  auto seeds = llvm::map_to_vector(sinks, [&](Value sink) -> Value {
    return backward->addArgument(sink.getType(), builder.getLoc());
  });
  Sweep sweep(request, extents, builder, getBodyOps(*forward), sources, sinks,
              parent);
  sweep.repeats = options.repeats;
  sweep.hasStacks = options.hasStacks;
  sweep.jointOf = options.jointOf;
  SmallVector<Value> conditions(sinks.size());
  for (unsigned position : options.conditionalSeeds)
    conditions[position] =
        backward->addArgument(builder.getI1Type(), builder.getLoc());
  for (auto [i, sink] : llvm::enumerate(sinks)) {
    Value seed = seeds[i];
    if (options.checksSeeds)
      seed = expectShape(sweep.builder, sweep.extents, seed, sink,
                         "the cotangent of result " + Twine(options.seeded[i]));
    extents.set(seed, extents.get(sink));
    sweep.cotangents.addIf(conditions[i], sink, seed);
  }
  if (failed(sweep.run()))
    return failure();
  SmallVector<Value> results = llvm::map_to_vector(
      sources, [&](Value x) { return sweep.cotangents.get(x); });
  for (unsigned position : options.conditionalArguments)
    results.push_back(sweep.cotangents.buildIsPresent(sources[position]));
  backward->back().insertOperands(backward->back().getNumOperands(), results);
  if (!options.jointOf)
    eraseDeadCode(*backward);
  sweep.finish();
  conditionalValues = std::move(sweep.conditionalValues);
  return success();
}

FailureOr<SplitBlock> SplitBlock::ofRegion(Sweep &parent, Block &block,
                                           SplitOptions options) {
  options.hasStacks = parent.hasStacks;
  if (options.hasStacks && options.saving == Saving::Everything)
    options.saving = Saving::Costly;
  SplitBlock split(parent.builder, block);
  ExtentAnalysis &extents = parent.extents;
  if (failed(split.differentiate(parent.request, extents, &parent, options)) ||
      failed(split.chooseResiduals(parent.request, &parent, options)))
    return failure();
  // A branch outside all loops pushes too, so that a frame has no room for the
  // regions that did not run.
  bool isInLoop = options.repeats;
  for (const Sweep *sweep = &parent; sweep; sweep = sweep->getParent())
    isInLoop |= sweep->repeats;
  if (options.hasStacks && (split.pushes() || !isInLoop)) {
    auto isPushed = [&](Value residual) {
      return fitsStacks(residual.getType()) &&
             !llvm::is_contained(split.forward->getArguments().take_front(
                                     options.numFreeArguments),
                                 residual);
    };
    split.pushed = llvm::filter_to_vector(split.residuals, isPushed);
    llvm::erase_if(split.residuals, isPushed);
  }

  ExtentAnalysis::Scope scope(extents);
  setArgumentShapes(extents, *split.forward, options.argumentShapes);
  for (Operation *op : getBodyOps(*split.forward))
    extents.visit(op);
  for (Value residual : split.residuals)
    split.residualShapes.push_back(
        extents.getKnownBefore(residual, split.scratch.getOp()));
  return split;
}

FailureOr<SplitBlock> SplitBlock::ofFunction(const Request &request,
                                             ImplicitLocOpBuilder &builder,
                                             Block &body,
                                             const SplitOptions &options) {
  SplitBlock split(builder, body);
  prepareBody(request.program, *split.forward,
              getSources(*split.forward, options),
              options.repeats || options.hasStacks || options.jointOf);
  ExtentAnalysis extents;
  if (failed(split.differentiate(request, extents, nullptr, options)) ||
      failed(split.chooseResiduals(request, nullptr, options)))
    return failure();
  return split;
}

//===----------------------------------------------------------------------===//
// Choosing residuals
//===----------------------------------------------------------------------===//

SetVector<Value> SplitBlock::getBackwardReads() const {
  SetVector<Value> reads;
  for (Operation &op : *backward)
    reads.insert_range(getInputs(&op));
  reads.remove_if([&](Value x) { return x.getParentBlock() == backward; });
  return reads;
}

/// What the backward half needs in order to run `op` again.
SetVector<Value> SplitBlock::getInputsOfRerun(Operation *op) const {
  SetVector<Value> inputs = getInputs(op);
  if (stableSources.contains(op))
    inputs.remove(op->getOperand(0));
  return inputs;
}

bool autodiff::isStorable(Type type) {
  if (auto foreign = dyn_cast<DifferentiableTypeInterface>(type))
    return foreign.getPackedType() != nullptr;
  if (isAggregate(type))
    return true;
  if (auto tensor = dyn_cast<RankedTensorType>(type);
      tensor && !tensor.getEncoding())
    type = tensor.getElementType();
  return type.isIntOrIndexOrFloat() || isa<ComplexType>(type);
}

bool autodiff::isTapedWhole(Value value) {
  return isa<SequenceType>(value.getType()) ||
         (getRank(value) != 0 && isStorable(value.getType()));
}

/// Whether `value` is filled by a loop, as the tape of an inner loop is.
static bool isFilledByLoop(Value value) {
  DenseSet<Operation *> followed;
  while (auto call = value.getDefiningOp<func::CallOp>()) {
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    if (!callee || !callee.getBody().hasOneBlock() ||
        callee.getOps<func::ReturnOp>().empty() ||
        !followed.insert(call).second)
      return false;
    value = callee.front().getTerminator()->getOperand(
        cast<OpResult>(value).getResultNumber());
  }
  auto loop = value.getDefiningOp<LoopLikeOpInterface>();
  auto result = dyn_cast<OpResult>(value);
  return loop && result.getResultNumber() < loop.getInits().size() &&
         isa_and_present<scf::ExecuteRegionOp, tensor::EmptyOp>(
             loop.getInits()[result.getResultNumber()].getDefiningOp());
}

/// A guess at the number of elements of `value`. Only comparisons matter.
static int64_t estimateSize(Value value) {
  constexpr int64_t kUnknownExtent = 1024, kUnknownTrips = 32, kUnknownPart = 8,
                    kMost = 1L << 40;
  if (!isStorable(value.getType()))
    return MinCut::kInfinite;
  Operation *op = value.getDefiningOp();
  bool isPart = op && (isa<GatherNdOp, GatherOp, tensor::ExtractSliceOp>(op) ||
                       isPartialRead(op));
  if (isAggregate(value.getType()))
    return (isPart ? kUnknownPart : kUnknownExtent) * kUnknownExtent;
  int64_t size = 1;
  for (auto [axis, written] : llvm::enumerate(getShape(value))) {
    int64_t extent = written;
    // A tape is never longer than the work that fills it, whereas a tensor of
    // the same rank may be read only in part.
    if (ShapedType::isDynamic(extent))
      extent = isPart                               ? kUnknownPart
               : axis == 0 && isFilledByLoop(value) ? kUnknownTrips
                                                    : kUnknownExtent;
    size = extent > kMost / size ? kMost : size * std::max<int64_t>(extent, 1);
  }
  return size;
}

/// Whether each element of the result of `op` is cheap to compute where it is
/// used.
static bool isFusible(Operation *op) {
  return op->hasTrait<BroadcastingElementwise>() ||
         op->hasTrait<OpTrait::Elementwise>() ||
         op->hasTrait<OpTrait::ConstantLike>() ||
         isa<BroadcastToOp, CastOp, ExpandDimsOp, ExpectShapeOp, IotaOp,
             NarrowOp, PadOp, ReshapeOp, SelectOp, ShapeOfOp, SliceOp,
             SqueezeOp, StopGradientOp, TransposeOp, tensor::CastOp,
             tensor::DimOp, tensor::EmptyOp, tensor::ExtractOp,
             tensor::FromElementsOp>(op);
}

/// Writing an element to a tape and reading it later takes as long as this many
/// simple operations on elements.
static constexpr int64_t kTapeCost = 32;

/// What it costs to run `op` again, in simple operations on elements.
static int64_t estimateRerunCost(Operation *op) {
  constexpr int64_t kFunction = 16, kRoutine = 8 * kTapeCost;
  // In a recurrence of scalars, each function waits for the one before it.
  constexpr int64_t kLatency = 16 * kFunction;
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    auto isSlow = [](Operation &inner) {
      return inner.getNumResults() == 1 &&
             estimateSize(inner.getResult(0)) <= 4 &&
             (estimateRerunCost(&inner) >= kFunction ||
              isa<math::CosOp, math::ExpOp, math::LogOp, math::PowFOp,
                  math::SinOp, math::TanhOp>(inner));
    };
    int64_t perTrip = llvm::count_if(*loop.getBody(), isSlow) * kLatency;
    // Only slow scalars are a reason to nest tapes.
    if (llvm::none_of(loop.getResults(), isFilledByLoop))
      perTrip += llvm::sum_of(
          llvm::map_range(llvm::make_pointer_range(*loop.getBody()),
                          estimateRerunCost),
          int64_t(0));
    constexpr int64_t kMostTrips = 1 << 20, kMostPerTrip = 1L << 30;
    return int64_t(loop.getStaticTripCount().value_or(APInt()).getLimitedValue(
               kMostTrips)) *
           std::min(perTrip, kMostPerTrip);
  }
  if (!op->getNumResults() || !op->getNumOperands() ||
      !isStorable(op->getResult(0).getType()) ||
      !isStorable(op->getOperand(0).getType()))
    return 0;
  int64_t size = estimateSize(op->getResult(0));
  if (auto product = dyn_cast<MatmulOp>(op)) {
    ArrayRef<int64_t> shape = getShape(product.getA());
    int64_t terms = shape[shape.size() -
                          (product.getAdjointA() && shape.size() > 1 ? 2 : 1)];
    if (ShapedType::isDynamic(terms))
      return 0;
    // Only a product of matrices keeps its operands in registers.
    int64_t perTerm =
        getRank(product) < 2 ||
                llvm::is_contained(getShape(product).take_back(2), 1)
            ? 4
            : 1;
    return size * std::min(terms * perTerm / 2, 64 * kTapeCost);
  }
  if (isa<LogsumexpOp, ReduceMaxOp, ReduceMeanOp, ReduceMinOp, ReduceProdOp,
          ReduceSumOp>(op))
    return estimateSize(op->getOperand(0)) *
           (isa<LogsumexpOp>(op) ? kFunction : 4);
  if (isa<CholeskyOp, EighOp, LuOp, QrOp, SolveOp, SvdOp, TriangularSolveOp>(
          op))
    return size * kRoutine;
  if (isa<CosOp, ErfOp, ErfcOp, ExpOp, Expm1Op, LogOp, Log1pOp, PowOp,
          SigmoidOp, SinOp, TanhOp>(op))
    return size * kFunction;
  return op->hasTrait<BroadcastingElementwise>() ||
                 op->hasTrait<OpTrait::Elementwise>()
             ? size
             : 0;
}

/// Each value is an edge whose capacity is its size. What cannot be had again
/// is tied to the source, and what the backward half reads to the sink.
std::optional<DenseSet<Value>>
SplitBlock::findCheapestCut(Sweep *parent, const SplitOptions &options,
                            int64_t tapeCost, const DenseSet<Value> *least) {
  MinCut graph;
  DenseMap<Value, std::pair<unsigned, unsigned>> ends;
  auto define = [&](Value value, unsigned producer, int64_t size) {
    unsigned in = graph.addNode(), out = graph.addNode();
    graph.addEdge(producer, in);
    graph.addEdge(in, out,
                  size < MinCut::kInfinite / tapeCost ? size * tapeCost
                                                      : MinCut::kInfinite);
    ends[value] = {in, out};
  };
  auto use = [&](Value value, unsigned consumer) {
    // To capture a tensor that an outer loop makes is to put it on that loop's
    // tape. Elements that are read from it are cheaper.
    if (!ends.contains(value) && value.getParentBlock() != forward && parent &&
        isTapedWhole(value) && parent->isPerTrip(value))
      define(value, MinCut::kSource, estimateSize(value) / 2);
    if (auto known = ends.find(value); known != ends.end())
      graph.addEdge(known->second.second, consumer);
  };

  for (Value argument :
       forward->getArguments().drop_front(options.numFreeArguments))
    define(argument, MinCut::kSource, estimateSize(argument));
  for (unsigned position : options.tapedArguments) {
    Value argument = forward->getArgument(position);
    define(argument, MinCut::kSource, estimateSize(argument) / 2);
  }
  Effects effects;
  for (Operation &op : forward->without_terminator()) {
    unsigned node = MinCut::kSource;
    if (effects.isReplayable(&op) &&
        (options.saving == Saving::Least || isFusible(&op))) {
      node = graph.addNode();
      if (int64_t cost = least ? estimateRerunCost(&op) : 0)
        graph.addEdge(MinCut::kSource, node, cost);
      for (Value input : getInputsOfRerun(&op))
        use(input, node);
    }
    // The entries of a tape have no conditions, so a second derivative would
    // multiply a zero from there by a slope that may be infinite.
    constexpr int64_t kConditionalPenalty = 16;
    for (Value result : op.getResults()) {
      int64_t size = estimateSize(result);
      if (conditionalValues.contains(result))
        size = std::min(size, MinCut::kInfinite / kConditionalPenalty) *
               kConditionalPenalty;
      // Speed is no reason to save such a value. Nor is it one to save a shape,
      // which the host would have to fetch from a GPU's tape.
      if (least && !least->contains(result) &&
          (conditionalValues.contains(result) || isa<ShapeOfOp>(op)))
        size = MinCut::kInfinite;
      define(result, node, size);
    }
  }
  for (Value value : getBackwardReads())
    use(value, MinCut::kSink);

  std::optional<BitVector> reachesSink = graph.solve();
  if (!reachesSink)
    return std::nullopt;
  DenseSet<Value> cut;
  for (auto [value, nodes] : ends)
    if (!reachesSink->test(nodes.first) && reachesSink->test(nodes.second))
      cut.insert(value);
  return cut;
}

/// Whether `op` is cheaper to run again than to save, even where nothing else
/// is recomputed. A slice is so if its source is kept anyway.
static bool costsNothing(Operation *op, const Sweep *parent) {
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return parent && slice.getSource().getParentBlock() != op->getBlock() &&
           !parent->isPerTrip(slice.getSource());
  return op->hasTrait<OpTrait::ConstantLike>() || isa<tensor::EmptyOp>(op) ||
         (parent && op->getNumResults() == 1 &&
          op->getResult(0).getType().isIndex() &&
          isa_and_present<arith::ArithDialect>(op->getDialect()));
}

LogicalResult SplitBlock::chooseResiduals(const Request &request, Sweep *parent,
                                          const SplitOptions &options) {
  if (options.jointOf)
    return success();
  for (Operation &op : *forward)
    if (Value source = StableReads::getSource(parent, &op))
      stableSources[&op] = source;
  std::optional<DenseSet<Value>> cut;
  if (options.saving != Saving::Everything &&
      !(cut = findCheapestCut(parent, options)))
    return request.emitError(scratch.getOp()->getLoc())
           << "the gradient of this op needs a value from inside it that no "
              "tensor can hold, and that cannot be computed again";

  // A costly result is saved too, if the tape stays within a few times the
  // least. The one more element is for an index, such as that of a slice.
  auto getMostGrowth = [](const DenseSet<Value> &values) {
    // An inner loop's tape has grown already, and is saved whole or not at all.
    auto isTape = [](Value value) { return value.getDefiningOp<scf::ForOp>(); };
    return llvm::any_of(values, isTape) ? 8 : 4;
  };
  auto measure = [](const DenseSet<Value> &values) {
    return llvm::sum_of(llvm::map_range(values, estimateSize), int64_t(0));
  };
  for (int64_t tapeCost = kTapeCost;
       options.saving == Saving::Least && tapeCost <= 16 * kTapeCost;
       tapeCost *= 4) {
    if (auto faster = findCheapestCut(parent, options, tapeCost, &*cut);
        faster &&
        measure(*faster) <= getMostGrowth(*faster) * (measure(*cut) + 1)) {
      cut = std::move(faster);
      break;
    }
  }

  SetVector<Value> needed = getBackwardReads();
  DenseSet<Operation *> repeated;
  for (size_t i = 0; i < needed.size(); ++i) {
    Value value = needed[i];
    Operation *op = value.getDefiningOp();
    if (value.getParentBlock() != forward)
      continue;
    if (!op || (cut ? cut->contains(value)
                    : !costsNothing(op, parent) && !stableSources.contains(op)))
      residuals.push_back(value);
    else if (repeated.insert(op).second)
      needed.insert_range(getInputsOfRerun(op));
  }
  for (Operation &op : *forward)
    if (repeated.contains(&op))
      recomputed.push_back(&op);
  llvm::erase_if(residuals,
                 [&](Value x) { return repeated.contains(x.getDefiningOp()); });

  for (Value residual : residuals)
    remarkSaved(residual,
                options.repeats ? "in each iteration"
                                : "for the backward half of this region",
                cut ? "it is on the cheapest cut between the forward and the "
                      "backward code"
                    : "the backward code reads it");
  numResiduals += residuals.size();
  numRecomputed += recomputed.size();
  for (Value residual : residuals)
    LDBG() << "saved a " << residual.getType() << " from " << residual.getLoc()
           << ": "
           << (cut ? "it is on the cheapest cut, with an estimated size of " +
                         std::to_string(estimateSize(residual))
                   : "the backward half reads it, and nothing is recomputed");
  for (Operation *op : recomputed)
    LDBG() << "recomputed '" << op->getName() << "' at " << op->getLoc() << ": "
           << (costsNothing(op, parent)
                   ? "it costs nothing"
                   : "saving its inputs takes no more memory");
  return success();
}

//===----------------------------------------------------------------------===//
// Building the halves
//===----------------------------------------------------------------------===//

SplitBlock::Forward SplitBlock::buildForward(OpBuilder &builder,
                                             ValueRange arguments) const {
  IRMapping mapping;
  SmallVector<Value> results = cloneBody(builder, *forward, arguments, mapping);
  buildPush(builder, scratch.getOp()->getLoc(), lookup(mapping, pushed));
  return {results, lookup(mapping, residuals)};
}

SmallVector<Value> SplitBlock::buildBackward(OpBuilder &builder,
                                             ValueRange saved,
                                             ValueRange cotangents) const {
  IRMapping mapping;
  mapping.map(residuals, saved);
  mapping.map(pushed,
              buildPop(builder, scratch.getOp()->getLoc(), ValueRange(pushed)));
  Effects effects;
  for (Operation *op : recomputed) {
    Operation *copy = builder.clone(*op, mapping);
    if (Value source = stableSources.lookup(op))
      StableReads::redirect(copy, source);
    effects.strip(copy);
  }
  return cloneBody(builder, *backward, cotangents, mapping);
}

SmallVector<Value> SplitBlock::buildJoint(OpBuilder &builder,
                                          ValueRange arguments,
                                          ValueRange cotangents) const {
  assert(forward == backward && "the halves have been separated");
  IRMapping mapping;
  return cloneBody(builder, *forward, join({arguments, cotangents}), mapping);
}

#undef DEBUG_TYPE
