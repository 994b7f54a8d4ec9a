//===- FactorizationOps.cpp - Factorizations and solves -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;

static Matrices readSquare(Inference &inference, Value a) {
  return inference.readMatrices(a, Elements::Inexact, /*isSquare=*/true);
}

static LogicalResult inferLikeSquare(Inference &inference, Value a) {
  readSquare(inference, a);
  return inference.yieldLike(a);
}

/// The shape of `x` in `a @ x = b`.
static Matrices readSystem(Inference &inference, Value a, Value b,
                           bool isSquare) {
  Matrices left = inference.readMatrices(a, Elements::Inexact, isSquare);
  Matrices right = inference.readMatrices(b, Elements::Inexact);
  inference.checkSameElementType({a, b});
  inference.unify(left.rows, right.rows, "cannot solve with shapes ",
                  inference.getDims(a), " and ", inference.getDims(b),
                  ": their rows differ");
  return {inference.broadcast(left.batch, right.batch), left.columns,
          right.columns};
}

static LogicalResult inferSolve(Inference &inference, Value a, Value b) {
  Matrices x = readSystem(inference, a, b, /*isSquare=*/true);
  return inference.yield(x.of({x.rows, x.columns}), a);
}

LogicalResult CholeskyOp::infer(Inference &inference, Adaptor op) {
  return inferLikeSquare(inference, op.getA());
}

LogicalResult CholeskyCotangentOp::infer(Inference &inference, Adaptor op) {
  readSquare(inference, op.getFactor());
  inference.readMatrices(op.getDfactor(), Elements::Inexact);
  inference.checkSameElementType(op.getOperands());
  inference.checkShape("dfactor", op.getDfactor(),
                       inference.getDims(op.getFactor()));
  return inference.yieldLike(op.getFactor());
}

LogicalResult CholeskyInverseOp::infer(Inference &inference, Adaptor op) {
  return inferLikeSquare(inference, op.getFactor());
}

LogicalResult InverseOp::infer(Inference &inference, Adaptor op) {
  return inferLikeSquare(inference, op.getA());
}

LogicalResult CofactorsOp::infer(Inference &inference, Adaptor op) {
  return inferLikeSquare(inference, op.getA());
}

LogicalResult CholeskySolveOp::infer(Inference &inference, Adaptor op) {
  return inferSolve(inference, op.getFactor(), op.getB());
}

LogicalResult TriangularSolveOp::infer(Inference &inference, Adaptor op) {
  return inferSolve(inference, op.getA(), op.getB());
}

LogicalResult SolveOp::infer(Inference &inference, Adaptor op) {
  return inferSolve(inference, op.getA(), op.getB());
}

LogicalResult TridiagonalSolveOp::infer(Inference &inference, Adaptor op) {
  return inference.tridiagonal(op.getOperands(), Elements::Inexact);
}

/// The shape of the solution of a least-squares problem.
static Matrices readLeastSquares(Inference &inference, auto op) {
  Matrices x = readSystem(inference, op.getA(), op.getB(), /*isSquare=*/false);
  Type real = getRealType(getElementTypeOrSelf(op.getA()));
  if (!inference.readTensorOrScalar(op.getL2(), Elements::Inexact).empty() ||
      getElementTypeOrSelf(op.getL2()) != real)
    inference.fail("expects an l2 that is one ", real, ", but got ",
                   op.getL2().getType());
  return x;
}

LogicalResult LstsqOp::infer(Inference &inference, Adaptor op) {
  Matrices x = readLeastSquares(inference, op);
  return inference.yield(x.of({x.rows, x.columns}), op.getA());
}

LogicalResult QrReduceOp::infer(Inference &inference, Adaptor op) {
  Matrices x = readLeastSquares(inference, op);
  std::ignore = inference.yield(x.of({x.rows, x.rows}), op.getA());
  return inference.yield(x.of({x.rows, x.columns}), op.getA());
}

LogicalResult DetOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(readSquare(inference, op.getA()).batch, op.getA());
}

LogicalResult SlogdetOp::infer(Inference &inference, Adaptor op) {
  Matrices a = readSquare(inference, op.getA());
  std::ignore = inference.yield(a.batch, op.getA());
  return inference.yield(a.batch, getRealType(getElementTypeOrSelf(op.getA())));
}

LogicalResult LuOp::infer(Inference &inference, Adaptor op) {
  Matrices a = inference.readMatrices(op.getA(), Elements::Inexact);
  std::ignore = inference.yieldLike(op.getA());
  return inference.yield(a.of(a.rows.min(a.columns)),
                         IntegerType::get(op.getA().getContext(), 32));
}

/// Checks the results of `lu`, and returns the shape of its matrices.
static Matrices readLu(Inference &inference, Value packed, Value pivots) {
  Matrices a = inference.readMatrices(packed, Elements::Inexact);
  inference.readIndices(pivots);
  inference.checkShape("pivots", pivots, a.of(a.rows.min(a.columns)));
  return a;
}

LogicalResult LuUnpackOp::infer(Inference &inference, Adaptor op) {
  Value packed = op.getPacked();
  Matrices a = readLu(inference, packed, op.getPivots());
  Dim inner = a.rows.min(a.columns);
  std::ignore = inference.yield(a.of({a.rows, a.rows}), packed);
  std::ignore = inference.yield(a.of({a.rows, inner}), packed);
  return inference.yield(a.of({inner, a.columns}), packed);
}

LogicalResult LuPermutationOp::infer(Inference &inference, Adaptor op) {
  Matrices a = readLu(inference, op.getPacked(), op.getPivots());
  return inference.yield(a.of(a.rows),
                         IntegerType::get(op.getPacked().getContext(), 64));
}

#define GET_OP_CLASSES
#include "autodiff/IR/FactorizationOps.cpp.inc"

void AutodiffDialect::addFactorizationOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/FactorizationOps.cpp.inc"
      >();
}
