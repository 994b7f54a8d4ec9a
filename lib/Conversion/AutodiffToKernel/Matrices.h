//===- Matrices.h - Batches of matrices for the runtime ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_MATRICES_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_MATRICES_H

#include "Lowering.h"

namespace mlir::autodiff::lowering {

template <typename List>
List extend(List list, std::initializer_list<typename List::value_type> more) {
  list.append(more);
  return list;
}

/// A batch of matrices, in at least single precision.
struct Matrices {
  Matrices(Lowering &b, Value given)
      : b(b), tensor(b.widen(given)), type(getElementTypeOrSelf(tensor)),
        shape(b.getExtents(given)), batch(ArrayRef(shape).drop_back(2)),
        rows(shape.end()[-2]), columns(shape.back()) {}

  Index count() const { return product(b, batch); }

  /// For each position in the batch shape `whole`, to which this batch
  /// broadcasts, the row-major index of the matrix to use.
  Value getMembers(const Extents &whole) const {
    return b.map(whole, b.getI64Type(), [&](ValueRange point) {
      return linearize(b, b.unbroadcast(point, whole, batch), batch).getValue();
    });
  }

  Lowering &b;
  Value tensor;
  Type type;
  Extents shape, batch;
  OpFoldResult rows, columns;
};

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_MATRICES_H
