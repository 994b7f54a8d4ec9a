//===- Spectral.cpp - Eigenvalues, SVD and QR of a batch ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Batches.h"
#include "Numeric.h"
#include "Spectra.h"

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

void eigh(int64_t type, const void *a, int64_t count, int64_t n,
          int64_t hasVectors, void *values, void *vectors) {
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
