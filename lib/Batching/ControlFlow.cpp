//===- ControlFlow.cpp - Batching loops and branches ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where all members take the same path, an op keeps its form. Only the values
// that differ between members are carried as batches.
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/Support/Builders.h"
#include "autodiff/Transforms/DeadCode.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

LogicalResult
batching::buildUntilStable(Batcher &batcher, Block &block, size_t count,
                           function_ref<LogicalResult(Flags &)> build) {
  // The flags outlive this call. Otherwise each level of nesting would double
  // the work.
  Flags &flags = batcher.session.carried[&block];
  flags.resize(count);
  while (true) {
    Flags assumed = flags;
    if (succeeded(attempt(batcher, [&] {
          return success(succeeded(build(flags)) && flags == assumed);
        })))
      return success();
    if (flags == assumed)
      return failure();
  }
}

/// Builds an op like `op` on `operands`, with empty regions and no results.
static Operation *buildShell(ImplicitLocOpBuilder &b, Operation *op,
                             ValueRange operands) {
  OperationState state(op->getLoc(), op->getName(), operands, {},
                       op->getAttrs());
  for ([[maybe_unused]] Region &region : op->getRegions())
    state.addRegion();
  return b.create(state);
}

static ValueRange enter(ImplicitLocOpBuilder &b, Region &region,
                        TypeRange types) {
  return b
      .createBlock(&region, {}, types,
                   SmallVector<Location>(types.size(), b.getLoc()))
      ->getArguments();
}

/// Gives `shell` the results of `op`.
static LogicalResult finish(Operation *op, Operation *shell, const Flags &flags,
                            Batcher &batcher) {
  shell = appendResults(shell,
                        getPackedTypes(batcher, op->getResultTypes(), flags));
  batcher.map(op->getResults(),
              unpack(shell->getResults(), op->getResultTypes(), flags));
  return success();
}

static LogicalResult batchBranch(Operation *op, Batcher &batcher) {
  if (batcher.isBatched(op->getOperand(0)))
    return success(succeeded(batchScalars(op, batcher)) ||
                   succeeded(batchDivergentBranch(op, batcher)));
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Operation *shell =
      buildShell(b, op, batcher.get(op->getOperand(0)).getValue());
  OpBuilder::InsertionGuard guard(b);
  Flags flags(op->getNumResults());
  SmallVector<std::pair<Block *, SmallVector<BatchValue>>> sides;
  for (auto [region, copy] :
       llvm::zip_equal(op->getRegions(), shell->getRegions())) {
    if (region.empty())
      continue;
    enter(b, copy, {});
    FailureOr<SmallVector<BatchValue>> yielded = batcher.run(region.front());
    if (failed(yielded))
      return failure();
    for (auto [flag, x] : llvm::zip_equal(flags, *yielded))
      flag |= x.isBatched;
    sides.emplace_back(&copy.front(), *yielded);
  }
  for (auto &[block, yielded] : sides) {
    b.setInsertionPointToEnd(block);
    scf::YieldOp::create(b,
                         pack(batcher, yielded, op->getResultTypes(), flags));
  }
  return finish(op, shell, flags, batcher);
}

static LogicalResult batchFor(scf::ForOp op, Batcher &batcher) {
  ValueRange bounds = op->getOperands().take_front(op.getNumControlOperands());
  if (!batcher.areShared(bounds))
    return batchDivergentLoop(op, batcher);
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  TypeRange types = op.getResultTypes();
  return buildUntilStable(
      batcher, *op.getBody(), types.size(), [&](Flags &flags) {
        SmallVector<Value> operands = join(
            {llvm::map_to_vector(
                 bounds, [&](Value x) -> Value { return batcher.get(x); }),
             pack(batcher, batcher.lookup(op.getInitArgs()), types, flags)});
        Operation *shell = buildShell(b, op, operands);
        OpBuilder::InsertionGuard guard(b);
        ValueRange state =
            enter(b, shell->getRegion(0),
                  ValueRange(operands).drop_front(bounds.size() - 1));
        SmallVector<BatchValue> arguments =
            unpack(state.drop_front(), types, flags);
        arguments.insert(arguments.begin(), {state.front()});
        FailureOr<SmallVector<BatchValue>> yielded =
            batcher.run(*op.getBody(), arguments);
        if (failed(yielded))
          return failure();
        scf::YieldOp::create(b, pack(batcher, *yielded, types, flags));
        return finish(op, shell, flags, batcher);
      });
}

static LogicalResult batchWhile(scf::WhileOp op, Batcher &batcher) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  TypeRange types = op.getInits().getTypes(), passedTypes = op.getResultTypes();
  bool diverges = false;
  LogicalResult outcome = buildUntilStable(
      batcher, *op.getBeforeBody(), types.size(), [&](Flags &flags) {
        SmallVector<Value> inits =
            pack(batcher, batcher.lookup(op.getInits()), types, flags);
        Operation *shell = buildShell(b, op, inits);
        OpBuilder::InsertionGuard guard(b);
        FailureOr<SmallVector<BatchValue>> passed =
            batcher.run(*op.getBeforeBody(),
                        unpack(enter(b, shell->getRegion(0), ValueRange(inits)),
                               types, flags));
        if (failed(passed) || (diverges = passed->front().isBatched))
          return failure();
        Flags passedFlags(passedTypes.size());
        SmallVector<Value> packed = pack(
            batcher, ArrayRef(*passed).drop_front(), passedTypes, passedFlags);
        scf::ConditionOp::create(b, passed->front().value, packed);
        FailureOr<SmallVector<BatchValue>> yielded = batcher.run(
            *op.getAfterBody(),
            unpack(enter(b, shell->getRegion(1), ValueRange(packed)),
                   passedTypes, passedFlags));
        if (failed(yielded))
          return failure();
        scf::YieldOp::create(b, pack(batcher, *yielded, types, flags));
        return finish(op, shell, passedFlags, batcher);
      });
  return diverges ? batchDivergentLoop(op, batcher) : outcome;
}

void batching::attachControlRules(MLIRContext &context) {
  attachBatching<scf::IfOp, scf::IndexSwitchOp>(context, Call<batchBranch>());
  attachBatching<scf::ForOp>(context, Call<batchFor>());
  attachBatching<scf::WhileOp>(context, Call<batchWhile>());
}
