//===- Constants.cpp - Resources and globals ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "autodiff/Support/Resources.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"

using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult inlineResource(arith::ConstantOp op) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  if (!resource)
    return success();
  FailureOr<DenseElementsAttr> elements =
      upstream::readResource(resource, op.getLoc());
  if (succeeded(elements))
    op.setValueAttr(*elements);
  return elements;
}

static LogicalResult inlineLoad(Operation *load, ml_program::GlobalOp global,
                                upstream::ConversionState &state) {
  auto value = dyn_cast_or_null<TypedAttr>(global.getValueAttr());
  Type type = load->getResult(0).getType();
  if (!value || !arith::ConstantOp::isBuildableWith(value, value.getType()) ||
      (value.getType() != type &&
       !tensor::CastOp::areCastCompatible(value.getType(), type)))
    return load->emitError("the global @")
           << global.getSymName() << " has no value of type " << type
           << "; pass it as an argument";
  upstream::NestBuilder b(load, state);
  return upstream::replace(b, arith::ConstantOp::create(b, value).getResult());
}

LogicalResult upstream::inlineConstants(Operation *root,
                                        ConversionState &state) {
  SymbolTableCollection symbols;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (isa<ml_program::GlobalStoreOp, ml_program::GlobalStoreGraphOp>(op))
      return op->emitOpError(
          "cannot be compiled, since globals are read-only; "
          "pass the state as an argument and return it. If this is a seed for "
          "dropout, export the model in evaluation mode");
    if (auto load = dyn_cast<ml_program::GlobalLoadOp>(op))
      return inlineLoad(op, load.getGlobalOp(symbols), state);
    if (auto load = dyn_cast<ml_program::GlobalLoadConstOp>(op))
      return inlineLoad(op, load.getGlobalOp(symbols), state);
    return success();
  });
  if (result.wasInterrupted())
    return failure();
  result = root->walk([&](Operation *op) -> WalkResult {
    auto constant = dyn_cast<arith::ConstantOp>(op);
    if (constant && !op->use_empty())
      return inlineResource(constant);
    if (isa<ml_program::GlobalOp>(op))
      op->erase();
    return success();
  });
  return failure(result.wasInterrupted());
}
