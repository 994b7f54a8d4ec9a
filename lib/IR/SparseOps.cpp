//===- SparseOps.cpp - Sparse tensors -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inference.h"
#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"

using namespace mlir;
using namespace mlir::autodiff;

static FailureOr<SparseFormat>
readFormat(Inference &inference, Type type,
           Elements elements = Elements::Number) {
  if (!isSparse(type))
    return inference.error("expects a sparse tensor, but got ", type);
  std::optional<SparseFormat> format = SparseFormat::get(type);
  if (!format)
    return inference.error("takes only dense, compressed and singleton levels "
                           "of whole axes, one of them sparse, but got ",
                           type);
  if (failed(inference.checkElementType(getElementTypeOrSelf(type), elements)))
    return failure();
  return *format;
}

static LogicalResult checkMatrix(Inference &inference, Value a,
                                 Elements elements = Elements::Number) {
  FailureOr<SparseFormat> format = readFormat(inference, a.getType(), elements);
  if (succeeded(format) && (getRank(a) != 2 || format->getNumSparseAxes() != 2))
    return inference.error("expects a matrix with two sparse axes, but got ",
                           a.getType());
  return format;
}

/// Yields the written result type with the extents of `shape`.
static LogicalResult yieldWritten(Inference &inference, ArrayRef<int64_t> shape,
                                  Type elementType) {
  auto written = cast<RankedTensorType>(inference.getWritten());
  if (written.getRank() != std::ssize(shape))
    return inference.error("has the shape ", formatShape(shape),
                           ", but a result of rank ", written.getRank());
  return inference.yield(written.clone(shape, elementType));
}

static FailureOr<SparseFormat> readWrittenFormat(Inference &inference) {
  if (!inference.getWritten())
    return inference.error("needs its result type, after '->'");
  return readFormat(inference, inference.getWritten());
}

static LogicalResult yieldLike(Inference &inference, Value like,
                               Value elements) {
  return inference.yield(cast<RankedTensorType>(like.getType())
                             .clone(getElementTypeOrSelf(elements)));
}

static LogicalResult yieldIndices(Inference &inference, ArrayRef<int64_t> shape,
                                  Value context) {
  return inference.yield(shape, IntegerType::get(context.getContext(), 64));
}

//===----------------------------------------------------------------------===//
// Construction and parts
//===----------------------------------------------------------------------===//

static LogicalResult checkIndices(Inference &inference, StringRef what,
                                  Value indices, ArrayRef<int64_t> shape) {
  if (failed(inference.checkIndices(indices)))
    return failure();
  return inference.checkShape(what, indices, shape);
}

/// Checks the index arrays in `structure`, and `values` if given, and returns
/// the shape of the sparse tensor that they describe.
static FailureOr<SmallVector<int64_t>> readStructure(Inference &inference,
                                                     ValueRange structure,
                                                     Value values,
                                                     Value shapeOperand) {
  FailureOr<SparseFormat> format = readWrittenFormat(inference);
  if (failed(format))
    return failure();
  FailureOr<SmallVector<int64_t>> shape = inference.readShape(shapeOperand);
  if (failed(shape))
    return failure();
  int64_t numAxes = format->getNumSparseAxes();
  if (structure.size() == 1) {
    if (failed(checkIndices(inference, "indices", structure[0],
                            {kDynamic, numAxes})))
      return failure();
  } else if (structure.size() != 2 || !format->hasRows) {
    return inference.error(
        "expects coordinates, or for a result whose last sparse level "
        "alone is compressed, an indptr and indices");
  } else if (failed(
                 checkIndices(inference, "indptr", structure[0], kDynamic)) ||
             failed(
                 checkIndices(inference, "indices", structure[1], kDynamic))) {
    return failure();
  }
  if (!values || std::ssize(*shape) < numAxes)
    return shape;

  auto expected = llvm::to_vector(ArrayRef(*shape).drop_front(numAxes - 1));
  expected.front() = getShape(structure.back()).front();
  if (failed(inference.checkTensor(values, Elements::Number)) ||
      failed(inference.checkShape("values", values, expected)))
    return failure();
  return shape;
}

LogicalResult MakeCooOp::infer(Inference &inference, Adaptor op) {
  auto shape = readStructure(inference, op.getOperands().take_front(),
                             op.getValues(), op.getShape());
  return failed(shape) ? failure()
                       : yieldWritten(inference, *shape,
                                      getElementTypeOrSelf(op.getValues()));
}

LogicalResult MakeCsrOp::infer(Inference &inference, Adaptor op) {
  auto shape = readStructure(inference, op.getOperands().take_front(2),
                             op.getValues(), op.getShape());
  return failed(shape) ? failure()
                       : yieldWritten(inference, *shape,
                                      getElementTypeOrSelf(op.getValues()));
}

LogicalResult SparsePatternOp::infer(Inference &inference, Adaptor op) {
  auto shape = readStructure(inference, op.getStructure(), /*values=*/nullptr,
                             op.getShape());
  if (failed(shape) ||
      failed(yieldWritten(inference, *shape,
                          getElementTypeOrSelf(inference.getWritten()))))
    return failure();
  return yieldIndices(inference, kDynamic, op.getShape());
}

LogicalResult SparseValuesOp::infer(Inference &inference, Adaptor op) {
  FailureOr<SparseFormat> format = readFormat(inference, op.getA().getType());
  return failed(format)
             ? failure()
             : inference.yield(format->getValuesType(op.getA().getType()));
}

LogicalResult SparseIndicesOp::infer(Inference &inference, Adaptor op) {
  FailureOr<SparseFormat> format = readFormat(inference, op.getA().getType());
  if (failed(format))
    return failure();
  return format->hasRows
             ? yieldIndices(inference, kDynamic, op.getA())
             : yieldIndices(inference, {kDynamic, format->getNumSparseAxes()},
                            op.getA());
}

LogicalResult SparseIndptrOp::infer(Inference &inference, Adaptor op) {
  FailureOr<SparseFormat> format = readFormat(inference, op.getA().getType());
  if (failed(format))
    return failure();
  int64_t rows = 1;
  for (int64_t axis : ArrayRef(format->axes).drop_back())
    if (int64_t extent = getShape(op.getA())[axis];
        ShapedType::isDynamic(extent) ||
        llvm::MulOverflow(rows, extent, rows) || rows == INT64_MAX)
      return yieldIndices(inference, kDynamic, op.getA());
  return yieldIndices(inference, rows + 1, op.getA());
}

LogicalResult SparseCoordinatesOp::infer(Inference &inference, Adaptor op) {
  FailureOr<SparseFormat> format = readFormat(inference, op.getA().getType());
  return failed(format)
             ? failure()
             : yieldIndices(inference, {kDynamic, format->getNumSparseAxes()},
                            op.getA());
}

LogicalResult SparseFindOp::infer(Inference &inference, Adaptor op) {
  FailureOr<SparseFormat> format = readFormat(inference, op.getA().getType());
  if (failed(format) ||
      failed(checkIndices(inference, "indices", op.getIndices(),
                          {kDynamic, format->getNumSparseAxes()})))
    return failure();
  return yieldIndices(inference, getShape(op.getIndices()).front(), op.getA());
}

LogicalResult WithValuesOp::infer(Inference &inference, Adaptor op) {
  Type type = op.getLike().getType();
  FailureOr<SparseFormat> format = readFormat(inference, type);
  if (failed(format) ||
      failed(inference.checkTensor(op.getValues(), Elements::Number)) ||
      failed(inference.checkShape("values", op.getValues(),
                                  format->getValuesType(type).getShape())))
    return failure();
  return yieldLike(inference, op.getLike(), op.getValues());
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

LogicalResult CsrToCooOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkIndices(inference, "indptr", op.getIndptr(), kDynamic)))
    return failure();
  return inference.yield(kDynamic, op.getIndptr());
}

LogicalResult CooToCsrOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkIndices(inference, "rows", op.getRows(), kDynamic)))
    return failure();
  if (!op.getHeight().getType().isIndex())
    return inference.error("expects a height of type index, but got ",
                           op.getHeight().getType());
  return inference.yield(kDynamic, op.getRows());
}

static LogicalResult checkSampled(Inference &inference, Value like,
                                  Value dense) {
  return success(
      succeeded(readFormat(inference, like.getType())) &&
      succeeded(inference.checkTensorOrScalar(dense, Elements::Number)) &&
      succeeded(inference.checkBroadcastsTo(getShape(dense), getShape(like))));
}

static LogicalResult inferSparseDense(Inference &inference, Value a,
                                      Value dense) {
  if (failed(checkSampled(inference, a, dense)) ||
      failed(inference.checkSameElementType({a, dense})))
    return failure();
  return inference.yield(a.getType());
}

LogicalResult SparseToDenseOp::infer(Inference &inference, Adaptor op) {
  if (op.getOperands().size() > 2)
    return inference.error("expects 1 or 2 operands");
  if (failed(readFormat(inference, op.getA().getType())) ||
      (op.getBackground() &&
       failed(checkSampled(inference, op.getA(), op.getBackground()))) ||
      failed(inference.checkSameElementType(op.getOperands())))
    return failure();
  return inference.yield(getShape(op.getA()), op.getA());
}

LogicalResult DenseToSparseOp::infer(Inference &inference, Adaptor op) {
  if (failed(inference.checkTensor(op.getX(), Elements::Number)) ||
      failed(readWrittenFormat(inference)))
    return failure();
  return yieldWritten(inference, getShape(op.getX()),
                      getElementTypeOrSelf(op.getX()));
}

LogicalResult SparseSampleOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkSampled(inference, op.getLike(), op.getDense())))
    return failure();
  return yieldLike(inference, op.getLike(), op.getDense());
}

LogicalResult SparseSumToShapeOp::infer(Inference &inference, Adaptor op) {
  if (failed(readFormat(inference, op.getA().getType())))
    return failure();
  FailureOr<SmallVector<int64_t>> shape = inference.readShape(op.getShape());
  if (failed(shape) || failed(inference.checkBroadcastsTo(
                           *shape, autodiff::getShape(op.getA()))))
    return failure();
  return inference.yield(*shape, op.getA());
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

LogicalResult SparseAddOp::infer(Inference &inference, Adaptor op) {
  Value a = op.getA(), b = op.getB();
  FailureOr<SparseFormat> left = readFormat(inference, a.getType());
  if (failed(left))
    return failure();
  FailureOr<SparseFormat> right = readFormat(inference, b.getType());
  if (failed(right) || failed(inference.checkSameElementType({a, b})) ||
      failed(inference.checkShape("b", b, getShape(a))))
    return failure();
  if (left->getNumSparseAxes() != right->getNumSparseAxes())
    return inference.error("expects operands with equally many sparse axes");
  return inference.yield(a.getType());
}

LogicalResult SparseReduceSumOp::infer(Inference &inference, Adaptor op) {
  if (failed(readFormat(inference, op.getA().getType())))
    return failure();
  auto shape =
      inference.reduce(getShape(op.getA()), op.getAxes(), op.getKeepDims());
  return failed(shape) ? failure() : inference.yield(*shape, op.getA());
}

/// The rows and columns of a matrix, or of its adjoint.
static std::pair<int64_t, int64_t> getSides(Value matrix, bool adjoint) {
  return {getShape(matrix)[adjoint], getShape(matrix)[!adjoint]};
}

static LogicalResult checkInner(Inference &inference, Value a, int64_t left,
                                Value b, int64_t right) {
  if (mayBeEqual(left, right))
    return success();
  return inference.error("cannot multiply shapes ", formatShape(getShape(a)),
                         " and ", formatShape(getShape(b)), ": inner extents ",
                         left, " and ", right, " differ");
}

LogicalResult SparseMatmulOp::infer(Inference &inference, Adaptor op) {
  Value a = op.getA(), b = op.getB();
  if (failed(checkMatrix(inference, a)) ||
      failed(inference.checkTensor(b, Elements::Number)) ||
      failed(inference.checkSameElementType({a, b})))
    return failure();
  if (getRank(b) != 2 && (getRank(b) != 1 || op.getAdjointB()))
    return inference.error(
        "expects b to be a matrix, or a vector without 'adjoint_b'");
  auto [rows, inner] = getSides(a, op.getAdjointA());
  if (failed(checkInner(inference, a, inner, b, getShape(b)[op.getAdjointB()])))
    return failure();
  return getRank(b) == 1
             ? inference.yield(rows, a)
             : inference.yield({rows, getSides(b, op.getAdjointB()).second}, a);
}

LogicalResult SddmmOp::infer(Inference &inference, Adaptor op) {
  Value a = op.getA(), b = op.getB();
  if (failed(checkMatrix(inference, op.getLike())) ||
      failed(inference.checkTensors({a, b}, Elements::Number)))
    return failure();
  if (getRank(a) != 2 || getRank(b) != 2)
    return inference.error("expects a and b to be matrices");
  auto [rows, left] = getSides(a, op.getAdjointA());
  auto [right, columns] = getSides(b, op.getAdjointB());
  if (failed(checkInner(inference, a, left, b, right)) ||
      failed(inference.checkShape("like", op.getLike(), {rows, columns})))
    return failure();
  return yieldLike(inference, op.getLike(), a);
}

LogicalResult SparseSoftmaxOp::infer(Inference &inference, Adaptor op) {
  if (failed(checkMatrix(inference, op.getA(), Elements::Float)))
    return failure();
  return inference.yield(op.getA().getType());
}

#define GET_OP_CLASSES
#include "autodiff/IR/SparseOps.cpp.inc"

void AutodiffDialect::addSparseOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/SparseOps.cpp.inc"
      >();
}
