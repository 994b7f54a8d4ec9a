//===- LinearAlgebraOps.cpp - Ops on matrices -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;

/// The shape of the products of `op.getA()` and `op.getB()`.
static Dims inferProduct(Inference &inference, auto op) {
  inference.checkTensors({op.getA(), op.getB()}, Elements::Number);
  const Dims left = inference.getDims(op.getA()),
             right = inference.getDims(op.getB());
  if (left.empty() || right.empty())
    inference.fail(
        "takes vectors and matrices; for a rank-0 tensor use 'autodiff.mul'");
  if ((op.getAdjointA() && left.size() == 1) ||
      (op.getAdjointB() && right.size() == 1))
    inference.fail("cannot take the adjoint of a vector");
  if (inference.hasFailed())
    return {};

  // Pops the matrix axes off `shape`, which leaves the batch axes. Returns the
  // contracted extent, and appends the other one to `free`.
  Dims a = left, b = right, free;
  auto split = [&](Dims &shape, bool contractsLast) {
    if (shape.size() == 1)
      return shape.pop_back_val();
    Dim columns = shape.pop_back_val(), rows = shape.pop_back_val();
    free.push_back(contractsLast ? rows : columns);
    return contractsLast ? columns : rows;
  };
  Dim innerA = split(a, !op.getAdjointA()), innerB = split(b, op.getAdjointB());
  inference.unify(innerA, innerB, "cannot multiply shapes ", left, " and ",
                  right, ": inner extents ", innerA, " and ", innerB,
                  " differ");
  Dims shape = inference.broadcast(a, b);
  shape.append(free);
  return shape;
}

LogicalResult MatmulOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(inferProduct(inference, op), op.getA());
}

LogicalResult MatmulToShapeOp::infer(Inference &inference, Adaptor op) {
  inference.readMatrices(op.getA(), Elements::Number);
  inference.readMatrices(op.getB(), Elements::Number);
  Dims products = inferProduct(inference, op),
       shape = inference.readShape(op.getShape());
  if (inference.hasFailed())
    return failure();
  inference.broadcast(Dims(ArrayRef(products).drop_back(2)), shape);
  shape.append(products.end() - 2, products.end());
  return inference.yield(shape, op.getA());
}

LogicalResult GerOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Number);
  return inference.yield(
      {inference.checkShape("x", op.getX(), {Dim::unknown()})[0],
       inference.checkShape("y", op.getY(), {Dim::unknown()})[0]},
      op.getX());
}

LogicalResult CrossOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands(), Elements::Number);
  Dims a = inference.getDims(op.getA());
  Dims shape = inference.broadcast(a, inference.getDims(op.getB()));
  int64_t axis = inference.readAxis(op.getAxis(), std::ssize(shape));
  if (inference.hasFailed())
    return failure();
  inference.unify(3, shape[axis], "expects 3 entries along axis ", op.getAxis(),
                  " of shape ", shape);
  return inference.yield(shape, op.getA());
}

LogicalResult TraceOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(
      inference.readMatrices(op.getA(), Elements::Number).batch, op.getA());
}

static Dim getDiagonalLength(Dim rows, Dim columns, int64_t offset) {
  return (rows + std::clamp<int64_t>(offset, -INT64_MAX, 0))
      .min(columns - std::max<int64_t>(offset, 0))
      .max(0);
}

LogicalResult DiagonalOp::infer(Inference &inference, Adaptor op) {
  Dims whole = inference.readTensor(op.getX());
  Dims shape = inference.reduce(whole, ArrayRef({op.getAxis1(), op.getAxis2()}),
                                /*keepDims=*/false);
  if (inference.hasFailed())
    return failure();
  auto extent = [&](int64_t axis) {
    return whole[normalizeAxis(axis, std::ssize(whole))];
  };
  shape.push_back(getDiagonalLength(extent(op.getAxis1()),
                                    extent(op.getAxis2()), op.getOffset()));
  return inference.yield(shape, op.getX());
}

LogicalResult SetDiagonalOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands());
  Matrices x = inference.readMatrices(op.getX(), Elements::Any);
  inference.checkShape(
      "values", op.getValues(),
      x.of(getDiagonalLength(x.rows, x.columns, op.getOffset())));
  return inference.yieldLike(op.getX());
}

LogicalResult BandPartOp::infer(Inference &inference, Adaptor op) {
  inference.readMatrices(op.getX(), Elements::Any);
  return inference.yieldLike(op.getX());
}

LogicalResult MatrixPowerOp::infer(Inference &inference, Adaptor op) {
  inference.readMatrices(op.getA(), Elements::Inexact, /*isSquare=*/true);
  return inference.yieldLike(op.getA());
}

LogicalResult MatrixExpOp::infer(Inference &inference, Adaptor op) {
  inference.readMatrices(op.getA(), Elements::Inexact, /*isSquare=*/true);
  return inference.yieldLike(op.getA());
}

LogicalResult TridiagonalMatmulOp::infer(Inference &inference, Adaptor op) {
  return inference.tridiagonal(op.getOperands(), Elements::Number);
}

#define GET_OP_CLASSES
#include "autodiff/IR/LinearAlgebraOps.cpp.inc"

void AutodiffDialect::addLinearAlgebraOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/LinearAlgebraOps.cpp.inc"
      >();
}
