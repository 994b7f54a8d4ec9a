//===- SparseOps.cpp - Arithmetic on stored values ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Work that gives each entry a value is a plain nest over the entries, which is
// balanced and fuses with maps. Work that sums into rows is a nest over the
// rows, with one over each row's entries inside it.
//
//===----------------------------------------------------------------------===//

#include "Sparse.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Runtime/Library.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

static Value lowerValues(Lowering &b, SparseValuesOp op) {
  Sparse a(b, op.getA());
  b.checkShape("values", a.values, b.getResultShape());
  return a.values;
}

static Value withValues(Lowering &b, Sparse like, Value values) {
  like.values = b.convert(values, b.getResultElementType());
  return like.pack(b.getOp()->getResult(0).getType());
}

static bool keepsEncodings(Lowering &b) {
  return b.shared.sparseProducts == SparseProducts::Upstream;
}

static Value lowerWithValues(Lowering &b, WithValuesOp op) {
  return withValues(b, Sparse(b, op.getLike()), op.getValues());
}

static Value lowerSample(Lowering &b, SparseSampleOp op) {
  Sparse like(b, op.getLike());
  if (Value encoded = keepsEncodings(b) ? tryEncodedSample(b, op) : nullptr)
    return withValues(b, like, decode(b, encoded, like).values);
  return withValues(b, like,
                    b.map(like.getValuesShape(), b.getResultElementType(),
                          [&](ValueRange point) {
                            return b.readBroadcast(op.getDense(),
                                                   like.getPlace(point),
                                                   like.shape);
                          }));
}

/// Combines `term` of each stored value into `init`, at the value's place
/// there.
static Value reduceEntries(Lowering &b, const Sparse &a, AtomicRMWKind kind,
                           Value init, ElementFn term) {
  Extents shape = b.getExtents(init), loops = a.getValuesShape();
  auto combine = [&](ValueRange point, ValueRange place, Value dest) {
    b.store(kind, term(point), dest, b.unbroadcast(place, a.shape, shape));
  };
  // Rows that stay apart need no copies of the result.
  int64_t rowAxis = a.format.axes.front(),
          missing = std::ssize(a.shape) - std::ssize(shape);
  if (b.shared.sparseProducts == SparseProducts::Entries || keepsEncodings(b) ||
      !a.format.hasRows || a.format.getNumSparseAxes() != 2 ||
      rowAxis < missing || isOneInteger(shape[rowAxis - missing]))
    return b.update(init, loops, [&](ValueRange point, Value dest) {
      combine(point, a.getPlace(point), dest);
    });
  return b.update(init, {a.shape[rowAxis]}, [&](ValueRange row, Value dest) {
    forEachInRow(b, a.getIndptr(), row[0], Extents(llvm::drop_begin(loops)),
                 [&](Value entry, ValueRange inner) {
                   Indices point = {entry};
                   llvm::append_range(point, inner);
                   Indices place = a.getPlace(point);
                   place[rowAxis] = row[0];
                   combine(point, place, dest);
                 });
  });
}

static Value lowerSparseSumToShape(Lowering &b, SparseSumToShapeOp op) {
  if (Value sums = keepsEncodings(b) ? tryEncodedSum(b, op) : nullptr)
    return b.convert(sums, b.getResultElementType());
  Sparse a(b, op.getA());
  Type type = getComputeType(b.getResultElementType());
  Value sums = reduceEntries(
      b, a, getAddKind(type), b.splat(b.getResultShape(), Scalar(b, type, 0)),
      [&](ValueRange point) { return b.read(a.values, point).widen(); });
  return b.convert(sums, b.getResultElementType());
}

static Value lowerSparseSoftmax(Lowering &b, SparseSoftmaxOp op) {
  Sparse a(b, op.getA());
  Type type = getComputeType(b.getResultElementType());
  Extents entries = a.getValuesShape();
  auto reduceRows = [&](AtomicRMWKind kind, Value values) {
    Value start = b.splat({a.shape[0], b.getIndexAttr(1)},
                          buildIdentity(b, b.getLoc(), kind, type));
    return reduceEntries(b, a, kind, start, [&](ValueRange entry) {
      return b.read(values, entry).widen();
    });
  };
  auto ofRow = [&](Value rows, ValueRange entry) {
    return b.readBroadcast(rows, a.getPlace(entry), a.shape);
  };
  Value largest = reduceRows(AtomicRMWKind::maximumf, a.values);
  Value weights = b.map(entries, type, [&](ValueRange entry) {
    Scalar value = b.read(a.values, entry).widen();
    return exp(value - ofRow(largest, entry));
  });
  Value sums = reduceRows(AtomicRMWKind::addf, weights);
  return withValues(b, a, b.map(entries, type, [&](ValueRange entry) {
    Scalar weight = b.read(weights, entry);
    return weight / ofRow(sums, entry);
  }));
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

namespace {
/// A dense matrix or its adjoint. A vector is a column.
struct DenseFactor {
  OpFoldResult getExtent(Lowering &b, unsigned axis) const {
    return b.getExtents(tensor)[axis ^ isAdjoint];
  }
  Scalar read(Lowering &b, Value row, ValueRange column) const {
    Indices place = {row};
    place.insert(isAdjoint ? place.begin() : place.end(), column.begin(),
                 column.end());
    Scalar element = b.read(tensor, place).widen();
    return isAdjoint ? conj(element) : element;
  }
  /// The same matrix, stored so that it is contiguous along `axis`.
  DenseFactor layOutAlong(Lowering &b, unsigned axis) const;

  Value tensor;
  bool isAdjoint;
};

/// A matrix's entries by the rows of a product.
struct Rows {
  Value indptr, columns, values;
  /// Where each entry is stored, unless they are in that order.
  Value origins = {};
};
} // namespace

DenseFactor DenseFactor::layOutAlong(Lowering &b, unsigned axis) const {
  Extents shape = b.getExtents(tensor);
  bool isContiguous = axis == (isAdjoint ? 0 : 1);
  if (b.shared.sparseProducts != SparseProducts::Transpose ||
      shape.size() != 2 || isContiguous || llvm::any_of(shape, isOneInteger))
    return *this;
  std::swap(shape[0], shape[1]);
  Value adjoint = b.update(
      b.empty(shape, getElementTypeOrSelf(tensor)), shape,
      [&](ValueRange point, Value dest) {
        Scalar element = conj(b.read(tensor, {point[1], point[0]}));
        kernel::StoreOp::create(b, AtomicRMWKind::assign, element, dest, point)
            ->setDiscardableAttr(kernel::kRelayoutAttrName, b.getUnitAttr());
      });
  return {adjoint, !isAdjoint};
}

static Rows transpose(Lowering &b, Value matrix) {
  Sparse a(b, matrix);
  Value indptr = a.getIndptr();
  Type i64 = b.getI64Type();
  SmallVector<Value> pattern =
      derive(b, a.stored.back(), "transpose", [&](Lowering &there) {
        Extents count = there.getExtents(a.stored.back());
        OpFoldResult numRows = a.shape[a.format.axes[0]],
                     numColumns = a.shape[a.format.axes[1]];
        SmallVector<Value> parts = there.callLibrary(
            "autodiffRtTransposePattern",
            {indptr, a.stored.back(), numRows, numColumns},
            {{{there.index(numColumns) + 1}, i64}, {count, i64}, {count, i64}});
        parts[1] = narrow(there, parts[1], numRows);
        return parts;
      });
  SmallVector<Value> values =
      derive(b, matrix, "transpose", [&](Lowering &there) {
        return SmallVector{there.map(
            there.getExtents(pattern[2]), getElementTypeOrSelf(matrix),
            [&](ValueRange entry) {
              return there.read(
                  a.values, readIndex(there, pattern[2], there.index(entry[0]))
                                .getValue());
            })};
      });
  return {pattern[0], pattern[1], values.front(), pattern[2]};
}

/// `values` of the entries of `rows`, in the order in which those are stored.
/// In the kernel that computes them, each such store would stall the sums.
static Value restoreOrder(Lowering &b, const Rows &rows, Value values) {
  if (!rows.origins)
    return values;
  Extents count = b.getExtents(values);
  return b.update(b.empty(count, getElementTypeOrSelf(values)), count,
                  [&](ValueRange entry, Value dest) {
                    Index origin =
                        readIndex(b, rows.origins, b.index(entry[0]));
                    b.store(AtomicRMWKind::assign, b.read(values, entry), dest,
                            origin.getValue());
                  });
}

/// Of the factors of `companion`, the one that `op` does not read.
static Value getOtherFactor(SparseMatmulOp op, SddmmOp companion) {
  return op.getAdjointA() ? companion.getB() : companion.getA();
}

/// A later `sddmm` that gathers the same rows as `op`, and could run with it.
/// The two gradients of a product are such a pair.
static SddmmOp findCompanion(SparseMatmulOp op) {
  for (Operation *user : op.getB().getUsers()) {
    auto later = dyn_cast<SddmmOp>(user);
    if (!later || later->getBlock() != op->getBlock() ||
        later->isBeforeInBlock(op) || later.getLike() != op.getA() ||
        op.getAdjointB() || later.getAdjointA() || !later.getAdjointB() ||
        (op.getAdjointA() ? later.getA() : later.getB()) != op.getB() ||
        getElementTypeOrSelf(later) != getElementTypeOrSelf(op))
      continue;
    Operation *other = getOtherFactor(op, later).getDefiningOp();
    if (!other || other->getBlock() != op->getBlock() ||
        other->isBeforeInBlock(op))
      return later;
  }
  return nullptr;
}

namespace {
/// The ways to compute a `sparse_matmul`.
class SparseProduct {
public:
  SparseProduct(Lowering &b, SparseMatmulOp op);

  Value build();

private:
  /// Adds each entry's terms to their places, in the order of storage.
  Value scatter();
  /// The same for one long column, in the runtime. Private copies of that would
  /// leave a nest few tasks. Returns null if the runtime has no such routine.
  Value tryScatteringInRuntime();
  /// Makes all terms of a product with one column, and then sums each row's. So
  /// the gathers need not wait for a row to end.
  Value sumTerms();
  /// Gathers and sums row by row, and computes `companion` too, if there is
  /// one.
  Value gather(const Rows &rows, SddmmOp companion = nullptr);

  Scalar getTerm(Scalar value, Value inner, ValueRange column);
  void add(Scalar term, Value dest, Value row, ValueRange column);

  Lowering &b;
  SparseMatmulOp op;
  Sparse a;
  DenseFactor dense;
  int64_t rowAxis;
  Type type;
  Extents columns;
  Value zeros;
};
} // namespace

SparseProduct::SparseProduct(Lowering &b, SparseMatmulOp op)
    : b(b), op(op), a(b, op.getA()),
      dense(DenseFactor{op.getB(), op.getAdjointB()}.layOutAlong(b, 1)),
      rowAxis(op.getAdjointA()),
      type(getComputeType(b.getResultElementType())) {
  Extents shape = b.getResultShape();
  columns.assign(shape.begin() + 1, shape.end());
  zeros = b.splat(shape, Scalar(b, type, 0));
}

Scalar SparseProduct::getTerm(Scalar value, Value inner, ValueRange column) {
  value = op.getAdjointA() ? conj(value.widen()) : value.widen();
  return value * dense.read(b, inner, column);
}

void SparseProduct::add(Scalar term, Value dest, Value row, ValueRange column) {
  Indices place = {row};
  llvm::append_range(place, column);
  b.store(getAddKind(type), term, dest, place);
}

Value SparseProduct::scatter() {
  Extents loops = {a.getNumEntries()};
  loops.append(columns);
  return b.update(zeros, loops, [&](ValueRange point, Value dest) {
    Indices place = a.getPlace(point[0]);
    ValueRange column = point.drop_front();
    add(getTerm(b.read(a.values, point[0]), place[1 - rowAxis], column), dest,
        place[rowAxis], column);
  });
}

Value SparseProduct::tryScatteringInRuntime() {
  constexpr int64_t kLeastExtent = 4096;
  OpFoldResult extent = a.shape[rowAxis];
  if (!isa<Float32Type, Float64Type>(b.getResultElementType()) ||
      getConstantIntValue(extent).value_or(0) < kLeastExtent)
    return nullptr;
  // Their width was chosen at the pattern's first use, by the type it had
  // there.
  Value sources = a.getCoordinates(0), keys = a.getCoordinates(1);
  if (!getElementTypeOrSelf(sources).isInteger(32) ||
      !getElementTypeOrSelf(keys).isInteger(32))
    return nullptr;
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  bool repeats = loop && loop.isDefinedOutsideOfLoop(op.getA());
  // The plan takes the keys in 64 bits, as the routine that groups them does.
  auto buildPlan = [&](Lowering &there) {
    Index count = there.index(there.getExtents(sources).front());
    return there.callLibrary(
        "autodiffRtPlanScatter",
        {getLibraryType(there, type), a.stored.back(), sources, a.values, count,
         extent, there.index(int64_t(repeats))},
        {{{count * 2 + int64_t(AutodiffRtScatterPlanHeader)},
          there.getI64Type()}});
  };
  Value plan = derive(b, op.getA(), "scatter", buildPlan).front();
  return b
      .callLibrary("autodiffRtScatterProduct",
                   {getLibraryType(b, type), plan, keys, sources, a.values,
                    a.getNumEntries(), dense.tensor, extent},
                   {{b.getResultShape(), type}})
      .front();
}

Value SparseProduct::sumTerms() {
  Indices column(columns.size(), b.index(0).getValue());
  Value terms = b.map({a.getNumEntries()}, type, [&](ValueRange entry) {
    Value inner =
        readIndex(b, a.getCoordinates(1), b.index(entry[0])).getValue();
    return getTerm(b.read(a.values, entry), inner, column);
  });
  return b.update(zeros, {a.shape[rowAxis]}, [&](ValueRange row, Value dest) {
    forEachInRow(b, a.getIndptr(), row[0], {}, [&](Value entry, ValueRange) {
      add(b.read(terms, entry), dest, row[0], column);
    });
  });
}

Value SparseProduct::gather(const Rows &rows, SddmmOp companion) {
  SmallVector<Value> inits = {zeros};
  if (companion) {
    Lowering onBehalf(companion, b.state, b.shared);
    onBehalf.setInsertionPoint(op);
    onBehalf.applyShapeFunction();
    inits.push_back(b.splat(a.getValuesShape(), Scalar(b, type, 0)));
  }
  auto addEntry = [&](Value row, ValueRange dests, Value entry,
                      ValueRange column) {
    Value inner = readIndex(b, rows.columns, b.index(entry)).getValue();
    add(getTerm(b.read(rows.values, entry), inner, column), dests[0], row,
        column);
    if (!companion)
      return;
    Scalar own =
               b.read(getOtherFactor(op, companion), {row, column[0]}).widen(),
           gathered = dense.read(b, inner, column);
    Scalar term =
        op.getAdjointA() ? gathered * conj(own) : own * conj(gathered);
    kernel::StoreOp::create(b, getAddKind(type), term, dests[1], entry)
        ->setDiscardableAttr(kernel::kExclusiveAttrName, b.getUnitAttr());
  };
  Lowering::Values sums =
      b.nest({a.shape[rowAxis]}, inits, [&](ValueRange row, ValueRange dests) {
        forEachInRow(b, rows.indptr, row[0], columns,
                     [&](Value entry, ValueRange column) {
                       addEntry(row[0], dests, entry, column);
                     });
      });
  if (companion)
    b.shared.derived[{companion, "sums"}] = {restoreOrder(b, rows, sums[1])};
  return sums[0];
}

Value SparseProduct::build() {
  SparseProducts method = b.shared.sparseProducts;
  if (method == SparseProducts::Upstream)
    return buildEncodedProduct(b, op, zeros);
  if (method == SparseProducts::Entries)
    return scatter();

  bool isByRows = a.format.axes.front() == rowAxis;
  auto getRows = [&] {
    return isByRows ? Rows{a.getIndptr(), a.getCoordinates(1), a.values}
                    : transpose(b, op.getA());
  };
  if (method != SparseProducts::Transpose)
    return isByRows && a.format.hasRows ? gather(getRows()) : scatter();
  if (!llvm::all_of(columns, isOneInteger))
    return gather(getRows(), findCompanion(op));
  if (isByRows)
    return sumTerms();
  // With one column, a scatter moves no more memory than a gather does.
  Value sums = tryScatteringInRuntime();
  return sums ? sums : scatter();
}

static Value lowerSparseMatmul(Lowering &b, SparseMatmulOp op) {
  return b.convert(SparseProduct(b, op).build(), b.getResultElementType());
}

static Value lowerSddmm(Lowering &b, SddmmOp op) {
  Sparse like(b, op.getLike());
  if (keepsEncodings(b))
    return withValues(b, like,
                      decode(b, buildEncodedSddmm(b, op), like).values);
  if (auto done = b.shared.derived.find({op, "sums"});
      done != b.shared.derived.end()) {
    Value sums = done->second.front();
    b.shared.derived.erase(done);
    return withValues(b, like, sums);
  }
  DenseFactor left = DenseFactor{op.getA(), op.getAdjointA()}.layOutAlong(b, 1),
              right =
                  DenseFactor{op.getB(), op.getAdjointB()}.layOutAlong(b, 0);
  OpFoldResult inner = left.getExtent(b, 1);
  Type type = getComputeType(b.getResultElementType());
  auto term = [&](Value entry, Value between) {
    Indices place = like.getPlace(entry);
    Scalar x = left.read(b, place[0], between);
    return x * right.read(b, between, place[1]);
  };
  if (isOneInteger(inner))
    return withValues(b, like,
                      b.map(like.getValuesShape(), type, [&](ValueRange entry) {
                        return term(entry[0], b.index(0).getValue());
                      }));
  Value zeros = b.splat(like.getValuesShape(), Scalar(b, type, 0));
  return withValues(b, like,
                    b.update(zeros, {like.getNumEntries(), inner},
                             [&](ValueRange point, Value dest) {
                               b.store(getAddKind(type),
                                       term(point[0], point[1]), dest,
                                       point[0]);
                             }));
}

void addSparseOps(LoweringTable &table) {
  table.add(lowerValues);
  table.add(lowerWithValues);
  table.add(lowerSample);
  table.add(lowerSparseSumToShape);
  table.add(lowerSparseSoftmax);
  table.add(lowerSparseMatmul);
  table.add(lowerSddmm);
}

} // namespace mlir::autodiff::lowering
