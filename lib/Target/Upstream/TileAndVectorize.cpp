//===- TileAndVectorize.cpp - Upstream's transforms for a CPU -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Hoisting.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_TILEANDVECTORIZEPASS
#include "autodiff/Target/Upstream/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// On a tile, until it is vectorized: its extents if it is whole.
static constexpr StringLiteral kTileAttrName = "ad_kernel.tile";

/// Whether vectors would do what the scalar code of `op` does. Integer ops are
/// left to LLVM, so that a division keeps its check.
static bool mayVectorize(linalg::LinalgOp op) {
  auto isFloat = [](Type type) {
    return isa<Float32Type, Float64Type>(getElementTypeOrSelf(type));
  };
  return op.hasOnlyProjectedPermutations() && !op.hasIndexSemantics() &&
         op.getNumDpsInits() == 1 && op.getRank(op.getDpsInitOperand(0)) > 0 &&
         llvm::all_of(op->getOperandTypes(), isFloat) &&
         llvm::all_of(
             op.getBlock()->without_terminator(), [](Operation &inner) {
               return OpTrait::hasElementwiseMappableTraits(&inner) &&
                      !isa<arith::FPToSIOp, arith::FPToUIOp, arith::BitcastOp>(
                          inner);
             });
}

static void tile(IRRewriter &rewriter, linalg::LinalgOp op, int64_t lanes) {
  constexpr int64_t kRows = 4;
  AffineMap output = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  SmallVector<int64_t> sizes(op.getNumLoops(), 1), order;
  for (unsigned axis : llvm::seq(output.getNumResults()))
    order.push_back(output.getDimPosition(axis));
  unsigned numKept = order.size();
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (!output.isFunctionOfDim(loop))
      order.push_back(loop);
  // A vector must be contiguous in each operand that it runs along.
  auto isContiguous = [&](unsigned loop) {
    return llvm::all_of(op.getIndexingMapsArray(), [&](AffineMap map) {
      return !map.isFunctionOfDim(loop) ||
             map.getDimPosition(map.getNumResults() - 1) == loop;
    });
  };
  unsigned inner = order[numKept - 1];
  if (!isContiguous(inner))
    inner = order.back();
  if (!isContiguous(inner))
    return;
  if (numKept > 1 && op.getNumReductionLoops())
    sizes[order[numKept - 2]] = kRows;
  sizes[inner] = (output.isFunctionOfDim(inner) ? 2 : 8) * lanes;
  for (auto [size, extent] : llvm::zip_equal(sizes, op.getStaticLoopRanges()))
    if (ShapedType::isStatic(extent) && extent < size)
      size = llvm::bit_floor<uint64_t>(extent);
  if (sizes[inner] < lanes / 2 || llvm::is_contained(sizes, 0))
    return;

  scf::SCFTilingOptions options;
  options.setTileSizes(getAsIndexOpFoldResult(op.getContext(), sizes));
  options.setInterchange(order);
  rewriter.setInsertionPoint(op);
  FailureOr<scf::SCFTilingResult> tiled =
      scf::tileUsingSCF(rewriter, cast<TilingInterface>(*op), options);
  if (failed(tiled))
    return;
  rewriter.eraseOp(op);
  // The loops of the tile are the axes of its vectors, so the longest goes
  // last.
  auto axes = llvm::to_vector(llvm::seq(unsigned(sizes.size())));
  llvm::sort(axes, [&](unsigned a, unsigned b) {
    return std::tuple(a == inner, sizes[a], a) <
           std::tuple(b == inner, sizes[b], b);
  });
  applyPermutationToVector(sizes,
                           SmallVector<int64_t>(axes.begin(), axes.end()));
  auto part = cast<linalg::GenericOp>(tiled->tiledOps.front());
  (void)linalg::interchangeGenericOp(rewriter, part, axes);
  part->setAttr(kTileAttrName, rewriter.getDenseI64ArrayAttr(sizes));
  for (LoopLikeOpInterface loop : llvm::reverse(tiled->loops))
    linalg::peelLoops(rewriter, cast<scf::ForOp>(*loop));
}

namespace {
struct TileAndVectorize
    : autodiff::impl::TileAndVectorizePassBase<TileAndVectorize> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    MLIRContext *context = &getContext();
    IRRewriter rewriter(context);
    int64_t lanes = kernel::CostModel(function).getLanes();
    function.walk([&](linalg::GenericOp op) {
      if (op.hasPureBufferSemantics() && mayVectorize(op))
        tile(rewriter, op, lanes);
    });
    // This makes the shapes of the whole tiles static.
    (void)applyPatternsGreedily(
        function, linalg::getLinalgTilingCanonicalizationPatterns(context));
    function.walk([&](linalg::LinalgOp op) {
      auto sizes =
          cast_or_null<DenseI64ArrayAttr>(op->removeAttr(kTileAttrName));
      rewriter.setInsertionPoint(op);
      if (sizes && llvm::equal(sizes.asArrayRef(), op.getStaticLoopRanges()) &&
          succeeded(linalg::vectorize(rewriter, op)))
        rewriter.eraseOp(op);
    });

    RewritePatternSet folds(context), patterns(context);
    memref::populateFoldMemRefAliasOpPatterns(folds);
    vector::MultiDimReductionOp::getCanonicalizationPatterns(folds, context);
    (void)applyPatternsGreedily(function, std::move(folds));
    // A tile's sums then stay in registers.
    linalg::hoistRedundantVectorTransfers(function);
    vector::populateVectorTransferPermutationMapLoweringPatterns(patterns);
    vector::populateVectorMultiReductionLoweringPatterns(
        patterns, vector::VectorMultiReductionLowering::InnerReduction);
    vector::populateCastAwayVectorLeadingOneDimPatterns(patterns);
    vector::populateVectorTransposeLoweringPatterns(
        patterns, vector::VectorTransposeLowering::Shuffle1D);
    (void)applyPatternsGreedily(function, std::move(patterns));
  }
};
} // namespace
