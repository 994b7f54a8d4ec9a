//===- HoistInvariants.cpp - Kernels that loops repeat --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Invariants.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_HOISTINVARIANTSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static double estimateElements(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? estimateVolume(type.getShape()) : 1;
}

/// A result that is larger than all inputs is cheaper to compute than to keep,
/// and one that the loop updates would have to be copied in each iteration.
static bool isWorthKeeping(Operation *op, ArrayRef<Value> inputs) {
  if (!isa<NestOp, LibraryOp>(op) && !isContraction(op))
    return !op->getNumRegions() && !isa<tensor::InsertOp>(op);
  double largest = 1;
  for (Value input : inputs)
    if (!isFresh(input))
      largest = std::max(largest, estimateElements(input));
  return llvm::all_of(op->getResults(), [&](Value result) {
    return estimateElements(result) <= largest &&
           llvm::none_of(getAliasUses(result),
                         [](OpOperand *use) { return isConsuming(*use); });
  });
}

SetVector<Operation *> kernel::findInvariants(scf::ForOp loop) {
  SetVector<Operation *> invariants;
  std::optional<APInt> trips = loop.getStaticTripCount();
  if (!trips || trips->ule(1) || loop->getParentOfType<NestOp>())
    return invariants;
  for (Operation &op : loop.getBody()->without_terminator()) {
    SetVector<Value> inputs(llvm::from_range, op.getOperands());
    getUsedValuesDefinedAbove(op.getRegions(), inputs);
    bool isInvariant = llvm::all_of(inputs, [&](Value input) {
      return isDefinedOutside(loop, input) ||
             invariants.contains(input.getDefiningOp());
    });
    // A check must not fail before an effect that precedes it.
    if (!isa<CheckOp>(op) && !isMemoryEffectFree(&op))
      break;
    if (isInvariant && isWorthKeeping(&op, inputs.getArrayRef()))
      invariants.insert(&op);
  }
  return invariants;
}

bool kernel::repaysCopy(LoopLikeOpInterface loop) {
  constexpr uint64_t kLeastTrips = 4;
  std::optional<APInt> trips = loop.getStaticTripCount();
  return !trips || trips->uge(kLeastTrips);
}

namespace {
struct HoistInvariantsPass
    : autodiff::impl::HoistInvariantsPassBase<HoistInvariantsPass> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      for (Operation *op : findInvariants(loop))
        op->moveBefore(loop);
    });
  }
};
} // namespace
