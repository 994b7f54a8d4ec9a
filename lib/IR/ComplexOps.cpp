//===- ComplexOps.cpp - Ops on the parts of complex numbers ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;
using autodiff::detail::foldTo;

/// The real (`position` 0) or imaginary part of `value`, if an
/// `autodiff.complex` built it without broadcasting. Otherwise null.
static Value findPart(Value value, unsigned position) {
  auto pair = value.getDefiningOp<ComplexOp>();
  if (!pair || !ShapedType::isStaticShape(getShape(pair.getRe())) ||
      pair.getRe().getType() != pair.getIm().getType())
    return nullptr;
  return pair->getOperand(position);
}

OpFoldResult RealOp::fold(FoldAdaptor) {
  Value part = findPart(getX(), 0);
  return foldTo(*this, part ? part : getX());
}

OpFoldResult ImagOp::fold(FoldAdaptor) {
  return foldTo(*this, findPart(getX(), 1));
}

OpFoldResult ConjOp::fold(FoldAdaptor) {
  if (!isa<ComplexType>(getElementTypeOrSelf(getX())))
    return foldTo(*this, getX());
  auto inner = getX().getDefiningOp<ConjOp>();
  return inner ? foldTo(*this, inner.getX()) : nullptr;
}

#define GET_OP_CLASSES
#include "autodiff/IR/ComplexOps.cpp.inc"

void AutodiffDialect::addComplexOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/ComplexOps.cpp.inc"
      >();
}
