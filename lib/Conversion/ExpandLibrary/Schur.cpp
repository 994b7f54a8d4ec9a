//===- Schur.cpp - Eigenvalues of general matrices ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;
using Values = Expansion::Values;

static Value multiplySquares(Expansion &b, Value x, Value y,
                             const Extents &shape) {
  return b.update(b.splat(shape, Scalar(b, getElementTypeOrSelf(x), 0)),
                  {shape[0], shape[1], shape[1], shape[1]},
                  [&](ValueRange point, Value dest) {
                    Scalar left = b.read(x, point.drop_back());
                    b.store(AtomicRMWKind::addf,
                            left * b.read(y, {point[0], point[2], point[3]}),
                            dest, {point[0], point[1], point[3]});
                  });
}

/// One step of the shifted QR algorithm on the whole of `t`, which makes its
/// row `last` converge. Returns the next `t`, and the unitary factor.
static std::pair<Value, Value> stepSchur(Expansion &b, Value t,
                                         const Extents &shape, Index last,
                                         Index step, Value residues) {
  Type type = getElementTypeOrSelf(t);
  Value shifts = b.map({shape[0]}, type, [&](ValueRange member) {
    auto read = [&](int64_t up, int64_t left) {
      return b.at(t, {member[0], last - up, last - left});
    };
    Scalar top = read(1, 1), above = read(1, 0), left = read(0, 1),
           corner = read(0, 0);
    return getSchurShift(top, above, left, corner, b.read(residues, member),
                         {b, step.getValue()});
  });
  auto shift = [&](Value a, double sign) {
    return b.map(shape, type, [&](ValueRange point) {
      Scalar entry = b.read(a, point),
             moved = entry + b.read(shifts, point[0]) * sign;
      return select({b, b.index(point[1]).eq(point[2])}, moved, entry);
    });
  };
  auto [q, r] = factorQr(b, shift(t, -1), shape);
  return {shift(multiplySquares(b, r, q, shape), 1), q};
}

/// The eigenvectors of the upper triangles `t`, by back substitution.
static Value findTriangularVectors(Expansion &b, Value t,
                                   const Extents &shape) {
  Type type = getElementTypeOrSelf(t);
  Index n = b.index(shape[1]);
  auto step = [&](Index done, ValueRange state) -> Values {
    Index i = n - 1 - done;
    Value sums =
        sumColumns(b, {shape[0], done, n}, type, [&](ValueRange point) {
          Scalar left = b.at(t, {point[0], i, i + 1 + point[1]});
          return left * b.at(state[0], {point[0], i + 1 + point[1], point[2]});
        });
    Value x =
        b.updateBox(state[0], {b.index(0), i, i + 1},
                    {shape[0], b.index(1), done}, [&](ValueRange place) {
                      Scalar own = b.read(t, {place[0], place[2], place[2]}),
                             gap = own - b.at(t, {place[0], i, i});
                      gap = select(getPivotSize(gap) < getEpsilon(type),
                                   getEpsilon(type), gap);
                      return b.read(sums, {place[0], place[2]}) / gap;
                    });
    Value squares = sumSquares(b, x, shape);
    return {b.map(shape, type, [&](ValueRange point) {
      Scalar length = sqrt(b.read(squares, {point[0], point[2]}));
      return divideByReal(b.read(x, point), length);
    })};
  };
  return b.repeat(n, buildIdentities(b, shape, type), step)[0];
}

/// The eigenvalues and eigenvectors of the complex matrices `a`, or NaN.
static Values decomposeSchur(Expansion &b, Value a, const Extents &shape) {
  constexpr int64_t kMostSteps = 100;
  Index count = b.index(shape[0]), n = b.index(shape[1]);
  Value scales = b.findScales(a, shape);
  Type type = getElementTypeOrSelf(a);
  Value start = b.map(shape, type, [&](ValueRange point) {
    Scalar entry = b.read(a, point);
    return divideByReal(entry, b.read(scales, point[0]));
  });
  Scalar tolerance =
      Scalar(b, n.getValue()).to(b.getI64Type()).to(getPartType(type)) *
      getEpsilon(type);
  auto deflate = [&](Index done, ValueRange before) {
    Index last = n - 1 - done;
    return iterate(
        b, b.index(kMostSteps), Values(before),
        [&](Index step, ValueRange state) {
          Value residues = b.reduceMembers(
              AtomicRMWKind::maximumf, getPartType(type), {count, last},
              [&](ValueRange point) {
                return getPivotSize(b.at(state[0], {point[0], last, point[1]}));
              });
          Value t = b.updateBox(
              state[0], {b.index(0), last, b.index(0)},
              {count, b.index(1), last}, [&](ValueRange place) {
                Scalar entry = b.read(state[0], place);
                return select(b.read(residues, place[0]) <= tolerance, 0,
                              entry);
              });
          Scalar goesOn =
              b.reduceAll(AtomicRMWKind::ori, b.getI1Type(), {count},
                          [&](ValueRange member) {
                            return b.read(residues, member) > tolerance;
                          });
          Values next = b.branch(
              goesOn,
              [&] {
                auto [turned, q] = stepSchur(b, t, shape, last, step, residues);
                // A member that has converged gathers no more rounding errors.
                auto choose = [&](Value old, Value fresh) {
                  return b.map(shape, type, [&](ValueRange point) {
                    Scalar kept = b.read(old, point),
                           moved = b.read(fresh, point);
                    return select(b.read(residues, point[0]) > tolerance, moved,
                                  kept);
                  });
                };
                return Values{
                    choose(t, turned),
                    choose(state[1], multiplySquares(b, state[1], q, shape))};
              },
              [&] { return Values{t, state[1]}; });
          next.push_back(goesOn);
          return next;
        });
  };
  Values schur = b.repeat((n - 1).max(0),
                          {start, buildIdentities(b, shape, type)}, deflate);
  Value hasFailed = b.reduceMembers(
      AtomicRMWKind::ori, b.getI1Type(), shape, [&](ValueRange point) {
        Scalar size = getPivotSize(b.read(schur[0], point)),
               isBelow(b, b.index(point[1]).gt(point[2]));
        return (isBelow & (size > tolerance)) | isNan(size);
      });
  auto readFailure = [&](Value member) { return b.read(hasFailed, member); };
  Value values = b.map({count, n}, type, [&](ValueRange point) {
    Scalar own = b.read(schur[0], {point[0], point[1], point[1]});
    return own * b.read(scales, point[0]).to(type);
  });
  Value vectors = multiplySquares(
      b, schur[1], findTriangularVectors(b, schur[0], shape), shape);
  return {b.poison(values, {count, n}, readFailure),
          b.poison(vectors, shape, readFailure)};
}

/// Balances `a` for at most `limit` sweeps. The second result has the factors
/// of the columns.
static Values balance(Expansion &b, Value a, const Extents &shape,
                      Index limit) {
  Type type = getElementTypeOrSelf(a), realType = getPartType(type);
  Extents columns = {shape[0], shape[1]};
  auto findSizes = [&](Value t, unsigned axis) {
    return b.update(b.splat(columns, Scalar(b, realType, 0)), shape,
                    [&](ValueRange point, Value dest) {
                      b.store(AtomicRMWKind::maximumf,
                              getLargestPart(b.read(t, point)), dest,
                              {point[0], point[axis]});
                    });
  };
  return iterate(
      b, limit, {a, b.splat(columns, Scalar(b, realType, 1))},
      [&](Index, ValueRange state) -> Values {
        Value rowSizes = findSizes(state[0], 1),
              columnSizes = findSizes(state[0], 2);
        Value factors = b.map(columns, realType, [&](ValueRange point) {
          Scalar row = b.read(rowSizes, point);
          return getBalancingFactor(row, b.read(columnSizes, point));
        });
        Value t = b.map(shape, type, [&](ValueRange point) {
          Scalar row = b.read(factors, point.drop_back()),
                 ratio = row / b.read(factors, {point[0], point[2]});
          return divideByReal(b.read(state[0], point), ratio);
        });
        Value weights = b.map(columns, realType, [&](ValueRange point) {
          Scalar factor = b.read(factors, point);
          return factor * b.read(state[1], point);
        });
        return {t, weights,
                b.reduceAll(AtomicRMWKind::ori, b.getI1Type(), columns,
                            [&](ValueRange point) {
                              return abs(b.read(factors, point) - 1) > 0;
                            })};
      });
}

/// The first attempt balances the matrices, without which a badly scaled one
/// would lose its eigenvalues. The second serves those whose vectors that
/// ruins.
Values expandEig(Expansion &b) {
  Index count = b.getNumber(2), n = b.getNumber(3);
  Extents shape = {count, n, n}, columns = {count, n};
  Type type = b.getResultElementType(), realType = getPartType(type),
       i1 = b.getI1Type();
  Value given = b.getTensor(1, shape), scales = b.findScales(given, shape);
  Value a = b.map(shape, type, [&](ValueRange point) {
    return b.read(given, point).to(type);
  });
  Value scaled = b.map(shape, type, [&](ValueRange point) {
    Scalar entry = b.read(a, point);
    return divideByReal(entry, b.read(scales, point[0]));
  });
  Scalar limit = Scalar(b, n.getValue()).to(b.getI64Type()).to(realType) *
                 (kMostEigenRoundings * getEpsilon(type));
  auto attempt = [&](Index number, ValueRange state) -> Values {
    Values balanced = balance(
        b, a, shape, b.index(kMostBalancingSweeps).where(number.eq(0), 0));
    Values found = decomposeSchur(b, balanced[0], shape);
    Value heaviest = b.findScales(balanced[1], columns);
    Value weighted = b.map(shape, type, [&](ValueRange point) {
      Scalar weight = b.read(balanced[1], point.drop_back());
      weight = (weight / b.read(heaviest, point[0])).to(type);
      return weight * b.read(found[1], point);
    });
    Value squares = sumSquares(b, weighted, shape);
    auto keepOrTake = [&](Value old, const Extents &extents,
                          function_ref<Scalar(ValueRange)> fresh) {
      return b.map(extents, type, [&](ValueRange point) {
        Scalar kept = b.read(old, point), taken = fresh(point);
        return select(b.read(state[2], point[0]), taken, kept);
      });
    };
    Value values = keepOrTake(state[0], columns, [&](ValueRange point) {
      return b.read(found[0], point);
    });
    Value vectors = keepOrTake(state[1], shape, [&](ValueRange point) {
      Scalar length = sqrt(b.read(squares, {point[0], point[2]}));
      return divideByReal(b.read(weighted, point), length);
    });
    Value products = multiplySquares(b, scaled, vectors, shape);
    Value isRuined =
        b.reduceMembers(AtomicRMWKind::ori, i1, shape, [&](ValueRange point) {
          Scalar value = b.read(values, {point[0], point[2]});
          value = divideByReal(value, b.read(scales, point[0]));
          Scalar expected = value * b.read(vectors, point);
          return ~(getLargestPart(b.read(products, point) - expected) <= limit);
        });
    return {
        values, vectors, isRuined,
        b.reduceAll(AtomicRMWKind::ori, i1, {count}, [&](ValueRange member) {
          return b.read(isRuined, member);
        })};
  };
  Scalar zero(b, type, 0);
  Values done = iterate(b, b.index(2),
                        {b.splat(columns, zero), b.splat(shape, zero),
                         b.splat({count}, Scalar(b, i1, 1))},
                        attempt);
  return {done[0], done[1]};
}

} // namespace mlir::autodiff::lowering
