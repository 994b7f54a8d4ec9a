//===- BaseCases.cpp - Recursion that ends without a call -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_INLINEBASECASESPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;

/// Beside more ops than this, a call costs little.
static constexpr int64_t kMostOps = 100;

/// The arm that ends the recursion, if the other arm of its branch has all the
/// `calls`, and the code before that branch is cheap to run twice.
static Block *findBaseCase(func::FuncOp function, ArrayRef<Operation *> calls) {
  Block &body = function.front();
  auto branch = dyn_cast<scf::IfOp>(body.findAncestorOpInBlock(*calls.front()));
  if (!branch || !branch.elseBlock())
    return nullptr;
  Region *deeper = &branch.getThenRegion(), *base = &branch.getElseRegion();
  if (base->findAncestorOpInRegion(*calls.front()))
    std::swap(deeper, base);

  auto isDeeper = [&](Operation *op) {
    return deeper->isAncestor(op->getParentRegion());
  };
  auto isCheap = [](Operation &op) {
    return op.hasTrait<OpTrait::ConstantLike>() ||
           (isMemoryEffectFree(&op) && op.getNumRegions() == 0 &&
            llvm::all_of(op.getResultTypes(),
                         std::mem_fn(&Type::isIntOrIndexOrFloat)));
  };
  int64_t size = 0;
  bool allocates = false;
  body.walk([&](Operation *op) {
    size += !isDeeper(op);
    // Memory on the stack would last until the caller returns.
    allocates |= !isDeeper(op) && hasEffect<MemoryEffects::Allocate>(op);
  });
  return size <= kMostOps && !allocates && llvm::all_of(calls, isDeeper) &&
                 std::all_of(body.begin(), branch->getIterator(), isCheap)
             ? &base->front()
             : nullptr;
}

/// Puts `call` in one arm of a copy of its callee's branch. The other arm runs
/// `base` and the rest of the callee.
static void inlineBaseCase(func::CallOp call, Block &base) {
  Operation *original = base.getParentOp();
  Block &body = *original->getBlock();
  OpBuilder builder(call);
  IRMapping mapping;
  auto copy = [&](Block::iterator begin, Block::iterator end) {
    for (Operation &op : llvm::make_range(begin, end))
      builder.clone(op, mapping);
  };
  auto lookUpYielded = [&](Block &block) {
    return llvm::map_to_vector(block.getTerminator()->getOperands(),
                               [&](Value x) { return mapping.lookup(x); });
  };
  mapping.map(body.getArguments(), call.getOperands());
  copy(body.begin(), original->getIterator());
  auto branch = scf::IfOp::create(builder, call.getLoc(), call.getResultTypes(),
                                  mapping.lookup(original->getOperand(0)),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  call.replaceAllUsesWith(branch);

  unsigned arm = base.getParent()->getRegionNumber();
  builder.setInsertionPointToEnd(branch.getBody(arm));
  copy(base.begin(), std::prev(base.end()));
  mapping.map(original->getResults(), lookUpYielded(base));
  copy(std::next(original->getIterator()), std::prev(body.end()));
  scf::YieldOp::create(builder, call.getLoc(), lookUpYielded(body));

  builder.setInsertionPointToEnd(branch.getBody(1 - arm));
  call->moveBefore(
      scf::YieldOp::create(builder, call.getLoc(), call.getResults()));
}

namespace {
struct InlineBaseCasesPass
    : autodiff::impl::InlineBaseCasesPassBase<InlineBaseCasesPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      SmallVector<Operation *> calls;
      function.walk([&](func::CallOp call) {
        if (call.getCallee() == function.getName())
          calls.push_back(call);
      });
      if (calls.empty() || !function.getBody().hasOneBlock())
        continue;
      if (Block *base = findBaseCase(function, calls))
        for (Operation *call : calls)
          inlineBaseCase(cast<func::CallOp>(call), *base);
    }
  }
};
} // namespace
