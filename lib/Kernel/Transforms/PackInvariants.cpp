//===- PackInvariants.cpp - Matrices packed once for a loop ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Invariants.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Contraction.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PACKINVARIANTSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// With more rows than this, packing is a small part of each product.
static constexpr int64_t kMaxRows = 128;
/// A block of rows packs a smaller matrix quickly enough, from its own cache.
static constexpr int64_t kMinBlockWeights = 32 << 10;

/// The width of the GEMM's tiles, which take an eighth of the registers. If the
/// runtime chooses another, it only packs the matrix again.
static int64_t getPanelBytes(const Target &target) {
  return (target.isX86 && !target.hasAvx512() ? 2 : 4) * target.vectorBits /
         CHAR_BIT;
}

/// A nest around a product runs over blocks of its rows.
static bool isWorthPacking(linalg::LinalgOp op, unsigned position,
                           Operation *loop) {
  auto getShape = [&](unsigned operand) {
    return cast<ShapedType>(op->getOperand(operand).getType()).getShape();
  };
  if (isa<NestOp>(loop))
    return getStaticVolume(getShape(position)).value_or(0) > kMinBlockWeights;
  auto counted = dyn_cast<scf::ForOp>(loop);
  return counted && !op.hasDynamicShape() && !getShape(2).empty() &&
         getShape(2)[0] <= kMaxRows && repaysCopy(counted);
}

static void pack(linalg::LinalgOp op, unsigned position, Operation *loop) {
  Value weights = op->getOperand(position), rows = op->getOperand(!position),
        init = op->getOperand(2);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto isMatrix = [](AffineMap map) {
    return map.getNumResults() == 2 && map.isProjectedPermutation();
  };
  auto type = cast<RankedTensorType>(weights.getType());
  if (op.getNumLoops() != 3 || !isMatrix(maps[position]) ||
      !isMatrix(maps[2]) || !type.hasStaticShape() ||
      !isDefinedOutside(loop, weights) ||
      weights.getDefiningOp<tensor::ExtractSliceOp>())
    return;
  AffineExpr row = maps[2].getResult(0), column = maps[2].getResult(1);
  std::optional<unsigned> axis = maps[position].getResultPosition(column);
  int64_t width =
      getPanelBytes(Target::get(op)) / getElementBytes(type.getElementType());
  ArrayRef<int64_t> shape = cast<ShapedType>(init.getType()).getShape();
  if (!axis || maps[position].getResultPosition(row) ||
      maps[!position].isFunctionOfDim(
          cast<AffineDimExpr>(column).getPosition()))
    return;
  // Columns that make no whole panels only need to be contiguous.
  if (shape[1] % width || shape[1] <= width) {
    if (*axis == 1 || shape[1] <= 1)
      return;
    width = shape[1];
  }

  ScalarBuilder b(op.getLoc(), loop);
  OpFoldResult panels = b.getIndexAttr(shape[1] / width),
               lanes = b.getIndexAttr(width);
  Value packed = buildMap(
      b, op.getLoc(), {panels, b.getIndexAttr(type.getDimSize(!*axis)), lanes},
      type.getElementType(), [&](ValueRange point) {
        SmallVector<Value> indices(2, point[1]);
        indices[*axis] = (Index(b, point[0]) * width + point[2]).getValue();
        return tensor::ExtractOp::create(b, weights, indices);
      });

  // The loop over columns now counts panels, and a new one runs within each.
  b.setInsertionPoint(op);
  AffineExpr lane = b.getAffineDimExpr(3),
             depth = maps[position].getResult(!*axis);
  auto getMap = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(4, 0, indices, b.getContext());
  };
  Value product = buildContraction(
      b,
      {rows, packed,
       buildReshape(b, op.getLoc(), init,
                    {getExtent(b, init, 0), panels, lanes})},
      {getMap(maps[!position].getResults()), getMap({column, depth, lane}),
       getMap({row, column, lane})});
  op->getResult(0).replaceAllUsesWith(
      buildReshape(b, op.getLoc(), product, getExtents(b, init)));
  op.erase();
}

namespace {
struct PackInvariantsPass
    : autodiff::impl::PackInvariantsPassBase<PackInvariantsPass> {
  void runOnOperation() override {
    getOperation().walk([](linalg::LinalgOp op) {
      Operation *loop = op->getParentOp();
      unsigned position = isDefinedOutside(loop, op->getOperand(1));
      if (isWorthPacking(op, position, loop))
        pack(op, position, loop);
    });
  }
};
} // namespace
