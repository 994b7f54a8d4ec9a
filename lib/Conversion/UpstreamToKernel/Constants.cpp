//===- Constants.cpp - Resources and globals ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult inlineResource(arith::ConstantOp op) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  if (!resource)
    return success();
  StringRef name = resource.getRawHandle().getKey();
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob)
    return op.emitError("the data of the resource '")
           << name << "' was elided; export the module with its resources";

  ShapedType type = resource.getType();
  ArrayRef<char> bytes = blob->getData();
  Type element = type.getElementType();
  auto complexType = dyn_cast<ComplexType>(element);
  Type part = complexType ? complexType.getElementType() : element;
  size_t partBits = part.isIntOrFloat() ? part.getIntOrFloatBitWidth() : 64;
  size_t size = type.getNumElements() * llvm::divideCeil(partBits, 8) *
                (complexType ? 2 : 1);
  if (bytes.size() != size)
    return op.emitError("the resource '")
           << name << "' has " << bytes.size() << " bytes, but " << type
           << " needs " << size;

  // A resource has a byte for each `i1`, and a dense attribute a bit.
  if (element.isInteger(1))
    op.setValueAttr(DenseElementsAttr::get(
        type, ArrayRef<bool>(SmallVector<bool>(bytes.begin(), bytes.end()))));
  else
    op.setValueAttr(DenseElementsAttr::getFromRawBuffer(type, bytes));
  return success();
}

static LogicalResult inlineLoad(Operation *load, ml_program::GlobalOp global) {
  auto value = dyn_cast_or_null<TypedAttr>(global.getValueAttr());
  Type type = load->getResult(0).getType();
  if (!value || !arith::ConstantOp::isBuildableWith(value, value.getType()) ||
      (value.getType() != type &&
       !tensor::CastOp::areCastCompatible(value.getType(), type)))
    return load->emitError("the global @")
           << global.getSymName() << " has no value of type " << type
           << "; pass it as an argument";
  upstream::OpConverter b(load);
  return b.replace(arith::ConstantOp::create(b, value).getResult());
}

LogicalResult upstream::inlineConstants(Operation *root) {
  SymbolTableCollection symbols;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (isa<ml_program::GlobalStoreOp, ml_program::GlobalStoreGraphOp>(op))
      return op->emitOpError("cannot be compiled, since globals are read-only; "
                             "pass the state as an argument and return it");
    if (auto load = dyn_cast<ml_program::GlobalLoadOp>(op))
      return inlineLoad(op, load.getGlobalOp(symbols));
    if (auto load = dyn_cast<ml_program::GlobalLoadConstOp>(op))
      return inlineLoad(op, load.getGlobalOp(symbols));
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
