//===- SparseSegments.h - Reductions of a list into rows --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_SPARSESEGMENTS_H
#define AUTODIFF_LIB_RULES_UPSTREAM_SPARSESEGMENTS_H

#include "autodiff/Rules/Tensors.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::autodiff::upstream {

/// Views a dense tensor as a list of rows, of which each item of a `Support`
/// addresses one.
class RowView {
public:
  /// `coordinates` has, for each axis of `dense`, the items' positions along
  /// it, or null if the axis lies within a row.
  RowView(Val dense, ArrayRef<Val> coordinates, Index numItems);

  /// The row of each item.
  Val getRows() const { return rows; }
  /// `flatten` rearranges a tensor with the shape of `dense` so that its first
  /// axis lists the rows. `restore` is the inverse.
  Val flatten(Val dense) const;
  Val restore(Val flat) const;

private:
  Val rows;
  SmallVector<int64_t> order;
  Sizes transposed, flattened;
};

/// The items grouped by row, as in CSR. Within a row they keep their order.
struct Segments {
  /// `rows` has the row of each item.
  Segments(Val rows, Index numRows);

  /// The position in `items` at which each row begins, followed by the total
  /// number of items.
  Val indptr;
  Val items;
};

/// Gives the next value of an element from its `running` value. `inRow` is the
/// element's position within the row of `item`.
using FoldStep = function_ref<Value(ImplicitLocOpBuilder &builder, Value item,
                                    ValueRange inRow, Value running)>;

/// Updates each element of `start` by one `step` for each item of its row, in
/// order.
Val foldRows(Val start, Val rows, FoldStep step);

/// Combines each of `terms` into its row of `start`. The derivatives follow the
/// conventions of a dense reduction of that kind.
Val reduceRows(Val start, Val rows, Val terms, arith::AtomicRMWKind kind);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_SPARSESEGMENTS_H
