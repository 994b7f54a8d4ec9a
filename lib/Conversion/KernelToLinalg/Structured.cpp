//===- Structured.cpp - Nests as structured ops ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Nests.h"

#include "autodiff/Kernel/Analysis/LinearAccess.h"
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

/// Replaces `op` by an equivalent named op, if there is one.
static void preferNamed(linalg::GenericOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Operation *named = buildNamedCopy(b, op);
  if (!named)
    return;
  op.replaceAllUsesWith(named);
  op.erase();
}

//===----------------------------------------------------------------------===//
// Nests
//===----------------------------------------------------------------------===//

namespace {
class NestConverter {
public:
  explicit NestConverter(NestOp nest)
      : nest(nest), b(nest.getLoc(), nest), extents(nest.getExtents()) {}

  LogicalResult run();

private:
  bool isOutside(Value value) { return isDefinedOutside(nest, value); }
  void hoistInvariants();
  std::optional<Window> getWindow(Operation *access);
  std::pair<Value, AffineMap> open(const Window &window, Value tensor);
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

std::optional<Window> NestConverter::getWindow(Operation *access) {
  auto linear = LinearAccess::get(b, nest, *Access::get(access));
  return linear ? linear->getWindow(b, extents, /*isPortable=*/true)
                : std::nullopt;
}

/// Builds the slice of `window`, without the axes that no loop runs along, and
/// returns it with its indexing map.
std::pair<Value, AffineMap> NestConverter::open(const Window &window,
                                                Value tensor) {
  if (window.isWhole)
    return {tensor, window.map};
  // After a kept axis that may have extent 1, upstream's folds could mistake
  // which axis is dropped.
  SmallVector<int64_t> shape, dropped;
  auto isLong = [](int64_t extent) { return extent > 1; };
  for (auto [axis, expr, size] :
       llvm::enumerate(window.map.getResults(), window.sizes)) {
    if (isa<AffineConstantExpr>(expr) && llvm::all_of(shape, isLong))
      dropped.push_back(axis);
    else
      shape.push_back(getConstantIntValue(size).value_or(ShapedType::kDynamic));
  }
  return {tensor::ExtractSliceOp::create(
              b, RankedTensorType::get(shape, getElementTypeOrSelf(tensor)),
              tensor, window.offsets, window.sizes, window.strides),
          window.map.dropResults(dropped)};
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
    std::optional<Window> window = extract ? getWindow(extract) : std::nullopt;
    if (!window) {
      generic.getDraft().clone(op, mapping);
      continue;
    }
    auto [slice, map] = open(*window, extract.getTensor());
    mapping.map(extract.getResult(), generic.read(slice, map));
  }
  return mapping;
}

LogicalResult NestConverter::run() {
  if (!nest.getOrdered().empty() || nest.getInits().empty())
    return failure();
  hoistInvariants();
  SmallVector<StoreOp> stores;
  SmallVector<Window> windows;
  for (Value dest : nest.getDestinations()) {
    auto store =
        dest.hasOneUse() ? dyn_cast<StoreOp>(*dest.user_begin()) : nullptr;
    std::optional<Window> window;
    if (store && store->getParentOp() == nest)
      window = getWindow(store);
    // Upstream's bufferization drops an init that the body does not read.
    if (!window || (store.getKind() == arith::AtomicRMWKind::assign &&
                    !window->map.dropZeroResults().isProjectedPermutation()))
      return failure();
    stores.push_back(store);
    windows.push_back(std::move(*window));
  }
  // Other back ends assume that the body of a structured op has no effect.
  for (Operation &op : *nest.getBody())
    if (!isMemoryEffectFree(&op) && !llvm::is_contained(stores, &op))
      return failure();

  GenericBuilder generic(b, extents);
  IRMapping mapping = draftBody(generic, stores);
  SmallVector<GenericBuilder::Output> outputs;
  for (auto [store, init, window] :
       llvm::zip_equal(stores, nest.getInits(), windows)) {
    auto [slice, map] = open(window, init);
    outputs.push_back({mapping.lookupOrDefault(store.getValue()), slice, map,
                       store.getKind()});
  }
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
