//===- UpstreamRules.cpp - Registration and shared pieces -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "UpstreamRules.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Rules/Rules.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;
using namespace mlir::autodiff;

SmallVector<OpFoldResult> upstream::buildExtents(Pullback &pullback,
                                                 Value like) {
  return llvm::map_to_vector(
      llvm::seq<unsigned>(getRank(like)),
      [&](unsigned axis) { return pullback.buildExtent(like, axis); });
}

/// The loops that run along whole trailing axes of `place`, and that no other
/// index depends on. These axes can be updated as one slice.
static SmallVector<unsigned> findSliceLoops(GenericBuilder &generic,
                                            ValueRange place,
                                            ArrayRef<OpFoldResult> shape) {
  SmallVector<unsigned> loops;
  for (size_t axis : llvm::reverse(llvm::seq(place.size()))) {
    auto index = place[axis].getDefiningOp<linalg::IndexOp>();
    if (!index || !generic.hasExtent(index.getDim(), shape[axis]) ||
        llvm::any_of(place.take_front(axis), [&](Value other) {
          return generic.getLoopsOf(other).test(index.getDim());
        }))
      break;
    loops.insert(loops.begin(), index.getDim());
  }
  return loops;
}

void upstream::accumulateScattered(Pullback &pullback, GenericBuilder &generic,
                                   Value whole, ValueRange place, Value value,
                                   Value mask) {
  if (llvm::is_contained(getShape(whole), 0))
    return;
  ImplicitLocOpBuilder &b = pullback.getBuilder();
  ImplicitLocOpBuilder &draft = generic.getDraft();
  SmallVector<OpFoldResult> shape = buildExtents(pullback, whole);
  if (mask && !isTrue(mask))
    value = arith::SelectOp::create(
        draft, mask, value,
        buildScalarZero(draft, b.getLoc(), value.getType()));

  // The axes in front of the slice count as one axis of rows.
  SmallVector<unsigned> sliceLoops = findSliceLoops(generic, place, shape);
  size_t numRowAxes = shape.size() - sliceLoops.size();
  Index row(draft, 0);
  for (size_t axis : llvm::seq(numRowAxes))
    row = row * shape[axis] + place[axis];
  Value rowNumber =
      arith::IndexCastOp::create(draft, b.getI64Type(), row.getValue());
  SmallVector<OpFoldResult> rowsShape = {
      product(b, ArrayRef(shape).take_front(numRowAxes))};
  llvm::append_range(rowsShape, llvm::drop_begin(shape, numRowAxes));

  auto scatter = [&](Value running) {
    SmallVector<unsigned> loops;
    for (unsigned loop : llvm::seq(generic.getExtents().size()))
      if (!llvm::is_contained(sliceLoops, loop))
        loops.push_back(loop);
    Value rows = generic.buildMap(rowNumber, loops);
    loops.append(sliceLoops);
    Value updates = generic.buildMap(value, loops);
    if (numRowAxes != 1)
      running = ReshapeOp::create(b, running, buildShapeTensor(b, rowsShape));
    running = IndexAddOp::create(b, running, rows, updates);
    if (numRowAxes != 1)
      running = ReshapeOp::create(b, running, pullback.buildShape(whole));
    return b.createOrFold<tensor::CastOp>(whole.getType(), running);
  };
  pullback.update(whole, [&](Value running) -> Value {
    Index numRows(b, rowsShape.front());
    if (!mask || isTrue(mask) || numRows.getConstant())
      return scatter(running);
    auto branch = scf::IfOp::create(b, whole.getType(), numRows.ne(0),
                                    /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(b, scatter(running));
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, running);
    return branch.getResult(0);
  });
}

void autodiff::registerUpstreamRules(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect>();
  registry.addExtension(+[](MLIRContext *context, arith::ArithDialect *) {
    upstream::attachArithRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, math::MathDialect *) {
    upstream::attachMathRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, complex::ComplexDialect *) {
    upstream::attachComplexRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    // Decompositions build assertions.
    context->loadDialect<cf::ControlFlowDialect>();
    upstream::attachTensorRules(*context);
  });
  registry.addExtension(+[](MLIRContext *context, linalg::LinalgDialect *) {
    upstream::attachLinalgRules(*context);
  });
  registry.addExtension(
      +[](MLIRContext *context, sparse_tensor::SparseTensorDialect *) {
        upstream::attachSparseDecompositions(*context);
      });
}
