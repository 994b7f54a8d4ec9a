//===- IndexingOps.cpp - Lowers ops that take tensors of indices ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../MergeSort.h"
#include "Lowering.h"
#include "Reduction.h"
#include "Sparse.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

/// The entry of `indices` at `point`, as a checked position within `extent`.
static Value readPosition(Lowering &b, Value indices, ValueRange point,
                          OpFoldResult extent) {
  Value given = b.read(indices, point).to(b.getIndexType());
  Index index = b.index(given);
  Value position = (index + extent).where(index.lt(0), index).getValue();
  b.check(b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, position,
                                        b.index(extent).getValue()),
          "index ", given, " is out of range for extent ", extent);
  return position;
}

namespace {
/// The slices of `x` that `indices` selects, in the layout of a gather's result
/// or a scatter's updates. In that layout, the axes that enumerate the indices
/// (the list axes) replace the indexed axes of `x`.
class Slices {
public:
  /// Each entry of `indices` is a position along `axis`.
  Slices(Lowering &b, Value x, Value indices, int64_t axis)
      : Slices(b, x, indices, normalizeAxis(axis, getRank(x)), 1,
               getRank(indices)) {}

  /// The last axis of `indices` holds coordinates for the leading axes of `x`.
  Slices(Lowering &b, Value x, Value indices)
      : Slices(b, x, indices, 0, getShape(indices).back(),
               getRank(indices) - 1) {}

  Value gather() const {
    return b.map(b.getResultShape(), getElementTypeOrSelf(x),
                 [&](ValueRange point) { return b.read(x, locate(point)); });
  }

  /// `init`, which has the shape of `x`, with `updates` stored into it.
  Value scatter(Value init, Value updates, AtomicRMWKind kind) const {
    SmallVector<int64_t> ordered;
    if (kind == AtomicRMWKind::assign)
      llvm::append_range(ordered, llvm::seq(first, first + numListAxes));
    auto body = [&](ValueRange point, Value dest) {
      Value update = b.read(updates, point).to(getElementTypeOrSelf(init));
      b.store(kind, update, dest, locate(point));
    };
    return b.update(init, b.getExtents(updates), body, ordered);
  }

private:
  Slices(Lowering &b, Value x, Value indices, int64_t first, int64_t numIndexed,
         int64_t numListAxes)
      : b(b), x(x), indices(indices), first(first), numIndexed(numIndexed),
        numListAxes(numListAxes), extents(b.getExtents(x)) {}

  /// The indices into `x` of the element of the slices at `point`.
  Indices locate(ValueRange point) const {
    Indices at(point.take_front(first));
    for (int64_t coordinate : llvm::seq(numIndexed)) {
      Indices entry(point.slice(first, numListAxes));
      if (numListAxes < getRank(indices))
        entry.push_back(b.index(coordinate).getValue());
      at.push_back(
          readPosition(b, indices, entry, extents[first + coordinate]));
    }
    llvm::append_range(at, point.drop_front(first + numListAxes));
    return at;
  }

  Lowering &b;
  Value x, indices;
  int64_t first, numIndexed, numListAxes;
  Extents extents;
};
} // namespace

static Value lowerGather(Lowering &b, GatherOp op) {
  return Slices(b, op.getX(), op.getIndices(), op.getAxis()).gather();
}

static Value lowerGatherNd(Lowering &b, GatherNdOp op) {
  return Slices(b, op.getX(), op.getIndices()).gather();
}

static bool shouldSort(Lowering &b, Value indices) {
  // Sorting visits the whole result, which a few updates in a loop must not.
  constexpr int64_t kFewIndices = 64;
  return b.shared.sortsScatters &&
         kernel::getStaticVolume(getShape(indices)).value_or(INT64_MAX) >
             kFewIndices;
}

/// Adds `updates` to the slices of `x` at `positions` along `axis`. It sorts
/// the positions, so that each element of the result can gather its terms.
/// Every step is then a map.
static Value addBySorting(Lowering &b, Value x, Value positions, Value updates,
                          int64_t axis) {
  Extents shape = b.getExtents(x), terms = shape;
  Index count = product(b, b.getExtents(positions));
  terms[axis] = count;
  updates = b.reshape(updates, terms);
  Value keys = b.reshape(positions, {count});
  Sorted sorted = sortByMerging(b, keys);
  Value starts =
      b.map({b.index(shape[axis]) + 1}, b.getI64Type(), [&](ValueRange row) {
        return findFirst(b, b.index(0), count,
                         [&](Index i) {
                           return readIndex(b, sorted.keys, i).lt(row[0]);
                         })
            .getValue();
      });
  Type type = b.getResultElementType(), wide = getCarryType(type);
  return b.map(shape, type, [&](ValueRange point) -> Value {
    auto addTerm = [&](OpBuilder &, Location, Value i, ValueRange sum) {
      Indices place(point);
      place[axis] = readIndex(b, sorted.order, b.index(i)).getValue();
      scf::YieldOp::create(
          b, Value(Scalar(b, sum[0]) + b.read(updates, place).to(wide)));
    };
    Index row = b.index(point[axis]), begin = readIndex(b, starts, row);
    Indices bounds =
        b.materialize({begin, readIndex(b, starts, row + 1), b.index(1)});
    return scf::ForOp::create(b, bounds[0], bounds[1], bounds[2],
                              Value(b.read(x, point).to(wide)), addTerm)
        .getResult(0);
  });
}

static Value lowerIndexAdd(Lowering &b, IndexAddOp op) {
  if (Value indices = op.getIndices(); shouldSort(b, indices)) {
    int64_t axis = normalizeAxis(op.getAxis(), getRank(op));
    OpFoldResult extent = b.getExtent(op.getX(), axis);
    Value positions =
        b.map(b.getExtents(indices), b.getI64Type(), [&](ValueRange point) {
          return readPosition(b, indices, point, extent);
        });
    return addBySorting(b, op.getX(), positions, op.getUpdates(), axis);
  }
  Type type = b.getResultElementType();
  Slices slices(b, op.getX(), op.getIndices(), op.getAxis());
  return b.convert(
      slices.scatter(b.widen(op.getX()), op.getUpdates(), getAddKind(type)),
      type);
}

static Value lowerScatterNd(Lowering &b, ScatterNdOp op) {
  return Slices(b, op.getX(), op.getIndices())
      .scatter(op.getX(), op.getUpdates(), AtomicRMWKind::assign);
}

/// The indices of the entry that `op` picks at `point`, in a tensor of `shape`.
static Indices locatePicked(Lowering &b, auto op, const Extents &shape,
                            ValueRange point) {
  int64_t axis = normalizeAxis(op.getAxis(), std::ssize(shape));
  Indices at(point);
  at[axis] = readPosition(b, op.getIndices(), point, shape[axis]);
  return at;
}

static Value lowerTakeAlongAxis(Lowering &b, TakeAlongAxisOp op) {
  Extents from = b.getExtents(op.getX()), shape = b.getExtents(op.getIndices());
  return b.map(shape, b.getResultElementType(), [&](ValueRange point) {
    return b.read(op.getX(), locatePicked(b, op, from, point));
  });
}

template <typename Op, AtomicRMWKind (*GetKind)(Type)>
static Value lowerScatterAlongAxis(Lowering &b, Op op) {
  Extents into = b.getExtents(op.getX()), shape = b.getExtents(op.getIndices());
  Type type = b.getResultElementType();
  auto combine = [&](ValueRange point, Value dest) {
    b.store(GetKind(type), b.read(op.getUpdates(), point).widen(), dest,
            locatePicked(b, op, into, point));
  };
  return b.convert(b.update(b.widen(op.getX()), shape, combine), type);
}

static Value lowerAddAlongAxis(Lowering &b, AddAlongAxisOp op) {
  if (!shouldSort(b, op.getIndices()))
    return lowerScatterAlongAxis<AddAlongAxisOp, getAddKind>(b, op);
  Extents into = b.getExtents(op.getX()), shape = b.getExtents(op.getIndices());
  Value positions = b.map(shape, b.getI64Type(), [&](ValueRange point) {
    return linearize(b, locatePicked(b, op, into, point), into).getValue();
  });
  Value flat = b.reshape(op.getX(), {product(b, into)});
  return b.reshape(addBySorting(b, flat, positions, op.getUpdates(), 0), into);
}

static Value lowerOneHot(Lowering &b, OneHotOp op) {
  Extents shape = b.getResultShape();
  return b.map(shape, b.getResultElementType(), [&](ValueRange point) {
    Value hot =
        readPosition(b, op.getIndices(), point.drop_back(), shape.back());
    return Scalar(b, b.index(hot).eq(point.back()));
  });
}

static Value lowerInvertPermutation(Lowering &b, InvertPermutationOp op) {
  Extents shape = b.getExtents(op.getP());
  Type type = b.getResultElementType();
  auto body = [&](ValueRange point, Value dest) {
    Value position = readPosition(b, op.getP(), point, shape.front());
    Scalar earlier(b, memref::LoadOp::create(b, dest, position));
    b.check(earlier < 0, "expects a permutation, but position ", position,
            " is named twice");
    b.store(AtomicRMWKind::assign, Scalar(b, point.front()).to(type), dest,
            position);
  };
  return b.update(b.splat(shape, Scalar(b, type, -1)), shape, body,
                  /*ordered=*/{0});
}

void addIndexingOps(LoweringTable &table) {
  table.add(lowerGather);
  table.add(lowerGatherNd);
  table.add(lowerIndexAdd);
  table.add(lowerScatterNd);
  table.add(lowerTakeAlongAxis);
  table.add(lowerAddAlongAxis);
  table.add(lowerScatterAlongAxis<MaxAlongAxisOp, getMaxKind>);
  table.add(lowerScatterAlongAxis<MinAlongAxisOp, getMinKind>);
  table.add(lowerOneHot);
  table.add(lowerInvertPermutation);
}

} // namespace mlir::autodiff::lowering
