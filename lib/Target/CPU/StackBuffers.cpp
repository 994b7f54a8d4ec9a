//===- StackBuffers.cpp - Small buffers on the stack ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StackBuffers.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Fills.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Target/CPU/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_USESTACKPASS
#include "autodiff/Target/CPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

bool kernel::staysLocal(Value buffer, SmallVectorImpl<Operation *> &counts) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    if (isa<RetainOp, ReleaseOp>(user)) {
      counts.push_back(user);
      return true;
    }
    if (isa<ViewOp>(user))
      return staysLocal(user->getResult(0), counts);
    if (auto store = dyn_cast<memref::StoreOp>(user))
      return store.getValue() != buffer;
    return isa<ContractOp, LaunchOp, LibraryOp, StoreOp, func::CallOp,
               memref::DimOp, memref::LoadOp, memref::PrefetchOp>(user);
  });
}

static bool fitsStack(AllocOp alloc, SmallVectorImpl<Operation *> &counts) {
  return !alloc.getDevice() && isSmallBuffer(alloc.getType()) &&
         staysLocal(alloc, counts);
}

bool kernel::fitsStack(AllocOp alloc) {
  SmallVector<Operation *> counts;
  return ::fitsStack(alloc, counts);
}

static void moveToStack(AllocOp alloc, Block &entry) {
  SmallVector<Operation *> counts;
  if (!fitsStack(alloc, counts))
    return;
  lowerFill(alloc);
  auto builder = ImplicitLocOpBuilder::atBlockBegin(alloc.getLoc(), &entry);
  Value memory = memref::AllocaOp::create(
      builder, alloc.getType(),
      builder.getI64IntegerAttr(Target::get(alloc).vectorBits / CHAR_BIT));
  builder.setInsertionPoint(alloc);
  alloc.replaceAllUsesWith(
      Value(ViewOp::create(builder, alloc.getType(), memory, /*offset=*/Value(),
                           /*sizes=*/ValueRange(), /*borrowed=*/true)));
  alloc.erase();
  for (Operation *count : counts)
    count->erase();
}

namespace {
struct UseStackPass : autodiff::impl::UseStackPassBase<UseStackPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    // A function that calls one of the user's may be recursive, and so needs a
    // small frame. Its callee may also keep an argument.
    auto callsUser = [&](func::CallOp call) {
      return WalkResult(
          success(symbols.lookup(call.getCallee())->hasAttr(outlinedAttrName)));
    };
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.walk(callsUser).wasInterrupted())
        continue;
      SmallVector<AllocOp> allocs;
      function.walk([&](AllocOp alloc) { allocs.push_back(alloc); });
      for (AllocOp alloc : allocs)
        moveToStack(alloc, function.front());
    }
  }
};
} // namespace
