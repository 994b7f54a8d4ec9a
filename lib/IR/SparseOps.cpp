//===- SparseOps.cpp - Sparse tensors -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;
using namespace mlir::autodiff;

/// The format of `type`. After a failure it is a placeholder with one axis.
static SparseFormat readFormat(Inference &inference, Type type,
                               Elements elements = Elements::Number) {
  std::optional<SparseFormat> format = SparseFormat::get(type);
  if (!isSparse(type))
    inference.fail("expects a sparse tensor, but got ", type);
  else if (!format)
    inference.fail("takes only dense, compressed and singleton levels of whole "
                   "axes, one of them sparse, but got ",
                   type);
  inference.checkElementType(getElementTypeOrSelf(type), elements);
  return format.value_or(SparseFormat{{0}});
}

static SparseFormat readWrittenFormat(Inference &inference) {
  if (Type type = inference.getWritten())
    return readFormat(inference, type);
  inference.fail("needs its result type, after '->'");
  return {{0}};
}

/// Checks the sparse tensor `a`, and returns its extents.
static Dims readSparse(Inference &inference, Value a) {
  readFormat(inference, a.getType());
  return inference.getDims(a);
}

static Dims readMatrix(Inference &inference, Value a,
                       Elements elements = Elements::Number) {
  if (readFormat(inference, a.getType(), elements).getNumSparseAxes() != 2 ||
      getRank(a) != 2)
    inference.fail("expects a matrix with two sparse axes, but got ",
                   a.getType());
  return inference.getDims(a);
}

/// The shape of the values of a tensor of `shape` that has `count` entries.
static Dims getValuesShape(const SparseFormat &format, Dims shape, Dim count) {
  shape.erase(shape.begin(),
              shape.begin() + std::min(format.axes.size(), shape.size()));
  shape.insert(shape.begin(), count);
  return shape;
}

/// Yields a tensor in the written format.
static LogicalResult yieldWritten(Inference &inference, const Dims &shape,
                                  Type elementType) {
  if (inference.hasFailed())
    return failure();
  auto written = cast<RankedTensorType>(inference.getWritten());
  inference.check(written.getRank() == std::ssize(shape), "has the shape ",
                  shape, ", but a result of rank ", written.getRank());
  return inference.yield(shape, elementType, written.getEncoding());
}

/// Yields a tensor with the pattern of `like` and the element type of `values`.
static LogicalResult yieldPattern(Inference &inference, Value like,
                                  Value values) {
  return inference.yield(
      inference.getDims(like), getElementTypeOrSelf(values),
      sparse_tensor::getSparseTensorEncoding(like.getType()));
}

static LogicalResult yieldIndices(Inference &inference, ArrayRef<Dim> shape,
                                  Value context) {
  return inference.yield(shape, IntegerType::get(context.getContext(), 64));
}

//===----------------------------------------------------------------------===//
// Construction and parts
//===----------------------------------------------------------------------===//

/// Checks a list of indices, each of which has `each` extents. Returns its
/// length.
static Dim readList(Inference &inference, StringRef what, Value indices,
                    Dims each = {}) {
  inference.readIndices(indices);
  each.insert(each.begin(), Dim::unknown());
  return inference.checkShape(what, indices, each).front();
}

/// Checks the index arrays in `structure`, and `values` if given, and returns
/// the shape of the sparse tensor that they describe.
static Dims readStructure(Inference &inference, ValueRange structure,
                          Value values, Value shapeOperand) {
  SparseFormat format = readWrittenFormat(inference);
  Dims shape = inference.readShape(shapeOperand);
  Dim count = Dim::unknown();
  if (structure.size() == 1) {
    count = readList(inference, "indices", structure[0],
                     {format.getNumSparseAxes()});
  } else if (structure.size() == 2 && format.hasRows) {
    readList(inference, "indptr", structure[0]);
    count = readList(inference, "indices", structure[1]);
  } else {
    inference.fail("expects coordinates, or for a result whose last sparse "
                   "level alone is compressed, an indptr and indices");
  }
  if (values && shape.size() >= format.axes.size()) {
    inference.readTensor(values, Elements::Number);
    inference.checkShape("values", values,
                         getValuesShape(format, shape, count));
  }
  return shape;
}

LogicalResult MakeCooOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readStructure(inference, op.getOperands().take_front(),
                             op.getValues(), op.getShape());
  return yieldWritten(inference, shape, getElementTypeOrSelf(op.getValues()));
}

LogicalResult MakeCsrOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readStructure(inference, op.getOperands().take_front(2),
                             op.getValues(), op.getShape());
  return yieldWritten(inference, shape, getElementTypeOrSelf(op.getValues()));
}

LogicalResult SparsePatternOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readStructure(inference, op.getStructure(), /*values=*/nullptr,
                             op.getShape());
  if (inference.hasFailed())
    return failure();
  std::ignore = yieldWritten(inference, shape,
                             getElementTypeOrSelf(inference.getWritten()));
  return yieldIndices(inference, Dim::unknown(), op.getShape());
}

LogicalResult SparseValuesOp::infer(Inference &inference, Adaptor op) {
  Value a = op.getA();
  return inference.yield(getValuesShape(readFormat(inference, a.getType()),
                                        inference.getDims(a),
                                        inference.getNumEntries(a)),
                         a);
}

LogicalResult SparseIndicesOp::infer(Inference &inference, Adaptor op) {
  SparseFormat format = readFormat(inference, op.getA().getType());
  Dims shape = {inference.getNumEntries(op.getA())};
  if (!format.hasRows)
    shape.push_back(format.getNumSparseAxes());
  return yieldIndices(inference, shape, op.getA());
}

LogicalResult SparseIndptrOp::infer(Inference &inference, Adaptor op) {
  SparseFormat format = readFormat(inference, op.getA().getType());
  int64_t rows = 1;
  for (int64_t axis : ArrayRef(format.axes).drop_back())
    if (int64_t extent = getShape(op.getA())[axis];
        ShapedType::isDynamic(extent) ||
        llvm::MulOverflow(rows, extent, rows) || rows == INT64_MAX)
      return yieldIndices(inference, Dim::unknown(), op.getA());
  return yieldIndices(inference, Dim(rows + 1), op.getA());
}

LogicalResult SparseCoordinatesOp::infer(Inference &inference, Adaptor op) {
  SparseFormat format = readFormat(inference, op.getA().getType());
  return yieldIndices(
      inference,
      {inference.getNumEntries(op.getA()), format.getNumSparseAxes()},
      op.getA());
}

LogicalResult SparseFindOp::infer(Inference &inference, Adaptor op) {
  SparseFormat format = readFormat(inference, op.getA().getType());
  return yieldIndices(inference,
                      readList(inference, "indices", op.getIndices(),
                               {format.getNumSparseAxes()}),
                      op.getA());
}

LogicalResult WithValuesOp::infer(Inference &inference, Adaptor op) {
  Value like = op.getLike();
  SparseFormat format = readFormat(inference, like.getType());
  inference.readTensor(op.getValues(), Elements::Number);
  inference.checkShape("values", op.getValues(),
                       getValuesShape(format, inference.getDims(like),
                                      inference.getNumEntries(like)));
  return yieldPattern(inference, like, op.getValues());
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

LogicalResult CsrToCooOp::infer(Inference &inference, Adaptor op) {
  readList(inference, "indptr", op.getIndptr());
  return inference.yield(Dim::unknown(), op.getIndptr());
}

LogicalResult CooToCsrOp::infer(Inference &inference, Adaptor op) {
  readList(inference, "rows", op.getRows());
  inference.readIndex("height", op.getHeight());
  return inference.yield(Dim::unknown(), op.getRows());
}

static void checkSampled(Inference &inference, Value like, Value dense) {
  Dims shape = readSparse(inference, like);
  inference.checkBroadcastsTo(
      inference.readTensorOrScalar(dense, Elements::Number), shape);
}

static LogicalResult inferSparseDense(Inference &inference, Value a,
                                      Value dense) {
  checkSampled(inference, a, dense);
  inference.checkSameElementType({a, dense});
  return inference.yieldLike(a);
}

LogicalResult SparseToDenseOp::infer(Inference &inference, Adaptor op) {
  if (op.getOperands().size() > 2)
    return inference.error("expects 1 or 2 operands");
  Dims shape = readSparse(inference, op.getA());
  if (op.getBackground())
    checkSampled(inference, op.getA(), op.getBackground());
  inference.checkSameElementType(op.getOperands());
  return inference.yield(shape, op.getA());
}

LogicalResult DenseToSparseOp::infer(Inference &inference, Adaptor op) {
  Dims shape = inference.readTensor(op.getX(), Elements::Number);
  readWrittenFormat(inference);
  return yieldWritten(inference, shape, getElementTypeOrSelf(op.getX()));
}

LogicalResult SparseSampleOp::infer(Inference &inference, Adaptor op) {
  checkSampled(inference, op.getLike(), op.getDense());
  return yieldPattern(inference, op.getLike(), op.getDense());
}

LogicalResult SparseSumToShapeOp::infer(Inference &inference, Adaptor op) {
  Dims a = readSparse(inference, op.getA()),
       shape = inference.readShape(op.getShape());
  inference.checkBroadcastsTo(shape, a);
  return inference.yield(shape, op.getA());
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

LogicalResult SparseAddOp::infer(Inference &inference, Adaptor op) {
  Value a = op.getA(), b = op.getB();
  SparseFormat left = readFormat(inference, a.getType()),
               right = readFormat(inference, b.getType());
  inference.checkSameElementType({a, b});
  inference.checkShape("b", b, inference.getDims(a));
  if (left.getNumSparseAxes() != right.getNumSparseAxes())
    return inference.error("expects operands with equally many sparse axes");
  return inference.yieldLike(a);
}

LogicalResult SparseReduceSumOp::infer(Inference &inference, Adaptor op) {
  return inference.yield(inference.reduce(readSparse(inference, op.getA()),
                                          op.getAxes(), op.getKeepDims()),
                         op.getA());
}

/// The shape of the product of the matrix `op.getA()` and the matrix or vector
/// `op.getB()`.
static Dims multiplySides(Inference &inference, auto op) {
  Dims a = inference.getDims(op.getA()), b = inference.getDims(op.getB());
  Dim left = a[!op.getAdjointA()], right = b[op.getAdjointB()];
  inference.unify(left, right, "cannot multiply shapes ", a, " and ", b,
                  ": inner extents ", left, " and ", right, " differ");
  Dims shape = {a[op.getAdjointA()]};
  if (b.size() == 2)
    shape.push_back(b[!op.getAdjointB()]);
  return shape;
}

LogicalResult SparseTransposeOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readMatrix(inference, op.getA());
  std::reverse(shape.begin(), shape.end());
  return inference.yield(
      shape, getElementTypeOrSelf(op.getA()),
      sparse_tensor::getSparseTensorEncoding(op.getA().getType()));
}

LogicalResult SparseMatmulOp::infer(Inference &inference, Adaptor op) {
  readMatrix(inference, op.getA());
  size_t rank = inference.readTensor(op.getB(), Elements::Number).size();
  inference.checkSameElementType(op.getOperands());
  if (inference.hasFailed() || (rank != 2 && (rank != 1 || op.getAdjointB())))
    return inference.error(
        "expects b to be a matrix, or a vector without 'adjoint_b'");
  return inference.yield(multiplySides(inference, op), op.getA());
}

LogicalResult SddmmOp::infer(Inference &inference, Adaptor op) {
  readMatrix(inference, op.getLike());
  inference.checkTensors({op.getA(), op.getB()}, Elements::Number);
  if (getRank(op.getA()) != 2 || getRank(op.getB()) != 2)
    return inference.error("expects a and b to be matrices");
  inference.checkShape("like", op.getLike(), multiplySides(inference, op));
  return yieldPattern(inference, op.getLike(), op.getA());
}

static LogicalResult inferProduct(Inference &inference, Value a, Value b) {
  Dims left = readMatrix(inference, a), right = readMatrix(inference, b);
  inference.checkSameElementType({a, b});
  if (inference.hasFailed())
    return failure();
  inference.unify(left[1], right[0], "cannot multiply shapes ", left, " and ",
                  right, ": inner extents ", left[1], " and ", right[0],
                  " differ");
  return inference.yield({left[0], right[1]}, getElementTypeOrSelf(a),
                         sparse_tensor::getSparseTensorEncoding(a.getType()));
}

/// Checks that all `matrices` are CSR, and that they have one element type.
static void checkCsr(Inference &inference, ValueRange matrices) {
  for (Value matrix : matrices) {
    readMatrix(inference, matrix);
    if (SparseFormat format = readFormat(inference, matrix.getType());
        !format.hasRows || format.axes.front() != 0)
      inference.fail("expects a CSR matrix, but got ", matrix.getType());
  }
  inference.checkSameElementType(matrices);
}

LogicalResult SparseProductOp::infer(Inference &inference, Adaptor op) {
  return inferProduct(inference, op.getA(), op.getB());
}

LogicalResult ProductPatternOp::infer(Inference &inference, Adaptor op) {
  checkCsr(inference, op.getOperands());
  return inferProduct(inference, op.getA(), op.getB());
}

LogicalResult SampledProductOp::infer(Inference &inference, Adaptor op) {
  checkCsr(inference, op.getOperands());
  if (op.getAdjointA() && op.getAdjointB())
    inference.fail("takes at most one of 'adjoint_a' and 'adjoint_b'");
  if (inference.hasFailed())
    return failure();
  inference.checkShape("like", op.getLike(), multiplySides(inference, op));
  return inference.yieldLike(op.getLike());
}

LogicalResult SparseSoftmaxOp::infer(Inference &inference, Adaptor op) {
  readMatrix(inference, op.getA(), Elements::Float);
  return inference.yieldLike(op.getA());
}

//===----------------------------------------------------------------------===//
// Direct solvers
//===----------------------------------------------------------------------===//

/// Checks the square matrix `a`, and returns its number of rows.
static Dim readOrder(Inference &inference, Value a) {
  Dims shape = readMatrix(inference, a, Elements::Inexact);
  if (inference.hasFailed())
    return Dim::unknown();
  return inference.unify(shape[0], shape[1],
                         "expects a square matrix, but got shape ", shape);
}

LogicalResult SparseSolveOp::infer(Inference &inference, Adaptor op) {
  Dim order = readOrder(inference, op.getA());
  Dims shape = inference.readTensor(op.getB(), Elements::Inexact);
  inference.checkSameElementType(op.getOperands());
  if (inference.hasFailed() || (shape.size() != 1 && shape.size() != 2))
    return inference.error("expects b to be a vector or a matrix");
  shape[0] = inference.unify(order, shape[0], "cannot solve with shapes ",
                             inference.getDims(op.getA()), " and ", shape,
                             ": their rows differ");
  return inference.yield(shape, op.getB());
}

LogicalResult SparseLogdetOp::infer(Inference &inference, Adaptor op) {
  readOrder(inference, op.getA());
  return inference.yield({}, getRealType(getElementTypeOrSelf(op.getA())));
}

LogicalResult SelectedInverseOp::infer(Inference &inference, Adaptor op) {
  readOrder(inference, op.getA());
  return inference.yieldLike(op.getA());
}

#define GET_OP_CLASSES
#include "autodiff/IR/SparseOps.cpp.inc"

void AutodiffDialect::addSparseOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/SparseOps.cpp.inc"
      >();
}
