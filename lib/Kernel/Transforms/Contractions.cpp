//===- Contractions.cpp - Rewrites between nests and contractions ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contractions.h"

#include "autodiff/Kernel/Analysis/LinearAccess.h"
#include "autodiff/Support/Contraction.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

LogicalResult kernel::foldViewIntoContraction(NestOp view, OpOperand &use) {
  auto op = cast<linalg::LinalgOp>(use.getOwner());
  ScalarBuilder b(op.getLoc(), op);
  SmallVector<Access> accesses = getAccesses(view);
  std::optional<LinearAccess> source = LinearAccess::get(b, view, accesses[0]);
  if (!source || op.isDpsInit(&use))
    return failure();

  // Each loop of the view indexes one axis of its result.
  LinearAccess read = LinearAccess::get(b, op, use);
  for (LinearIndex &index : source->indices) {
    LinearIndex composed(index.offset, op.getNumLoops());
    for (auto [written, own] :
         llvm::zip_equal(accesses[1].getIndices(), read.indices))
      if (auto loop = dyn_cast<BlockArgument>(written);
          loop && loop.getOwner() == view.getBody())
        composed = composed + own * index.steps[loop.getArgNumber()];
    index = composed;
  }
  std::optional<Window> window =
      source->getWindow(b, getLoops(b, op), /*isPortable=*/false);
  if (!window)
    return failure();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[use.getOperandNumber()] = window->map;
  if (!boundsAllLoops(maps))
    return failure();

  SmallVector<Value> operands = op->getOperands();
  Operation *slice = use.get().getDefiningOp<tensor::ExtractSliceOp>();
  operands[use.getOperandNumber()] = window->open(b, source->base);
  op->getResult(0).replaceAllUsesWith(buildContraction(b, operands, maps));
  op.erase();
  if (slice)
    slice->erase();
  return success();
}

/// Whether `nest` does nothing but add products of two reads to its result.
/// `accesses` are those of the nest.
static bool sumsProducts(NestOp nest, ArrayRef<Access> accesses) {
  StoreOp store = accesses.size() == 3 ? accesses[2].getStore() : nullptr;
  if (!store || store.getKind() != arith::AtomicRMWKind::addf ||
      nest.getNumResults() != 1 || !nest.getOrdered().empty())
    return false;
  auto product = store.getValue().getDefiningOp<arith::MulFOp>();
  auto isFactor = [&](Access access) {
    return isa<tensor::ExtractOp>(access.getOp()) &&
           llvm::is_contained(product->getOperands(),
                              access.getOp()->getResult(0));
  };
  return product && llvm::all_of(accesses.drop_back(), isFactor) &&
         llvm::all_of(*nest.getBody(), [&](Operation &op) {
           return &op == store ||
                  (!op.getNumRegions() && isMemoryEffectFree(&op));
         });
}

void kernel::raiseToContraction(NestOp nest, const CostModel &costs) {
  SmallVector<Access> accesses = getAccesses(nest);
  if (nest->getParentOfType<NestOp>() || !sumsProducts(nest, accesses))
    return;
  ScalarBuilder b(nest.getLoc(), nest);
  Extents loops = nest.getExtents();
  SmallVector<std::pair<Value, Window>, 0> operands;
  SmallVector<AffineMap> maps;
  for (Access access : accesses) {
    std::optional<LinearAccess> linear = LinearAccess::get(b, nest, access);
    std::optional<Window> window =
        linear ? linear->getWindow(b, loops, /*isPortable=*/false)
               : std::nullopt;
    if (!window || (access.getStore() && !window->isWhole))
      return;
    operands.emplace_back(linear->base, *window);
    maps.push_back(window->map);
  }
  Value result = nest.getResult(0);
  if (!boundsAllLoops(maps) ||
      !costs.isWorthGemm(getElementTypeOrSelf(result), loops, maps))
    return;
  SmallVector<Value> opened;
  for (const auto &[tensor, window] : operands)
    opened.push_back(window.open(b, tensor));
  result.replaceAllUsesWith(buildContraction(b, opened, maps));
  nest.erase();
}
