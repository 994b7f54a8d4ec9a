//===- SplitRecurrences.cpp - Vector work of scalar loops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SPLITRECURRENCESPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The iterations of a block. What passes between its stages fits the stack.
static constexpr int64_t kBlockTrips = 64;

namespace {
/// Ops of a loop's body that can run for all iterations at once.
struct Stage {
  /// Whether vectors save more than the passing of `crossing` costs.
  bool isWorthwhile() const {
    constexpr int64_t kPerValue = 6, kLeast = 16;
    int64_t cost = llvm::sum_of(llvm::map_range(ops, getOwnCost), int64_t(0));
    return !crossing.empty() &&
           cost >= kLeast + kPerValue * std::ssize(crossing) &&
           cost <= int64_t(CostModel::maxClusterSize);
  }

  /// In the order of the body.
  SetVector<Operation *> ops;
  /// The values that pass between the stage and the rest of the body.
  SetVector<Value> crossing;
};
} // namespace

static bool isScalarCode(Operation &op) {
  return !op.getNumRegions() && op.getNumResults() == 1 &&
         op.getResult(0).getType().isIntOrIndexOrFloat() &&
         (isa<tensor::ExtractOp>(op) || isPure(&op));
}

/// The ops that do not depend on the state of `loop`. In a gradient, those are
/// the slopes, which come from the tape.
static Stage findEarlyStage(scf::ForOp loop) {
  Stage stage;
  DenseSet<Value> computed;
  auto isEarly = [&](Value value) {
    return isDefinedOutside(loop, value) || value == loop.getInductionVar() ||
           stage.ops.contains(value.getDefiningOp());
  };
  for (Operation &op : *loop.getBody()) {
    if ((!isScalarCode(op) && !isa<CheckOp>(op)) ||
        !llvm::all_of(op.getOperands(), isEarly)) {
      // Later reads may rely on a check in this op.
      if (!isMemoryEffectFree(&op))
        break;
      continue;
    }
    stage.ops.insert(&op);
    // The loop itself repeats what only finds and reads an element.
    if (op.getNumResults() && isa<FloatType>(op.getResult(0).getType()) &&
        !isa<tensor::ExtractOp>(op))
      computed.insert(op.getResult(0));
  }
  for (Operation *op : stage.ops)
    for (Value result : op->getResults())
      if (computed.contains(result) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !stage.ops.contains(user);
          }))
        stage.crossing.insert(result);
  // The rest is only counted if the stage needs it.
  DenseSet<Operation *> needed;
  for (Operation *op : llvm::reverse(stage.ops))
    if (isa<CheckOp>(op) || stage.crossing.contains(op->getResult(0)) ||
        llvm::any_of(op->getUsers(),
                     [&](Operation *user) { return needed.contains(user); }))
      needed.insert(op);
  stage.ops.remove_if([&](Operation *op) { return !needed.contains(op); });
  return stage;
}

/// Whether `op` writes this iteration's element of a tensor that `loop` only
/// fills.
static bool isOutput(scf::ForOp loop, Operation &op) {
  auto insert = dyn_cast<tensor::InsertOp>(op);
  auto dest = insert ? dyn_cast<BlockArgument>(insert.getDest()) : nullptr;
  return dest && dest.getOwner() == loop.getBody() && dest.hasOneUse() &&
         insert->hasOneUse() &&
         loop.getTiedLoopYieldedValue(dest)->get() == insert &&
         llvm::equal(insert.getIndices(), ValueRange(loop.getInductionVar()));
}

/// The ops that only compute outputs of `loop`, and none of its state.
static Stage findLateStage(scf::ForOp loop) {
  SetVector<Operation *> late;
  auto isLate = [&](Operation *op) { return late.contains(op); };
  for (Operation &op : llvm::reverse(*loop.getBody())) {
    bool isFree = isScalarCode(op) && !op.use_empty() &&
                  llvm::all_of(op.getUsers(), isLate) &&
                  llvm::all_of(op.getOperands(), [&](Value operand) {
                    return operand.getType().isIntOrIndexOrFloat() ||
                           isDefinedOutside(loop, operand);
                  });
    // An output that only keeps a value of the state stays in the loop.
    if (isFree || (isOutput(loop, op) && op.getOperand(0).hasOneUse() &&
                   op.getOperand(0).getType().isIntOrFloat()))
      late.insert(&op);
  }
  Stage stage;
  stage.ops.insert_range(llvm::reverse(late));
  for (Operation *op : stage.ops)
    for (Value operand : op->getOperands())
      if (!isa<TensorType>(operand.getType()) &&
          !isDefinedOutside(loop, operand) &&
          operand != loop.getInductionVar() && !isLate(operand.getDefiningOp()))
        stage.crossing.insert(operand);
  return stage;
}

/// Makes `loop` run one block of iterations, inside a new loop over the blocks.
static void cutIntoBlocks(scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  auto blocks =
      scf::ForOp::create(b, loop.getLowerBound(), loop.getUpperBound(),
                         Index(b, kBlockTrips).getValue(), loop.getInitArgs(),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  loop.replaceAllUsesWith(blocks.getResults());
  b.setInsertionPointToStart(blocks.getBody());
  Index start(b, blocks.getInductionVar());
  loop.setUpperBound(
      (start + (Index(b, loop.getUpperBound()) - start).min(kBlockTrips))
          .getValue());
  loop.setLowerBound(start.getValue());
  loop.getInitArgsMutable().assign(blocks.getRegionIterArgs());
  loop->moveBefore(scf::YieldOp::create(b, loop.getResults()));
}

static SmallVector<Value> buildBuffers(ImplicitLocOpBuilder &b,
                                       const Stage &stage) {
  return llvm::map_to_vector(stage.crossing, [&](Value value) {
    return buildEmpty(b, b.getLoc(), {b.getIndexAttr(kBlockTrips)},
                      value.getType());
  });
}

/// A nest over the iterations of `loop`. `buildBody` gets the offset from the
/// first, the destinations, and a mapping that has the induction variable.
static NestOp
buildStage(ImplicitLocOpBuilder &b, scf::ForOp loop, ValueRange inits,
           function_ref<void(Value, ValueRange, IRMapping &)> buildBody) {
  Index start(b, loop.getLowerBound());
  return buildNest(
      b, b.getLoc(), (Index(b, loop.getUpperBound()) - start).getFoldResult(),
      inits, [&](ValueRange offset, ValueRange dests) {
        IRMapping mapping;
        mapping.map(loop.getInductionVar(), (start + offset[0]).getValue());
        buildBody(offset[0], dests, mapping);
      });
}

static Value buildOffset(ImplicitLocOpBuilder &b, scf::ForOp loop) {
  return (Index(b, loop.getInductionVar()) - loop.getLowerBound()).getValue();
}

static void runBefore(scf::ForOp loop, const Stage &stage) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  NestOp nest = buildStage(
      b, loop, buildBuffers(b, stage),
      [&](Value offset, ValueRange dests, IRMapping &mapping) {
        for (Operation *op : stage.ops)
          b.clone(*op, mapping);
        for (auto [value, dest] : llvm::zip_equal(stage.crossing, dests))
          StoreOp::create(b, arith::AtomicRMWKind::assign,
                          mapping.lookup(value), dest, offset);
      });
  for (auto [value, buffer] :
       llvm::zip_equal(stage.crossing, nest.getResults())) {
    b.setInsertionPointAfterValue(value);
    Value(value).replaceAllUsesWith(
        tensor::ExtractOp::create(b, buffer, buildOffset(b, loop)));
  }
}

static void runAfter(scf::ForOp loop, const Stage &stage) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  IRRewriter rewriter(b);
  SmallVector<Value> crossing(stage.crossing.getArrayRef());
  // Rebuilding the loop replaces its arguments, which this op then follows.
  Operation *holder = scf::YieldOp::create(b, crossing);
  holder->moveBefore(loop.getBody()->getTerminator());
  loop = cast<scf::ForOp>(**loop.replaceWithAdditionalYields(
      rewriter, buildBuffers(b, stage), /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument> buffers) {
        b.setInsertionPoint(holder);
        SmallVector<Value> filled;
        for (auto [value, buffer] : llvm::zip_equal(crossing, buffers))
          filled.push_back(
              tensor::InsertOp::create(b, value, buffer, buildOffset(b, loop)));
        return filled;
      }));
  crossing = holder->getOperands();
  holder->erase();

  auto outputs =
      llvm::filter_to_vector(stage.ops, llvm::IsaPred<tensor::InsertOp>);
  auto results = llvm::map_to_vector(outputs, [&](Operation *output) -> Value {
    return loop.getTiedLoopResult(cast<BlockArgument>(output->getOperand(1)));
  });
  b.setInsertionPointAfter(loop);
  NestOp nest = buildStage(
      b, loop, results,
      [&](Value offset, ValueRange dests, IRMapping &mapping) {
        for (auto [value, buffer] : llvm::zip_equal(
                 crossing, loop.getResults().take_back(crossing.size())))
          mapping.map(value, tensor::ExtractOp::create(b, buffer, offset));
        auto dest = dests.begin();
        for (Operation *op : stage.ops) {
          if (isa<tensor::InsertOp>(op))
            StoreOp::create(b, arith::AtomicRMWKind::assign,
                            mapping.lookupOrDefault(op->getOperand(0)), *dest++,
                            mapping.lookup(loop.getInductionVar()));
          else
            b.clone(*op, mapping);
        }
      });
  for (auto [output, old, updated] :
       llvm::zip_equal(outputs, results, nest.getResults())) {
    old.replaceAllUsesExcept(updated, nest);
    output->replaceAllUsesWith(ValueRange(output->getOperand(1)));
    output->erase();
  }
}

static bool isScalarLoop(scf::ForOp loop) {
  std::optional<APInt> trips = loop.getStaticTripCount();
  auto isKernelOrLoop = [](Operation *op) {
    return WalkResult(failure(isa<NestOp, LoopLikeOpInterface, LibraryOp>(op) ||
                              isContraction(op)));
  };
  return loop.getInductionVar().getType().isIndex() &&
         isOneInteger(loop.getStep()) && !loop.getUnsignedCmp() &&
         (!trips || trips->uge(kBlockTrips)) &&
         !loop->getParentOfType<NestOp>() &&
         !loop.getBody()->walk(isKernelOrLoop).wasInterrupted();
}

namespace {
struct SplitRecurrencesPass
    : autodiff::impl::SplitRecurrencesPassBase<SplitRecurrencesPass> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (isScalarLoop(loop))
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops) {
      Stage early = findEarlyStage(loop), late = findLateStage(loop);
      // What could run in either stage runs late, and need not cross.
      bool isLate = late.isWorthwhile(),
           isEarly = early.isWorthwhile() &&
                     !(isLate && llvm::any_of(early.crossing, [&](Value value) {
                         return late.ops.contains(value.getDefiningOp()) ||
                                late.crossing.contains(value);
                       }));
      if (isEarly || isLate)
        cutIntoBlocks(loop);
      if (isEarly)
        runBefore(loop, early);
      if (isLate)
        runAfter(loop, late);
    }
  }
};
} // namespace
