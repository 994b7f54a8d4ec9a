//===- Contractions.cpp - Rewrites between nests and contractions ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contractions.h"

#include "autodiff/Kernel/Analysis/LinearAccess.h"
#include "autodiff/Support/Contraction.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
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

/// Whether `op` is a map that only permutes the axes of a tensor, and moves the
/// last one.
static bool isTranspose(Operation *op) {
  auto nest = dyn_cast_if_present<NestOp>(op);
  StoreOp store = nest ? matchMap(nest) : nullptr;
  auto read = store ? store.getValue().getDefiningOp<tensor::ExtractOp>()
                    : tensor::ExtractOp();
  return read && !read.getIndices().empty() &&
         std::ranges::is_permutation(llvm::to_vector(read.getIndices()),
                                     llvm::to_vector(store.getIndices())) &&
         read.getIndices().back() != store.getIndices().back();
}

/// The shape that the operand `position` of `op` has on the other side of a
/// reshape, if it is transposed there.
static std::optional<ArrayRef<int64_t>> findTransposedShape(linalg::LinalgOp op,
                                                            unsigned position) {
  Value other;
  if (position < op.getNumDpsInputs()) {
    auto view = op->getOperand(position).getDefiningOp<ReshapeOp>();
    if (view && isTranspose(view.getSource().getDefiningOp()))
      other = view.getSource();
  } else if (op->hasOneUse() && isFresh(op->getOperand(position))) {
    auto view = dyn_cast<ReshapeOp>(*op->user_begin());
    if (view && view->hasOneUse() &&
        isTranspose(view->user_begin()->getParentOp()))
      other = view;
  }
  if (!other || !cast<ShapedType>(other.getType()).hasStaticShape())
    return std::nullopt;
  return cast<ShapedType>(other.getType()).getShape();
}

/// For each loop of a contraction, the extents of the loops that it becomes,
/// outermost first.
using Factors = SmallVector<SmallVector<int64_t>>;

static Factors findFactors(linalg::LinalgOp op) {
  auto getShape = [&](unsigned position) {
    return op.getShape(&op->getOpOperand(position));
  };
  int64_t largest = 0;
  for (unsigned position : llvm::seq(op->getNumOperands()))
    largest = std::max(largest, ShapedType::getNumElements(getShape(position)));

  Factors factors;
  for (int64_t extent : op.getStaticLoopRanges())
    factors.push_back({extent});
  for (auto [position, map] : llvm::enumerate(op.getIndexingMapsArray())) {
    std::optional<ArrayRef<int64_t>> shape = findTransposedShape(op, position);
    // A copy of a small operand costs little, and keeps the loops long.
    if (!shape || 2 * ShapedType::getNumElements(*shape) <= largest)
      continue;
    auto groups =
        getReassociationIndicesForCollapse(*shape, getShape(position));
    if (!groups)
      continue;
    for (auto [axis, group] : llvm::enumerate(*groups)) {
      SmallVector<int64_t> &own = factors[map.getDimPosition(axis)];
      if (own.size() == 1)
        own = llvm::to_vector(shape->slice(group.front(), group.size()));
    }
  }
  return factors;
}

void kernel::splitLoopsAtTransposes(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (op.hasDynamicShape() || !llvm::all_of(maps, [](AffineMap map) {
        return map.isProjectedPermutation();
      }))
    return;
  Factors factors = findFactors(op);
  if (llvm::all_of(factors, [](auto &own) { return own.size() == 1; }))
    return;

  ScalarBuilder b(op.getLoc(), op);
  SmallVector<unsigned> firstLoops = {0};
  for (ArrayRef<int64_t> extents : factors)
    firstLoops.push_back(firstLoops.back() + extents.size());
  SmallVector<Value> operands = op->getOperands();
  SetVector<Operation *> views;
  for (auto [operand, map] : llvm::zip_equal(operands, maps)) {
    if (auto view = operand.getDefiningOp<ReshapeOp>()) {
      views.insert(view);
      operand = view.getSource();
    }
    Extents shape;
    SmallVector<unsigned> loops;
    for (unsigned axis : llvm::seq(map.getNumResults())) {
      unsigned loop = map.getDimPosition(axis);
      llvm::append_range(shape,
                         getAsIndexOpFoldResult(b.getContext(), factors[loop]));
      llvm::append_range(loops,
                         llvm::seq(firstLoops[loop], firstLoops[loop + 1]));
    }
    operand = buildReshape(b, op.getLoc(), operand, shape);
    map = AffineMap::getMultiDimMapWithTargets(firstLoops.back(), loops,
                                               b.getContext());
  }
  Value result = op->getResult(0);
  if (op->hasOneUse() && isa<ReshapeOp>(*op->user_begin()) &&
      cast<ReshapeOp>(*op->user_begin()).getType().hasStaticShape())
    result = op->user_begin()->getResult(0);
  result.replaceAllUsesWith(buildReshape(b, op.getLoc(),
                                         buildContraction(b, operands, maps),
                                         getExtents(b, result)));
  if (result.getDefiningOp() != op)
    result.getDefiningOp()->erase();
  op.erase();
  for (Operation *view : views)
    if (view->use_empty())
      view->erase();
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
