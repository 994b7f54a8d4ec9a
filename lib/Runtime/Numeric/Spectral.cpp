//===- Spectral.cpp - Eigenvalues, SVD and QR of a batch ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bands.h"
#include "Batches.h"
#include "Numeric.h"

#include <array>
#include <numeric>

namespace {

/// Calls `body` on each group of `m` by `n` matrices, with scratch memory for
/// its operand and results, and a copy of each.
template <typename Body>
void forEachGroup(int64_t type, int64_t count, int64_t m, int64_t n,
                  Body body) {
  withScalar(type, [&]<typename S>(S *) {
    int64_t k = std::min(m, n), scratch = 4 * m * n + 2 * k * k + k;
    double work = 16 * double(m) * double(n) * double(k);
    if (count >= 3 && k <= kSmall && std::max(m, n) <= 4 * kSmall)
      runGroups<S, Wide<S>>(count, work, scratch, body);
    else
      runGroups<S, S>(count, work, scratch, body);
  });
}

/// Writes a result of `group`, with NaN where `hasFailed`. `E` may be the real
/// type of the group's elements.
template <typename S, typename Wider, typename E>
void finish(const Group<S, Wider> &group, auto hasFailed, E *work, int64_t size,
            void *out) {
  fillWithNaNIf(work, size, hasFailed);
  using Stored = std::conditional_t<kIsComplex<E>, S, Real<S>>;
  if constexpr (kHasLanes<E>)
    Group<Stored, E>{group.first, group.lanes, nullptr}.write(work, size, out);
  else
    std::copy_n(work, size, static_cast<E *>(out) + group.first * size);
}

/// Calls `body` with a zero of the real `type`, and with each member's number.
void forEachRealMember(int64_t type, int64_t count, auto body) {
  launch(count, 0, [&](int64_t member, void *) {
    type == AutodiffF32 ? body(0.0F, member) : body(0.0, member);
  });
}

/// The positions of the first `n` of `keys`, in ascending order of those.
auto sortPositions(PaddedRow keys, int64_t n) {
  std::array<uint8_t, autodiff::runtime::kMaxBandOrder> order;
  std::iota(order.begin(), order.begin() + n, 0);
  std::sort(order.begin(), order.begin() + n,
            [&](int i, int j) { return keys[i] < keys[j]; });
  return order;
}

template <typename S>
bool eighByBands(const S *given, int64_t n, S *values, S *vectors) {
  PaddedMatrix a(n + 1, n), rows(n, vectors ? n : 0);
  if (!a || !rows || hasNonFinite(given, n * n))
    return false;
  for (int64_t i = 0; i < n; ++i)
    for (int64_t j = 0; j < n; ++j)
      a[i][j] = 0.5 * given[i * n + j] + 0.5 * given[j * n + i];
  double scale = a.normalize(n);
  if (!diagonalizeByQr(a, n, a[n], rows))
    return false;
  auto order = sortPositions(a[n], n);
  for (int64_t j = 0; j < n; ++j) {
    values[j] = S(a[n][order[j]] * scale);
    for (int64_t i = 0; vectors && i < n; ++i)
      vectors[i * n + j] = S(rows[order[j]][i]);
  }
  return true;
}

template <typename S>
bool svdByBands(const S *given, int64_t m, int64_t n, S *u, S *values, S *vh) {
  int64_t k = std::min(m, n), length = std::max(m, n);
  PaddedMatrix a(k + 2, length), longs(k, u ? length : 0), shorts(k, u ? k : 0);
  if (!a || !longs || !shorts || hasNonFinite(given, m * n))
    return false;
  for (int64_t i = 0; i < m; ++i)
    for (int64_t j = 0; j < n; ++j)
      (m >= n ? a[j][i] : a[i][j]) = given[i * n + j];
  double scale = a.normalize(k);
  PaddedRow found = a[k], keys = a[k + 1];
  if (!decomposeByQr(a, k, found, longs, shorts))
    return false;
  for (int64_t j = 0; j < k; ++j)
    keys[j] = -__builtin_fabs(found[j]);
  auto order = sortPositions(keys, k);
  for (int64_t j = 0; j < k; ++j) {
    int64_t own = order[j];
    values[j] = S(-keys[own] * scale);
    for (int64_t i = 0; u && i < m; ++i)
      u[i * k + j] =
          S((m >= n ? longs : shorts)[own][i] * (found[own] < 0 ? -1 : 1));
    for (int64_t i = 0; u && i < n; ++i)
      vh[j * n + i] = S((m >= n ? shorts : longs)[own][i]);
  }
  return true;
}

void eigh(int64_t type, const void *a, int64_t count, int64_t n,
          int64_t hasVectors, void *values, void *vectors) {
  if (autodiff::runtime::suitsBands(type, n, n))
    return forEachRealMember(type, count, [&]<typename S>(S, int64_t member) {
      S *found = static_cast<S *>(values) + member * n,
        *columns =
            hasVectors ? static_cast<S *>(vectors) + member * n * n : nullptr;
      bool hasFailed = !eighByBands(static_cast<const S *>(a) + member * n * n,
                                    n, found, columns);
      fillWithNaNIf(found, n, hasFailed);
      fillWithNaNIf(columns, hasVectors * n * n, hasFailed);
    });
  forEachGroup(type, count, n, n,
               [&]<typename S, typename E>(Group<S, E> group) {
                 const E *given = group.read(a, n * n);
                 auto hasFailed = hasNonFinite(given, n * n);
                 Rows<E> work{group.take(n * n), n},
                     rows{group.take(n * n), hasVectors ? n : 0};
                 auto *found = reinterpret_cast<Real<E> *>(group.take(n));
                 copyHermitianPart(given, n, work.data);
                 diagonalize(work, n, found, rows);
                 finish(group, hasFailed, found, n, values);
                 if (!hasVectors)
                   return;
                 copyTransposed(rows.data, n, n, work.data);
                 finish(group, hasFailed, work.data, n * n, vectors);
               });
}

/// A wide matrix is the adjoint of a tall one. The long vectors come from a QR
/// decomposition, so that they are orthonormal whatever the rank.
void svd(int64_t type, const void *a, int64_t count, int64_t m, int64_t n,
         int64_t hasVectors, void *u, void *values, void *vh) {
  int64_t k = std::min(m, n), length = std::max(m, n);
  if (autodiff::runtime::suitsBands(type, m, n))
    return forEachRealMember(type, count, [&]<typename S>(S, int64_t member) {
      S *found = static_cast<S *>(values) + member * k,
        *left = hasVectors ? static_cast<S *>(u) + member * m * k : nullptr,
        *right = hasVectors ? static_cast<S *>(vh) + member * k * n : nullptr;
      bool hasFailed = !svdByBands(static_cast<const S *>(a) + member * m * n,
                                   m, n, left, found, right);
      fillWithNaNIf(found, k, hasFailed);
      fillWithNaNIf(left, hasVectors * m * k, hasFailed);
      fillWithNaNIf(right, hasVectors * k * n, hasFailed);
    });
  forEachGroup(type, count, m, n,
               [&]<typename S, typename E>(Group<S, E> group) {
                 auto conjugate = [](E x) { return conj(x); };
                 const E *given = group.read(a, m * n);
                 auto hasFailed = hasNonFinite(given, m * n);
                 Rows<E> work{group.take(m * n), length},
                     longs{group.take(m * n), length},
                     shorts{group.take(k * k), hasVectors ? k : 0};
                 auto *found = reinterpret_cast<Real<E> *>(group.take(k));
                 if (m >= n)
                   copyTransposed(given, m, n, work.data);
                 else
                   std::transform(given, given + m * n, work.data, conjugate);
                 orthogonalize(work, k, found, shorts);
                 finish(group, hasFailed, found, k, values);
                 if (!hasVectors)
                   return;
                 factorQr(work, k, longs, {});
                 E *left = (m >= n ? longs : shorts).data,
                   *right = (m >= n ? shorts : longs).data;
                 copyTransposed(left, k, m, work.data);
                 finish(group, hasFailed, work.data, m * k, u);
                 std::transform(right, right + k * n, right, conjugate);
                 finish(group, hasFailed, right, k * n, vh);
               });
}

void qr(int64_t type, const void *a, int64_t count, int64_t m, int64_t n,
        int64_t hasVectors, void *q, void *r) {
  int64_t k = std::min(m, n);
  forEachGroup(type, count, m, n,
               [&]<typename S, typename E>(Group<S, E> group) {
                 const E *given = group.read(a, m * n);
                 auto hasFailed = hasNonFinite(given, m * n);
                 Rows<E> work{group.take(m * n), m},
                     columns{group.take(m * k), hasVectors ? m : 0},
                     triangle{group.take(k * n), n};
                 copyTransposed(given, m, n, work.data);
                 factorQr(work, n, columns, triangle);
                 finish(group, hasFailed, triangle.data, k * n, r);
                 if (!hasVectors)
                   return;
                 copyTransposed(columns.data, k, m, work.data);
                 finish(group, hasFailed, work.data, m * k, q);
               });
}

} // namespace

const autodiff::runtime::Spectral
    autodiff::runtime::AUTODIFF_FOR_THIS_ISA(Spectral) = {eigh, svd, qr};
