//===- NarrowIndices.cpp - Indices of 32 bits where they fit --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "IndexBounds.h"
#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Target/GPU/Passes.h"
#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_NARROWINDICESPASS
#include "autodiff/Target/GPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff::kernel;

/// A kernel gets a second version only if that has this many more narrow ops.
static constexpr size_t minGainOfVersion = 12;

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

static bool isSumOrProduct(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op);
}

/// The ops of `kernel` that are faster in 32 bits, in order.
///
/// LLVM sees that accesses are adjacent, and makes a vector of them, only if
/// they differ by constants that are added in 64 bits. So a sum stays wide from
/// its first constant term on. The counter of a loop that LLVM may unroll is a
/// constant too.
static SmallVector<Operation *> findCandidates(gpu::GPUFuncOp kernel) {
  SmallVector<Operation *> candidates;
  DenseSet<Value> offsets;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      if (loop.getStaticTripCount())
        offsets.insert(loop.getInductionVar());
      else if (loop.getStep().getType().isIndex() && !loop.getUnsignedCmp())
        candidates.push_back(op);
      return;
    }
    if (!isSumOrProduct(op) &&
        !isa<arith::DivSIOp, arith::RemSIOp, arith::MinSIOp, arith::MaxSIOp,
             arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::CmpIOp,
             arith::SelectOp>(op))
      return;
    auto isOffset = [&](Value operand) {
      return offsets.contains(operand) ||
             (!isa<arith::MulIOp>(op) && matchPattern(operand, m_Constant()));
    };
    if (isSumOrProduct(op) && llvm::any_of(op->getOperands(), isOffset))
      offsets.insert(op->getResult(0));
    else if (op->getOperand(1).getType().isIndex())
      candidates.push_back(op);
  });
  return candidates;
}

/// Whether `fits` holds for the loop `op`, or else for each of its indices.
static bool allFit(Operation *op, auto fits) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return fits(loop);
  return llvm::all_of(
      llvm::concat<Value>(op->getResults(), op->getOperands()),
      [&](Value value) { return !value.getType().isIndex() || fits(value); });
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// Launches `kernel` only if `condition` holds, and otherwise a copy of it.
static void keepWideCopy(gpu::LaunchFuncOp launch, gpu::GPUFuncOp kernel,
                         Value condition, SymbolTable &module) {
  auto wide = cast<gpu::GPUFuncOp>(kernel->clone());
  wide.setName((kernel.getName() + "_wide").str());
  StringAttr name = module.insert(wide, kernel->getIterator());
  OpBuilder builder(launch);
  auto branch = scf::IfOp::create(builder, launch.getLoc(), condition,
                                  /*withElseRegion=*/true);
  launch->moveBefore(branch.thenYield());
  builder.setInsertionPoint(branch.elseYield());
  cast<gpu::LaunchFuncOp>(builder.clone(*launch))
      .setKernelAttr(SymbolRefAttr::get(launch.getKernelModuleName(),
                                        FlatSymbolRefAttr::get(name)));
}

/// The `i32` that `index` was cast from, or else a cast to that type.
static Value getNarrow(OpBuilder &builder, Value index) {
  auto cast = index.getDefiningOp<arith::IndexCastOp>();
  if (cast && cast.getIn().getType().isInteger(32))
    return cast.getIn();
  return builder.createOrFold<arith::IndexCastOp>(index.getLoc(),
                                                  builder.getI32Type(), index);
}

static void narrow(Operation *op) {
  OpBuilder builder(op);
  auto loop = dyn_cast<scf::ForOp>(op);
  for (OpOperand &operand : op->getOpOperands().take_front(
           loop ? loop.getNumControlOperands() : op->getNumOperands()))
    if (operand.get().getType().isIndex())
      operand.set(getNarrow(builder, operand.get()));
  if (auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
    op->setAttr(flags.getIntegerOverflowAttrName(),
                builder.getAttr<arith::IntegerOverflowFlagsAttr>(
                    arith::IntegerOverflowFlags::nsw));

  Value index = loop ? loop.getInductionVar() : op->getResult(0);
  if (!index.getType().isIndex())
    return;
  index.setType(builder.getI32Type());
  builder.setInsertionPointAfterValue(index);
  auto cast = arith::IndexCastOp::create(builder, index.getLoc(),
                                         builder.getIndexType(), index);
  index.replaceAllUsesExcept(cast, cast);
}

static LogicalResult narrowKernel(gpu::LaunchFuncOp launch,
                                  gpu::GPUFuncOp kernel, SymbolTable &module) {
  DataFlowSolver ranges;
  dataflow::loadBaselineAnalyses(ranges);
  ranges.load<dataflow::IntegerRangeAnalysis>();
  if (failed(ranges.initializeAndRun(kernel)))
    return failure();
  IndexBounds bounds(launch, kernel, ranges);
  SmallVector<Operation *> certain, likely;
  for (Operation *op : findCandidates(kernel)) {
    if (allFit(op, [&](auto index) { return bounds.alwaysFits(index); }))
      certain.push_back(op);
    if (allFit(op, [&](auto index) { return bounds.mayFit(index); }))
      likely.push_back(op);
  }
  bool versions = likely.size() >= certain.size() + minGainOfVersion;
  if (versions)
    keepWideCopy(launch, kernel, bounds.buildCondition(), module);
  llvm::for_each(versions ? likely : certain, narrow);
  return success();
}

namespace {
struct NarrowIndicesPass
    : autodiff::impl::NarrowIndicesPassBase<NarrowIndicesPass> {
  void runOnOperation() override {
    SymbolTableCollection symbols;
    llvm::MapVector<gpu::GPUFuncOp, SmallVector<gpu::LaunchFuncOp, 1>> launches;
    getOperation().walk([&](gpu::LaunchFuncOp launch) {
      if (auto kernel = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
              launch, launch.getKernel()))
        launches[kernel].push_back(launch);
    });
    for (auto &[kernel, own] : launches)
      if (own.size() == 1 &&
          failed(narrowKernel(own.front(), kernel,
                              symbols.getSymbolTable(kernel->getParentOp()))))
        return signalPassFailure();
  }
};
} // namespace
