//===- SpecialOps.cpp - Special functions ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;

LogicalResult PolygammaOp::infer(Inference &inference, Adaptor op) {
  // Above this order, the coefficients that compute the function overflow.
  constexpr int64_t highestOrder = 150;
  if (op.getN() < 0 || op.getN() > highestOrder)
    return inference.error("takes n from 0 to ", highestOrder, ", but got ",
                           op.getN());
  return inference.elementwise(op.getOperands(), Elements::Float, Yields::Same);
}

#define GET_OP_CLASSES
#include "autodiff/IR/SpecialOps.cpp.inc"

void AutodiffDialect::addSpecialOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/SpecialOps.cpp.inc"
      >();
}
