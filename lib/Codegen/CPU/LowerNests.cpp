//===- LowerNests.cpp - From nests to loops -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Fills.h"
#include "../Nests.h"
#include "Vectorizer.h"
#include "autodiff/Codegen/Passes.h"
#include "autodiff/Kernel/Index.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_LOWERNESTSPASS
#include "autodiff/Codegen/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Keeps in a register each element that all trips of `loop` combine into.
static void carryAccumulators(scf::ForOp loop) {
  DenseMap<Value, unsigned> numAccesses;
  loop.walk([&](Operation *op) {
    if (std::optional<Access> access = Access::get(op))
      ++numAccesses[access->getBase()];
  });
  for (StoreOp store : llvm::to_vector(loop.getOps<StoreOp>())) {
    arith::AtomicRMWKind kind = store.getKind();
    if (kind == arith::AtomicRMWKind::assign ||
        numAccesses[store.getDest()] != 1 ||
        !llvm::all_of(store->getOperands().drop_front(),
                      [&](Value v) { return isDefinedOutside(loop, v); }))
      continue;
    IRRewriter rewriter(loop);
    Location loc = store.getLoc();
    // Nothing cuts the loop into blocks, so a sum in single precision is
    // widened.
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
    // Without a trip, the element may not exist.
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

static void lower(NestOp nest, unsigned vectorBits) {
  unsigned numLoops = nest.getNumLoops();
  bool vectorizes =
      vectorBits && numLoops &&
      estimateVectorCost(nest, numLoops - 1) < estimateScalarCost(nest);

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
  bool carries = vectorBits && !vectorizes && innermost && isSimple(nest);
  if (vectorizes)
    buildVectorLoop(builder, nest, vectorBits);
  else
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               nest.getBody()->getOperations());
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
    function->walk([](AllocOp alloc) { lowerFill(alloc); });
    WalkResult result = function->walk([&](NestOp nest) -> WalkResult {
      if (nest.getNumResults())
        return nest.emitOpError("must be bufferized first");
      lower(nest, vectorBits);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    function->walk([](Operation *op) {
      if (auto store = dyn_cast<StoreOp>(op))
        lower(store);
      else if (auto broadcast = dyn_cast<BroadcastIndexOp>(op))
        lower(broadcast);
    });
  }
};
} // namespace
