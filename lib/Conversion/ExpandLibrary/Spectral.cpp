//===- Spectral.cpp - Eigenvalues and SVD in nests ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;
using Values = Expansion::Values;

Type getPartType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

Value buildIdentities(Expansion &b, const Extents &shape, Type type) {
  return b.map(shape, type, [&](ValueRange point) {
    return Scalar(b, b.index(point[1]).eq(point[2]));
  });
}

Value sumColumns(Expansion &b, const Extents &shape, Type type,
                 ElementFn term) {
  return b.update(b.splat({shape[0], shape[2]}, Scalar(b, type, 0)), shape,
                  [&](ValueRange point, Value dest) {
                    b.store(AtomicRMWKind::addf, term(point), dest,
                            {point[0], point[2]});
                  });
}

Value sumSquares(Expansion &b, Value a, const Extents &shape) {
  return sumColumns(
      b, shape, getPartType(getElementTypeOrSelf(a)),
      [&](ValueRange point) { return getSquare(b.read(a, point)); });
}

Values iterate(Expansion &b, Index limit, Values inits,
               function_ref<Values(Index, ValueRange)> step) {
  inits.push_back(Scalar(b, b.getI1Type(), 1));
  Values results = b.repeat(limit, inits, [&](Index count, ValueRange state) {
    return b.branch(
        state.back(), [&] { return step(count, state.drop_back()); },
        [&] { return Values(state); });
  });
  results.pop_back();
  return results;
}

//===----------------------------------------------------------------------===//
// Jacobi's methods
//===----------------------------------------------------------------------===//

namespace {
/// Rotations of disjoint pairs of columns, whose numbers add up to `round`
/// modulo `n`. The `n` rounds of a sweep are equivalent to a cyclic one (Luk
/// and Park, "On parallel Jacobi orderings").
struct Round {
  Index getPartner(Value column) const { return (number + n - column) % n; }

  /// Finds the rotations that diagonalize parts of a Hermitian matrix. The
  /// functions take a member and a column, and give its entry on the diagonal,
  /// and the entry in its row and its partner's column.
  void find(Type type, Scalar tolerance,
            function_ref<Scalar(Value, Index)> getDiagonal,
            function_ref<Scalar(Value, Index)> getCoupling);

  /// Multiplies the matrices whose entries `read` gives by the rotations.
  Scalar rotate(ValueRange point, function_ref<Scalar(Index)> read) const {
    Scalar own = read(b.index(point[2])),
           cosine = b.read(cosines, {point[0], point[2]}).to(own.getType());
    Scalar kept = own * cosine, other = read(getPartner(point[2]));
    return kept - other * conj(b.read(sines, {point[0], point[2]}));
  }
  Value rotate(Value a, const Extents &shape) const {
    return b.map(shape, getElementTypeOrSelf(a), [&](ValueRange point) {
      return rotate(point, [&](Index column) {
        return b.at(a, {point[0], point[1], column});
      });
    });
  }

  Scalar turnsAny() const {
    return b.reduceAll(AtomicRMWKind::ori, b.getI1Type(), {count, n},
                       [&](ValueRange point) {
                         return getPivotSize(b.read(sines, point)) > 0;
                       });
  }

  Expansion &b;
  Index count, n, number;
  Value cosines = {}, sines = {};
};
} // namespace

void Round::find(Type type, Scalar tolerance,
                 function_ref<Scalar(Value, Index)> getDiagonal,
                 function_ref<Scalar(Value, Index)> getCoupling) {
  sines = b.map({count, n}, type, [&](ValueRange point) {
    // Both columns of a pair compute the same numbers.
    Index own = b.index(point[1]), first = own.min(getPartner(point[1])),
          second = own.max(getPartner(point[1]));
    Scalar x = getDiagonal(point[0], first), y = getDiagonal(point[0], second),
           sine = getJacobiSine(x, y, getCoupling(point[0], first), tolerance);
    return select({b, first.eq(second)}, 0,
                  select({b, own.eq(first)}, sine, -conj(sine)));
  });
  cosines = b.elementwise(sines, getPartType(type), [](ArrayRef<Scalar> sine) {
    return sqrt(-getSquare(sine[0]) + 1);
  });
}

/// Runs sweeps until one turns nothing. The state is a batch of matrices with
/// `n` columns, and then perhaps the product of the rotations. `step` finds the
/// rotations of a round, and returns the next matrices.
static Values runSweeps(Expansion &b, Index count, Index n, Value a,
                        bool hasVectors,
                        function_ref<Value(Round &, Value)> step) {
  constexpr int64_t kMostSweeps = 60;
  Values inits = {a};
  if (hasVectors)
    inits.push_back(buildIdentities(b, {count, n, n}, getElementTypeOrSelf(a)));
  return iterate(b, b.index(kMostSweeps), inits, [&](Index, ValueRange before) {
    Values start(before);
    start.push_back(Scalar(b, b.getI1Type(), 0));
    return b.repeat(n, start, [&](Index number, ValueRange state) {
      Round round{b, count, n, number};
      Values next = {step(round, state[0])};
      if (hasVectors)
        next.push_back(round.rotate(state[1], {count, n, n}));
      next.push_back(round.turnsAny() | Scalar(b, state.back()));
      return next;
    });
  });
}

/// For each member, the positions of its `n` values in ascending order.
static Value findOrder(Expansion &b, Index count, Index n, ElementFn value) {
  Value ranks =
      b.update(b.splat({count, n}, Scalar(b, b.getI64Type(), 0)), {count, n, n},
               [&](ValueRange point, Value dest) {
                 Scalar own(b, value(point.drop_back())),
                     other(b, value({point[0], point[2]}));
                 Scalar isBefore = select({b, b.index(point[2]).lt(point[1])},
                                          other <= own, other < own);
                 b.store(AtomicRMWKind::addi, isBefore.to(b.getI64Type()), dest,
                         point.drop_back());
               });
  return b.update(
      b.splat({count, n}, Scalar(b, b.getI64Type(), 0)), {count, n, n},
      [&](ValueRange point, Value dest) {
        Scalar position = Scalar(b, point[2]).to(b.getI64Type());
        b.store(
            AtomicRMWKind::maxs,
            select({b, readIndex(b, ranks, {point[0], point[2]}).ne(point[1])},
                   0, position),
            dest, point.drop_back());
      });
}

static Value sortColumns(Expansion &b, Value a, const Extents &shape,
                         Value order) {
  return b.map(shape, getElementTypeOrSelf(a), [&](ValueRange point) {
    return b.at(
        a, {point[0], point[1], readIndex(b, order, {point[0], point[2]})});
  });
}

/// `values` in their `order`, times the `scales` of their members.
static Value finishValues(Expansion &b, Index count, Index n, ElementFn value,
                          Value order, Value scales) {
  Value sorted =
      b.map({count, n}, getElementTypeOrSelf(scales), [&](ValueRange point) {
        Scalar own(b, value({point[0], readIndex(b, order, point).getValue()}));
        return own * b.read(scales, point[0]);
      });
  return b.poisonUnlessFinite(sorted, {count, n}, scales);
}

Values expandEigh(Expansion &b) {
  Index count = b.getNumber(2), n = b.getNumber(3);
  Extents shape = {count, n, n};
  Value a = b.getTensor(1, shape), scales = b.findScales(a, shape);
  Type type = getElementTypeOrSelf(a);
  Value hermitian = b.map(shape, type, [&](ValueRange point) {
    Scalar own = b.read(a, point) * 0.5;
    own = own + conj(b.at(a, {point[0], point[2], point[1]})) * 0.5;
    return divideByReal(own, b.read(scales, point[0]));
  });
  Values done = runSweeps(
      b, count, n, hermitian, b.getFlag(4), [&](Round &round, Value h) {
        round.find(
            type, Scalar(b, getPartType(type), getEpsilon(type)),
            [&](Value member, Index i) {
              return real(b.at(h, {member, i, i}));
            },
            [&](Value member, Index i) {
              return b.at(h, {member, i, round.getPartner(i.getValue())});
            });
        Value half = round.rotate(h, shape);
        return b.map(shape, type, [&](ValueRange point) {
          Scalar entry = round.rotate(point, [&](Index column) {
            return conj(b.at(half, {point[0], column, point[1]}));
          });
          Scalar isCoupling(b, round.getPartner(point[1]).eq(point[2]));
          return select(isCoupling & Scalar(b, b.index(point[1]).ne(point[2])),
                        0, entry);
        });
      });
  auto getValue = [&](ValueRange point) {
    return real(b.read(done[0], {point[0], point[1], point[1]}));
  };
  Value order = findOrder(b, count, n, getValue);
  return {finishValues(b, count, n, getValue, order, scales),
          b.getFlag(4)
              ? b.poisonUnlessFinite(sortColumns(b, done[1], shape, order),
                                     shape, scales)
              : nullptr};
}

/// A wide matrix is the adjoint of a tall one. The long vectors come from a QR
/// decomposition, so that they are orthonormal whatever the rank.
Values expandSvd(Expansion &b) {
  Index count = b.getNumber(2), m = b.getNumber(3), n = b.getNumber(4),
        k = m.min(n);
  Extents tall = {count, m.max(n), k};
  Scalar isWide(b, m.lt(n));
  Value a = b.getTensor(1, {count, m, n}),
        scales = b.findScales(a, {count, m, n});
  Type type = getElementTypeOrSelf(a);
  Value start = b.map(tall, type, [&](ValueRange point) {
    Scalar entry = b.at(a, {point[0], b.index(point[2]).where(isWide, point[1]),
                            b.index(point[1]).where(isWide, point[2])});
    entry = select(isWide, conj(entry), entry);
    return divideByReal(entry, b.read(scales, point[0]));
  });
  Scalar tolerance = sqrt(Scalar(b, m.max(n).getValue())
                              .to(b.getI64Type())
                              .to(getPartType(type))) *
                     getEpsilon(type);
  Values done =
      runSweeps(b, count, k, start, b.getFlag(5), [&](Round &round, Value w) {
        Value squares = sumSquares(b, w, tall);
        Value products = sumColumns(b, tall, type, [&](ValueRange point) {
          Scalar left = conj(b.read(w, point));
          return left *
                 b.at(w, {point[0], point[1], round.getPartner(point[2])});
        });
        round.find(
            type, tolerance,
            [&](Value member, Index i) { return b.at(squares, {member, i}); },
            [&](Value member, Index i) { return b.at(products, {member, i}); });
        return round.rotate(w, tall);
      });
  Value squares = sumSquares(b, done[0], tall);
  Value order = findOrder(
      b, count, k, [&](ValueRange point) { return -b.read(squares, point); });
  Value values = finishValues(
      b, count, k,
      [&](ValueRange point) { return sqrt(b.read(squares, point)); }, order,
      scales);
  if (!b.getFlag(5))
    return {nullptr, values, nullptr};

  Value longs = factorQr(b, sortColumns(b, done[0], tall, order), tall).first,
        shorts = sortColumns(b, done[1], {count, k, k}, order);
  auto readVector = [&](Scalar isShort, Value member, Value row, Value column) {
    Scalar entry = b.at(shorts, {member, b.index(row).min(k - 1), column});
    return select(isShort, entry, b.at(longs, {member, row, column}));
  };
  Value u = b.map({count, m, k}, type, [&](ValueRange point) {
    return readVector(isWide, point[0], point[1], point[2]);
  });
  Value vh = b.map({count, k, n}, type, [&](ValueRange point) {
    return conj(readVector(~isWide, point[0], point[2], point[1]));
  });
  return {b.poisonUnlessFinite(u, {count, m, k}, scales), values,
          b.poisonUnlessFinite(vh, {count, k, n}, scales)};
}

} // namespace mlir::autodiff::lowering
