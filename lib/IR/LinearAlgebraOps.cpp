//===- LinearAlgebraOps.cpp - Ops on matrices -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;

LogicalResult MatmulOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands(), Elements::Number)))
    return failure();
  SmallVector<int64_t> a(getShape(op.getA())), b(getShape(op.getB()));
  if (a.empty() || b.empty())
    return inference.error("takes vectors and matrices; for a rank-0 tensor "
                           "use 'autodiff.mul'");
  if ((op.getAdjointA() && a.size() == 1) ||
      (op.getAdjointB() && b.size() == 1))
    return inference.error("cannot take the adjoint of a vector");

  // Leaves the batch axes in `shape`, and gives the axis to be contracted.
  SmallVector<int64_t, 2> free;
  auto split = [&](SmallVector<int64_t> &shape, bool contractsLast) {
    if (shape.size() == 1)
      return shape.pop_back_val();
    int64_t columns = shape.pop_back_val(), rows = shape.pop_back_val();
    free.push_back(contractsLast ? rows : columns);
    return contractsLast ? columns : rows;
  };
  int64_t innerA = split(a, !op.getAdjointA());
  int64_t innerB = split(b, op.getAdjointB());
  if (!mayBeEqual(innerA, innerB))
    return inference.error("cannot multiply shapes ",
                           formatShape(getShape(op.getA())), " and ",
                           formatShape(getShape(op.getB())), ": inner extents ",
                           innerA, " and ", innerB, " differ");
  FailureOr<SmallVector<int64_t>> shape = inference.broadcast(a, b);
  if (failed(shape))
    return failure();
  shape->append(free);
  return inference.yield(*shape, op.getA());
}

#define GET_OP_CLASSES
#include "autodiff/IR/LinearAlgebraOps.cpp.inc"

void AutodiffDialect::addLinearAlgebraOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/LinearAlgebraOps.cpp.inc"
      >();
}
