//===- ReadFromTapes.cpp - Residuals that are stored only once ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_READFROMTAPESPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// The only store to `tape`, a result of `nest`, if it assigns to one slice and
/// the loop around then only passes the tape on.
static StoreOp matchSaving(NestOp nest, OpResult tape) {
  Value dest = nest.getDestinations()[tape.getResultNumber()];
  if (!dest.hasOneUse() || !tape.hasOneUse() ||
      *tape.user_begin() != &nest->getBlock()->back())
    return nullptr;
  auto store = dyn_cast<StoreOp>(*dest.user_begin());
  return store && store->getParentOp() == nest &&
                 store.getKind() == AtomicRMWKind::assign &&
                 !store.getIndices().empty() &&
                 isDefinedOutside(nest, store.getIndices().front())
             ? store
             : nullptr;
}

/// Whether `saving` copies all of `result`, which is only read.
static bool isSaved(NestOp nest, OpResult result, StoreOp saving) {
  StoreOp store = getCoveringStore(nest, result.getResultNumber());
  return store && store.getKind() == AtomicRMWKind::assign &&
         store.getValue() == saving.getValue() &&
         llvm::equal(store.getIndices(), saving.getIndices().drop_front()) &&
         !isSmallBuffer(cast<ShapedType>(result.getType())) &&
         llvm::all_of(result.getUsers(), llvm::IsaPred<tensor::ExtractOp>);
}

static void readFromTape(NestOp nest, OpResult tape) {
  StoreOp saving = matchSaving(nest, tape);
  for (OpResult result : nest->getResults()) {
    if (!saving || !isSaved(nest, result, saving))
      continue;
    for (Operation *user : llvm::to_vector(result.getUsers())) {
      Access read = *Access::get(user);
      SmallVector<Value> indices = {saving.getIndices().front()};
      llvm::append_range(indices, read.getIndices());
      read.redirect(tape, indices);
    }
  }
}

namespace {
struct ReadFromTapesPass
    : autodiff::impl::ReadFromTapesPassBase<ReadFromTapesPass> {
  void runOnOperation() override {
    getOperation().walk([](NestOp nest) {
      if (isa<scf::ForOp, scf::WhileOp>(nest->getParentOp()))
        for (OpResult tape : nest->getResults())
          readFromTape(nest, tape);
    });
  }
};
} // namespace
