//===- Sets.cpp - Tensors of sets of columns ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sets.h"

#include "autodiff/Utils/Regions.h"

using namespace mlir;
using namespace mlir::autodiff;

Val sets::none(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents) {
  return zeros(toInteger(builder, builder.getIndexAttr(0)), extents);
}

Val sets::positions(ImplicitLocOpBuilder &builder,
                    ArrayRef<OpFoldResult> extents) {
  return reshape(range(builder, product(builder, extents)), extents);
}

Val sets::unite(Val a, Val b) {
  if (!a || !b)
    return a ? a : b;
  return reshape(a.create<UniteOp>(flatten(a), flatten(b)), extentsOf(a));
}

Val sets::uniteAt(Val x, Val targets, Val updates) {
  targets = broadcastTo(targets, extentsOf(updates));
  return reshape(
      x.create<UniteOp>(flatten(x), flatten(updates), flatten(targets)),
      extentsOf(x));
}

Val sets::uniteTo(Val x, ArrayRef<OpFoldResult> extents) {
  return uniteAt(none(x.getBuilder(), extents),
                 positions(x.getBuilder(), extents), x);
}

Val sets::uniteAlong(Val x, ArrayRef<int64_t> axes) {
  Sizes extents = extentsOf(x);
  for (int64_t axis : axes)
    extents[normalizeAxis(axis, x.getRank())] = x.getBuilder().getIndexAttr(1);
  return uniteTo(x, extents);
}

Val sets::scan(Val x, int64_t axis, bool exclusive, bool reverse) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Index count = extentOf(x, axis);
  Sizes slice = extentsOf(x);
  slice[normalizeAxis(axis, x.getRank())] = b.getIndexAttr(1);
  SmallVector<Value> inits = {none(b, extentsOf(x)), none(b, slice)};
  return x.wrap(
      buildLoop(b, {b, 0}, count, inits, [&](Index trip, ValueRange state) {
        Index at = reverse ? count - 1 - trip : trip;
        Val before = x.wrap(state[1]),
            after = unite(before, narrow(x, axis, at, {b, 1}));
        return castAll(b,
                       ValueRange{overwrite(x.wrap(state[0]), axis, at,
                                            exclusive ? before : after),
                                  after},
                       state.getTypes());
      })[0]);
}

Val sets::multiply(Val rows, Val columns, Index numRows, Val x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Sizes extents = extentsOf(x);
  extents.front() = numRows;
  return uniteAt(none(b, extents), gather(positions(b, extents), rows),
                 gather(x, columns));
}
