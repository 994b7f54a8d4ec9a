//===- ParallelLoops.cpp - One parallel loop for each kernel --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_FORMPARALLELLOOPSPASS
#include "autodiff/Target/Upstream/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// Moves `op` into a parallel loop of one iteration.
static void runOnOneThread(IRRewriter &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  Value zero = arith::ConstantIndexOp::create(rewriter, op->getLoc(), 0),
        one = arith::ConstantIndexOp::create(rewriter, op->getLoc(), 1);
  auto loop = scf::ParallelOp::create(rewriter, op->getLoc(), zero, one, one);
  op->moveBefore(loop.getBody()->getTerminator());
  op->walk([&](linalg::LinalgOp inner) {
    rewriter.setInsertionPoint(inner);
    if (succeeded(linalg::linalgOpToLoops(rewriter, inner)))
      rewriter.eraseOp(inner);
  });
}

/// Whether `loop` accesses single elements, and needs nothing of the host.
static bool isSequentialKernel(scf::ForOp loop) {
  bool accessesElements = false;
  WalkResult result = loop.walk([&](Operation *op) {
    accessesElements |= isa<memref::LoadOp, memref::StoreOp>(op) &&
                        !op->getParentOfType<linalg::LinalgOp>();
    return isa<cf::AssertOp, func::CallOp, kernel::CheckOp, memref::AllocOp,
               memref::AllocaOp, memref::DeallocOp, memref::GetGlobalOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return accessesElements && !result.wasInterrupted() && !loop.getNumResults();
}

static void parallelize(IRRewriter &rewriter, linalg::LinalgOp op) {
  if (op.getNumParallelLoops() == 0)
    return runOnOneThread(rewriter, op);
  rewriter.setInsertionPoint(op);
  if (op.getNumReductionLoops() != 0) {
    SmallVector<unsigned> order;
    op.getParallelDims(order);
    op.getReductionDims(order);
    if (!isa<linalg::GenericOp>(op))
      op = *linalg::generalizeNamedOp(rewriter, op);
    (void)linalg::interchangeGenericOp(rewriter, cast<linalg::GenericOp>(op),
                                       order);
    rewriter.setInsertionPoint(op);
  }
  auto loop = cast<scf::ParallelOp>(
      linalg::linalgOpToParallelLoops(rewriter, op)->front());
  rewriter.eraseOp(op);
  auto all = llvm::seq(loop.getNumLoops());
  if (loop.getNumLoops() > 1)
    collapseParallelLoops(rewriter, loop, {{all.begin(), all.end()}});
}

namespace {
struct FormParallelLoops
    : autodiff::impl::FormParallelLoopsPassBase<FormParallelLoops> {
  void runOnOperation() override {
    SmallVector<Operation *> kernels;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto loop = dyn_cast<scf::ForOp>(op);
      if (!isa<linalg::LinalgOp>(op) && !(loop && isSequentialKernel(loop)))
        return WalkResult::advance();
      kernels.push_back(op);
      return WalkResult::skip();
    });
    IRRewriter rewriter(&getContext());
    for (Operation *op : kernels) {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op))
        parallelize(rewriter, structured);
      else
        runOnOneThread(rewriter, op);
    }
  }
};
} // namespace
