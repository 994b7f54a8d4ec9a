//===- FuseElementwise.cpp - Upstream's fusion, with a cost model ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "autodiff/Target/Upstream/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

static bool shouldFuse(OpOperand *use) {
  Operation *producer = use->get().getDefiningOp();
  auto consumer = cast<linalg::LinalgOp>(use->getOwner());
  return producer && producer->hasOneUse() &&
         producer->getBlock() == consumer->getBlock() &&
         consumer.getMatchingIndexingMap(use).isPermutation() &&
         !sparse_tensor::hasAnySparseOperandOrResult(producer) &&
         !sparse_tensor::hasAnySparseOperandOrResult(consumer) &&
         kernel::countOps(producer) + kernel::countOps(consumer) <=
             kernel::CostModel::maxBodySize;
}

namespace {
struct FuseElementwise
    : autodiff::impl::FuseElementwisePassBase<FuseElementwise> {
  void runOnOperation() override {
    SmallVector<Operation *> dense;
    getOperation()->walk([&](linalg::GenericOp op) {
      if (!sparse_tensor::hasAnySparseOperandOrResult(op))
        dense.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    linalg::populateElementwiseOpsFusionPatterns(patterns, shouldFuse);
    (void)applyOpPatternsGreedily(
        dense, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
  }
};
} // namespace
