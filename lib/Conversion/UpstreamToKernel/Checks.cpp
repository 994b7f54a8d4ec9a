//===- Checks.cpp - Checking what upstream leaves undefined ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

using namespace mlir;
using namespace mlir::autodiff;

Value upstream::readOr(NestBuilder &b, Value tensor, ValueRange indices,
                       function_ref<Value()> otherwise) {
  return b.branch(
      buildIsInRange(b, indices, b.getExtents(tensor)),
      [&] { return NestBuilder::Values{b.read(tensor, indices)}; },
      [&] { return NestBuilder::Values{otherwise()}; })[0];
}

void upstream::checkExtent(NestBuilder &b, const Twine &what, unsigned axis,
                           OpFoldResult actual, OpFoldResult expected) {
  b.unify(expected, actual, "shape mismatch: axis ", axis, " of ", what,
          " has size ", actual, ", but should have ", expected);
}

void upstream::checkExtents(NestBuilder &b, const Twine &what, Value tensor,
                            ArrayRef<OpFoldResult> expected) {
  for (auto [axis, extent] : llvm::enumerate(expected))
    checkExtent(b, what, axis, b.getExtent(tensor, axis), extent);
}

void upstream::checkIndex(NestBuilder &b, OpFoldResult index, unsigned axis,
                          OpFoldResult extent) {
  b.check(buildIsInRange(b, index, extent), "index ", index,
          " is out of range for axis ", axis, " of size ", extent);
}

kernel::Extents upstream::checkSizes(NestBuilder &b,
                                     ArrayRef<OpFoldResult> sizes) {
  kernel::Extents checked;
  for (OpFoldResult size : sizes) {
    if (!b.isExtent(size))
      b.check(buildIsNonNegative(b, size), "size ", size, " is negative");
    Index known = b.index(b.state.known.find(size));
    checked.push_back(known.getConstant() ? known.max(0) : known);
  }
  return checked;
}
