//===- AutodiffToKernel.cpp - The pass that lowers the dialect ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Conversion/Passes.h"

#include "Lowering.h"
#include "SplitAggregates.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_CONVERTAUTODIFFTOKERNELPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;

/// Replaces `op` by the extent that the nests use, which is available now that
/// its source has been lowered.
static void resolveDim(tensor::DimOp op, ConversionState &state) {
  auto type = dyn_cast<RankedTensorType>(op.getSource().getType());
  std::optional<int64_t> axis = op.getConstantIndex();
  if (!type || !axis || *axis < 0 || *axis >= type.getRank())
    return;
  NestBuilder b(op, state);
  if (kernel::getExtent(b, op.getSource(), *axis) !=
      OpFoldResult(op.getResult()))
    b.replaceOp(b.index(b.getExtent(op.getSource(), *axis)).getValue());
}

/// Lowers ops in program order, so that the extents of every operand are
/// already known.
static void lowerRegions(Operation *parent, const LoweringTable &table,
                         ConversionState &state, Shared &shared) {
  for (Region &region : parent->getRegions()) {
    for (Block &block : region) {
      KnownExtents::Scope scope(state.known);
      for (Operation &op : llvm::make_early_inc_range(block)) {
        if (const LoweringTable::Function *lower = table.lookup(&op)) {
          Lowering b(&op, state, shared);
          b.applyShapeFunction();
          b.replaceOp((*lower)(b));
        } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
          resolveDim(dim, state);
        } else {
          lowerRegions(&op, table, state, shared);
        }
      }
    }
  }
}

static LogicalResult checkLowerable(Operation *op, const LoweringTable &table) {
  if (isa<RequestOpInterface>(op))
    return op->emitOpError("must be expanded first, by --autodiff-reverse");
  if (op->hasTrait<Composite>())
    return op->emitOpError("must be expanded first, by --autodiff-decompose");
  if (isa_and_present<AutodiffDialect>(op->getDialect()) && !table.lookup(op))
    return op->emitOpError("has no lowering");
  return success();
}

namespace {
struct ConvertAutodiffToKernel
    : autodiff::impl::ConvertAutodiffToKernelPassBase<ConvertAutodiffToKernel> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyRanks(getOperation())))
      return signalPassFailure();
    LoweringTable table;
    addComplexOps(table);
    addElementwiseOps(table);
    addFactorizationOps(table);
    addFourierOps(table);
    addGradientOps(table);
    addIndexingOps(table);
    addLinearAlgebraOps(table);
    addNetworkOps(table);
    addRandomOps(table);
    addReductionOps(table);
    addSequenceOps(table);
    addShapeOps(table);
    addSparseOps(table);
    addSparsePatternOps(table);
    addSpecialOps(table);
    addStatisticsOps(table);

    WalkResult result = getOperation()->walk(
        [&](Operation *op) -> WalkResult { return checkLowerable(op, table); });
    if (result.wasInterrupted() || failed(splitAggregates(getOperation())))
      return signalPassFailure();
    Shared shared;
    shared.sparseProducts = sparseProducts;
    shared.parallelScans = parallelScans;
    ConversionState state(getOperation(), keptContractions);
    lowerRegions(getOperation(), table, state, shared);
    eraseAggregateCasts(getOperation());
  }
};
} // namespace
