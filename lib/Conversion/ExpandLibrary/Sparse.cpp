//===- Sparse.cpp - Sparse solvers and products in nests ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"
#include "autodiff/Utils/Regions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

namespace {
/// The pattern of a CSR matrix, which is two of the routine's arguments.
struct CsrPattern {
  CsrPattern(Expansion &b, unsigned position)
      : b(b), indptr(b.getOp()->getOperand(position)),
        columns(b.getOp()->getOperand(position + 1)) {}

  Index getStart(Index row) const {
    return readIndex(b, indptr, row.getValue());
  }
  Index getColumn(Index entry) const {
    return readIndex(b, columns, entry.getValue());
  }

  Expansion &b;
  Value indptr, columns;
};
} // namespace

static Index findRow(Expansion &b, Value indptr, Index numRows, Index entry) {
  return findFirst(b, b.index(0), numRows, [&](Index row) {
    return readIndex(b, indptr, (row + 1).getValue()).le(entry);
  });
}

//===----------------------------------------------------------------------===//
// Solvers
//===----------------------------------------------------------------------===//

namespace {
/// The matrix that a sparse solver takes, as a dense one.
struct DenseCopy {
  explicit DenseCopy(Expansion &b) : b(b), pattern(b, 1), n(b.getNumber(4)) {
    Value values = b.getOp()->getOperand(3);
    type = getElementTypeOrSelf(values);
    matrix = b.update(b.splat({n, n}, Scalar(b, type, 0)), b.getExtents(values),
                      [&](ValueRange entry, Value dest) {
                        b.store(AtomicRMWKind::addf, b.read(values, entry),
                                dest, getPlace(entry[0]));
                      });
  }

  Indices getPlace(Value entry) const {
    return {findRow(b, pattern.indptr, n, b.index(entry)).getValue(),
            pattern.getColumn(b.index(entry)).getValue()};
  }

  Value factorDefinite() const {
    return b.callLibrary(
        "autodiffRtCholesky",
        {b.getNumber(0), matrix, b.index(1), n, /*upper=*/b.index(0)},
        {{{n, n}, type}})[0];
  }

  Value callSolver(StringRef name, Value factors, Value x, Index k,
                   bool isAdjoint, OpFoldResult form) const {
    Value members = b.splat({b.index(1)}, Scalar(b, b.getI64Type(), 0));
    return b.callLibrary(name,
                         {b.getNumber(0), factors, members, x, members,
                          b.index(1), n, k, b.index(isAdjoint), form},
                         {{{n, k}, type}})[0];
  }

  Value solveDefinite(Value x, Index k) const {
    Value factor = factorDefinite();
    for (bool isAdjoint : {false, true})
      x = callSolver("autodiffRtTriangularSolve", factor, x, k, isAdjoint,
                     /*form=*/b.index(1));
    return x;
  }

  Expansion &b;
  CsrPattern pattern;
  Index n;
  Type type;
  Value matrix;
};
} // namespace

Expansion::Values expandSparseSolve(Expansion &b) {
  DenseCopy a(b);
  Value x = b.getTensor(5, {a.n, b.getNumber(6)});
  if (b.getFlag(8))
    return {a.solveDefinite(x, b.getNumber(6))};
  Expansion::Values lu = b.callLibrary(
      "autodiffRtLu", {b.getNumber(0), a.matrix, b.index(1), a.n, a.n},
      {{{a.n, a.n}, a.type}, {{a.n}, b.getI32Type()}});
  return {a.callSolver("autodiffRtLuSolve", lu[0], x, b.getNumber(6),
                       b.getFlag(7), lu[1])};
}

Expansion::Values expandSparseLogdet(Expansion &b) {
  DenseCopy a(b);
  Value factor = a.factorDefinite();
  return {b.splat(
      {}, b.reduceAll(AtomicRMWKind::addf, b.getF64Type(), {a.n},
                      [&](ValueRange i) {
                        return log(real(b.read(factor, {i[0], i[0]}))) * 2;
                      }))};
}

Expansion::Values expandSelectedInverse(Expansion &b) {
  DenseCopy a(b);
  Value identity = b.map({a.n, a.n}, a.type, [&](ValueRange point) {
    return Scalar(b, b.index(point[0]).eq(point[1]));
  });
  Value inverse = a.solveDefinite(identity, a.n);
  return {b.map(b.getExtents(a.pattern.columns), a.type, [&](ValueRange entry) {
    return b.read(inverse, a.getPlace(entry[0]));
  })};
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

/// The first column after `previous` in a row of the product, or the number of
/// columns. Merging the rows of the right factor so needs no memory.
static Index findNextColumn(Expansion &b, Index row, Index previous) {
  CsrPattern left(b, 0), right(b, 2);
  auto visit = [&](Index entry, ValueRange least) {
    Index inner = left.getColumn(entry), end = right.getStart(inner + 1);
    Index found = findFirst(b, right.getStart(inner), end, [&](Index other) {
      return right.getColumn(other).le(previous);
    });
    return b.branch(
        found.lt(end),
        [&] {
          return Expansion::Values{
              right.getColumn(found).min(least[0]).getValue()};
        },
        [&] { return Expansion::Values(least); });
  };
  return b.index(buildLoop(b, left.getStart(row), left.getStart(row + 1),
                           b.getNumber(5).getValue(), visit)[0]);
}

Expansion::Values expandProductIndptr(Expansion &b) {
  Index numRows = b.getNumber(4);
  Type i64 = b.getI64Type();
  Value counts = b.map({numRows}, i64, [&](ValueRange row) {
    auto advance = [&](ValueRange state) -> Expansion::Values {
      Index next = findNextColumn(b, b.index(row[0]), b.index(state[0]));
      return {next.lt(b.getNumber(5)), next.getValue(), state[1]};
    };
    auto count = [&](ValueRange state) -> Expansion::Values {
      return {state[0], (b.index(state[1]) + 1).getValue()};
    };
    return Scalar(b, buildWhile(b, b.materialize({b.index(-1), b.index(0)}),
                                advance, count)[1]);
  });
  auto accumulate = [&](ValueRange row, Value dest) {
    Scalar before(b, memref::LoadOp::create(b, dest, row));
    b.store(AtomicRMWKind::assign, before + b.read(counts, row), dest,
            (b.index(row[0]) + 1).getValue());
  };
  return {b.update(b.splat({numRows + 1}, Scalar(b, i64, 0)), {numRows},
                   accumulate, /*ordered=*/{0})};
}

Expansion::Values expandProductColumns(Expansion &b) {
  Value indptr = b.getOp()->getOperand(6);
  Extents count = b.getExtents(b.getOp()->getResult(0));
  auto append = [&](ValueRange point, Value dest) {
    Index entry = b.index(point[0]),
          row = findRow(b, indptr, b.getNumber(4), entry);
    Scalar stored(
        b, memref::LoadOp::create(b, dest, (entry - 1).max(0).getValue()));
    Index previous =
        b.index(Value(stored.to(b.getIndexType())))
            .where(entry.gt(readIndex(b, indptr, row.getValue())), -1);
    b.store(AtomicRMWKind::assign,
            Scalar(b, findNextColumn(b, row, previous).getValue())
                .to(b.getI64Type()),
            dest, point);
  };
  return {b.update(b.splat(count, Scalar(b, b.getI64Type(), 0)), count, append,
                   /*ordered=*/{0})};
}

} // namespace mlir::autodiff::lowering
