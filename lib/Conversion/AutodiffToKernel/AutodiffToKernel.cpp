//===- AutodiffToKernel.cpp - The pass that lowers the dialect ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Conversion/Passes.h"

#include "Lowering.h"
#include "Sparse.h"
#include "SplitAggregates.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/Transforms/Calls.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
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
  if (!type || isSparse(type) || !axis || *axis < 0 || *axis >= type.getRank())
    return;
  NestBuilder b(op, state);
  if (kernel::getExtent(b, op.getSource(), *axis) !=
      OpFoldResult(op.getResult()))
    b.replaceOp(b.index(b.getExtent(op.getSource(), *axis)).getValue());
}

/// Makes the users of each sparse tensor in `values` use its arrays, which are
/// taken from it before `next`.
static void decodeAll(Operation *next, ValueRange values,
                      ConversionState &state, Shared &shared) {
  for (Value value : values) {
    if (!SparseFormat::get(value.getType()))
      continue;
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
    Lowering b(next, state, shared);
    Value packed = decode(b, value).pack(value.getType());
    for (OpOperand *use : uses)
      use->set(packed);
  }
}

/// Lowers ops in program order, so that the extents of every operand are
/// already known.
static void lowerRegions(Operation *parent, const LoweringTable &table,
                         ConversionState &state, Shared &shared) {
  bool keepsSparse = shared.sparseProducts == SparseProducts::Upstream;
  for (Region &region : parent->getRegions()) {
    for (Block &block : region) {
      KnownExtents::Scope scope(state.known);
      if (keepsSparse && isa<func::FuncOp>(parent) && block.isEntryBlock())
        decodeAll(&block.front(), block.getArguments(), state, shared);
      for (Operation &op : llvm::make_early_inc_range(block)) {
        if (const LoweringTable::Function *lower = table.lookup(&op)) {
          Lowering b(&op, state, shared);
          b.applyShapeFunction();
          b.replaceOp((*lower)(b));
        } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
          resolveDim(dim, state);
        } else if (keepsSparse && isa<func::CallOp, func::ReturnOp>(op)) {
          Lowering b(&op, state, shared);
          for (OpOperand &operand : op.getOpOperands())
            if (SparseFormat::get(operand.get().getType()))
              operand.set(b.createOrFold<tensor::CastOp>(
                  operand.get().getType(), encode(b, operand.get())));
          decodeAll(op.getNextNode(), op.getResults(), state, shared);
        } else {
          lowerRegions(&op, table, state, shared);
        }
      }
    }
  }
}

bool autodiff::hasSparseTensors(Operation *root) {
  auto findSparse = [](Operation *op) {
    auto isEncoded = [](Type type) { return isSparse(type); };
    return llvm::any_of(op->getOperandTypes(), isEncoded)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return root->walk(findSparse).wasInterrupted();
}

static LogicalResult checkLowerable(Operation *op, const LoweringTable &table) {
  if (isa<RequestOpInterface>(op))
    return op->emitOpError("must be expanded first, by --autodiff-reverse");
  if (isa<SpectralMapOp>(op))
    return op->emitOpError(
        "must be expanded first, by --autodiff-reverse=expand-spectral-maps");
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
    eraseRuleMarkers(getOperation());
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
    addSortingOps(table);
    addSparseAlgebraOps(table);
    addSparseOps(table);
    addSparsePatternOps(table);
    addSparsityOps(table);
    addSpecialOps(table);
    addSpectralOps(table);
    addStatisticsOps(table);

    bool keepsSparse = sparseProducts == SparseProducts::Upstream;
    if (keepsSparse && hasSparseTensors(getOperation()))
      getOperation()->setAttr(kHadSparseAttrName, UnitAttr::get(&getContext()));
    WalkResult result = getOperation()->walk(
        [&](Operation *op) -> WalkResult { return checkLowerable(op, table); });
    if (result.wasInterrupted() ||
        failed(splitAggregates(getOperation(), keepsSparse)))
      return signalPassFailure();
    Shared shared;
    shared.sparseProducts = sparseProducts;
    shared.parallelScans = parallelScans;
    shared.sortsScatters = sortScatters;
    ConversionState state(getOperation(), keptContractions);
    lowerRegions(getOperation(), table, state, shared);
    eraseAggregateCasts(getOperation());
  }
};
} // namespace
