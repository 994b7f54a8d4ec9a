//===- SparsePatterns.cpp - Making and reading sparse structure -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Index arrays that the program supplies are checked before they are used to
// read anything.
//
//===----------------------------------------------------------------------===//

#include "Sparse.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;
using Values = Lowering::Values;

static OpFoldResult getLength(Lowering &b, Value vector) {
  return b.getExtents(vector).front();
}

static Index toIndex(Lowering &b, Scalar number) {
  return b.index(Value(number.to(b.getIndexType())));
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static void checkCoordinates(Lowering &b, Value coordinates, int64_t axis,
                             OpFoldResult extent) {
  // An unsigned maximum finds both negative and too large coordinates.
  OpFoldResult count = getLength(b, coordinates);
  Index worst = toIndex(b, b.reduceAll(AtomicRMWKind::maxu, b.getI64Type(),
                                       {count}, [&](ValueRange entry) {
                                         return b.read(coordinates, entry);
                                       }));
  b.check(Scalar(b, b.index(count).eq(0)) |
              (Scalar(b, worst.ge(0)) & Scalar(b, worst.lt(extent))),
          "index ", OpFoldResult(worst), " is out of range for axis ", axis,
          " of extent ", extent);
}

/// Checks that `indptr` starts at 0 and never decreases. Returns the number of
/// entries.
static Index checkIndptr(Lowering &b, Value indptr) {
  Index numRows = b.index(getLength(b, indptr)) - 1;
  b.check(numRows.ge(0), "indptr is empty");
  Index first = readIndex(b, indptr, b.index(0));
  b.check(first.eq(0), "indptr starts at ", OpFoldResult(first), ", not at 0");
  Index fall = toIndex(
      b, b.reduceAll(
             AtomicRMWKind::mins, b.getI64Type(), {numRows.max(0)},
             [&](ValueRange at) {
               Index row = b.index(at[0]);
               Value falls =
                   readIndex(b, indptr, row + 1).lt(readIndex(b, indptr, row));
               return Scalar(b, row.where(falls, numRows).getValue());
             }));
  b.check(fall.ge(numRows), "indptr decreases after position ",
          OpFoldResult(fall));
  return readIndex(b, indptr, numRows.max(0));
}

//===----------------------------------------------------------------------===//
// Ordering
//===----------------------------------------------------------------------===//

/// Compares two coordinate tuples lexicographically. `left` and `right` give
/// the coordinate on each of `count` levels.
static Scalar comesBefore(size_t count, function_ref<Scalar(size_t)> left,
                          function_ref<Scalar(size_t)> right) {
  Scalar before = left(count - 1) < right(count - 1);
  for (size_t level : llvm::reverse(llvm::seq(count - 1)))
    before =
        select(left(level) == right(level), before, left(level) < right(level));
  return before;
}

/// Counts the descents: entries whose coordinates are not strictly after those
/// of the previous entry.
static Index countDescents(Lowering &b, ValueRange levels) {
  Index pairs = (b.index(getLength(b, levels.front())) - 1).max(0);
  return toIndex(
      b,
      b.reduceAll(
          AtomicRMWKind::addi, b.getI64Type(), {pairs}, [&](ValueRange entry) {
            Value next = (b.index(entry[0]) + 1).getValue();
            return ~comesBefore(
                levels.size(),
                [&](size_t level) { return b.read(levels[level], entry); },
                [&](size_t level) { return b.read(levels[level], next); });
          }));
}

/// Counts the descents of `columns` that are at the start of a row, where they
/// are allowed.
static Index countDescentsBetweenRows(Lowering &b, Value indptr,
                                      Value columns) {
  Index count = b.index(getLength(b, columns));
  Index numRows = (b.index(getLength(b, indptr)) - 1).where(count.gt(1), 0);
  return toIndex(
      b,
      b.reduceAll(
          AtomicRMWKind::addi, b.getI64Type(), {numRows}, [&](ValueRange row) {
            Index start = readIndex(b, indptr, b.index(row[0]));
            Scalar isInner =
                Scalar(b, start.gt(0)) &
                Scalar(b, start.lt(readIndex(b, indptr, b.index(row[0]) + 1)));
            Index entry = start.where(isInner, 1);
            return isInner &
                   Scalar(b, readIndex(b, columns, entry)
                                 .le(readIndex(b, columns, entry - 1)));
          }));
}

/// Sorts the coordinate tuples in `levels` and removes duplicates. Returns the
/// sorted coordinates of each level, and then the slot of each original entry,
/// which is its position in them.
static Values sortPlaces(Lowering &b, ValueRange levels) {
  OpFoldResult count = getLength(b, levels.front()),
               numLevels = b.getIndexAttr(levels.size());
  Type i64 = b.getI64Type();
  Value stacked = b.empty({numLevels, count}, i64);
  for (auto [level, coordinates] : llvm::enumerate(levels))
    stacked = b.update(stacked, {count}, [&](ValueRange entry, Value dest) {
      b.store(AtomicRMWKind::assign, b.read(coordinates, entry), dest,
              {b.index(level).getValue(), entry[0]});
    });
  Values ranked =
      b.callLibrary("autodiffRtRankPlaces", {stacked, numLevels, count},
                    {{{count}, i64}, {{}, i64}});
  Value slots = ranked[0],
        start = b.splat({toIndex(b, b.read(ranked[1], {}))}, Scalar(b, i64, 0));
  Values sorted;
  for (Value coordinates : levels)
    sorted.push_back(
        b.update(start, {count}, [&](ValueRange entry, Value dest) {
          b.store(AtomicRMWKind::maxs, b.read(coordinates, entry), dest,
                  readIndex(b, slots, b.index(entry[0])).getValue());
        }));
  sorted.push_back(slots);
  return sorted;
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// `fromRows` and `fromPlaces` return the index arrays of `sparse`, and then
/// the slots from `sortPlaces`. The slots are empty if the input was already in
/// order.
static Values fromRows(Lowering &b, const Sparse &sparse, Value indptr,
                       Value columns) {
  Type i64 = b.getI64Type();
  indptr = b.convert(indptr, i64);
  columns = b.convert(columns, i64);
  Index numRows = product(b, sparse.getRowExtents());
  OpFoldResult count = getLength(b, columns), length = getLength(b, indptr);
  b.check((numRows + 1).eq(length), "indptr has ", length,
          " entries, but there are ", OpFoldResult(numRows), " rows");
  Index last = checkIndptr(b, indptr);
  b.check(last.eq(count), "indptr ends at ", OpFoldResult(last),
          ", but there are ", count, " indices");
  int64_t axis = sparse.format.axes.back();
  checkCoordinates(b, columns, axis, sparse.shape[axis]);
  if (isZeroInteger(count))
    return {indptr, columns, b.empty({count}, i64)};

  return b.branch(
      countDescents(b, columns)
          .eq(countDescentsBetweenRows(b, indptr, columns)),
      [&] {
        return Values{indptr, columns, b.empty({b.getIndexAttr(0)}, i64)};
      },
      [&] {
        Values sorted = sortPlaces(b, {expandRows(b, indptr, count), columns});
        sorted[0] =
            compressRows(b, sorted[0], {numRows}, getLength(b, sorted[0]));
        return sorted;
      });
}

static Values fromPlaces(Lowering &b, const Sparse &sparse, Value places) {
  Type i64 = b.getI64Type();
  Extents given = b.getExtents(places);
  Values levels;
  for (int64_t axis : sparse.format.axes) {
    levels.push_back(b.map({given[0]}, i64, [&](ValueRange entry) {
      return b.read(places, {entry[0], b.index(axis).getValue()});
    }));
    checkCoordinates(b, levels.back(), axis, sparse.shape[axis]);
  }
  auto keepOrder = [&] {
    Values same = levels;
    same.push_back(b.empty({b.getIndexAttr(0)}, i64));
    return same;
  };
  Values parts = isZeroInteger(given[0])
                     ? keepOrder()
                     : b.branch(countDescents(b, levels).eq(0), keepOrder,
                                [&] { return sortPlaces(b, levels); });
  if (!sparse.format.hasRows)
    return parts;
  Value indptr = compressRows(b, ArrayRef(parts).drop_back(2),
                              sparse.getRowExtents(), getLength(b, parts[0]));
  return {indptr, parts.end()[-2], parts.back()};
}

static Values lowerPattern(Lowering &b, SparsePatternOp op) {
  Type type = op.getResult().getType();
  Sparse sparse(b, type, b.getResultShape());
  ValueRange structure = op.getStructure();
  sparse.stored = structure.size() == 2
                      ? fromRows(b, sparse, structure[0], structure[1])
                      : fromPlaces(b, sparse, structure[0]);
  Value slots = sparse.stored.pop_back_val();
  sparse.values =
      b.splat(sparse.getValuesShape(), Scalar(b, b.getResultElementType(), 0));
  return {sparse.pack(type), slots};
}

void mergeEntries(Sparse &sparse) {
  Lowering &b = sparse.b;
  Extents given = sparse.getValuesShape();
  Values levels = sparse.stored;
  if (sparse.format.hasRows)
    levels[0] = expandRows(b, levels[0], given[0]);
  sparse.stored = sortPlaces(b, levels);
  Value slots = sparse.stored.pop_back_val();
  if (sparse.format.hasRows)
    sparse.stored[0] =
        compressRows(b, sparse.stored[0], {product(b, sparse.getRowExtents())},
                     sparse.getNumEntries());
  Type type = getElementTypeOrSelf(sparse.values);
  sparse.values = b.update(
      b.splat(sparse.getValuesShape(), Scalar(b, type, 0)), given,
      [&](ValueRange point, Value dest) {
        Indices place(point);
        place[0] = readIndex(b, slots, b.index(point[0])).getValue();
        b.store(getAddKind(type), b.read(sparse.values, point), dest, place);
      });
}

static Value stackCoordinates(Lowering &b, const Sparse &a) {
  return b.map(
      {a.getNumEntries(), b.getIndexAttr(a.format.getNumSparseAxes())},
      b.getI64Type(), [&](ValueRange point) {
        Indices place = a.getPlace(point[0]);
        Index coordinate = b.index(place.front());
        for (auto [axis, other] : llvm::drop_begin(llvm::enumerate(place)))
          coordinate =
              b.index(other).where(b.index(point[1]).eq(axis), coordinate);
        return Scalar(b, coordinate.getValue());
      });
}

static Value lowerCoordinates(Lowering &b, SparseCoordinatesOp op) {
  return stackCoordinates(b, Sparse(b, op.getA()));
}

static Value lowerIndices(Lowering &b, SparseIndicesOp op) {
  Sparse a(b, op.getA());
  return a.format.hasRows ? a.stored.back() : stackCoordinates(b, a);
}

static Value lowerIndptr(Lowering &b, SparseIndptrOp op) {
  return Sparse(b, op.getA()).getIndptr();
}

static Value lowerFind(Lowering &b, SparseFindOp op) {
  Sparse a(b, op.getA());
  Extents given = b.getExtents(op.getIndices());
  Index count = b.index(a.getNumEntries());
  return b.map({given[0]}, b.getI64Type(), [&](ValueRange item) {
    SmallVector<Scalar> wanted;
    for (int64_t axis : a.format.axes) {
      wanted.push_back(
          b.read(op.getIndices(), {item[0], b.index(axis).getValue()})
              .to(b.getI64Type()));
      Index own = toIndex(b, wanted.back());
      b.check(Scalar(b, own.ge(0)) & Scalar(b, own.lt(a.shape[axis])), "index ",
              OpFoldResult(own), " is out of range for axis ", axis,
              " of extent ", a.shape[axis]);
    }
    Index begin = b.index(0), end = count;
    ArrayRef<Value> levels = a.stored;
    if (a.format.hasRows) {
      Index row = b.index(0);
      for (auto [own, extent] : llvm::zip(wanted, a.getRowExtents()))
        row = row * extent + toIndex(b, own);
      begin = readIndex(b, levels.front(), row);
      end = readIndex(b, levels.front(), row + 1);
      levels = levels.drop_front();
    }
    auto ofWanted = [&](size_t level) {
      return ArrayRef(wanted).take_back(levels.size())[level];
    };
    auto ofEntry = [&](Index entry) {
      return [&, at = entry.getValue()](size_t level) {
        return b.read(levels[level], at);
      };
    };
    Index found = findFirst(b, begin, end, [&](Index entry) {
      return comesBefore(levels.size(), ofEntry(entry), ofWanted);
    });
    return Scalar(b, b.branch(
                          found.lt(end),
                          [&] {
                            return Values{
                                count
                                    .where(comesBefore(levels.size(), ofWanted,
                                                       ofEntry(found)),
                                           found)
                                    .getValue()};
                          },
                          [&] { return Values{count.getValue()}; })
                         .front());
  });
}

static Value lowerCsrToCoo(Lowering &b, CsrToCooOp op) {
  Value indptr = op.getIndptr();
  return b.convert(expandRows(b, indptr, checkIndptr(b, indptr).max(0)),
                   b.getResultElementType());
}

static Value lowerCooToCsr(Lowering &b, CooToCsrOp op) {
  Index height = b.index(op.getHeight());
  b.check(height.ge(0), "height ", OpFoldResult(height), " is negative");
  Value rows = op.getRows();
  checkCoordinates(b, rows, 0, height);
  Scalar one(b, b.getResultElementType(), 1);
  Value counts = b.update(
      b.splat({height.max(0) + 1}, one.constant(0)), {getLength(b, rows)},
      [&](ValueRange entry, Value dest) {
        b.store(AtomicRMWKind::addi, one, dest,
                (readIndex(b, rows, b.index(entry[0])) + 1).getValue());
      });
  return buildCumsum(b, counts, 0);
}

void addSparsePatternOps(LoweringTable &table) {
  table.add(lowerPattern);
  table.add(lowerCoordinates);
  table.add(lowerIndices);
  table.add(lowerIndptr);
  table.add(lowerFind);
  table.add(lowerCsrToCoo);
  table.add(lowerCooToCsr);
}

} // namespace mlir::autodiff::lowering
