//===- ElementwiseOps.cpp - Elementwise ops -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using autodiff::detail::foldTo;

LogicalResult SelectOp::infer(Inference &inference, Adaptor op) {
  Type condition = getElementTypeOrSelf(op.getCondition());
  if (!condition.isSignlessInteger(1))
    return inference.error("expects a condition of i1, but got ", condition);
  for (Value operand : op.getOperands())
    inference.readTensorOrScalar(operand);
  inference.checkSameElementType({op.getX(), op.getY()});
  return inference.yieldBroadcast(op.getOperands(),
                                  getElementTypeOrSelf(op.getX()));
}

LogicalResult RatioOp::infer(Inference &inference, Adaptor op) {
  auto numTerms = static_cast<int64_t>(op.getTerms().size());
  if (op.getDivisors() < 0 || op.getDivisors() >= numTerms)
    return inference.error("expects a factor before its divisors, but got ",
                           op.getDivisors(), " divisors among ", numTerms,
                           " terms");
  return inference.elementwise(op.getTerms(), Elements::Inexact, Yields::Same);
}

OpFoldResult NegOp::fold(FoldAdaptor) {
  auto inner = getX().getDefiningOp<NegOp>();
  return inner ? foldTo(*this, inner.getX()) : nullptr;
}

OpFoldResult CastOp::fold(FoldAdaptor) { return foldTo(*this, getX()); }

/// Folds `x * y` or `x / y` to `x` if `y` is 1 and cannot broadcast `x` to a
/// larger shape. A complex 1 is not folded, since it turns an infinite part
/// into NaN.
static OpFoldResult foldUnitFactor(Operation *op, Value x, Value y) {
  if (!matchPattern(y, m_OneFloat()) && !matchPattern(y, m_One()))
    return nullptr;
  for (auto [extent, other] :
       llvm::zip(llvm::reverse(getShape(x)), llvm::reverse(getShape(y))))
    if (other != 1 && other != extent)
      return nullptr;
  return foldTo(op, x);
}

OpFoldResult MulOp::fold(FoldAdaptor) {
  return foldUnitFactor(*this, getX(), getY());
}

OpFoldResult DivOp::fold(FoldAdaptor) {
  return foldUnitFactor(*this, getX(), getY());
}

#define GET_OP_CLASSES
#include "autodiff/IR/ElementwiseOps.cpp.inc"

void AutodiffDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/ElementwiseOps.cpp.inc"
      >();
}
