//===- LowerNests.cpp - From nests to loops -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Nests.h"
#include "Fills.h"
#include "Vectorizer.h"
#include "autodiff/Codegen/Passes.h"
#include "autodiff/Kernel/Index.h"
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

static void lower(NestOp nest, unsigned vectorBits) {
  unsigned numLoops = nest.getNumLoops();
  bool vectorizes =
      vectorBits && numLoops &&
      estimateVectorCost(nest, numLoops - 1) < estimateScalarCost(nest);

  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Extents extents = nest.getExtents();
  Value zero = Index(builder, 0).getValue(), one = Index(builder, 1).getValue();
  for (unsigned loop : llvm::seq(numLoops - vectorizes)) {
    Value index = zero;
    if (Index extent(builder, extents[loop]); !extent.is(1)) {
      auto forOp = scf::ForOp::create(builder, zero, extent.getValue(), one);
      builder.setInsertionPointToStart(forOp.getBody());
      index = forOp.getInductionVar();
    }
    nest.getInductionVars()[loop].replaceAllUsesWith(index);
  }
  if (vectorizes)
    buildVectorLoop(builder, nest, vectorBits);
  else
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               nest.getBody()->getOperations());
  nest.erase();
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
    func::FuncOp function = getOperation();
    function.walk([](AllocOp alloc) { lowerFill(alloc); });
    WalkResult result = function.walk([&](NestOp nest) -> WalkResult {
      if (nest.getNumResults())
        return nest.emitOpError("must be bufferized first");
      lower(nest, vectorBits);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    function.walk([](Operation *op) {
      if (auto store = dyn_cast<StoreOp>(op))
        lower(store);
      else if (auto broadcast = dyn_cast<BroadcastIndexOp>(op))
        lower(broadcast);
    });
  }
};
} // namespace
