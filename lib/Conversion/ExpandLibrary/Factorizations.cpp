//===- Factorizations.cpp - Factorizations in plain IR --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

/// Subtracts the product of the vectors `column` and `row` from the part of `a`
/// that lies beyond row and column `j`.
static Value eliminate(Expansion &b, Value a, const Extents &shape, Index j,
                       Value column, Value row) {
  return b.updateBox(
      a, {b.index(0), j + 1, j + 1},
      {shape[0], b.index(shape[1]) - 1 - j, b.index(shape[2]) - 1 - j},
      [&](ValueRange place) {
        Scalar factor = b.at(column, {place[0], place[1]});
        return -factor * b.at(row, {place[0], place[2]});
      },
      AtomicRMWKind::addf);
}

//===----------------------------------------------------------------------===//
// Cholesky
//===----------------------------------------------------------------------===//

Expansion::Values expandCholesky(Expansion &b) {
  Index count = b.getNumber(2), n = b.getNumber(3), zero = b.index(0);
  Extents shape = {count, n, n};
  Type type = b.getResultElementType();
  Value a = b.getTensor(1, shape);
  Value hermitian = b.map(shape, type, [&](ValueRange point) {
    Scalar own = b.read(a, point) * 0.5;
    return own + conj(b.at(a, {point[0], point[2], point[1]})) * 0.5;
  });
  auto step = [&](Index j, ValueRange state) -> Expansion::Values {
    Value row = b.map({count, n}, type, [&](ValueRange point) {
      Scalar square = real(b.at(state[0], {point[0], j, j}));
      Scalar root =
          sqrt(select(square > 0, square, square.constant(NAN))).to(type);
      return select({b, j.eq(point[1])}, root,
                    b.at(state[0], {point[0], j, point[1]}) / root);
    });
    Value u = b.updateBox(
        state[0], {zero, j, zero}, {count, b.index(1), n},
        [&](ValueRange place) { return b.at(row, {place[0], place[2]}); });
    Value column = !isa<ComplexType>(type)
                       ? row
                       : b.elementwise(row, type, [](ArrayRef<Scalar> z) {
                           return conj(z[0]);
                         });
    return {eliminate(b, u, shape, j, column, row)};
  };
  Value u = b.repeat(n, hermitian, step)[0];
  bool isUpper = b.getFlag(4);
  Value factor = b.map(shape, type, [&](ValueRange point) {
    Value row = point[isUpper ? 1 : 2], column = point[isUpper ? 2 : 1];
    Scalar entry = b.at(u, {point[0], row, column});
    return select({b, b.index(row).gt(column)}, 0,
                  isUpper ? entry : conj(entry));
  });
  // A root that fails makes all later ones NaN.
  Value hasFailed = b.reduceMembers(
      AtomicRMWKind::ori, b.getI1Type(), {count, n}, [&](ValueRange point) {
        return isNan(real(b.at(u, {point[0], point[1], point[1]})));
      });
  return {b.poison(factor, shape,
                   [&](Value member) { return b.read(hasFailed, member); })};
}

/// With `a = l l^H`, the cotangent is `l^-H m l^-1`. `m` is Hermitian, and its
/// lower triangle is half that of `l^H dl` (Murray, "Differentiation of the
/// Cholesky decomposition").
Expansion::Values expandCholeskyCotangent(Expansion &b) {
  Index count = b.getNumber(3), n = b.getNumber(4);
  Extents shape = {count, n, n};
  Type type = b.getResultElementType();
  auto getTriangle = [&](unsigned position, bool wantsUpper) {
    Value given = b.getTensor(position, shape);
    bool isAdjoint = wantsUpper != b.getFlag(5);
    return b.map(shape, type, [&](ValueRange point) {
      Index row = b.index(point[1]);
      return select({b, wantsUpper ? row.gt(point[2]) : row.lt(point[2])}, 0,
                    isAdjoint ? conj(b.at(given, {point[0], point[2], row}))
                              : b.read(given, point));
    });
  };
  Value u = getTriangle(1, /*wantsUpper=*/true),
        dl = getTriangle(2, /*wantsUpper=*/false);
  Value products =
      b.update(b.splat(shape, Scalar(b, type, 0)), {count, n, n, n},
               [&](ValueRange point, Value dest) {
                 Scalar left = b.read(u, point.drop_back());
                 b.store(AtomicRMWKind::addf,
                         left * b.at(dl, {point[0], point[2], point[3]}), dest,
                         {point[0], point[1], point[3]});
               });
  auto readAdjoint = [&](Value matrices, ValueRange point) {
    return conj(b.at(matrices, {point[0], point[2], point[1]}));
  };
  Value x = b.map(shape, type, [&](ValueRange point) {
    Index row = b.index(point[1]);
    Scalar own = b.read(products, point);
    own = select({b, row.eq(point[2])}, real(own).to(type), own);
    return select({b, row.lt(point[2])}, readAdjoint(products, point), own) *
           0.5;
  });
  auto readFactor = [&](Value member, Value row, Value column) {
    return b.at(u, {member, row, column});
  };
  for (int side = 0; side < 2; ++side) {
    x = solveTriangle(b, readFactor, /*isLower=*/false, /*isUnit=*/false, x,
                      shape);
    x = b.map(shape, type,
              [&](ValueRange point) { return readAdjoint(x, point); });
  }
  return {poisonIfSingular(b, readFactor, x, shape)};
}

//===----------------------------------------------------------------------===//
// LU
//===----------------------------------------------------------------------===//

/// For each member, the first of `count` candidates with the largest pivot
/// size. It is 0 if they are all NaN.
static Value findPivots(Expansion &b, OpFoldResult members, Index count,
                        ElementFn candidate, Type type) {
  auto getSize = [&](ValueRange point) {
    Scalar size = getPivotSize({b, candidate(point)});
    return select(isNan(size), -1, size);
  };
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  Value largest =
      b.reduceMembers(AtomicRMWKind::maximumf, type, {members, count}, getSize);
  return b.reduceMembers(
      AtomicRMWKind::mins, b.getI32Type(), {members, count},
      [&](ValueRange point) {
        Scalar position = Scalar(b, point[1]).to(b.getI32Type());
        return select(getSize(point) < b.read(largest, point[0]), INT32_MAX,
                      position);
      });
}

/// In each member of `a`, swaps the positions `j` and `getOther(member)` of
/// `axis`. The other position must not be before `j`.
static Value swap(Expansion &b, Value a, const Extents &shape, unsigned axis,
                  Index j, function_ref<Index(Value)> getOther) {
  Extents offsets(shape.size(), b.index(0)), sizes = shape;
  sizes[axis] = b.index(2);
  Value pair = b.map(sizes, getElementTypeOrSelf(a), [&](ValueRange point) {
    Indices place(point);
    place[axis] =
        j.where(b.index(point[axis]).eq(1), getOther(point[0])).getValue();
    return b.read(a, place);
  });
  offsets[axis] = j;
  sizes[axis] = b.index(shape[axis]) - j;
  return b.updateBox(a, offsets, sizes, [&](ValueRange place) {
    Scalar element = b.read(a, place);
    for (auto [side, position] :
         llvm::enumerate(std::array{j, getOther(place[0])})) {
      Indices source(place);
      source[axis] = b.index(side).getValue();
      element =
          select({b, position.eq(place[axis])}, b.read(pair, source), element);
    }
    return element;
  });
}

/// Eliminates below the pivot `a[j, j]`, and stores the multipliers there.
static Value eliminateColumn(Expansion &b, Value a, const Extents &shape,
                             Index j) {
  Type type = getElementTypeOrSelf(a);
  Value row = b.map({shape[0], shape[2]}, type, [&](ValueRange point) {
    return b.at(a, {point[0], j, point[1]});
  });
  Value column = b.map({shape[0], shape[1]}, type, [&](ValueRange point) {
    Scalar pivot = b.at(row, {point[0], j});
    return b.at(a, {point[0], point[1], j}) /
           select(getPivotSize(pivot) == 0, 1, pivot);
  });
  a = b.updateBox(
      a, {b.index(0), j + 1, j},
      {shape[0], b.index(shape[1]) - 1 - j, b.index(1)},
      [&](ValueRange place) { return b.read(column, place.drop_back()); });
  return eliminate(b, a, shape, j, column, row);
}

Expansion::Values expandLu(Expansion &b) {
  Index count = b.getNumber(2), m = b.getNumber(3), n = b.getNumber(4),
        numPivots = m.min(n);
  Extents shape = {count, m, n};
  auto step = [&](Index j, ValueRange state) -> Expansion::Values {
    Value chosen = findPivots(
        b, count, m - j,
        [&](ValueRange point) {
          return b.at(state[0], {point[0], j + point[1], j});
        },
        b.getResultElementType());
    auto getPivot = [&](Value member) {
      return j + readIndex(b, chosen, member);
    };
    Value pivots = b.updateBox(
        state[1], {b.index(0), j}, {count, b.index(1)}, [&](ValueRange place) {
          return Scalar(b, getPivot(place[0]).getValue()).to(b.getI32Type());
        });
    Value swapped = swap(b, state[0], shape, 1, j, getPivot);
    return {eliminateColumn(b, swapped, shape, j), pivots};
  };
  return b.repeat(numPivots,
                  {b.getTensor(1, shape),
                   b.splat({count, numPivots}, Scalar(b, b.getI32Type(), 0))},
                  step);
}

/// Complete pivoting gives `L D U` with bounded unit triangles, and the
/// adjugate of `D` needs no division (Stewart, "On the adjugate matrix").
Expansion::Values expandCofactors(Expansion &b) {
  Index count = b.getNumber(2), n = b.getNumber(3);
  Extents shape = {count, n, n};
  Type type = b.getResultElementType();
  Value identity = b.map(shape, type, [&](ValueRange point) {
    return Scalar(b, b.index(point[1]).eq(point[2]));
  });
  // The state is the work, the permutation matrix of its rows, the place of
  // each original column, and the sign of both permutations.
  auto step = [&](Index j, ValueRange state) -> Expansion::Values {
    Index rest = n - j;
    Value chosen = findPivots(
        b, count, rest * rest,
        [&](ValueRange point) {
          Index number = b.index(point[1]);
          return b.at(state[0],
                      {point[0], j + number / rest, j + number % rest});
        },
        type);
    auto getRow = [&](Value member) {
      return j + readIndex(b, chosen, member) / rest;
    };
    auto getColumn = [&](Value member) {
      return j + readIndex(b, chosen, member) % rest;
    };
    Value a =
        swap(b, swap(b, state[0], shape, 1, j, getRow), shape, 2, j, getColumn);
    Value places = b.map({count, n}, b.getI32Type(), [&](ValueRange point) {
      Index own = readIndex(b, state[2], point), other = getColumn(point[0]);
      return Scalar(
          b, other.where(own.eq(j), j.where(own.eq(other), own)).getValue());
    });
    Value signs = b.map({count}, type, [&](ValueRange member) {
      Scalar sign = b.read(state[3], member);
      return select(Scalar(b, getRow(member[0]).eq(j)) ^
                        Scalar(b, getColumn(member[0]).eq(j)),
                    -sign, sign);
    });
    return {eliminateColumn(b, a, shape, j),
            swap(b, state[1], shape, 1, j, getRow), places, signs};
  };
  Expansion::Values done =
      b.repeat(n,
               {b.getTensor(1, shape), identity,
                b.map({count, n}, b.getI32Type(),
                      [&](ValueRange point) { return Scalar(b, point[1]); }),
                b.splat({count}, Scalar(b, type, 1))},
               step);
  auto readLower = [&](Value member, Value row, Value column) {
    return b.at(done[0], {member, row, column});
  };
  auto readUpper = [&](Value member, Value row, Value column) {
    Scalar pivot = readLower(member, row, row);
    return readLower(member, row, column) /
           select(getPivotSize(pivot) == 0, 1, pivot);
  };
  Value others =
      b.update(b.splat({count, n}, Scalar(b, type, 1)), shape,
               [&](ValueRange point, Value dest) {
                 b.store(AtomicRMWKind::mulf,
                         select({b, b.index(point[1]).eq(point[2])},
                                b.read(done[3], point[0]),
                                readLower(point[0], point[2], point[2])),
                         dest, point.drop_back());
               });
  Value x = solveTriangle(b, readLower, /*isLower=*/true, /*isUnit=*/true,
                          done[1], shape);
  x = b.map(shape, type, [&](ValueRange point) {
    Scalar element = b.read(x, point);
    return element * b.read(others, point.drop_back());
  });
  x = solveTriangle(b, readUpper, /*isLower=*/false, /*isUnit=*/true, x, shape);
  return {b.map(shape, type, [&](ValueRange point) {
    return b.at(
        x, {point[0], readIndex(b, done[2], {point[0], point[2]}), point[1]});
  })};
}

} // namespace mlir::autodiff::lowering
