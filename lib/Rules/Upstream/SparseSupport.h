//===- SparseSupport.h - The points that an op visits -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_SPARSESUPPORT_H
#define AUTODIFF_LIB_RULES_UPSTREAM_SPARSESUPPORT_H

#include "SparsePresence.h"
#include "autodiff/Rules/Tensors.h"

#include <map>

namespace mlir::autodiff::upstream {

/// A set of points in an op's iteration space. Some loops are *listed*: each
/// *item* of a list gives them one value each. The other loops are *open*, and
/// take all their values for every item.
struct Support {
  /// Whether these are all the points.
  bool isFull() const { return coordinates.empty() && !isEmpty; }
  Index getNumItems() const { return extentOf(coordinates.begin()->second, 0); }
  /// The items at `positions`.
  Support pick(Val positions) const;

  /// For each listed loop, its value at each item of the list. No item repeats.
  std::map<unsigned, Val> coordinates;
  /// The sparse operand whose entries the items are, if there is one.
  OpOperand *source = nullptr;
  bool isEmpty = false;
};

/// Builds supports from the patterns of an op's sparse operands.
class SupportBuilder {
public:
  SupportBuilder(ImplicitLocOpBuilder &builder, linalg::LinalgOp op,
                 ArrayRef<OpFoldResult> extents)
      : builder(builder), op(op), extents(extents) {}

  /// The points at which `presence` holds, or a superset if it is not exact.
  Support find(const Presence *presence);
  /// `support`, with all of `loops` listed.
  Support extend(Support support, ArrayRef<unsigned> loops);
  /// `support`, with its items in the order of the sparse operands' levels.
  Support sort(const Support &support);
  /// The values of `loops` at each item, as `make_coo` takes them.
  Val getPlaces(const Support &support, ArrayRef<unsigned> loops);

private:
  Support derive(const Presence *presence);
  Support intersect(Support a, Support b);
  Support unite(Support a, Support b);
  Support join(const Support &a, const Support &b);
  Val buildPattern(Val places, ArrayRef<unsigned> loops);

  ImplicitLocOpBuilder &builder;
  linalg::LinalgOp op;
  ArrayRef<OpFoldResult> extents;
  DenseMap<const Presence *, Support> known;
};

/// The loop along each sparse axis of `operand`.
SmallVector<unsigned> getSparseLoops(linalg::LinalgOp op, OpOperand &operand);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_SPARSESUPPORT_H
