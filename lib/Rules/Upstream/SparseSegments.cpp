//===- SparseSegments.cpp - Reductions of a list into rows ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Everything here is built from ops that have rules, so it can be
// differentiated to any order, at a cost in proportion to the items and rows.
//
//===----------------------------------------------------------------------===//

#include "SparseSegments.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/GenericBuilder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;

RowView::RowView(Val dense, ArrayRef<Val> coordinates, Index numItems) {
  ImplicitLocOpBuilder &builder = dense.getBuilder();
  Sizes extents = extentsOf(dense);
  SmallVector<int64_t> inRow;
  Index numRows(builder, 1);
  for (auto [axis, own] : llvm::enumerate(coordinates)) {
    (own ? order : inRow).push_back(static_cast<int64_t>(axis));
    if (!own)
      continue;
    rows = rows ? rows * toInteger(builder, extents[axis]) + own : own;
    numRows = numRows * extents[axis];
  }
  if (!rows)
    rows = zerosLike(range(builder, numItems));
  order.append(inRow);
  transposed = applyPermutation(extents, order);
  flattened = {numRows};
  llvm::append_range(flattened, ArrayRef(transposed).take_back(inRow.size()));
}

Val RowView::flatten(Val dense) const {
  return reshape(transpose(dense, order), flattened);
}

Val RowView::restore(Val flat) const {
  return transpose(reshape(flat, transposed), invertPermutationVector(order));
}

/// The segments are the CSR pattern of a matrix with one column for each item,
/// whose entry is in that item's row.
Segments::Segments(Val rows, Index numRows) {
  ImplicitLocOpBuilder &builder = rows.getBuilder();
  Index count = extentOf(rows, 0);
  auto dense = RankedTensorType::get(
      {ShapedType::kDynamic, ShapedType::kDynamic}, builder.getI8Type());
  Value matrix =
      SparsePatternOp::create(builder, makeShape(builder, {numRows, count}),
                              stack({rows, range(builder, count)}).getValue(),
                              getSparseType(dense, 2, /*hasRows=*/true))
          .getResult();
  indptr = rows.create<SparseIndptrOp>(matrix);
  items = rows.create<SparseIndicesOp>(matrix);
}

Val upstream::foldRows(Val start, Val rows, FoldStep step) {
  Segments segments(rows, extentOf(start, 0));
  GenericBuilder generic(start.getBuilder(), extentsOf(start));
  ImplicitLocOpBuilder &draft = generic.getDraft();
  SmallVector<Value> place = generic.getIndices();
  Index row(draft, place.front());
  Val indptr(draft, segments.indptr), items(draft, segments.items);
  Value begin = readIndex(indptr, row).getValue();
  Value end = readIndex(indptr, row + 1).getValue();
  auto buildBody = [&](OpBuilder &, Location, Value position,
                       ValueRange running) {
    Value item = readIndex(items, {draft, position}).getValue();
    scf::YieldOp::create(draft, step(draft, item, ArrayRef(place).drop_front(),
                                     running.front()));
  };
  auto loop = scf::ForOp::create(draft, begin, end, Index(draft, 1).getValue(),
                                 generic.read(start), buildBody);
  return start.wrap(generic.buildMap(loop.getResult(0)));
}

static Val foldTerms(Val start, Val rows, Val terms, AtomicRMWKind kind) {
  return foldRows(start, rows,
                  [&](ImplicitLocOpBuilder &builder, Value item,
                      ValueRange inRow, Value running) {
                    SmallVector<Value> place = {item};
                    llvm::append_range(place, inRow);
                    return buildCombine(
                        builder, builder.getLoc(), kind, running,
                        tensor::ExtractOp::create(builder, terms, place));
                  });
}

/// Ties share the cotangent equally, so the extremum is written as the mean of
/// the terms that attain it. The terms are taken relative to the extremum
/// itself, if it is finite, so that the mean is exact.
static Val buildSharedExtremum(Val start, Val rows, Val terms,
                               AtomicRMWKind kind) {
  Val extremum =
      foldTerms(stopGradient(start), rows, stopGradient(terms), kind);
  Val origin = select(isFinite(extremum), extremum, 0);
  Val startWins = eq(start, extremum) | isNan(start);
  Val wins = eq(terms, gather(extremum, rows)) | isNan(terms);
  Type i64 = start.getBuilder().getI64Type();
  Val ties = indexAdd(convert(startWins, i64), rows, convert(wins, i64));
  Val offsets = indexAdd(select(startWins, origin - start, 0), rows,
                         select(wins, gather(origin, rows) - terms, 0));
  return origin - offsets / convert(ties, start.getElementType());
}

Val upstream::reduceRows(Val start, Val rows, Val terms, AtomicRMWKind kind) {
  Type type = start.getElementType();
  if (kind == AtomicRMWKind::addf ||
      (kind == AtomicRMWKind::addi && !type.isInteger(1)))
    return indexAdd(start, rows, terms);
  bool shares =
      kind == AtomicRMWKind::maximumf || kind == AtomicRMWKind::minimumf;
  return convert((shares ? buildSharedExtremum : foldTerms)(widen(start), rows,
                                                            widen(terms), kind),
                 type);
}
