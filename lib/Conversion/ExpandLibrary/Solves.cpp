//===- Solves.cpp - Linear systems in plain IR ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

Value solveTriangle(Expansion &b, MatrixFn t, bool isLower, bool isUnit,
                    Value x, const Extents &shape) {
  Index n = b.index(shape[1]), zero = b.index(0), one = b.index(1);
  auto substitute = [&](Index step, ValueRange state) -> Expansion::Values {
    Value i = (isLower ? step : n - 1 - step).getValue(), rows = state[0];
    Value solved = b.map({shape[0], shape[2]}, getElementTypeOrSelf(x),
                         [&](ValueRange point) {
                           Scalar sum = b.at(rows, {point[0], i, point[1]});
                           return isUnit ? sum : sum / t(point[0], i, i);
                         });
    if (!isUnit)
      rows = b.updateBox(
          rows, {zero, i, zero}, {shape[0], one, shape[2]},
          [&](ValueRange place) { return b.at(solved, {place[0], place[2]}); });
    return {b.updateBox(
        rows, {zero, isLower ? step + 1 : zero, zero},
        {shape[0], n - 1 - step, shape[2]},
        [&](ValueRange place) {
          Scalar factor = t(place[0], place[1], i);
          return -factor * b.at(solved, {place[0], place[2]});
        },
        AtomicRMWKind::addf)};
  };
  return b.repeat(n, x, substitute)[0];
}

Value poisonIfSingular(Expansion &b, MatrixFn t, Value x,
                       const Extents &shape) {
  Value isSingular = b.reduceMembers(
      AtomicRMWKind::ori, b.getI1Type(), {shape[0], shape[1]},
      [&](ValueRange point) {
        return getPivotSize(t(point[0], point[1], point[1])) == 0;
      });
  return b.poison(x, shape,
                  [&](Value member) { return b.read(isSingular, member); });
}

namespace {
/// An operand of a batch of systems, whose members may be shared among them.
class Members {
public:
  /// The routine's argument `position` has the members, and `table` says which
  /// belongs to each system. A member has the last `rank` axes.
  Members(Expansion &b, unsigned position, unsigned table, unsigned rank)
      : b(b), count(b.getNumber(5)), table(b.getTensor(table, {count})) {
    Extents own = b.getExtents(b.getOp()->getOperand(position)),
            whole = b.getExtents(b.getOp()->getOperand(table));
    Extents batch(own.begin(), own.end() - rank);
    isOwn = batch == whole;
    isSingle = llvm::all_of(batch, isOneInteger);
    Extents shape = {isOwn ? count : product(b, batch)};
    shape.append(own.end() - rank, own.end());
    tensor = b.getTensor(position, shape);
  }

  Scalar read(Value system, Extents place) const {
    place.insert(place.begin(),
                 isOwn      ? system
                 : isSingle ? b.index(0).getValue()
                            : b.read(table, system).to(b.getIndexType()));
    return b.at(tensor, place);
  }

private:
  Expansion &b;
  Index count;
  Value table, tensor;
  bool isOwn, isSingle;
};

/// The arguments that the triangular solve and the LU solve share.
struct Systems {
  explicit Systems(Expansion &b)
      : matrices(b, 1, 2, 2), right(b, 3, 4, 2),
        shape{b.getNumber(5), b.getNumber(6), b.getNumber(7)},
        isAdjoint(b.getFlag(8)) {}

  /// An element of the matrix, or of its adjoint.
  Scalar operator()(Value system, Value row, Value column) const {
    return isAdjoint ? conj(matrices.read(system, {column, row}))
                     : matrices.read(system, {row, column});
  }

  Members matrices, right;
  Extents shape;
  bool isAdjoint;
};
} // namespace

Expansion::Values expandTriangularSolve(Expansion &b) {
  Systems a(b);
  Value x = b.map(a.shape, b.getResultElementType(), [&](ValueRange point) {
    return a.right.read(point[0], {point[1], point[2]});
  });
  x = solveTriangle(b, a, /*isLower=*/b.getFlag(9) != a.isAdjoint,
                    /*isUnit=*/false, x, a.shape);
  return {poisonIfSingular(b, a, x, a.shape)};
}

/// For each row, the row that the swaps of `pivots` bring to its place, or with
/// `isInverse` the place to which they take it.
static Value followSwaps(Expansion &b, const Members &pivots,
                         const Extents &shape, bool isInverse) {
  Type i32 = b.getI32Type();
  Index n = b.index(shape[1]);
  Value rows =
      b.map(shape, i32, [&](ValueRange point) { return Scalar(b, point[1]); });
  auto swap = [&](ValueRange point, Value dest) {
    Index step = isInverse ? b.index(point[0]) : n - 1 - point[0];
    Scalar own = Scalar(b, step.getValue()).to(i32),
           other = pivots.read(point[1], {step});
    Scalar row(b, memref::LoadOp::create(b, dest, point.drop_front()));
    b.store(AtomicRMWKind::assign,
            select(row == own, other, select(row == other, own, row)), dest,
            point.drop_front());
  };
  return b.update(rows, {n, shape[0], n}, swap, /*ordered=*/{0});
}

Expansion::Values expandLuSolve(Expansion &b) {
  Systems a(b);
  Type type = b.getResultElementType();
  Value order = followSwaps(b, Members(b, 9, 2, 1), {a.shape[0], a.shape[1]},
                            a.isAdjoint);
  auto getRow = [&](ValueRange point, bool isSwapped) -> Value {
    return isSwapped ? b.read(order, point.drop_back()).to(b.getIndexType())
                     : point[1];
  };
  Value x = b.map(a.shape, type, [&](ValueRange point) {
    return a.right.read(point[0], {getRow(point, !a.isAdjoint), point[2]});
  });
  for (bool isLower : {true, false})
    x = solveTriangle(b, a, isLower, /*isUnit=*/isLower != a.isAdjoint, x,
                      a.shape);
  if (a.isAdjoint)
    x = b.map(a.shape, type, [&](ValueRange point) {
      return b.at(x, {point[0], getRow(point, true), point[2]});
    });
  return {poisonIfSingular(b, a, x, a.shape)};
}

/// Elimination with pivoting, which fills in a second upper diagonal. Each row
/// of the work holds three coefficients, from its first one that is not yet
/// eliminated, and then its right-hand sides.
Expansion::Values expandTridiagonalSolve(Expansion &b) {
  Index count = b.getNumber(5), n = b.getNumber(6), k = b.getNumber(7),
        zero = b.index(0), one = b.index(1), width = k + 3;
  Type type = b.getResultElementType();
  Value right = b.getTensor(4, {count, n, k}), nought = Scalar(b, type, 0);
  // Two more rows of zeros spare the substitution its special cases.
  Value work = b.splat({count, n + 2, width}, nought);
  work = b.updateBox(
      work, {zero, zero, b.index(3)}, {count, n, k}, [&](ValueRange place) {
        return b.at(right, {place[0], place[1], b.index(place[2]) - 3});
      });
  for (int64_t column : llvm::seq(3)) {
    Value diagonal = b.getTensor(3 - column, {count, n});
    auto read = [&](ValueRange place) {
      return b.read(diagonal, place.drop_back());
    };
    // The first row has no lower entry, and the last has no upper one.
    Index rows = column == 2 ? (n - 1).max(0) : n, first = rows.min(1);
    work = b.updateBox(work, {zero, one, b.index(column)},
                       {count, rows - first, one}, read);
    if (column)
      work = b.updateBox(work, {zero, zero, b.index(column - 1)},
                         {count, first, one}, read);
  }

  auto eliminate = [&](Index i, ValueRange state) -> Expansion::Values {
    Value pair = b.map({count, b.index(2), width}, type, [&](ValueRange point) {
      auto getHead = [&](Index row) {
        return getPivotSize(b.at(state[0], {point[0], row, zero}));
      };
      Index position = b.index(point[1]),
            row = (one - position).where(getHead(i + 1) > getHead(i), position);
      return b.at(state[0], {point[0], i + row, point[2]});
    });
    Value rows = b.updateBox(state[0], {zero, i, zero}, {count, one, width},
                             [&](ValueRange place) {
                               return b.at(pair, {place[0], zero, place[2]});
                             });
    return {b.updateBox(
        rows, {zero, i + 1, zero}, {count, one, width}, [&](ValueRange place) {
          auto get = [&](Index row, Index column) {
            return b.at(pair, {place[0], row, column});
          };
          Index column = b.index(place[2]),
                from = (column + 1).where(column.lt(2), column);
          Scalar factor = get(one, zero) / get(zero, zero);
          return select({b, column.eq(2)}, 0,
                        get(one, from) - factor * get(zero, from));
        })};
  };
  work = b.repeat(n - 1, work, eliminate)[0];

  auto substitute = [&](Index step, ValueRange state) -> Expansion::Values {
    Index i = n - 1 - step;
    Value solved = b.map({count, k}, type, [&](ValueRange point) {
      auto getCoefficient = [&](int64_t column) {
        return b.at(work, {point[0], i, b.index(column)});
      };
      Scalar sum = b.at(work, {point[0], i, b.index(point[1]) + 3});
      for (int64_t j : {1, 2})
        sum = sum -
              getCoefficient(j) * b.at(state[0], {point[0], i + j, point[1]});
      return sum / getCoefficient(0);
    });
    return {b.updateBox(
        state[0], {zero, i, zero}, {count, one, k},
        [&](ValueRange place) { return b.at(solved, {place[0], place[2]}); })};
  };
  Value x = b.repeat(n, b.splat({count, n + 2, k}, nought), substitute)[0];
  auto getPivot = [&](Value member, Value row, Value) {
    return b.at(work, {member, row, zero});
  };
  return {poisonIfSingular(b, getPivot, x, {count, n, k})};
}

} // namespace mlir::autodiff::lowering
