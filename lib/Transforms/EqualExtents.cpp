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

  /// Maps each axis to the earliest axis of its class, if that is another one.
  llvm::MapVector<Axis, Axis> find();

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

llvm::MapVector<BroadcastAxes::Axis, BroadcastAxes::Axis>
BroadcastAxes::find() {
  llvm::MapVector<Axis, Axis> earliest;
  if (lacksRank(entry.getArgumentTypes()) ||
      llvm::none_of(entry.getArguments(), isDynamicAndDense))
    return earliest;
  for (Value argument : entry.getArguments())
    extents.setPartly(argument, {});
  if (failed(visit(entry.front(), /*arguments=*/{})))
    return earliest;
  DenseMap<unsigned, Axis> firstOfClass;
  for (BlockArgument argument : entry.getArguments()) {
    for (auto [number, extent] : llvm::enumerate(extents.get(argument))) {
      if (extent.isStatic() || !isDynamicAndDense(argument))
        continue;
      Axis axis(argument.getArgNumber(), number);
      auto [first, isNew] =
          firstOfClass.try_emplace(extents.getParty(extent), axis);
      if (!isNew)
        earliest[axis] = first->second;
    }
  }
  return earliest;
}

static void addVersion(
    func::FuncOp entry,
    const llvm::MapVector<BroadcastAxes::Axis, BroadcastAxes::Axis> &earliest) {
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
  auto buildExtent = [&](BroadcastAxes::Axis axis) -> Value {
    return tensor::DimOp::create(builder, body->getArgument(axis.first),
                                 axis.second);
  };
  Value areEqual = arith::ConstantIntOp::create(builder, 1, 1);
  for (auto [axis, first] : earliest)
    areEqual = builder.createOrFold<arith::AndIOp>(
        Index(builder, buildExtent(axis)).eq(buildExtent(first)), areEqual);
  auto branch = scf::IfOp::create(builder, entry.getResultTypes(), areEqual,
                                  /*addThenBlock=*/false,
                                  /*addElseBlock=*/false);
  func::ReturnOp::create(builder, branch.getResults());

  IRMapping mapping;
  builder.createBlock(&branch.getThenRegion());
  for (BlockArgument argument : body->getArguments()) {
    if (!isDynamicAndDense(argument))
      continue;
    mapping.map(
        argument, stateExtents(builder, argument, [&](unsigned axis) -> Value {
          const auto *first = earliest.find({argument.getArgNumber(), axis});
          return first == earliest.end() ? Value() : buildExtent(first->second);
        }));
  }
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
      auto earliest =
          BroadcastAxes(function, tables.getSymbolTable(getOperation())).find();
      if (!earliest.empty())
        addVersion(function, earliest);
    }
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static void stateInvariants(ImplicitLocOpBuilder &builder, ValueRange carried,
                            ArrayRef<PartialShape> shapes,
                            ExtentAnalysis &extents) {
  for (auto [value, shape] : llvm::zip_equal(carried, shapes)) {
    if (!isDynamicAndDense(value))
      continue;
    extents.setPartly(value, shape);
    auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    Value stated = stateExtents(builder, value, [&](unsigned axis) -> Value {
      if (!shape[axis] || shape[axis]->isStatic())
        return nullptr;
      return cast<Value>(extents.build(builder, *shape[axis]));
    });
    for (OpOperand *use : uses)
      use->set(stated);
  }
}

static void stateLoopExtents(Block &block, ExtentAnalysis &extents) {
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
          stateInvariants(builder, loop.getRegionIterArgs(), shapes, extents);
        }
        for (Block &inner : region)
          stateLoopExtents(inner, extents);
      }
    }
    if (shapes.empty()) {
      extents.visit(&op);
      continue;
    }
    builder.setInsertionPointAfter(loop);
    stateInvariants(builder, loop.getResults(), shapes, extents);
  }
}

namespace {
struct StateLoopExtentsPass
    : autodiff::impl::StateLoopExtentsPassBase<StateLoopExtentsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      auto isLoop = [](scf::ForOp) { return WalkResult::interrupt(); };
      auto isUnranked = [](Operation *op) {
        return WalkResult(failure(lacksRank(op)));
      };
      if (!function.getBody().hasOneBlock() ||
          !function.walk(isLoop).wasInterrupted() ||
          function.walk(isUnranked).wasInterrupted())
        continue;
      ExtentAnalysis extents;
      for (Value argument : function.getArguments())
        extents.setPartly(argument, {});
      stateLoopExtents(function.front(), extents);
    }
  }
};
} // namespace
