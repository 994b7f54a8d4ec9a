//===- PlaceResults.cpp - Results in the caller's arrays ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Origins.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Target/Host/Entries.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PLACERESULTSPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Copying fewer bytes takes about as long as asking for the caller's array.
static constexpr int64_t kMinBytes = 1024;

static Value getViewed(OpResult result) {
  auto view = dyn_cast<ViewOp>(result.getOwner());
  return view && !view.getOffset() ? view.getSource() : Value();
}

static bool isWorthPlacing(AllocOp alloc) {
  MemRefType type = alloc.getType();
  return !alloc.getDevice() && !alloc->getParentOfType<LoopLikeOpInterface>() &&
         getStaticVolume(type.getShape()).value_or(0) >=
             kMinBytes / getElementBytes(type.getElementType());
}

namespace {
struct PlaceResultsPass
    : autodiff::impl::PlaceResultsPassBase<PlaceResultsPass> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    if (!entry->hasAttr(exportAttrName) || !entry.getBody().hasOneBlock())
      return;
    Builder builder(entry);
    Operation *exit = entry.front().getTerminator();
    for (auto [position, result] : llvm::enumerate(exit->getOperands())) {
      // A loop that passes on other buffers may swap them, and would copy one
      // that it does not own.
      SmallVector<Value> origins = findOrigins(result, getViewed);
      auto alloc =
          origins.size() == 1 ? origins[0].getDefiningOp<AllocOp>() : nullptr;
      if (alloc && isWorthPlacing(alloc))
        alloc->setAttr(kResultAttrName,
                       builder.getI64IntegerAttr(int64_t(position)));
    }
  }
};
} // namespace
