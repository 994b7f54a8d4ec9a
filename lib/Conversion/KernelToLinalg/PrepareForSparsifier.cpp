//===- PrepareForSparsifier.cpp - Avoids faults of --sparsifier -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Conversion/Passes.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PREPAREFORSPARSIFIERPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The tensor in whose buffer `tensor` may be computed.
static Value getRoot(Value tensor) {
  while (true) {
    if (Value init = getInit(tensor))
      tensor = init;
    else if (auto view = tensor.getDefiningOp<tensor::CastOp>())
      tensor = view.getSource();
    else if (auto loop = tensor.getDefiningOp<scf::ForOp>())
      tensor = loop.getTiedLoopInit(cast<OpResult>(tensor))->get();
    else
      return tensor;
  }
}

/// Copies the operands of `yield` into the tensors `carried`, where their
/// shapes are known to agree. With `assumesShapes`, a new tensor is asserted to
/// agree.
static void copyYields(Operation *yield, ValueRange carried, ValueRange inits,
                       bool assumesShapes) {
  ImplicitLocOpBuilder b(yield->getLoc(), yield);
  SmallVector<std::pair<OpOperand *, Value>> copies;
  for (auto [use, dest, init] :
       llvm::zip_equal(yield->getOpOperands(), carried, inits)) {
    auto type = dyn_cast<RankedTensorType>(dest.getType());
    if (!type || type != init.getType() || isSparse(type))
      continue;
    Value next = use.get(), root = getRoot(next), own = dest, first = init;
    auto keepsExtent = [&](int64_t axis) {
      OpFoldResult extent = traceExtent(b, next, axis);
      return extent == getExtent(b, own, axis) ||
             extent == traceExtent(b, first, axis);
    };
    bool isNew = isa_and_present<bufferization::AllocTensorOp, tensor::EmptyOp>(
        root.getDefiningOp());
    auto doubtful = llvm::filter_to_vector(llvm::seq(type.getRank()),
                                           std::not_fn(keepsExtent));
    if (root == dest || (!doubtful.empty() && !(assumesShapes && isNew)))
      continue;
    for (int64_t axis : doubtful)
      cf::AssertOp::create(
          b, Index(b, getExtent(b, next, axis)).eq(getExtent(b, dest, axis)),
          "the sparsifier needs each tensor that a loop carries to keep its "
          "shape");
    // The value may be in the buffer of another, which is about to change.
    if (!isNew)
      use.set(
          bufferization::AllocTensorOp::create(b, type, ValueRange(), next));
    copies.emplace_back(&use, dest);
  }
  for (auto [use, dest] : copies)
    use->set(
        bufferization::MaterializeInDestinationOp::create(b, use->get(), dest)
            .getResult());
}

/// Gives each loop that uses `op` a copy of its own.
static void sinkIntoLoops(tensor::EmptyOp op) {
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    auto loop = use.getOwner()->getParentOfType<LoopLikeOpInterface>();
    if (loop && !loop->isAncestor(op) &&
        isa<DestinationStyleOpInterface>(use.getOwner()))
      use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
  }
  if (op->use_empty())
    op.erase();
}

static void hoistAllButLinalg(LoopLikeOpInterface loop) {
  moveLoopInvariantCode(
      loop.getLoopRegions(),
      [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      [](Operation *op, Region *) {
        return isPure(op) && !isa<linalg::LinalgOp, tensor::EmptyOp>(op);
      },
      [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
}

namespace {
struct PrepareForSparsifier
    : autodiff::impl::PrepareForSparsifierPassBase<PrepareForSparsifier> {
  using Base::Base;
  void runOnOperation() override {
    Operation *root = getOperation();
    SmallVector<tensor::EmptyOp> empties;
    root->walk([&](tensor::EmptyOp op) { empties.push_back(op); });
    llvm::for_each(empties, sinkIntoLoops);
    if (!root->removeAttr(kHadSparseAttrName) && !hasSparseTensors(root))
      return;
    root->walk(hoistAllButLinalg);
    root->walk([&](scf::ForOp loop) {
      copyYields(loop.getBody()->getTerminator(), loop.getRegionIterArgs(),
                 loop.getInits(), assumeShapes);
    });
    root->walk([&](scf::WhileOp loop) {
      if (llvm::equal(loop.getConditionOp().getArgs(),
                      loop.getBeforeArguments()))
        copyYields(loop.getYieldOp(), loop.getAfterArguments(), loop.getInits(),
                   assumeShapes);
    });
  }
};
} // namespace
