//===- Spectra.cpp - Decompositions that one team computes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Spectra.h"

#include "Kernel.h"
#include "autodiff/Kernel/Math/Functions.h"
#include "autodiff/Kernel/Math/Rotations.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::functions;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

Type kernel::getRealType(Batch &batch, const Array &array) {
  return real(Scalar(batch.b, array.getElementType(), 0)).getType();
}

Array kernel::buildUnitMatrix(Batch &batch, OpFoldResult n, Type type) {
  return batch.map({n, n}, type, [&](ValueRange at) {
    return Scalar(batch.b, batch.b.index(at[0]).eq(at[1])).to(type);
  });
}

Array kernel::sumColumns(Batch &batch, const Extents &shape, Type type,
                         ElementFn buildTerm) {
  Array sums = batch.allocate({shape[1]}, type, Scalar(batch.b, type, 0));
  batch.forEach(shape, [&](ValueRange at) {
    batch.store(sums, at[1], buildTerm(at), AtomicRMWKind::addf);
  });
  return sums;
}

Array kernel::sumSquares(Batch &batch, const Array &a) {
  return sumColumns(batch, a.shape, getRealType(batch, a), [&](ValueRange at) {
    return getSquare(batch.load(a, at));
  });
}

//===----------------------------------------------------------------------===//
// Householder's reflections
//===----------------------------------------------------------------------===//

/// Multiplies `a` by `I - 2 v v^H`, where `v` is 0 before row `first`.
static void reflect(Batch &batch, const Array &a, Value first,
                    function_ref<Scalar(Value)> loadVector) {
  Array products =
      sumColumns(batch, a.shape, a.getElementType(), [&](ValueRange at) {
        Scalar left = conj(loadVector(at[0]));
        return select(batch.isBelow(at[0], first), 0, left * batch.load(a, at));
      });
  batch.forEach(a.shape, [&](ValueRange at) {
    when(batch.b, ~batch.isBelow(at[0], first) & ~batch.isBelow(at[1], first),
         [&] {
           Scalar left = loadVector(at[0]) * 2;
           Scalar term = left * batch.load(products, at[1]);
           batch.store(a, at, batch.load(a, at) - term);
         });
  });
  batch.release(products);
}

void kernel::factorQr(Batch &batch, const Array &r, OpFoldResult numSteps,
                      const Array *q) {
  ScalarBuilder &b = batch.b;
  OpFoldResult m = r.shape[0];
  Type type = r.getElementType(), realType = getRealType(batch, r);
  Array vectors = batch.allocate({q ? numSteps : b.index(1), m}, type);
  batch.loop(numSteps, [&](Value j) {
    Value row = q ? j : b.index(0).getValue();
    auto loadColumn = [&](Value i) {
      return select(batch.isBelow(i, j), 0, batch.load(r, {i, j}));
    };
    // The column is scaled, so that its squares neither overflow nor underflow.
    Scalar scale =
        batch.reduce(AtomicRMWKind::maximumf, {m}, Scalar(b, realType, 0),
                     [&](ValueRange at) { return abs(loadColumn(at[0])); });
    Scalar isZero = scale == 0, divisor = select(isZero, 1, scale);
    auto loadScaled = [&](Value i) {
      return divideByReal(loadColumn(i), divisor);
    };
    Scalar norm = sqrt(batch.reduce(
        AtomicRMWKind::addf, {m}, Scalar(b, realType, 0),
        [&](ValueRange at) { return getSquare(loadScaled(at[0])); }));
    Scalar head = loadScaled(j), length = sqrt((abs(head) + norm) * norm * 2);
    Scalar moved = head + getPhase(head) * norm.to(type);
    batch.forEach({m}, [&](ValueRange at) {
      Scalar entry =
          select({b, b.index(at[0]).eq(j)}, moved, loadScaled(at[0]));
      batch.store(vectors, {row, at[0]},
                  select(isZero, 0, divideByReal(entry, length)));
    });
    reflect(batch, r, j,
            [&](Value i) { return batch.load(vectors, {row, i}); });
  });

  Array phases = batch.map({numSteps}, type, [&](ValueRange at) {
    return getPhase(batch.load(r, {at[0], at[0]}));
  });
  batch.forEach({numSteps, r.shape[1]}, [&](ValueRange at) {
    Scalar turn = conj(batch.load(phases, at[0])),
           entry = turn * batch.load(r, at);
    batch.store(
        r, at,
        select({b, b.index(at[0]).eq(at[1])}, real(entry).to(type), entry));
  });
  if (q) {
    batch.forEach(q->shape, [&](ValueRange at) {
      batch.store(
          *q, at,
          select({b, b.index(at[0]).ne(at[1])}, 0, batch.load(phases, at[1])));
    });
    batch.loop(numSteps, [&](Value step) {
      Value j = (b.index(numSteps) - 1 - step).getValue();
      reflect(batch, *q, j,
              [&](Value i) { return batch.load(vectors, {j, i}); });
    });
  }
  batch.release(phases);
  batch.release(vectors);
}

//===----------------------------------------------------------------------===//
// Jacobi's methods
//===----------------------------------------------------------------------===//

namespace {
/// Rotations of the disjoint pairs of columns whose numbers add up to `number`
/// modulo `n`. The first column of each pair holds its sine.
struct Round {
  Value getPartner(Value column) const {
    Index partner = number - column;
    return (partner + n).where(partner.lt(0), partner).getValue();
  }

  /// Rotates the columns of `a`. With `isAdjoint` it rotates the rows by the
  /// adjoint instead, which makes the entries that couple a pair 0.
  void rotate(const Array &a, bool isAdjoint = false) const;

  Batch &batch;
  Index n, number;
  Array sines = {};
};
} // namespace

void Round::rotate(const Array &a, bool isAdjoint) const {
  batch.forEach(a.shape, [&](ValueRange at) {
    Value own = at[!isAdjoint], across = at[isAdjoint],
          partner = getPartner(own);
    when(batch.b, batch.isBelow(own, partner), [&] {
      SmallVector<Value> other(at);
      other[!isAdjoint] = partner;
      Scalar sine = batch.load(sines, own),
             cosine = sqrt(-getSquare(sine) + 1).to(sine.getType());
      Scalar x = batch.load(a, at), y = batch.load(a, other);
      auto store = [&](ValueRange place, Scalar kept, Scalar moved,
                       Value coupled) {
        Scalar entry = kept * cosine + moved;
        if (isAdjoint)
          entry =
              select({batch.b, batch.b.index(across).eq(coupled)}, 0, entry);
        batch.store(a, place, entry);
      };
      store(at, x, -y * (isAdjoint ? sine : conj(sine)), partner);
      store(other, y, x * (isAdjoint ? conj(sine) : sine), own);
    });
  });
}

/// Rotates the columns of `a`, and with `isHermitian` its rows, until a sweep
/// turns nothing. Otherwise the aim is that the columns are orthogonal. Returns
/// the product of the rotations, if `hasVectors`.
static Array runSweeps(Batch &batch, const Array &a, bool isHermitian,
                       bool hasVectors) {
  constexpr int64_t kMostSweeps = 60;
  ScalarBuilder &b = batch.b;
  OpFoldResult n = a.shape[1];
  Type type = a.getElementType(), realType = getRealType(batch, a),
       i32 = b.getI32Type();
  Scalar tolerance(b, realType, getEpsilon(type));
  if (!isHermitian)
    tolerance = tolerance * sqrt(Scalar(b, b.index(a.shape[0]).getValue())
                                     .to(b.getI64Type())
                                     .to(realType));
  Array vectors = hasVectors ? buildUnitMatrix(batch, n, type) : Array();
  Array hasTurned = batch.allocate({}, i32, Scalar(b, i32, 1));

  auto runRound = [&](Value number) {
    Round round{batch, b.index(n), b.index(number), batch.allocate({n}, type)};
    Array squares, products;
    if (!isHermitian) {
      squares = sumSquares(batch, a);
      products = sumColumns(batch, a.shape, type, [&](ValueRange at) {
        Scalar left = conj(batch.load(a, at));
        return left * batch.load(a, {at[0], round.getPartner(at[1])});
      });
    }
    auto loadDiagonal = [&](Value i) {
      return isHermitian ? real(batch.load(a, {i, i})) : batch.load(squares, i);
    };
    batch.forEach({n}, [&](ValueRange at) {
      Value partner = round.getPartner(at[0]);
      Scalar x = loadDiagonal(at[0]), y = loadDiagonal(partner);
      Scalar sine = getJacobiSine(x, y,
                                  isHermitian ? batch.load(a, {at[0], partner})
                                              : batch.load(products, at),
                                  tolerance);
      sine = select(~batch.isBelow(at[0], partner), 0, sine);
      batch.store(round.sines, at, sine);
      batch.store(hasTurned, {}, (getPivotSize(sine) > 0).to(i32),
                  AtomicRMWKind::ori);
    });
    round.rotate(a);
    if (hasVectors)
      round.rotate(vectors);
    if (isHermitian)
      round.rotate(a, /*isAdjoint=*/true);
    for (const Array &array : {round.sines, squares, products})
      if (array.buffer)
        batch.release(array);
  };
  batch.loop(b.index(kMostSweeps), [&](Value) {
    when(b, batch.load(hasTurned, {}) != 0, [&] {
      batch.store(hasTurned, {}, Scalar(b, i32, 0));
      batch.loop(n, runRound);
    });
  });
  return vectors;
}

/// The place of each of `n` keys in their ascending order.
static Array findRanks(Batch &batch, OpFoldResult n,
                       function_ref<Scalar(Value)> loadKey) {
  Type index = batch.b.getIndexType();
  return batch.map({n}, index, [&](ValueRange at) {
    Scalar own = loadKey(at[0]);
    auto count = [&](Index i, ValueRange sum) -> SmallVector<Value> {
      Scalar other = loadKey(i.getValue());
      Scalar isBefore =
          select(batch.isBelow(i.getValue(), at[0]), other <= own, other < own);
      return {(batch.b.index(sum[0]) + 1).where(isBefore, sum[0]).getValue()};
    };
    return Scalar(batch.b,
                  batch.loop(n, batch.b.index(0).getValue(), count)[0]);
  });
}

void kernel::decomposeHermitian(Batch &batch, const Array &h,
                                const Array &values, bool hasVectors) {
  Array vectors = runSweeps(batch, h, /*isHermitian=*/true, hasVectors);
  auto loadValue = [&](Value i) { return real(batch.load(h, {i, i})); };
  Array ranks = findRanks(batch, h.shape[0], loadValue);
  batch.forEach(values.shape, [&](ValueRange at) {
    Value rank = batch.load(ranks, at);
    batch.store(values, rank, loadValue(at[0]));
  });
  if (hasVectors)
    batch.forEach(h.shape, [&](ValueRange at) {
      Value rank = batch.load(ranks, at[1]);
      batch.store(h, {at[0], rank}, batch.load(vectors, at));
    });
}

/// The left vectors come from a QR decomposition, so that they are orthonormal
/// whatever the rank.
void kernel::decomposeSingular(Batch &batch, const Array &w, const Array &left,
                               const Array &values, const Array &right,
                               bool hasVectors) {
  Array vectors = runSweeps(batch, w, /*isHermitian=*/false, hasVectors);
  Array squares = sumSquares(batch, w);
  Array ranks = findRanks(batch, w.shape[1],
                          [&](Value i) { return -batch.load(squares, i); });
  batch.forEach(values.shape, [&](ValueRange at) {
    Value rank = batch.load(ranks, at);
    batch.store(values, rank, sqrt(batch.load(squares, at)));
  });
  if (!hasVectors)
    return;
  Array sorted = batch.allocate(w.shape, w.getElementType());
  batch.forEach(w.shape, [&](ValueRange at) {
    Value rank = batch.load(ranks, at[1]);
    batch.store(sorted, {at[0], rank}, batch.load(w, at));
  });
  batch.forEach(vectors.shape, [&](ValueRange at) {
    Value rank = batch.load(ranks, at[1]);
    batch.store(right, {rank, at[0]}, conj(batch.load(vectors, at)));
  });
  factorQr(batch, sorted, w.shape[1], &left);
}
