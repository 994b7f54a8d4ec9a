//===- LinearAlgebra.cpp - Rules of the ops on matrices -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// Matrices, or their conjugate transposes.
struct Factor {
  Factor adjoint() const { return {value, !isAdjoint}; }

  /// The axis of `value` that a product contracts, with this on the given side.
  int64_t getInnerAxis(bool onLeft) const {
    return value.getRank() - (onLeft == isAdjoint ? 2 : 1);
  }

  /// The matrices themselves.
  Val build() const { return isAdjoint ? autodiff::adjoint(value) : value; }

  Val value;
  bool isAdjoint = false;
};
} // namespace

/// `factor` as one matrix, whose contracted axis runs through the batch too.
static Factor mergeBatch(Factor factor, bool onLeft, Pullback &pullback) {
  Val x = factor.value;
  SmallVector<OpFoldResult> extents = pullback.buildExtents(x);
  int64_t rank = x.getRank();
  bool freeIsLast = factor.getInnerAxis(onLeft) == rank - 2;
  auto *free = extents.end() - (freeIsLast ? 1 : 2);
  OpFoldResult numFree = *free;
  extents.erase(free);
  OpFoldResult numInner = kernel::product(pullback.getBuilder(), extents);
  if (freeIsLast)
    return {reshape(x, {numInner, numFree}), factor.isAdjoint};
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return {reshape(x.create<TransposeOp>(x, order), {numFree, numInner}),
          factor.isAdjoint};
}

/// Adds `left @ right` to the cotangent of `target`. If that is a vector, it
/// stands for a matrix with an axis of 1 at `vectorAxis`.
static void addProduct(Value target, int64_t vectorAxis, Factor left,
                       Factor right, Pullback &pullback) {
  if (!pullback.isActive(target))
    return;
  // A target without a batch leaves the whole batch to both factors, and its
  // sum over the batch is part of the contraction.
  if (getRank(target) <= 2 && left.value.getRank() > 2) {
    left = mergeBatch(left, /*onLeft=*/true, pullback);
    right = mergeBatch(right, /*onLeft=*/false, pullback);
  }
  bool isOuter = getShape(left.value)[left.getInnerAxis(true)] == 1 &&
                 getShape(right.value)[right.getInnerAxis(false)] == 1;
  Val product =
      isOuter ? left.build() * right.build()
              : left.value.create<MatmulOp>(left.value, right.value,
                                            left.isAdjoint, right.isAdjoint);
  if (getRank(target) == 1)
    product = product.create<SqueezeOp>(product, vectorAxis);
  if (getRank(target) <= 2)
    return pullback.accumulate(target, product);
  pullback.accumulateSummed(target, product);
}

static void reverseMatmul(MatmulOp op, Pullback &pullback) {
  Factor a{pullback(op.getA()), op.getAdjointA()};
  Factor b{pullback(op.getB()), op.getAdjointB()};
  Factor dout{pullback.getCotangent()};
  // A vector is a column as `b`, and a row as `a`.
  for (auto [factor, axis] : {std::pair(&b, -1), std::pair(&a, -2)}) {
    if (factor->value.getRank() != 1)
      continue;
    for (Val *matrix : {&factor->value, &dout.value})
      *matrix = matrix->create<ExpandDimsOp>(*matrix, axis);
  }

  if (a.isAdjoint)
    addProduct(op.getA(), -2, b, dout.adjoint(), pullback);
  else
    addProduct(op.getA(), -2, dout, b.adjoint(), pullback);
  if (b.isAdjoint)
    addProduct(op.getB(), -1, dout.adjoint(), a, pullback);
  else
    addProduct(op.getB(), -1, a.adjoint(), dout, pullback);
}

static void inferMatmulExtents(MatmulOp op, ExtentAnalysis &extents) {
  Shape a = extents.get(op.getA()), b = extents.get(op.getB()), free;
  // Leaves the batch axes in `shape`, and returns the contracted one.
  auto split = [&](Shape &shape, bool contractsLast) {
    if (shape.size() == 1)
      return shape.pop_back_val();
    Extent columns = shape.pop_back_val(), rows = shape.pop_back_val();
    free.push_back(contractsLast ? rows : columns);
    return contractsLast ? columns : rows;
  };
  Extent inner = split(a, !op.getAdjointA());
  extents.assumeEqual(inner, split(b, op.getAdjointB()));
  Shape shape = extents.join({a, b}, op);
  shape.append(free);
  extents.set(op, shape);
}

void autodiff::attachLinearAlgebraRules(MLIRContext &context) {
  attachRule<MatmulOp>(context, [](MatmulOp op, Pullback &pullback) {
    reverseMatmul(op, pullback);
  });
  attachExtents<MatmulOp>(context, [](MatmulOp op, ExtentAnalysis &extents) {
    inferMatmulExtents(op, extents);
  });
}
