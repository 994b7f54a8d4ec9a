//===- Sorting.cpp - Sorting in plain IR ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../MergeSort.h"
#include "Expansion.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

Expansion::Values expandSortRows(Expansion &b) {
  return {
      sortByMerging(b, b.getTensor(0, {b.getNumber(1), b.getNumber(2)})).order};
}

/// Sorts by each level in turn, from the last to the first. A place then gets a
/// new number if it differs from the one before it.
Expansion::Values expandRankPlaces(Expansion &b) {
  Index numLevels = b.getNumber(1), count = b.getNumber(2);
  Value places = b.getTensor(0, {numLevels, count});
  Type i64 = b.getI64Type();
  auto follow = [&](Value order, OpFoldResult position) -> Value {
    return b.at(order, {position}).to(b.getIndexType());
  };
  auto sortLevel = [&](Index step, ValueRange order) -> Expansion::Values {
    Value keys = b.map({count}, i64, [&](ValueRange i) {
      return b.at(places, {numLevels - 1 - step, follow(order[0], i[0])});
    });
    Value moves = sortByMerging(b, keys).order;
    return {b.map({count}, i64, [&](ValueRange i) {
      return b.read(order[0], follow(moves, i[0]));
    })};
  };
  Value order = b.repeat(
      numLevels,
      b.map({count}, i64, [&](ValueRange i) { return Scalar(b, i[0]); }),
      sortLevel)[0];

  Value isNew = b.update(
      b.splat({count}, Scalar(b, b.getI1Type(), 0)), {count, numLevels},
      [&](ValueRange point, Value dest) {
        Index i = b.index(point[0]);
        Scalar own = b.at(places, {point[1], follow(order, i)}),
               before = b.at(places, {point[1], follow(order, (i - 1).max(0))});
        b.store(AtomicRMWKind::ori, (own != before) | Scalar(b, i.eq(0)), dest,
                point[0]);
      });
  auto number = [&](ValueRange i, ValueRange dests) {
    Scalar total(b, memref::LoadOp::create(b, dests[1], ValueRange()));
    total = total + b.read(isNew, i).to(i64);
    b.store(AtomicRMWKind::assign, total - 1, dests[0], follow(order, i[0]));
    b.store(AtomicRMWKind::assign, total, dests[1], {});
  };
  return b.nest({count},
                {b.empty({count}, i64), b.splat({}, Scalar(b, i64, 0))}, number,
                /*ordered=*/{0});
}

} // namespace mlir::autodiff::lowering
