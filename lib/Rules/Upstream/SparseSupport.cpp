//===- SparseSupport.cpp - The points that an op visits -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SparseSupport.h"

#include "SparseSegments.h"
#include "autodiff/IR/SparseFormat.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

SmallVector<unsigned> upstream::getSparseLoops(linalg::LinalgOp op,
                                               OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  return llvm::map_to_vector(
      llvm::seq<unsigned>(SparseFormat::of(operand.get()).getNumSparseAxes()),
      [&](unsigned axis) { return map.getDimPosition(axis); });
}

static SmallVector<unsigned> getLoops(const Support &support) {
  return llvm::to_vector(llvm::make_first_range(support.coordinates));
}

static bool lists(const Support &support, ArrayRef<unsigned> loops) {
  return llvm::all_of(
      loops, [&](unsigned loop) { return support.coordinates.contains(loop); });
}

Support Support::pick(Val positions) const {
  Support picked;
  for (auto [loop, own] : coordinates)
    picked.coordinates[loop] = gather(own, positions);
  return picked;
}

static Support ofPattern(Val pattern, ArrayRef<unsigned> loops) {
  Val places = pattern.create<SparseCoordinatesOp>(pattern);
  Support support;
  for (auto [axis, loop] : llvm::enumerate(loops))
    support.coordinates[loop] = column(places, static_cast<int64_t>(axis));
  return support;
}

Val SupportBuilder::getPlaces(const Support &support,
                              ArrayRef<unsigned> loops) {
  return stack(llvm::map_to_vector(
      loops, [&](unsigned loop) { return support.coordinates.at(loop); }));
}

/// The sparsity pattern of `places`, which are values of `loops`. It lists them
/// in order and without duplicates.
Val SupportBuilder::buildPattern(Val places, ArrayRef<unsigned> loops) {
  Sizes shape =
      llvm::map_to_vector(loops, [&](unsigned loop) { return extents[loop]; });
  auto dense = RankedTensorType::get(
      SmallVector<int64_t>(shape.size(), ShapedType::kDynamic),
      builder.getI8Type());
  return places.wrap(
      SparsePatternOp::create(
          builder, makeShape(builder, shape), places.getValue(),
          getSparseType(dense, dense.getRank(), /*hasRows=*/false))
          .getResult());
}

/// The relational join: each item of `a` paired with each item of `b` that
/// agrees with it in the loops that both list.
Support SupportBuilder::join(const Support &a, const Support &b) {
  // Group the items of `b` by their values in the shared loops.
  Val keysA = zerosLike(a.coordinates.begin()->second),
      keysB = zerosLike(b.coordinates.begin()->second);
  Index numKeys(builder, 1);
  for (auto [loop, coordinates] : b.coordinates) {
    if (!lists(a, loop))
      continue;
    Val extent = toInteger(builder, extents[loop]);
    keysA = keysA * extent + a.coordinates.at(loop);
    keysB = keysB * extent + coordinates;
    numKeys = numKeys * extents[loop];
  }
  Segments segments(keysB, numKeys);

  Val starts = gather(segments.indptr, keysA);
  Val lengths = gather(segments.indptr, keysA + 1) - starts;
  Val padded = lengths.create<PadOp>(lengths, lengths.constant(0), 1, 0);
  Val offsets = padded.create<CumsumOp>(padded, 0);
  Val fromA = offsets.create<CsrToCooOp>(offsets);
  Val inRow = iota(shapeOf(fromA), 0) - gather(offsets, fromA);
  Val fromB = gather(segments.items, gather(starts, fromA) + inRow);
  Support joined = a.pick(fromA);
  joined.coordinates.merge(b.pick(fromB).coordinates);
  return joined;
}

Support SupportBuilder::extend(Support support, ArrayRef<unsigned> loops) {
  for (unsigned loop : loops) {
    if (lists(support, loop))
      continue;
    Support all;
    all.coordinates[loop] =
        range(builder, support.isEmpty ? Index(builder, 0) : extents[loop]);
    support = support.coordinates.empty() ? all : join(support, all);
  }
  return support;
}

Support SupportBuilder::intersect(Support a, Support b) {
  if (a.isEmpty || b.isFull() || (a.source && a.source == b.source))
    return a;
  if (b.isEmpty || a.isFull())
    return b;
  if (!lists(a, getLoops(b)))
    std::swap(a, b);
  SmallVector<unsigned> loops = getLoops(b);
  if (!lists(a, loops))
    return join(b, a);
  Val pattern = buildPattern(getPlaces(b, loops), loops);
  Val found = pattern.create<SparseFindOp>(pattern, getPlaces(a, loops));
  return a.pick(findTrue(found < toInteger(builder, b.getNumItems())));
}

Support SupportBuilder::unite(Support a, Support b) {
  if (a.isFull() || b.isEmpty || (a.source && a.source == b.source))
    return a;
  if (b.isFull() || a.isEmpty)
    return b;
  a = extend(a, getLoops(b));
  SmallVector<unsigned> loops = getLoops(a);
  Val places =
      concat({getPlaces(a, loops), getPlaces(extend(b, loops), loops)}, 0);
  return ofPattern(buildPattern(places, loops), loops);
}

Support SupportBuilder::sort(const Support &support) {
  if (support.source)
    return support;
  SetVector<unsigned> order;
  for (OpOperand &operand : op->getOpOperands())
    if (isSparse(operand.get()))
      for (int64_t axis : SparseFormat::of(operand.get()).axes)
        order.insert(op.getMatchingIndexingMap(&operand).getDimPosition(axis));
  order.insert_range(getLoops(support));
  ArrayRef<unsigned> loops = order.getArrayRef();
  return ofPattern(buildPattern(getPlaces(support, loops), loops), loops);
}

Support SupportBuilder::derive(const Presence *presence) {
  if (!presence->isBounded)
    return {};
  if (presence->kind == Presence::Kind::Never)
    return {{}, nullptr, /*isEmpty=*/true};
  if (OpOperand *operand = presence->operand) {
    Support support =
        ofPattern({builder, operand->get()}, getSparseLoops(op, *operand));
    support.source = operand;
    return support;
  }
  Support lhs = find(presence->lhs), rhs = find(presence->rhs);
  return presence->kind == Presence::Kind::And ? intersect(lhs, rhs)
                                               : unite(lhs, rhs);
}

Support SupportBuilder::find(const Presence *presence) {
  if (auto entry = known.find(presence); entry != known.end())
    return entry->second;
  Support support = derive(presence);
  return known[presence] = support;
}
