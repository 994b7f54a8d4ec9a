//===- Batching.cpp - Running code for a whole batch ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op whose inputs are all shared is copied as it is. For any other op, these
// ways are tried in turn: its own rule, a rule from its traits, its
// decomposition, and a loop over the members. If none works, as when shapes may
// differ between members, the op around it is put in a loop, and in the end the
// whole function.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Batching/Batching.h"

#include "Session.h"
#include "autodiff/Analysis/Effects.h"
#include "autodiff/Transforms/Interfaces.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

LogicalResult batching::attempt(Batcher &batcher,
                                function_ref<LogicalResult()> build) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  auto getLast = [&]() -> Operation * {
    return b.getInsertionPoint() == b.getBlock()->begin()
               ? nullptr
               : &*std::prev(b.getInsertionPoint());
  };
  Operation *before = getLast();
  size_t numLooped = batcher.session.looped.size();
  if (succeeded(build()))
    return success();
  while (getLast() != before)
    getLast()->erase();
  batcher.session.looped.truncate(numLooped);
  return failure();
}

SetVector<Value> batching::getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

std::optional<Sizes> batching::findSharedExtents(Batcher &batcher,
                                                 OpResult result) {
  if (!getBatchedType(result.getType(), 1))
    return std::nullopt;
  ExtentAnalysis &analysis = *batcher.session.extents;
  Sizes extents;
  for (std::optional<Extent> extent :
       analysis.getKnownBefore(result, result.getOwner())) {
    if (!extent)
      return std::nullopt;
    if (extent->isStatic()) {
      extents.push_back(batcher.getBuilder().getIndexAttr(extent->getSize()));
      continue;
    }
    auto [source, axis] = analysis.getSource(*extent);
    extents.push_back(
        Index(batcher.getBuilder(), batcher.getExtents(source)[axis]) +
        analysis.getSourceOffset(*extent));
  }
  return extents;
}

void batching::assertAll(Val mask, StringRef message) {
  cf::AssertOp::create(mask.getBuilder(), all(mask), message);
}

LogicalResult batching::batchRewritten(
    Operation *op, Batcher &batcher,
    function_ref<LogicalResult(Operation *, RewriterBase &)> rewrite) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Scratch scratch(b);
  Block *block = scratch.addBlock({});
  b.setInsertionPointToEnd(block);
  scf::YieldOp::create(b, b.clone(*op)->getResults());
  IRRewriter rewriter(&block->front());
  if (failed(rewrite(&block->front(), rewriter)))
    return failure();
  FailureOr<SmallVector<BatchValue>> results = batcher.run(*block);
  batcher.session.forget(scratch.getOp());
  if (succeeded(results))
    batcher.map(op->getResults(), *results);
  return results;
}

static LogicalResult batchDecomposed(Operation *op, Batcher &batcher) {
  if (!isa<DecomposableOpInterface>(op))
    return failure();
  return batchRewritten(
      op, batcher, [](Operation *copy, RewriterBase &rewriter) {
        return cast<DecomposableOpInterface>(copy).decompose(rewriter);
      });
}

static LogicalResult batchOp(Operation *op, Batcher &batcher) {
  SetVector<Value> inputs = getInputs(op);
  if (batcher.areShared(inputs.getArrayRef())) {
    IRMapping mapping;
    for (Value input : inputs)
      mapping.map(input, batcher.get(input).getValue());
    for (auto [result, copy] : llvm::zip_equal(
             op->getResults(),
             batcher.getBuilder().clone(*op, mapping)->getResults()))
      batcher.map(result, BatchValue{copy});
    return success();
  }
  auto applyRule = [](Operation *op, Batcher &batcher) {
    auto rule = dyn_cast<BatchableOpInterface>(op);
    return rule ? rule.batch(batcher) : failure();
  };
  for (auto *way : {+applyRule, batchByTraits, batchDecomposed, loopOverOp})
    if (succeeded(attempt(batcher, [&] { return way(op, batcher); })))
      return success();
  return failure();
}

FailureOr<SmallVector<BatchValue>>
Batcher::run(Block &block, ArrayRef<BatchValue> arguments) {
  ExtentAnalysis::Scope scope(*session.extents);
  map(block.getArguments(), arguments);
  Location loc = builder.getLoc();
  for (Operation &op : block.without_terminator()) {
    builder.setLoc(op.getLoc());
    session.extents->visit(&op);
    if (failed(batchOp(&op, *this))) {
      if (!session.obstacle)
        session.obstacle.emplace(op.getLoc(), op.getName());
      return failure();
    }
    session.obstacle.reset();
  }
  builder.setLoc(loc);
  return lookup(block.back().getOperands());
}

/// An op within `body` or its callees whose effect each member must have in
/// turn. A function with a custom rule is taken to be one in the mathematical
/// sense.
static Operation *findEffect(Session &session, Block &body) {
  Effects effects;
  Operation *found = nullptr;
  SetVector<Block *> blocks;
  blocks.insert(&body);
  for (size_t i = 0; i < blocks.size() && !found; ++i) {
    blocks[i]->walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op)) {
        func::FuncOp callee = session.calls.lookup(call.getCalleeAttr());
        blocks.insert_range(llvm::make_pointer_range(callee.getBody()));
        if (!callee.isExternal() ||
            (hasCustomRule(callee) &&
             llvm::none_of(call.getOperandTypes(),
                           llvm::IsaPred<BaseMemRefType>)))
          return;
      }
      if (!found && !isa<AllReduceOp, SyncBatchNormOp, cf::AssertOp>(op) &&
          !isa<scf::InParallelOp>(op->getParentOp()) &&
          effects.hasOwnEffect(op))
        found = op;
    });
  }
  return found;
}

/// Checks that the batched `arguments` agree on the number of members.
static SmallVector<BatchValue> checkSizes(Batcher &batcher, Block &body,
                                          ValueRange arguments,
                                          ArrayRef<int64_t> over) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  SmallVector<BatchValue> checked;
  for (auto [position, argument, type] :
       llvm::enumerate(arguments, body.getArgumentTypes())) {
    Val x(b, argument);
    bool isBatched = llvm::is_contained(over, position);
    if (isBatched && ShapedType::isDynamic(getShape(x).front())) {
      std::string what = ("the batch of argument " + Twine(position)).str();
      if (isElementType(x.getElementType()))
        x = expectShape(
            x, batcher.withSize(ArrayRef(extentsOf(x)).drop_front()), what);
      else
        cf::AssertOp::create(b, extentOf(x, 0).eq(batcher.getSize()),
                             what + " has another size");
    }
    checked.push_back(
        {castTo(b, x, isBatched ? batcher.getType(type) : type), isBatched});
  }
  return checked;
}

SmallVector<Value> autodiff::batchBlock(SymbolTable &symbols,
                                        ImplicitLocOpBuilder &builder,
                                        Block &body, ValueRange arguments,
                                        ArrayRef<int64_t> over) {
  Session session(symbols);
  ExtentAnalysis extents;
  session.extents = &extents;
  // A static extent, if there is one, is the largest.
  int64_t first = *llvm::max_element(over, [&](int64_t a, int64_t b) {
    return getShape(arguments[a]).front() < getShape(arguments[b]).front();
  });
  Batcher batcher(session, builder, extentOf({builder, arguments[first]}, 0));
  SmallVector<BatchValue> inputs = checkSizes(batcher, body, arguments, over);

  SmallVector<Value> results;
  auto batchOps = [&] {
    FailureOr<SmallVector<BatchValue>> yielded = batcher.run(body, inputs);
    if (failed(yielded))
      return failure();
    for (auto [x, type] :
         llvm::zip_equal(*yielded, body.back().getOperandTypes()))
      results.push_back(batcher.toBatched(x, type).value);
    return success();
  };
  Location loc = builder.getLoc();
  Operation *effect = findEffect(session, body);
  if (!effect && succeeded(attempt(batcher, batchOps))) {
    for (auto [place, name] : SetVector<std::pair<Location, OperationName>>(
             llvm::from_range, session.looped))
      emitRemark(place) << "'" << name
                        << "' has no batching rule for these operands, so it "
                           "runs in a loop over the batch";
    return results;
  }

  auto [place, name] = effect ? std::pair(effect->getLoc(), effect->getName())
                              : *session.obstacle;
  emitRemark(place) << "'" << name << "' "
                    << (effect ? "has a side effect"
                               : "may give each member another shape")
                    << ", so the whole function runs in a loop over the batch";
  builder.setLoc(loc);
  batcher.map(body.getArguments(), inputs);
  return loopOverBody(body, batcher);
}

void autodiff::registerBatchingRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, AutodiffDialect *) {
    attachAggregateRules(*context);
    attachCustomResultRule(*context);
    attachDenseRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, cf::ControlFlowDialect *) {
    attachBatching<cf::AssertOp>(
        *context, [](cf::AssertOp op, Batcher &batcher) {
          assertAll(batcher.get(op.getArg()), op.getMsg());
          return success();
        });
  });
  registry.addExtension(+[](MLIRContext *context, func::FuncDialect *) {
    attachCallRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, scf::SCFDialect *) {
    attachControlRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    attachTensorRules(*context);
  });
}
