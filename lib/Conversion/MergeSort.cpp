//===- MergeSort.cpp - A sort whose steps are maps ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A bottom-up merge sort. Each element of a merged run finds its source by a
// binary search (Odeh and others, "Merge path"), so all are independent.
//
//===----------------------------------------------------------------------===//

#include "MergeSort.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;

Sorted lowering::sortByMerging(NestBuilder &b, Value keys) {
  Extents shape = b.getExtents(keys);
  Index length = b.index(shape.back());
  Type i64 = b.getI64Type();
  auto merge = [&](Index pass, ValueRange state) {
    Index width = getPowerOfTwo(b, pass);
    auto pick = [&](ValueRange point, ValueRange dests) {
      auto read = [&](Value tensor, Index position) {
        Indices place(point);
        place.back() = position.getValue();
        return b.read(tensor, place);
      };
      Index position = b.index(point.back()),
            left = position / (width * 2) * (width * 2),
            right = (left + width).min(length),
            end = (right + width).min(length);
      // If the left run has got as far as `i`, the right one is at `sum - i`.
      Index sum = position + right;
      Index i = findFirst(b, left.max(sum - end), position.min(right),
                          [&](Index own) -> Value {
                            Scalar key = read(state[0], own);
                            return key <= read(state[0], sum - own - 1);
                          });
      Index j = sum - i;
      Scalar key = read(state[0], i.min(end - 1));
      Scalar isLeft =
          Scalar(b, j.ge(end)) | (key <= read(state[0], j.min(end - 1)));
      Index source = i.where(isLeft & Scalar(b, i.lt(right)), j);
      for (auto [tensor, dest] : llvm::zip_equal(state, dests))
        b.store(arith::AtomicRMWKind::assign, read(tensor, source), dest,
                point);
    };
    return b.nest(shape, {b.empty(shape, i64), b.empty(shape, i64)}, pick);
  };
  Value origins = b.map(
      shape, i64, [&](ValueRange point) { return Scalar(b, point.back()); });
  NestBuilder::Values sorted =
      b.repeat(getCeilLog2(b, length), {keys, origins}, merge);
  return {sorted[0], sorted[1]};
}
