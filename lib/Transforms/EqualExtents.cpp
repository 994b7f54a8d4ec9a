//===- EqualExtents.cpp - Telling the lowering which extents agree --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Two dynamic extents that are broadcast together may differ, since either may
// be 1. That possibility adds a sum to the gradient and keeps loops from
// fusing. These passes insert `expect_shape` ops that state where the extents
// are equal.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"

#include "autodiff/Analysis/LoopShapes.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_VERSIONENTRIESPASS
#define GEN_PASS_DEF_STATELOOPEXTENTSPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// An entry that reaches more ops than this is not worth compiling twice.
static constexpr size_t kMostVersionedOps = 2000;
/// Versioning adds a branch, which must not take a program over the limit on
/// nesting.
static constexpr unsigned kMostVersionedDepth = 32;

/// Whether `value` has dynamic extents and a type that `expect_shape` accepts.
static bool isDynamicAndDense(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && !type.getEncoding() && !type.hasStaticShape() &&
         isElementType(type.getElementType());
}

/// Wraps `tensor` in an `expect_shape` that states the dynamic extents for
/// which `getExtent` returns a value. Returns `tensor` itself if there are
/// none.
static Value stateExtents(ImplicitLocOpBuilder &builder, Value tensor,
                          function_ref<Value(unsigned axis)> getExtent) {
  SmallVector<OpFoldResult> shape;
  bool statesAnyExtent = false;
  for (auto [axis, size] : llvm::enumerate(getShape(tensor))) {
    Value extent = ShapedType::isDynamic(size) ? getExtent(axis) : Value();
    statesAnyExtent |= bool(extent);
    shape.push_back(
        extent ? extent
               : tensor::getMixedSize(builder, builder.getLoc(), tensor, axis));
  }
  if (!statesAnyExtent)
    return tensor;
  Value stated = ExpectShapeOp::create(
      builder, tensor, buildShapeTensor(builder, shape), "an extent changed");
  return castTo(builder, stated, tensor.getType());
}

//===----------------------------------------------------------------------===//
// Entries
//===----------------------------------------------------------------------===//

namespace {
/// Finds the extents of an entry's arguments that are broadcast together.
class BroadcastAxes {
public:
  /// The position of an argument, and one of its axes.
  using Axis = std::pair<unsigned, unsigned>;

  BroadcastAxes(func::FuncOp entry, SymbolTable &symbols)
      : entry(entry), symbols(symbols) {}

  /// What most calls fulfil.
  struct Guess {
    /// An axis is as long as the earliest of its class, plus an offset.
    llvm::MapVector<Axis, std::pair<Axis, int64_t>> earliest;
    /// The least extent of an earliest axis at which no slice is clamped.
    llvm::MapVector<Axis, int64_t> floors;
  };
  Guess find();

private:
  LogicalResult visit(Block &block, ValueRange arguments);
  LogicalResult visitCall(Operation *op, FlatSymbolRefAttr name);

  func::FuncOp entry;
  SymbolTable &symbols;
  ExtentAnalysis extents;
  DenseSet<Operation *> active;
  size_t numVisited = 0;
  unsigned depth = 0;
};
} // namespace

LogicalResult BroadcastAxes::visitCall(Operation *op, FlatSymbolRefAttr name) {
  auto callee = symbols.lookup<func::FuncOp>(name.getAttr());
  if (!callee || !callee.getBody().hasOneBlock() ||
      !active.insert(callee).second)
    return success();
  auto vmap = dyn_cast<VmapOp>(op);
  SmallVector<PartialShape> results;
  {
    ExtentAnalysis::Scope scope(extents);
    // The callee of a `vmap` sees no batch axis.
    if (vmap)
      for (int64_t position : vmap.getOver())
        extents.set(
            callee.getArgument(position),
            ArrayRef(extents.get(op->getOperand(position))).drop_front());
    if (failed(visit(callee.front(), op->getOperands())))
      return failure();
    for (Value result : callee.front().back().getOperands()) {
      Shape shape = extents.get(result);
      if (vmap)
        shape.insert(
            shape.begin(),
            extents.get(op->getOperand(vmap.getOver().front())).front());
      results.emplace_back(shape.begin(), shape.end());
    }
  }
  active.erase(callee);
  for (auto [result, shape] : llvm::zip(op->getResults(), results))
    extents.setPartly(result, shape);
  return success();
}

LogicalResult BroadcastAxes::visit(Block &block, ValueRange arguments) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > kMostVersionedDepth)
    return failure();
  for (auto [argument, value] : llvm::zip(block.getArguments(), arguments))
    extents.set(argument, extents.get(value));
  for (Operation &op : block) {
    if (++numVisited > kMostVersionedOps || lacksRank(&op))
      return failure();
    LogicalResult outcome = success();
    if (auto call = dyn_cast<func::CallOp>(op)) {
      outcome = visitCall(call, call.getCalleeAttr());
    } else if (auto request = dyn_cast<RequestOpInterface>(op)) {
      outcome = visitCall(request, request.getCalleeAttr());
    } else if (isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op)) {
      // Visiting the body once is enough: extents that a loop broadcasts
      // together meet in its first iteration.
      ExtentAnalysis::Scope scope(extents);
      SmallVector<Value> passed(op.getOperands());
      if (auto loop = dyn_cast<scf::ForOp>(op))
        passed = join({loop.getLowerBound(), loop.getInitArgs()});
      for (Region &region : op.getRegions()) {
        if (region.empty())
          continue;
        if (failed(visit(region.front(), passed)))
          return failure();
        if (auto condition = dyn_cast<scf::ConditionOp>(region.front().back()))
          passed = condition.getArgs();
      }
    }
    if (failed(outcome))
      return failure();
    extents.visit(&op);
  }
  return success();
}

BroadcastAxes::Guess BroadcastAxes::find() {
  // A slice that takes off more than this is no longer taken for a stencil's.
  constexpr int64_t kMostTrimmed = 32;
  Guess guess;
  if (lacksRank(entry.getArgumentTypes()) ||
      llvm::none_of(entry.getArguments(), isDynamicAndDense))
    return guess;
  SmallVector<std::pair<Axis, Extent>> axes;
  for (BlockArgument argument : entry.getArguments()) {
    extents.setPartly(argument, {});
    for (auto [number, extent] : llvm::enumerate(extents.get(argument))) {
      if (extent.isStatic() || !isDynamicAndDense(argument))
        continue;
      axes.emplace_back(Axis(argument.getArgNumber(), number), extent);
      extents.assumeAtLeast(extent, kMostTrimmed);
    }
  }
  if (failed(visit(entry.front(), /*arguments=*/{})))
    return guess;

  DenseMap<unsigned, std::pair<Axis, int64_t>> parties;
  for (auto [axis, extent] : axes) {
    // The program itself requires that this equals an earlier axis.
    if (extents.getSource(extent) !=
        std::pair(Value(entry.getArgument(axis.first)), axis.second))
      continue;
    SmallVector<ExtentAnalysis::Shift> shifts = extents.getShifts(extent);
    shifts.insert(shifts.begin(), {extent, 0});
    std::pair<Axis, int64_t> own(axis, 0);
    for (auto [symbol, offset] : shifts) {
      if (auto met = parties.find(extents.getParty(symbol));
          met != parties.end()) {
        own = guess.earliest[axis] = {met->second.first,
                                      met->second.second - offset};
        break;
      }
    }
    for (auto [symbol, offset] : shifts) {
      int64_t total = own.second + offset;
      parties.try_emplace(extents.getParty(symbol), own.first, total);
      if (total < 0 || own.second)
        guess.floors[own.first] =
            std::max({guess.floors[own.first], -total, int64_t(1)});
    }
  }
  return guess;
}

static void addVersion(func::FuncOp entry, const BroadcastAxes::Guess &guess) {
  Region general;
  general.takeBody(entry.getBody());
  Operation *terminator = general.front().getTerminator();
  ImplicitLocOpBuilder builder(terminator->getLoc(), terminator);
  scf::YieldOp::create(builder, terminator->getOperands());
  terminator->erase();

  Block *body = entry.addEntryBlock();
  for (auto [argument, original] :
       llvm::zip_equal(body->getArguments(), general.getArguments())) {
    argument.setLoc(original.getLoc());
    original.replaceAllUsesWith(argument);
  }
  general.front().eraseArguments(0, general.getNumArguments());
  builder.setInsertionPointToStart(body);
  SmallVector<Value> arguments(body->getArguments());
  auto buildExtent = [&](BroadcastAxes::Axis axis) {
    return Index(builder, tensor::DimOp::create(builder, arguments[axis.first],
                                                axis.second)
                              .getResult());
  };
  Value holds = arith::ConstantIntOp::create(builder, 1, 1);
  for (auto [axis, first] : guess.earliest)
    holds = builder.createOrFold<arith::AndIOp>(
        buildExtent(axis).eq(buildExtent(first.first) + first.second), holds);
  for (auto [axis, least] : guess.floors)
    holds =
        builder.createOrFold<arith::AndIOp>(buildExtent(axis).ge(least), holds);
  auto branch = scf::IfOp::create(builder, entry.getResultTypes(), holds,
                                  /*addThenBlock=*/false,
                                  /*addElseBlock=*/false);
  func::ReturnOp::create(builder, branch.getResults());

  builder.createBlock(&branch.getThenRegion());
  auto state = [&](const auto &facts, auto buildStated) {
    for (auto [position, argument] : llvm::enumerate(arguments))
      if (isDynamicAndDense(argument))
        argument = stateExtents(builder, argument, [&](unsigned axis) {
          const auto *fact = facts.find({position, axis});
          return fact == facts.end()
                     ? Value()
                     : buildStated(fact->first, fact->second).getValue();
        });
  };
  state(guess.floors,
        [&](auto axis, int64_t least) { return buildExtent(axis).max(least); });
  state(guess.earliest, [&](auto, auto first) {
    return buildExtent(first.first) + first.second;
  });
  IRMapping mapping;
  mapping.map(body->getArguments(), arguments);
  for (Operation &op : general.front())
    builder.clone(op, mapping);
  branch.getElseRegion().takeBody(general);
}

namespace {
struct VersionEntriesPass
    : autodiff::impl::VersionEntriesPassBase<VersionEntriesPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTableCollection tables;
    SymbolUserMap users(tables, getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      bool isEntry = entries.empty()
                         ? function.isPublic()
                         : llvm::is_contained(entries, function.getName());
      if (!isEntry || !function.getBody().hasOneBlock() ||
          !users.useEmpty(function))
        continue;
      BroadcastAxes::Guess guess =
          BroadcastAxes(function, tables.getSymbolTable(getOperation())).find();
      if (!guess.earliest.empty() || !guess.floors.empty())
        addVersion(function, guess);
    }
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

namespace {
/// Builds one value for each extent, since lowering tells extents apart by
/// their values.
struct ExtentValues {
  Value get(ImplicitLocOpBuilder &builder, Extent extent) {
    int64_t offset = extents.getSourceOffset(extent);
    if (!offset)
      return cast<Value>(extents.build(builder, extent));
    auto [source, axis] = extents.getSource(extent);
    Value &value = shifts[{source, axis, offset}];
    if (!value) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointAfterValue(source);
      value = cast<Value>(extents.build(builder, extent));
    }
    return value;
  }

  ExtentAnalysis extents;
  DenseMap<std::tuple<Value, unsigned, int64_t>, Value> shifts;
};
} // namespace

static void stateInvariants(ImplicitLocOpBuilder &builder, ValueRange carried,
                            ArrayRef<PartialShape> shapes,
                            ExtentValues &known) {
  for (auto [value, shape] : llvm::zip_equal(carried, shapes)) {
    if (!isDynamicAndDense(value))
      continue;
    known.extents.setPartly(value, shape);
    auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    Value stated = stateExtents(builder, value, [&](unsigned axis) -> Value {
      if (!shape[axis] || shape[axis]->isStatic())
        return nullptr;
      return known.get(builder, *shape[axis]);
    });
    for (OpOperand *use : uses)
      use->set(stated);
  }
}

/// The extents of `result` that are shifts, and that no operand has.
static PartialShape getNewShifts(OpResult result, ExtentAnalysis &extents) {
  PartialShape shape;
  for (auto [axis, extent] : llvm::enumerate(extents.get(result))) {
    auto isGiven = [&](Value operand) {
      return llvm::any_of(extents.get(operand), [&](Extent given) {
        return extents.areEqual(given, extent);
      });
    };
    bool isNew = extents.getDifference(extent, extent) &&
                 llvm::none_of(result.getOwner()->getOperands(), isGiven);
    shape.push_back(isNew ? std::optional(extent) : std::nullopt);
  }
  return shape;
}

static void stateLoopExtents(Block &block, ExtentValues &known) {
  ExtentAnalysis &extents = known.extents;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto loop = dyn_cast<scf::ForOp>(op);
    ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
    SmallVector<PartialShape> shapes;
    if (loop && llvm::any_of(loop.getResults(), isDynamicAndDense))
      shapes = getInvariantShapes(loop, extents);
    if (isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp>(op)) {
      for (Region &region : op.getRegions()) {
        ExtentAnalysis::Scope scope(extents);
        if (!shapes.empty()) {
          builder.setInsertionPointToStart(loop.getBody());
          stateInvariants(builder, loop.getRegionIterArgs(), shapes, known);
        }
        for (Block &inner : region)
          stateLoopExtents(inner, known);
      }
    }
    if (shapes.empty()) {
      extents.visit(&op);
      if (!isa<ConcatOp, PadOp, SliceOp>(op))
        continue;
      shapes = {getNewShifts(op.getResult(0), extents)};
    }
    builder.setInsertionPointAfter(&op);
    stateInvariants(builder, op.getResults(), shapes, known);
  }
}

namespace {
struct StateLoopExtentsPass
    : autodiff::impl::StateLoopExtentsPassBase<StateLoopExtentsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      auto mayGain = [](Operation *op) {
        return WalkResult(failure(isa<ExpectShapeOp, scf::ForOp>(op)));
      };
      auto isUnranked = [](Operation *op) {
        return WalkResult(failure(lacksRank(op)));
      };
      if (!function.getBody().hasOneBlock() ||
          !function.walk(mayGain).wasInterrupted() ||
          function.walk(isUnranked).wasInterrupted())
        continue;
      ExtentValues known;
      for (Value argument : function.getArguments())
        known.extents.setPartly(argument, {});
      stateLoopExtents(function.front(), known);
    }
  }
};
} // namespace
