//===- LinearAlgebraOps.cpp - Ops on matrices -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

using namespace mlir;
using namespace mlir::autodiff;

/// The shape of the products of `op.getA()` and `op.getB()`.
template <typename Adaptor>
static FailureOr<SmallVector<int64_t>> inferProduct(Inference &inference,
                                                    Adaptor op) {
  if (failed(inference.checkTensors({op.getA(), op.getB()}, Elements::Number)))
    return failure();
  SmallVector<int64_t> a(getShape(op.getA())), b(getShape(op.getB()));
  if (a.empty() || b.empty())
    return inference.error("takes vectors and matrices; for a rank-0 tensor "
                           "use 'autodiff.mul'");
  if ((op.getAdjointA() && a.size() == 1) ||
      (op.getAdjointB() && b.size() == 1))
    return inference.error("cannot take the adjoint of a vector");

  // Pops the matrix axes off `shape`, which leaves the batch axes. Returns the
  // contracted extent, and appends the other one to `free`.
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
  if (succeeded(shape))
    shape->append(free);
  return shape;
}

LogicalResult MatmulOp::infer(Inference &inference, Adaptor op) {
  FailureOr<SmallVector<int64_t>> shape = inferProduct(inference, op);
  return failed(shape) ? failure() : inference.yield(*shape, op.getA());
}

LogicalResult MatmulToShapeOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.readMatrices(op.getA(), Elements::Number)) ||
      failed(inference.readMatrices(op.getB(), Elements::Number)))
    return failure();
  FailureOr<SmallVector<int64_t>> products = inferProduct(inference, op);
  if (failed(products))
    return failure();
  FailureOr<SmallVector<int64_t>> shape = inference.readShape(op.getShape());
  if (failed(shape) ||
      failed(inference.broadcast(ArrayRef(*products).drop_back(2), *shape)))
    return failure();
  shape->append(products->end() - 2, products->end());
  return inference.yield(*shape, op.getA());
}

LogicalResult GerOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands(), Elements::Number)) ||
      failed(inference.checkShape("x", op.getX(), ShapedType::kDynamic)) ||
      failed(inference.checkShape("y", op.getY(), ShapedType::kDynamic)))
    return failure();
  return inference.yield({getShape(op.getX())[0], getShape(op.getY())[0]},
                         op.getX());
}

LogicalResult CrossOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands(), Elements::Number)))
    return failure();
  FailureOr<SmallVector<int64_t>> shape =
      inference.broadcast(getShape(op.getA()), getShape(op.getB()));
  if (failed(shape) ||
      failed(inference.checkAxis(op.getAxis(), std::ssize(*shape))))
    return failure();
  if (!mayBeEqual((*shape)[normalizeAxis(op.getAxis(), std::ssize(*shape))], 3))
    return inference.error("expects 3 entries along axis ", op.getAxis(),
                           " of shape ", formatShape(*shape));
  return inference.yield(*shape, op.getA());
}

LogicalResult TraceOp::infer(Inference &inference, Adaptor op) {
  FailureOr<Matrices> a = inference.readMatrices(op.getA(), Elements::Number);
  return failed(a) ? failure() : inference.yield(a->batch, op.getA());
}

static int64_t getDiagonalLength(int64_t rows, int64_t columns,
                                 int64_t offset) {
  if (ShapedType::isDynamic(getLesser(rows, columns)))
    return ShapedType::kDynamic;
  return std::max<int64_t>(0, offset < 0 ? std::min(rows + offset, columns)
                                         : std::min(rows, columns - offset));
}

LogicalResult DiagonalOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX())))
    return failure();
  ArrayRef<int64_t> whole = getShape(op.getX());
  FailureOr<SmallVector<int64_t>> shape = inference.reduce(
      whole, ArrayRef({op.getAxis1(), op.getAxis2()}), /*keepDims=*/false);
  if (failed(shape))
    return failure();
  auto extent = [&](int64_t axis) {
    return whole[normalizeAxis(axis, std::ssize(whole))];
  };
  shape->push_back(getDiagonalLength(extent(op.getAxis1()),
                                     extent(op.getAxis2()), op.getOffset()));
  return inference.yield(*shape, op.getX());
}

LogicalResult SetDiagonalOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensors(op.getOperands())))
    return failure();
  FailureOr<Matrices> x = inference.readMatrices(op.getX(), Elements::Any);
  if (failed(x) ||
      failed(inference.checkShape(
          "values", op.getValues(),
          x->of(getDiagonalLength(x->rows, x->columns, op.getOffset())))))
    return failure();
  return inference.yield(op.getX().getType());
}

static LogicalResult inferLike(Inference &inference, Value a, Elements elements,
                               bool isSquare) {
  return failed(inference.readMatrices(a, elements, isSquare))
             ? failure()
             : inference.yield(a.getType());
}

LogicalResult BandPartOp::infer(Inference &inference, Adaptor op) {
  return inferLike(inference, op.getX(), Elements::Any, /*isSquare=*/false);
}

LogicalResult MatrixPowerOp::infer(Inference &inference, Adaptor op) {
  return inferLike(inference, op.getA(), Elements::Inexact, /*isSquare=*/true);
}

LogicalResult MatrixExpOp::infer(Inference &inference, Adaptor op) {
  return inferLike(inference, op.getA(), Elements::Inexact, /*isSquare=*/true);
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
