//===- Profile.cpp - Reporting the end of each kernel ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PROFILEPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff::kernel;

static Index buildBytes(ImplicitLocOpBuilder &builder, Value buffer,
                        Index count) {
  return count * getElementBytes(getElementTypeOrSelf(buffer));
}

static Index buildCount(ImplicitLocOpBuilder &builder, Value buffer) {
  return product(builder, getExtents(builder, buffer));
}

/// An upper bound on how often the access `op` executes in one run of `kernel`.
/// Returns nothing for another op, or if the enclosing extents are not known
/// before the kernel runs.
static std::optional<Index> countRuns(ImplicitLocOpBuilder &builder,
                                      Operation *op, Operation *kernel) {
  if (!Access::get(op))
    return std::nullopt;
  Index runs(builder, 1);
  while (op != kernel) {
    op = op->getParentOp();
    if (isa<scf::IfOp>(op))
      continue;
    auto nest = dyn_cast<NestOp>(op);
    auto isKnown = [&](Value size) { return isDefinedOutside(kernel, size); };
    if (!nest || !llvm::all_of(nest.getDynamicExtents(), isKnown))
      return std::nullopt;
    runs = runs * product(builder, nest.getExtents());
  }
  return runs;
}

/// Builds the total size of the buffers that `kernel` uses. Each buffer counts
/// for no more elements than the kernel's accesses can touch.
static Index buildUsedBytes(ImplicitLocOpBuilder &builder, Operation *kernel) {
  llvm::MapVector<Value, SmallVector<Operation *>> users;
  kernel->walk([&](Operation *op) {
    for (Value value : op->getOperands())
      if (isa<MemRefType>(value.getType()) && isDefinedOutside(kernel, value) &&
          !isa<memref::DimOp>(op))
        users[value].push_back(op);
  });
  Index bytes(builder, 0);
  for (auto &[buffer, ops] : users) {
    Index whole = buildCount(builder, buffer), reached(builder, 0);
    for (Operation *op : ops)
      reached = reached + countRuns(builder, op, kernel).value_or(whole);
    bytes = bytes + buildBytes(builder, buffer, reached.min(whole));
  }
  return bytes;
}

static void report(ImplicitLocOpBuilder &builder, size_t number, Index bytes) {
  LibraryOp::create(
      builder, TypeRange(), "autodiffRtEndKernel",
      {Index(builder, int64_t(number)).getValue(), bytes.getValue()},
      /*sizes=*/ValueRange(), /*outputs=*/ValueRange(),
      /*communicates=*/true);
}

/// An update that cannot run in place makes a copy, which counts as a kernel.
static void reportCopy(ImplicitLocOpBuilder &builder, size_t number,
                       MakeUniqueOp op) {
  auto getAddress = [&](Value buffer) {
    return memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer)
        .getResult();
  };
  Value hasMoved =
      Index(builder, getAddress(op.getSource())).ne(getAddress(op));
  auto branch = scf::IfOp::create(builder, hasMoved, /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  report(builder, number, buildBytes(builder, op, buildCount(builder, op)) * 2);
}

namespace {
struct ProfilePass : autodiff::impl::ProfilePassBase<ProfilePass> {
  void runOnOperation() override {
    SmallVector<Operation *> kernels;
    getOperation().walk([&](Operation *op) {
      if ((isa<NestOp, LibraryOp, MakeUniqueOp>(op) || isContraction(op)) &&
          !op->getParentOfType<NestOp>())
        kernels.push_back(op);
    });
    for (auto [number, kernel] : llvm::enumerate(kernels)) {
      ImplicitLocOpBuilder builder(kernel->getLoc(), kernel->getNextNode());
      if (auto copy = dyn_cast<MakeUniqueOp>(kernel))
        reportCopy(builder, number, copy);
      else
        report(builder, number, buildUsedBytes(builder, kernel));
    }
  }
};
} // namespace
