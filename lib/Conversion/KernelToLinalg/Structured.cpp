//===- Structured.cpp - Nests as structured ops ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Nests.h"

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

//===----------------------------------------------------------------------===//
// Named ops
//===----------------------------------------------------------------------===//

/// Builds a `linalg.transpose` or `linalg.broadcast` that is equivalent to
/// `op`, or returns null.
static Operation *buildNamedCopy(ImplicitLocOpBuilder &b,
                                 linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 1 || op.getNumDpsInits() != 1 ||
      op.getBody()->getTerminator()->getOperand(0) !=
          op.getBody()->getArgument(0))
    return nullptr;
  AffineMap from = op.getIndexingMapsArray().front();
  if (!op.getIndexingMapsArray().back().isIdentity() || from.isIdentity() ||
      !from.isProjectedPermutation())
    return nullptr;
  SmallVector<int64_t> axes, added;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    std::optional<unsigned> axis =
        from.getResultPosition(b.getAffineDimExpr(loop));
    (axis ? axes : added).push_back(axis.value_or(loop));
  }
  // These ops want their operands' types to agree on which extents are known.
  if (op.hasDynamicShape())
    for (auto [axis, size] :
         llvm::enumerate(op.getShape(op.getDpsInputOperand(0))))
      if (size !=
          op.getShape(op.getDpsInitOperand(0))[from.getDimPosition(axis)])
        return nullptr;
  Value input = op.getInputs().front(), init = op.getOutputs().front();
  if (added.empty())
    return linalg::TransposeOp::create(b, input, init, axes);
  return llvm::is_sorted(axes)
             ? linalg::BroadcastOp::create(b, input, init, added)
             : nullptr;
}

/// Builds a named matrix product or contraction that is equivalent to `op`, or
/// returns null.
static Operation *buildNamedProduct(ImplicitLocOpBuilder &b,
                                    linalg::GenericOp op) {
  if (!linalg::isaContractionOpInterface(op) ||
      op.getBody()->getOperations().size() != 3 ||
      !isa<arith::MulFOp, arith::MulIOp>(op.getBody()->front()))
    return nullptr;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  // Each loop must be shared by two operands.
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (llvm::count_if(
            maps, [&](AffineMap map) { return map.isFunctionOfDim(loop); }) < 2)
      return nullptr;

  // The named ops put the output's loops first.
  SmallVector<AffineExpr> order(maps.back().getResults());
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (!maps.back().isFunctionOfDim(loop))
      order.push_back(b.getAffineDimExpr(loop));
  AffineMap renumber = inversePermutation(
      AffineMap::get(order.size(), 0, order, b.getContext()));
  for (AffineMap &map : maps)
    map = map.compose(renumber);
  if (maps == linalg::MatmulOp::getDefaultIndexingMaps(b.getContext()))
    return linalg::MatmulOp::create(b, op.getInputs(), op.getOutputs());
  if (maps == linalg::BatchMatmulOp::getDefaultIndexingMaps(b.getContext()))
    return linalg::BatchMatmulOp::create(b, op.getInputs(), op.getOutputs());
  return linalg::ContractOp::create(b, op.getResultTypes(), op.getInputs(),
                                    op.getOutputs(),
                                    b.getAffineMapArrayAttr(maps));
}

/// Replaces `op` by an equivalent named op, if there is one.
static void preferNamed(linalg::GenericOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Operation *named = buildNamedCopy(b, op);
  if (!named)
    named = buildNamedProduct(b, op);
  if (!named)
    return;
  op.replaceAllUsesWith(named);
  op.erase();
}

//===----------------------------------------------------------------------===//
// Nests
//===----------------------------------------------------------------------===//

namespace {
/// An index of the form `offset + expr`, where `expr` is linear in the
/// induction variables and `offset` is loop-invariant.
struct LinearIndex {
  AffineExpr expr;
  Index offset;
};

/// The slice of a tensor that a nest accesses, and the indexing map into it.
struct Window {
  SmallVector<OpFoldResult> offsets, sizes, strides;
  AffineMap map;
  bool isWhole = true;
};

class NestConverter {
public:
  explicit NestConverter(NestOp nest)
      : nest(nest), b(nest.getLoc(), nest), extents(nest.getExtents()) {}

  LogicalResult run();

private:
  bool isOutside(Value value) {
    return !nest.getRegion().isAncestor(value.getParentRegion());
  }
  void hoistInvariants();
  std::optional<LinearIndex> getLinear(Value index);
  std::optional<Window> getWindow(Value tensor, ValueRange indices);
  Value open(Value tensor, const Window &window);
  IRMapping draftBody(GenericBuilder &generic, ArrayRef<StoreOp> stores);

  NestOp nest;
  ImplicitLocOpBuilder b;
  SmallVector<OpFoldResult> extents;
};
} // namespace

void NestConverter::hoistInvariants() {
  for (Operation &op : llvm::make_early_inc_range(*nest.getBody()))
    if (isa<arith::ArithDialect>(op.getDialect()) && isPure(&op) &&
        llvm::all_of(op.getOperands(),
                     [&](Value operand) { return isOutside(operand); }))
      op.moveBefore(nest);
}

std::optional<LinearIndex> NestConverter::getLinear(Value index) {
  if (isOutside(index))
    return {{b.getAffineConstantExpr(0), Index(b, index)}};
  if (auto inductionVar = dyn_cast<BlockArgument>(index))
    return {{b.getAffineDimExpr(inductionVar.getArgNumber()), Index(b, 0)}};
  Operation *op = index.getDefiningOp();
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<LinearIndex> x = getLinear(op->getOperand(0));
  std::optional<LinearIndex> y = x ? getLinear(op->getOperand(1)) : x;
  if (!x || !y)
    return std::nullopt;
  if (isa<arith::AddIOp>(op))
    return {{x->expr + y->expr, x->offset + y->offset}};
  if (isa<arith::SubIOp>(op))
    return {{x->expr - y->expr, x->offset - y->offset}};
  if (x->expr == 0)
    std::swap(x, y);
  std::optional<int64_t> factor = y->offset.getConstant();
  if (y->expr != 0 || !factor)
    return std::nullopt;
  return {{x->expr * *factor, x->offset * *factor}};
}

/// The loop and the positive stride of `loop * stride`.
static std::optional<std::pair<AffineDimExpr, int64_t>>
matchStride(AffineExpr expr) {
  int64_t stride = 1;
  if (expr.getKind() == AffineExprKind::Mul) {
    auto product = cast<AffineBinaryOpExpr>(expr);
    stride = cast<AffineConstantExpr>(product.getRHS()).getValue();
    expr = product.getLHS();
  }
  auto loop = dyn_cast<AffineDimExpr>(expr);
  return loop && stride > 0 ? std::optional(std::pair(loop, stride))
                            : std::nullopt;
}

std::optional<Window> NestConverter::getWindow(Value tensor,
                                               ValueRange indices) {
  Window window;
  SmallVector<AffineExpr> exprs;
  for (auto [axis, index] : llvm::enumerate(indices)) {
    std::optional<LinearIndex> linear = getLinear(index);
    if (!linear)
      return std::nullopt;
    OpFoldResult extent = getExtent(b, tensor, axis), size = extent;
    Index offset = linear->offset;
    int64_t stride = 1;
    if (auto run = matchStride(linear->expr)) {
      exprs.push_back(run->first);
      size = extents[run->first.getPosition()];
      stride = run->second;
    } else if (linear->expr == 0) {
      exprs.push_back(linear->expr);
      size = b.getIndexAttr(1);
    } else if (std::optional<int64_t> known = offset.getConstant()) {
      exprs.push_back(linear->expr + *known);
      offset = Index(b, 0);
    } else {
      return std::nullopt;
    }
    window.isWhole &=
        offset.is(0) && stride == 1 && isEqualConstantIntOrValue(size, extent);
    window.offsets.push_back(offset);
    window.sizes.push_back(size);
    window.strides.push_back(b.getIndexAttr(stride));
  }
  window.map = AffineMap::get(extents.size(), 0, exprs, b.getContext());
  return window;
}

Value NestConverter::open(Value tensor, const Window &window) {
  if (window.isWhole)
    return tensor;
  return tensor::ExtractSliceOp::create(b, tensor, window.offsets, window.sizes,
                                        window.strides);
}

/// Clones the body, except for `stores`. Reads at affine indices become inputs
/// of the generic op.
IRMapping NestConverter::draftBody(GenericBuilder &generic,
                                   ArrayRef<StoreOp> stores) {
  IRMapping mapping;
  mapping.map(nest.getInductionVars(), generic.getIndices());
  for (Operation &op : *nest.getBody()) {
    if (llvm::is_contained(stores, &op))
      continue;
    auto extract = dyn_cast<tensor::ExtractOp>(op);
    std::optional<Window> window;
    if (extract && isOutside(extract.getTensor()))
      window = getWindow(extract.getTensor(), extract.getIndices());
    if (window)
      mapping.map(
          extract.getResult(),
          generic.read(open(extract.getTensor(), *window), window->map));
    else if (Operation *copy = generic.getDraft().clone(op, mapping);
             !isMemoryEffectFree(copy))
      generic.require(copy);
  }
  return mapping;
}

LogicalResult NestConverter::run() {
  if (!nest.getOrdered().empty() || nest.getInits().empty())
    return failure();
  hoistInvariants();
  SmallVector<StoreOp> stores;
  SmallVector<Window> windows;
  for (auto [dest, init] :
       llvm::zip_equal(nest.getDestinations(), nest.getInits())) {
    auto store =
        dest.hasOneUse() ? dyn_cast<StoreOp>(*dest.user_begin()) : nullptr;
    std::optional<Window> window;
    if (store && store->getParentOp() == nest)
      window = getWindow(init, store.getIndices());
    // Upstream's bufferization drops an init that the body does not read.
    if (!window ||
        (store.getKind() == arith::AtomicRMWKind::assign &&
         !window->map.isProjectedPermutation(/*allowZeroInResults=*/true)))
      return failure();
    stores.push_back(store);
    windows.push_back(std::move(*window));
  }
  // A store into an outer nest's destination cannot stand in a linalg body.
  if (nest.walk([&](StoreOp store) {
            return isOutside(store.getDest()) ? WalkResult::interrupt()
                                              : WalkResult::advance();
          })
          .wasInterrupted())
    return failure();

  GenericBuilder generic(b, extents);
  IRMapping mapping = draftBody(generic, stores);
  SmallVector<GenericBuilder::Output> outputs;
  for (auto [store, init, window] :
       llvm::zip_equal(stores, nest.getInits(), windows))
    outputs.push_back({mapping.lookupOrDefault(store.getValue()),
                       open(init, window), window.map, store.getKind()});
  ResultRange parts = generic.build(outputs);
  for (auto [result, part, init, window] :
       llvm::zip_equal(nest.getResults(), parts, nest.getInits(), windows))
    result.replaceAllUsesWith(
        window.isWhole
            ? Value(part)
            : tensor::InsertSliceOp::create(b, part, init, window.offsets,
                                            window.sizes, window.strides));
  nest.erase();
  preferNamed(parts.front().getDefiningOp<linalg::GenericOp>());
  return success();
}

LogicalResult kernel::replaceByStructured(NestOp nest) {
  return NestConverter(nest).run();
}
