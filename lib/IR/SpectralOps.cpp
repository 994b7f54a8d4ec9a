//===- SpectralOps.cpp - Eigenvalues, SVD and QR --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::autodiff;

LogicalResult EighOp::infer(Inference &inference, Adaptor op) {
  Matrices a =
      inference.readMatrices(op.getA(), Elements::Inexact, /*isSquare=*/true);
  std::ignore = inference.yield(a.of(a.rows),
                                getRealType(getElementTypeOrSelf(op.getA())));
  return inference.yield(a.of({a.rows, a.rows}), op.getA());
}

LogicalResult EigOp::infer(Inference &inference, Adaptor op) {
  Matrices a =
      inference.readMatrices(op.getA(), Elements::Inexact, /*isSquare=*/true);
  Type real = getRealType(getElementTypeOrSelf(op.getA()));
  if (inference.hasFailed())
    return failure();
  if (!real.isF64())
    real = Float32Type::get(real.getContext());
  std::ignore = inference.yield(a.of(a.rows), ComplexType::get(real));
  return inference.yield(a.of({a.rows, a.rows}), ComplexType::get(real));
}

LogicalResult SvdOp::infer(Inference &inference, Adaptor op) {
  Matrices a = inference.readMatrices(op.getA(), Elements::Inexact);
  Dim inner = a.rows.min(a.columns);
  std::ignore = inference.yield(a.of({a.rows, inner}), op.getA());
  std::ignore = inference.yield(a.of(inner),
                                getRealType(getElementTypeOrSelf(op.getA())));
  return inference.yield(a.of({inner, a.columns}), op.getA());
}

LogicalResult QrOp::infer(Inference &inference, Adaptor op) {
  Matrices a = inference.readMatrices(op.getA(), Elements::Inexact);
  Dim inner = a.rows.min(a.columns);
  std::ignore = inference.yield(a.of({a.rows, inner}), op.getA());
  return inference.yield(a.of({inner, a.columns}), op.getA());
}

LogicalResult PinvOp::infer(Inference &inference, Adaptor op) {
  Matrices a = inference.readMatrices(op.getA(), Elements::Inexact);
  if (FloatAttr rtol = op.getRtolAttr();
      rtol && !(rtol.getValueAsDouble() >= 0))
    return inference.error("expects an 'rtol' that is not negative");
  return inference.yield(a.of({a.columns, a.rows}), op.getA());
}

LogicalResult SpectralMapOp::infer(Inference &inference, Adaptor op) {
  Matrices a =
      inference.readMatrices(op.getA(), Elements::Inexact, /*isSquare=*/true);
  Dims shape = a.of({a.rows, a.rows});
  for (Value direction : op.getDirections()) {
    inference.readMatrices(direction, Elements::Inexact);
    inference.checkShape("a direction", direction, shape);
  }
  inference.checkSameElementType(op.getOperands());
  return inference.yield(shape, op.getA());
}

LogicalResult SpectralMapOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getCalleeAttr());
  if (!callee)
    return emitOpError("refers to ")
           << getCalleeAttr() << ", which is not a function";
  Type real = getRealType(getElementTypeOrSelf(getA()));
  auto isScalar = [&](ArrayRef<Type> types) {
    return types.size() == 1 &&
           (types[0] == real || types[0] == RankedTensorType::get({}, real));
  };
  if (isScalar(callee.getArgumentTypes()) && isScalar(callee.getResultTypes()))
    return success();
  return emitOpError("needs a callee of type ")
         << FunctionType::get(getContext(), real, real) << ", but "
         << getCalleeAttr() << " has type " << callee.getFunctionType();
}

#define GET_OP_CLASSES
#include "autodiff/IR/SpectralOps.cpp.inc"

void AutodiffDialect::addSpectralOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/SpectralOps.cpp.inc"
      >();
}
