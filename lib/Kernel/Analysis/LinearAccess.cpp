//===- LinearAccess.cpp - Indices that are linear in loops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/LinearAccess.h"

#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

LinearIndex LinearIndex::operator+(LinearIndex other) const {
  other.offset = offset + other.offset;
  for (auto [step, added] : llvm::zip_equal(steps, other.steps))
    added = step + added;
  return other;
}

LinearIndex LinearIndex::operator*(Index factor) const {
  LinearIndex product = *this;
  product.offset = offset * factor;
  for (Index &step : product.steps)
    step = step * factor;
  return product;
}

static bool isInvariant(const LinearIndex &index) {
  return llvm::all_of(index.steps, [](Index step) { return step.is(0); });
}

static std::optional<LinearIndex> getLinear(ImplicitLocOpBuilder &b,
                                            NestOp nest, Value index) {
  if (isDefinedOutside(nest, index) || getConstantIntValue(index))
    return LinearIndex({b, index}, nest.getNumLoops());
  if (auto loop = dyn_cast<BlockArgument>(index)) {
    if (loop.getOwner() != nest.getBody())
      return std::nullopt;
    LinearIndex linear({b, 0}, nest.getNumLoops());
    linear.steps[loop.getArgNumber()] = {b, 1};
    return linear;
  }
  Operation *op = index.getDefiningOp();
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, BroadcastIndexOp>(op))
    return std::nullopt;
  std::optional<LinearIndex> x = getLinear(b, nest, op->getOperand(0));
  std::optional<LinearIndex> y =
      x ? getLinear(b, nest, op->getOperands().back()) : x;
  if (!x || !y)
    return std::nullopt;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return *x + *y * Index(b, isa<arith::AddIOp>(op) ? 1 : -1);
  if (isa<arith::MulIOp>(op) && isInvariant(*x))
    std::swap(x, y);
  if (!isInvariant(*y))
    return std::nullopt;
  return *x * (isa<arith::MulIOp>(op) ? y->offset
                                      : Index(b, 0).where(y->offset.eq(1), 1));
}

static LinearIndex getLinear(ImplicitLocOpBuilder &b, AffineExpr expr,
                             unsigned numLoops) {
  LinearIndex linear({b, 0}, numLoops);
  if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
    linear.steps[loop.getPosition()] = {b, 1};
  } else if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    linear.offset = {b, constant.getValue()};
  } else {
    auto binary = cast<AffineBinaryOpExpr>(expr);
    assert(expr.getKind() <= AffineExprKind::Mul && "expected a linear map");
    LinearIndex x = getLinear(b, binary.getLHS(), numLoops),
                y = getLinear(b, binary.getRHS(), numLoops);
    linear = expr.getKind() == AffineExprKind::Add ? x + y : x * y.offset;
  }
  return linear;
}

std::optional<LinearAccess> LinearAccess::get(ImplicitLocOpBuilder &builder,
                                              NestOp nest, Access access) {
  LinearAccess linear{access.getBase(), {}};
  if (auto dest = dyn_cast<BlockArgument>(linear.base);
      dest && dest.getOwner() == nest.getBody())
    linear.base = nest.getInits()[dest.getArgNumber() - nest.getNumLoops()];
  if (!isDefinedOutside(nest, linear.base))
    return std::nullopt;
  for (Value index : access.getIndices()) {
    std::optional<LinearIndex> found = getLinear(builder, nest, index);
    if (!found)
      return std::nullopt;
    linear.indices.push_back(*found);
  }
  return linear;
}

LinearAccess LinearAccess::get(ImplicitLocOpBuilder &builder,
                               linalg::LinalgOp op, OpOperand &operand) {
  LinearAccess linear{operand.get(), {}};
  for (AffineExpr expr : op.getMatchingIndexingMap(&operand).getResults())
    linear.indices.push_back(getLinear(builder, expr, op.getNumLoops()));
  if (!isa_and_present<tensor::ExtractSliceOp, memref::SubViewOp>(
          linear.base.getDefiningOp()))
    return linear;
  auto slice = linear.base.getDefiningOp<OffsetSizeAndStrideOpInterface>();
  linear.base = slice->getOperand(0);
  for (auto [index, offset, stride] : llvm::zip_equal(
           linear.indices, slice.getMixedOffsets(), slice.getMixedStrides())) {
    index = index * Index(builder, stride);
    index.offset = index.offset + offset;
  }
  return linear;
}

std::optional<Window> LinearAccess::getWindow(ImplicitLocOpBuilder &b,
                                              ArrayRef<OpFoldResult> loops,
                                              bool isPortable) const {
  Window window;
  SmallVector<AffineExpr> exprs;
  for (auto [axis, index] : llvm::enumerate(indices)) {
    auto moving =
        llvm::filter_to_vector(llvm::seq<unsigned>(loops.size()),
                               [&, &steps = index.steps](unsigned loop) {
                                 return !steps[loop].is(0);
                               });
    Index extent(b, getExtent(b, base, axis)), offset = index.offset,
                                               size(b, 1), stride(b, 1);
    AffineExpr &expr = exprs.emplace_back(b.getAffineConstantExpr(0));
    if (moving.size() == 1 &&
        (!isPortable || index.steps[moving[0]].getConstant() > 0)) {
      expr = b.getAffineDimExpr(moving[0]);
      size = {b, loops[moving[0]]};
      stride = index.steps[moving[0]];
    } else if (!moving.empty()) {
      // No slice has this pattern, so the map must express all of it.
      if (!offset.getConstant())
        return std::nullopt;
      for (unsigned loop : moving) {
        std::optional<int64_t> step = index.steps[loop].getConstant();
        // Upstream's tiling takes each index to grow with the loops.
        if (!step || (isPortable && *step < 0))
          return std::nullopt;
        expr = expr + b.getAffineDimExpr(loop) * *step;
      }
      expr = expr + *std::exchange(offset, {b, 0}).getConstant();
      size = extent;
    }
    window.isWhole &=
        offset.is(0) && stride.is(1) && isEqualConstantIntOrValue(size, extent);
    // A constant offset would have to be in range even where a check has
    // failed.
    window.offsets.push_back(isPortable ? offset.getFoldResult()
                                        : offset.getValue());
    window.sizes.push_back(size);
    window.strides.push_back(stride);
  }
  window.map = AffineMap::get(loops.size(), 0, exprs, b.getContext());
  return window;
}

Value Window::open(ImplicitLocOpBuilder &builder, Value tensor) const {
  if (isWhole)
    return tensor;
  return tensor::ExtractSliceOp::create(builder, tensor, offsets, sizes,
                                        strides);
}

Extents kernel::getLoops(OpBuilder &builder, linalg::LinalgOp op) {
  return getLoopExtents(op, [&](Value operand, unsigned axis) {
    return getExtent(builder, operand, axis);
  });
}
