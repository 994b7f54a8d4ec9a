//===- SparseSupport.h - Where a linalg body is not zero --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_SPARSESUPPORT_H
#define AUTODIFF_LIB_RULES_UPSTREAM_SPARSESUPPORT_H

#include "autodiff/Rules/Tensors.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <map>

namespace mlir::autodiff::upstream {

/// The points of an op's box at which some loops have listed values, and the
/// other loops any.
struct Support {
  /// Whether these are all points, or none.
  bool isFull() const { return coordinates.empty() && !isEmpty; }

  /// For each listed loop, its value at each item of the list. No item repeats.
  std::map<unsigned, Val> coordinates;
  /// The sparse operand whose entries the items are, if there is one.
  OpOperand *source = nullptr;
  bool isEmpty = false;
};

/// Builds supports from the patterns of an op's sparse operands. As upstream's
/// sparsifier does, it takes a missing entry times anything to be 0.
class SupportBuilder {
public:
  SupportBuilder(ImplicitLocOpBuilder &builder, linalg::LinalgOp op,
                 ArrayRef<OpFoldResult> extents)
      : builder(builder), op(op), extents(extents) {}

  /// The points outside which `value`, of the op's body, is 0.
  Support find(Value value);
  /// `support`, with all of `loops` listed.
  Support extend(Support support, ArrayRef<unsigned> loops);
  /// The values of `loops` at each item, as `make_coo` takes them.
  Val getPlaces(const Support &support, ArrayRef<unsigned> loops);

private:
  Support derive(Value value);
  Support intersect(Support a, Support b);
  Support unite(Support a, Support b);
  Support join(const Support &a, const Support &b);
  Val buildPattern(Val places, ArrayRef<OpFoldResult> shape, bool hasRows);
  Sizes getExtents(ArrayRef<unsigned> loops) const;

  ImplicitLocOpBuilder &builder;
  linalg::LinalgOp op;
  ArrayRef<OpFoldResult> extents;
  DenseMap<Value, Support> known;
};

/// The loop along each sparse axis of `operand`.
SmallVector<unsigned> getSparseLoops(linalg::LinalgOp op, OpOperand &operand);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_SPARSESUPPORT_H
