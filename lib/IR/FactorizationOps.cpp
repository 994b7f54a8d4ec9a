//===- FactorizationOps.cpp - Factorizations and solves -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
using namespace mlir;
using namespace mlir::autodiff;

static FailureOr<Matrices> readSquare(Inference &inference, Value a) {
  return inference.readMatrices(a, Elements::Inexact, /*isSquare=*/true);
}

static LogicalResult inferLikeSquare(Inference &inference, Value a) {
  return failed(readSquare(inference, a)) ? failure()
                                          : inference.yield(a.getType());
}

/// The shape of `x` in `a @ x = b`.
static FailureOr<Matrices> readSystem(Inference &inference, Value a, Value b,
                                      bool isSquare) {
  FailureOr<Matrices> left =
      inference.readMatrices(a, Elements::Inexact, isSquare);
  FailureOr<Matrices> right =
      failed(left) ? left : inference.readMatrices(b, Elements::Inexact);
  if (failed(right) || failed(inference.checkSameElementType({a, b})) ||
      failed(inference.checkShape("b", b,
                                  right->of({left->rows, right->columns}))))
    return failure();
  FailureOr<SmallVector<int64_t>> batch =
      inference.broadcast(left->batch, right->batch);
  if (failed(batch))
    return failure();
  return Matrices{*batch, left->columns, right->columns};
}

static LogicalResult inferSolve(Inference &inference, Value a, Value b,
                                bool isSquare = true) {
  FailureOr<Matrices> x = readSystem(inference, a, b, isSquare);
  return failed(x) ? failure()
                   : inference.yield(x->of({x->rows, x->columns}), a);
}

LogicalResult CholeskyOp::infer(Inference &inference, Adaptor op) {
  return inferLikeSquare(inference, op.getA());
}

LogicalResult CholeskyCotangentOp::infer(Inference &inference, Adaptor op) {
  if (failed(readSquare(inference, op.getFactor())) ||
      failed(inference.readMatrices(op.getDfactor(), Elements::Inexact)) ||
      failed(inference.checkSameElementType(op.getOperands())) ||
      failed(inference.checkShape("dfactor", op.getDfactor(),
                                  getShape(op.getFactor()))))
    return failure();
  return inference.yield(op.getFactor().getType());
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

static LogicalResult checkRidge(Inference &inference, Value l2, Value a) {
  if (failed(inference.checkTensorOrScalar(l2, Elements::Inexact)))
    return failure();
  Type real = getRealType(getElementTypeOrSelf(a));
  if (getRank(l2) != 0 || getElementTypeOrSelf(l2) != real)
    return inference.error("expects an l2 that is one ", real, ", but got ",
                           l2.getType());
  return success();
}

LogicalResult LstsqOp::infer(Inference &inference, Adaptor op) {
  if (failed(inferSolve(inference, op.getA(), op.getB(), /*isSquare=*/false)))
    return failure();
  return checkRidge(inference, op.getL2(), op.getA());
}

LogicalResult QrReduceOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Matrices> x =
      readSystem(inference, op.getA(), op.getB(), /*isSquare=*/false);
  if (failed(x) || failed(checkRidge(inference, op.getL2(), op.getA())) ||
      failed(inference.yield(x->of({x->rows, x->rows}), op.getA())))
    return failure();
  return inference.yield(x->of({x->rows, x->columns}), op.getA());
}

LogicalResult DetOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Matrices> a = readSquare(inference, op.getA());
  return failed(a) ? failure() : inference.yield(a->batch, op.getA());
}

LogicalResult SlogdetOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Matrices> a = readSquare(inference, op.getA());
  if (failed(a) || failed(inference.yield(a->batch, op.getA())))
    return failure();
  return inference.yield(a->batch,
                         getRealType(getElementTypeOrSelf(op.getA())));
}

LogicalResult LuOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Matrices> a = inference.readMatrices(op.getA(), Elements::Inexact);
  if (failed(a) || failed(inference.yield(op.getA().getType())))
    return failure();
  return inference.yield(a->of(getLesser(a->rows, a->columns)),
                         IntegerType::get(op.getA().getContext(), 32));
}

LogicalResult LuUnpackOp::infer(Inference &inference, Adaptor op) {
  Value packed = op.getPacked();
  FailureOr<Matrices> a = inference.readMatrices(packed, Elements::Inexact);
  if (failed(a) || failed(inference.checkIndices(op.getPivots())))
    return failure();
  int64_t inner = getLesser(a->rows, a->columns);
  return success(
      succeeded(inference.checkShape("pivots", op.getPivots(), a->of(inner))) &&
      succeeded(inference.yield(a->of({a->rows, a->rows}), packed)) &&
      succeeded(inference.yield(a->of({a->rows, inner}), packed)) &&
      succeeded(inference.yield(a->of({inner, a->columns}), packed)));
}

LogicalResult LuPermutationOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Matrices> a =
      inference.readMatrices(op.getPacked(), Elements::Inexact);
  if (failed(a) || failed(inference.checkIndices(op.getPivots())) ||
      failed(inference.checkShape("pivots", op.getPivots(),
                                  a->of(getLesser(a->rows, a->columns)))))
    return failure();
  return inference.yield(a->of(a->rows),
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
