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

  /// The axis of `value` that a product contracts when this factor is on the
  /// given side.
  int64_t getInnerAxis(bool onLeft) const {
    return value.getRank() - (onLeft == isAdjoint ? 2 : 1);
  }

  /// Builds the matrices, with the conjugate transpose applied.
  Val build() const { return isAdjoint ? autodiff::adjoint(value) : value; }

  Val value;
  bool isAdjoint = false;
};
} // namespace

/// Reshapes `factor` to one matrix, by merging its batch axes into the
/// contracted axis.
static Factor mergeBatch(Factor factor, bool onLeft, Pullback &pullback) {
  Val x = factor.value;
  SmallVector<OpFoldResult> extents = pullback.buildExtents(x);
  int64_t rank = x.getRank();
  bool freeIsLast = factor.getInnerAxis(onLeft) == rank - 2;
  auto *free = extents.end() - (freeIsLast ? 1 : 2);
  OpFoldResult numFree = *free;
  extents.erase(free);
  OpFoldResult numInner = autodiff::product(pullback.getBuilder(), extents);
  if (freeIsLast)
    return {reshape(x, {numInner, numFree}), factor.isAdjoint};
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return {reshape(x.create<TransposeOp>(x, order), {numFree, numInner}),
          factor.isAdjoint};
}

static Val multiply(Factor left, Factor right) {
  bool isOuter = getShape(left.value)[left.getInnerAxis(true)] == 1 &&
                 getShape(right.value)[right.getInnerAxis(false)] == 1;
  return isOuter ? left.build() * right.build()
                 : left.value.create<MatmulOp>(left.value, right.value,
                                               left.isAdjoint, right.isAdjoint);
}

/// Whether `x` is known to have the batch axes of `whole`.
static bool hasBatchOf(Value x, Value whole, Pullback &pullback) {
  return getRank(x) == getRank(whole) &&
         llvm::all_of(llvm::seq(getRank(x) - 2), [&](int64_t axis) {
           return pullback.haveEqualExtents(x, whole, axis);
         });
}

/// `left @ right`, summed or broadcast to the batch of `target`.
static Val multiplyToBatchOf(Value target, Factor left, Factor right,
                             Pullback &pullback) {
  SmallVector<OpFoldResult> batch = pullback.buildExtents(target);
  batch.pop_back_n(2);
  return left.value.create<MatmulToShapeOp>(
      left.value, right.value, makeShape(pullback.getBuilder(), batch),
      left.isAdjoint, right.isAdjoint);
}

Val autodiff::timesAdjointFor(Value target, Val a, Val b, Pullback &pullback) {
  Factor left{a}, right{b, /*isAdjoint=*/true};
  if (hasBatchOf(target, a, pullback) && hasBatchOf(target, b, pullback))
    return a.create<MatmulOp>(a, b, left.isAdjoint, right.isAdjoint);
  return multiplyToBatchOf(target, left, right, pullback);
}

/// Adds `left @ right` to the cotangent of `target`, an operand of `op`. If
/// that is a vector, it stands for a matrix with an axis of 1 at `vectorAxis`.
static void addProduct(Operation *op, Value target, int64_t vectorAxis,
                       Factor left, Factor right, Pullback &pullback) {
  if (!pullback.isActive(target))
    return;
  bool isPlain = isa<MatmulOp>(op);
  if (isPlain && getRank(target) <= 2) {
    // If the target has no batch axes, both factors have the whole batch, and
    // the sum over the batch becomes part of the contraction.
    if (left.value.getRank() > 2) {
      left = mergeBatch(left, /*onLeft=*/true, pullback);
      right = mergeBatch(right, /*onLeft=*/false, pullback);
    }
    Val product = multiply(left, right);
    return pullback.accumulate(
        target, getRank(target) == 1 ? squeeze(product, vectorAxis) : product);
  }
  Value other = op->getOperand(op->getOperand(0) == target);
  bool hasWholeBatch =
      isPlain &&
      (getRank(other) <= 2 || hasBatchOf(target, op->getResult(0), pullback));
  pullback.accumulate(
      target, hasWholeBatch ? multiply(left, right)
                            : multiplyToBatchOf(target, left, right, pullback));
}

template <typename OpT>
static void reverseMatmul(OpT op, Pullback &pullback) {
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
    addProduct(op, op.getA(), -2, b, dout.adjoint(), pullback);
  else
    addProduct(op, op.getA(), -2, dout, b.adjoint(), pullback);
  if (b.isAdjoint)
    addProduct(op, op.getB(), -1, dout.adjoint(), a, pullback);
  else
    addProduct(op, op.getB(), -1, a.adjoint(), dout, pullback);
}

void autodiff::attachLinearAlgebraRules(MLIRContext &context) {
  attachLinearity<Linear::Separately, MatmulOp, MatmulToShapeOp>(context);
  attachRule<MatmulOp>(context, Call<reverseMatmul<MatmulOp>>());
  attachRule<MatmulToShapeOp>(context, Call<reverseMatmul<MatmulToShapeOp>>());
}
