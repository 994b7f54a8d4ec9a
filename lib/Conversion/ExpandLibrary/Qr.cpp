//===- Qr.cpp - Householder reflections in nests --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

/// The unit vectors `v` for which `I - 2 v v^H` clears column `j` of `a` below
/// the diagonal. They begin at row `j`.
static Value findReflections(Expansion &b, Value a, const Extents &shape,
                             Index j) {
  Type type = getElementTypeOrSelf(a),
       realType = real(Scalar(b, type, 0)).getType();
  Extents below = {shape[0], b.index(shape[1]) - j};
  auto readColumn = [&](Value member, OpFoldResult row) {
    return b.at(a, {member, j + row, j});
  };
  // The entries are scaled, so that their squares do not overflow.
  Value scales = b.reduceMembers(
      AtomicRMWKind::maximumf, realType, below,
      [&](ValueRange point) { return abs(readColumn(point[0], point[1])); });
  Value sums = b.reduceMembers(
      AtomicRMWKind::addf, realType, below, [&](ValueRange point) {
        Scalar scale = b.read(scales, point[0]);
        Scalar ratio =
            abs(readColumn(point[0], point[1])) / select(scale == 0, 1, scale);
        return ratio * ratio;
      });
  return b.map(below, type, [&](ValueRange point) {
    Scalar scale = b.read(scales, point[0]),
           norm = scale * sqrt(b.read(sums, point[0])),
           head = readColumn(point[0], b.index(0));
    Scalar entry = select({b, b.index(point[1]).eq(0)},
                          head + getPhase(head) * norm.to(type),
                          readColumn(point[0], point[1]));
    return select(norm == 0, 0,
                  entry / (norm * sqrt(abs(head) / norm * 2 + 2)).to(type));
  });
}

/// Reflects the rows and columns of `a` from `j` on. `readVector` takes a
/// member and a row that counts from `j`.
static Value reflect(Expansion &b, Value a, const Extents &shape, Index j,
                     function_ref<Scalar(Value, Index)> readVector) {
  Extents rest = {shape[0], b.index(shape[1]) - j, b.index(shape[2]) - j};
  Value products = b.update(
      b.splat({rest[0], rest[2]}, Scalar(b, getElementTypeOrSelf(a), 0)), rest,
      [&](ValueRange point, Value dest) {
        Scalar left = conj(readVector(point[0], b.index(point[1])));
        b.store(AtomicRMWKind::addf,
                left * b.at(a, {point[0], j + point[1], j + point[2]}), dest,
                {point[0], point[2]});
      });
  return b.updateBox(
      a, {b.index(0), j, j}, rest,
      [&](ValueRange place) {
        Scalar left = readVector(place[0], b.index(place[1]) - j) * -2;
        return left * b.at(products, {place[0], b.index(place[2]) - j});
      },
      AtomicRMWKind::addf);
}

/// Reflects `a` until its first `k` columns are triangular. With
/// `keepsVectors`, a second result has the vector of each step as a row.
static Expansion::Values triangulate(Expansion &b, Value a,
                                     const Extents &shape, Index k,
                                     bool keepsVectors) {
  Expansion::Values inits = {a};
  if (keepsVectors)
    inits.push_back(b.splat({shape[0], k, shape[1]},
                            Scalar(b, getElementTypeOrSelf(a), 0)));
  return b.repeat(k, inits, [&](Index j, ValueRange state) {
    Value v = findReflections(b, state[0], shape, j);
    Expansion::Values next = {
        reflect(b, state[0], shape, j, [&](Value member, Index row) {
          return b.at(v, {member, row});
        })};
    if (keepsVectors)
      next.push_back(b.updateBox(
          state[1], {b.index(0), j, b.index(0)},
          {shape[0], b.index(1), b.index(shape[1]) - j},
          [&](ValueRange place) { return b.read(v, {place[0], place[2]}); }));
    return next;
  });
}

/// The first `k` rows of a triangulated `a`, each turned so that the diagonal
/// is real and not negative.
static Value getTriangle(Expansion &b, Value a, const Extents &shape, Index k) {
  Type type = getElementTypeOrSelf(a);
  return b.map({shape[0], k, shape[2]}, type, [&](ValueRange point) {
    Scalar turn = conj(getPhase(b.at(a, {point[0], point[1], point[1]})));
    Scalar entry = turn * b.read(a, point);
    entry = select({b, b.index(point[1]).eq(point[2])}, real(entry).to(type),
                   entry);
    return select({b, b.index(point[1]).gt(point[2])}, 0, entry);
  });
}

std::pair<Value, Value> factorQr(Expansion &b, Value a, const Extents &shape) {
  Index k = b.index(shape[1]).min(shape[2]);
  Expansion::Values done = triangulate(b, a, shape, k, /*keepsVectors=*/true);
  Extents thin = {shape[0], shape[1], k};
  Value turns = b.map(thin, getElementTypeOrSelf(a), [&](ValueRange point) {
    return select({b, b.index(point[1]).ne(point[2])}, 0,
                  getPhase(b.at(done[0], {point[0], point[2], point[2]})));
  });
  Value q = b.repeat(
      k, turns, [&](Index step, ValueRange state) -> Expansion::Values {
        Index j = k - 1 - step;
        return {reflect(b, state[0], thin, j, [&](Value member, Index row) {
          return b.at(done[1], {member, j, row});
        })};
      })[0];
  return {q, getTriangle(b, done[0], shape, k)};
}

Expansion::Values expandQrReduce(Expansion &b) {
  Extents shape = {b.getNumber(2), b.getNumber(3), b.getNumber(4)};
  Index n = b.getNumber(5);
  return {getTriangle(b,
                      triangulate(b, b.getTensor(1, shape), shape, n,
                                  /*keepsVectors=*/false)[0],
                      shape, n)};
}

Expansion::Values expandQr(Expansion &b) {
  Index count = b.getNumber(2), m = b.getNumber(3), n = b.getNumber(4);
  Extents shape = {count, m, n};
  Value a = b.getTensor(1, shape), scales = b.findScales(a, shape);
  auto [q, r] = factorQr(b, a, shape);
  return {b.getFlag(5) ? b.poisonUnlessFinite(q, {count, m, m.min(n)}, scales)
                       : nullptr,
          b.poisonUnlessFinite(r, {count, m.min(n), n}, scales)};
}

} // namespace mlir::autodiff::lowering
