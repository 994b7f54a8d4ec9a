//===- Profile.cpp - Reporting the end of each kernel ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Nests.h"
#include "autodiff/Codegen/Passes.h"
#include "autodiff/Kernel/Builders.h"
#include "autodiff/Kernel/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PROFILEPASS
#include "autodiff/Codegen/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff::kernel;

static void report(Operation *kernel, int64_t number) {
  ImplicitLocOpBuilder builder(kernel->getLoc(), kernel->getNextNode());
  SetVector<Value> used(llvm::from_range, kernel->getOperands());
  getUsedValuesDefinedAbove(kernel->getRegions(), used);
  Index bytes(builder, 0);
  for (Value value : used)
    if (auto type = dyn_cast<MemRefType>(value.getType()))
      bytes = bytes + product(builder, getExtents(builder, value)) *
                          getElementBytes(type.getElementType());
  LibraryOp::create(builder, TypeRange(), "autodiffRtEndKernel",
                    {Index(builder, number).getValue(), bytes.getValue()},
                    /*sizes=*/ValueRange(), /*outputs=*/ValueRange(),
                    /*communicates=*/true);
}

namespace {
struct ProfilePass : autodiff::impl::ProfilePassBase<ProfilePass> {
  void runOnOperation() override {
    SmallVector<Operation *> kernels;
    getOperation().walk([&](Operation *op) {
      if (isa<NestOp, LibraryOp>(op) && !op->getParentOfType<NestOp>())
        kernels.push_back(op);
    });
    for (auto [number, kernel] : llvm::enumerate(kernels))
      report(kernel, static_cast<int64_t>(number));
  }
};
} // namespace
