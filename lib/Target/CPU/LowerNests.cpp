//===- LowerNests.cpp - From nests to loops -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ComplexParts.h"
#include "CostlyArms.h"
#include "Vectorizer.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Fills.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Target/CPU/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_LOWERNESTSPASS
#include "autodiff/Target/CPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Forwards the value that `store` writes in one iteration of `loop` to `load`
/// in the next, through an iteration argument. A scan has this pattern.
static scf::ForOp forwardCarry(scf::ForOp loop, memref::LoadOp load,
                               StoreOp store) {
  ImplicitLocOpBuilder builder(load.getLoc(), loop);
  // If the loop has no iterations, the element may not exist.
  auto first = scf::IfOp::create(
      builder, Index(builder, loop.getUpperBound()).gt(0),
      [&](OpBuilder &inner, Location loc) {
        scf::YieldOp::create(inner, loc, inner.clone(*load)->getResult(0));
      },
      [&](OpBuilder &inner, Location loc) {
        Value unused = ub::PoisonOp::create(inner, loc, load.getType());
        scf::YieldOp::create(inner, loc, unused);
      });
  IRRewriter rewriter(loop);
  return cast<scf::ForOp>(**loop.replaceWithAdditionalYields(
      rewriter, first.getResults(), /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
        rewriter.replaceOp(load, carried[0]);
        return SmallVector{store.getValue()};
      }));
}

/// Keeps in a register each element that every iteration of `loop` updates.
static void carryAccumulators(scf::ForOp loop) {
  DenseMap<Value, SmallVector<Operation *, 2>> accesses;
  loop.walk([&](Operation *op) {
    if (std::optional<Access> access = Access::get(op))
      accesses[access->getBase()].push_back(op);
  });
  for (StoreOp store : llvm::to_vector(loop.getOps<StoreOp>())) {
    if (!llvm::all_of(store->getOperands().drop_front(),
                      [&](Value v) { return isDefinedOutside(loop, v); }))
      continue;
    arith::AtomicRMWKind kind = store.getKind();
    ArrayRef<Operation *> all = accesses[store.getDest()];
    if (kind == arith::AtomicRMWKind::assign && all.size() == 2 &&
        all[1] == store) {
      auto load = dyn_cast<memref::LoadOp>(all[0]);
      if (load && load->getBlock() == store->getBlock() &&
          llvm::equal(load.getIndices(), store.getIndices()))
        loop = forwardCarry(loop, load, store);
    }
    auto commutes = [&](Operation *other) {
      return isa<StoreOp>(other) && cast<StoreOp>(other).getKind() == kind;
    };
    if (kind == arith::AtomicRMWKind::assign || !llvm::all_of(all, commutes))
      continue;
    IRRewriter rewriter(loop);
    Location loc = store.getLoc();
    // This loop is not summed in blocks, so an `f32` sum accumulates in `f64`
    // to limit its rounding error.
    Type type = store.getValue().getType();
    Type wide = kind == arith::AtomicRMWKind::addf && type.isF32()
                    ? rewriter.getF64Type()
                    : type;
    auto convert = [&](OpBuilder &builder, Value value, Type to) {
      return convertScalarToDtype(builder, loc, value, to,
                                  /*isUnsignedCast=*/false);
    };
    Value identity = buildIdentity(rewriter, loc, kind, wide);
    loop = cast<scf::ForOp>(**loop.replaceWithAdditionalYields(
        rewriter, identity, /*replaceInitOperandUsesInLoop=*/false,
        [&](OpBuilder &builder, Location, ArrayRef<BlockArgument> partial) {
          return SmallVector{
              buildCombine(builder, loc, kind, partial[0],
                           convert(builder, store.getValue(), wide))};
        }));
    // If the loop has no iterations, the element may not exist.
    ImplicitLocOpBuilder after(loc, loc.getContext());
    after.setInsertionPointAfter(loop);
    auto ran =
        scf::IfOp::create(after, Index(after, loop.getUpperBound()).gt(0));
    store->moveBefore(ran.thenYield());
    after.setInsertionPoint(store);
    store.getValueMutable().assign(
        convert(after, loop.getResults().back(), type));
  }
}

static void lower(NestOp nest, const CostModel &costs, bool isTuned) {
  unsigned numLoops = nest.getNumLoops();
  if (isTuned)
    splitComplexNumbers(nest);
  bool vectorizes = isTuned && numLoops &&
                    costs.estimateVectorCost(nest, numLoops - 1) <
                        costs.estimateScalarCost(nest);

  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Extents extents = nest.getExtents();
  Value zero = Index(builder, 0).getValue(), one = Index(builder, 1).getValue();
  scf::ForOp innermost;
  for (unsigned loop : llvm::seq(numLoops - vectorizes)) {
    Value index = zero;
    if (Index extent(builder, extents[loop]); !extent.is(1)) {
      innermost = scf::ForOp::create(builder, zero, extent.getValue(), one);
      builder.setInsertionPointToStart(innermost.getBody());
      index = innermost.getInductionVar();
    }
    nest.getInductionVars()[loop].replaceAllUsesWith(index);
  }
  bool carries = isTuned && !vectorizes && innermost && isSimple(nest);
  if (vectorizes) {
    branchAroundCostlyArms(*nest.getBody());
    buildVectorLoop(builder, nest, innermost, costs.target);
  } else {
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               nest.getBody()->getOperations());
  }
  nest.erase();
  if (carries)
    carryAccumulators(innermost);
}

static void lower(StoreOp store) {
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  Value value = store.getValue();
  if (store.getKind() != arith::AtomicRMWKind::assign)
    value = buildCombine(
        builder, store.getLoc(), store.getKind(),
        memref::LoadOp::create(builder, store.getDest(), store.getIndices()),
        value);
  memref::StoreOp::create(builder, value, store.getDest(), store.getIndices());
  store.erase();
}

static void lower(BroadcastIndexOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value isOne = Index(builder, op.getTo()).eq(1);
  op.replaceAllUsesWith(
      Index(builder, 0).where(isOne, op.getIndex()).getValue());
  op.erase();
}

namespace {
struct LowerNestsPass : autodiff::impl::LowerNestsPassBase<LowerNestsPass> {
  using Base::Base;

  void runOnOperation() override {
    Operation *function = getOperation();
    CostModel costs(function);
    function->walk([](AllocOp alloc) { lowerFill(alloc); });
    WalkResult result = function->walk([&](NestOp nest) -> WalkResult {
      if (nest.getNumResults())
        return nest.emitOpError("must be bufferized first");
      lower(nest, costs, vectorize);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    if (vectorize)
      function->walk([](Block *block) {
        if (!block->empty() &&
            block->front().getParentOfType<LoopLikeOpInterface>())
          branchAroundCostlyArms(*block);
      });
    function->walk([](Operation *op) {
      if (auto store = dyn_cast<StoreOp>(op))
        lower(store);
      else if (auto broadcast = dyn_cast<BroadcastIndexOp>(op))
        lower(broadcast);
      else if (auto row = dyn_cast<SparseRowOp>(op))
        expandSparseRow(row);
    });
  }
};
} // namespace
