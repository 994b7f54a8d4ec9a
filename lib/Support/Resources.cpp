//===- Resources.cpp - The data of dense_resource -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Resources.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

FailureOr<DenseElementsAttr>
autodiff::upstream::readResource(DenseResourceElementsAttr resource,
                                 Location loc) {
  StringRef name = resource.getRawHandle().getKey();
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob)
    return emitError(loc, "the data of the resource '")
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
    return emitError(loc, "the resource '")
           << name << "' has " << bytes.size() << " bytes, but " << type
           << " needs " << size;

  // A resource has a byte for each `i1`, and a dense attribute a bit.
  if (element.isInteger(1))
    return DenseElementsAttr::get(
        type, ArrayRef<bool>(SmallVector<bool>(bytes.begin(), bytes.end())));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}
