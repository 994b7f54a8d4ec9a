//===- Decompositions.cpp - Eigenvalues, SVD and QR by LAPACK -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Small matrices go to Spectral.cpp instead, and so do all if there is no
// LAPACK. No routine is given a matrix that is not finite, since some would
// then end the process.
//
//===----------------------------------------------------------------------===//

#include "../Processor.h"
#include "Batches.h"
#include "Lapack.h"
#include "Numeric.h"
#include "Schur.h"

using namespace autodiff::runtime;

namespace {
/// One member of a batch of `E`, and the LAPACK routines for that type. To
/// LAPACK, a row-major matrix is its transpose.
template <typename E>
struct Member {
  /// This member's part of a batch that has `size` elements for each.
  template <typename T = E>
  T *of(const void *batch, int64_t size) const {
    return static_cast<T *>(const_cast<void *>(batch)) + index * size;
  }

  /// Calls `run(work, lwork)` to ask for the size of the workspace, and again
  /// with a workspace of that size.
  bool withWorkspace(auto run) const {
    E wanted = {};
    if (!run(&wanted, int64_t(-1)))
      return false;
    // The size may have been rounded down to a float.
    auto size = int64_t(1.001 * real(wanted)) + 1;
    Temporary<E> work(size);
    return work && run(work.data(), size);
  }

  /// Calls the routine of either name, whichever suits `E`.
  bool call(const char *realName, const char *complexName,
            auto... arguments) const {
    return lapack.call(type, kIsComplex<E> ? complexName : realName,
                       arguments...);
  }

  const LapackSession &lapack;
  int64_t type, index;
};
} // namespace

/// Calls `body` on each member of a batch, in parallel.
static void forEachMember(int64_t type, int64_t count, auto body) {
  LapackSession lapack;
  withScalar(type, [&]<typename E>(E *) {
    launch(count, 0, [&](int64_t index, void *) {
      body(Member<E>{lapack, type, index});
    });
  });
}

/// Whether matrices are too large for Jacobi's methods, and LAPACK takes them.
static bool prefersLapack(int64_t count, int64_t m, int64_t n) {
  return count && m && n &&
         (std::min(m, n) > kSmall || std::max(m, n) > 4 * kSmall) &&
         LapackSession::takes(m, n);
}

template <typename E>
static bool solveHermitian(Member<E> member, const E *a, int64_t n,
                           Real<E> *values, E *vectors) {
  int64_t numIntegers = 3 + 5 * n,
          numReals = kIsComplex<E> ? 1 + 5 * n + 2 * n * n : 0;
  Temporary<E> copy(n * n);
  Temporary<int64_t> integers(numIntegers);
  Temporary<Real<E>> reals(numReals);
  if (!copy || !integers || !reals || hasNonFinite(a, n * n))
    return false;
  copyHermitianPart<E>(a, n, copy);
  bool isDone = member.withWorkspace([&](E *work, int64_t size) {
    auto call = [&](auto... more) {
      return member.call("syevd", "heevd", vectors ? "V" : "N", "L", n,
                         copy.data(), n, values, work, size, more...,
                         integers.data(), numIntegers);
    };
    return kIsComplex<E> ? call(reals.data(), numReals) : call();
  });
  if (vectors)
    copyTransposed<E>(copy, n, n, vectors);
  return isDone;
}

void autodiffRtEigh(int64_t type, const void *a, int64_t count, int64_t n,
                    int64_t hasVectors, void *values, void *vectors) {
  runLibrary([=] {
    if (suitsBands(type, n, n) || !prefersLapack(count, n, n))
      return AUTODIFF_FOR_PROCESSOR(Spectral).eigh(type, a, count, n,
                                                   hasVectors, values, vectors);
    forEachMember(type, count, [&]<typename E>(Member<E> member) {
      Real<E> *found = member.template of<Real<E>>(values, n);
      E *columns = hasVectors ? member.of(vectors, n * n) : nullptr;
      bool hasFailed =
          !solveHermitian(member, member.of(a, n * n), n, found, columns);
      fillWithNaNIf(found, n, hasFailed);
      fillWithNaNIf(columns, hasVectors * n * n, hasFailed);
    });
  });
}

/// The decomposition of the transpose has the transposes of `vh` and `u`.
template <typename E>
static bool solveSingular(Member<E> member, const E *a, int64_t m, int64_t n,
                          E *u, Real<E> *values, E *vh) {
  int64_t k = std::min(m, n);
  Temporary<E> copy(m * n);
  Temporary<int64_t> integers(8 * k);
  Temporary<Real<E>> reals(
      kIsComplex<E> ? 7 * k + (u ? 3 * k * k + 2 * m * n : 0) : 0);
  if (!copy || !integers || !reals || hasNonFinite(a, m * n))
    return false;
  std::copy_n(a, m * n, copy.data());
  return member.withWorkspace([&](E *work, int64_t size) {
    auto call = [&](auto... more) {
      return member.call("gesdd", "gesdd", u ? "S" : "N", n, m, copy.data(), n,
                         values, vh, n, u, k, work, size, more...,
                         integers.data());
    };
    return kIsComplex<E> ? call(reals.data()) : call();
  });
}

void autodiffRtSvd(int64_t type, const void *a, int64_t count, int64_t m,
                   int64_t n, int64_t hasVectors, void *u, void *values,
                   void *vh) {
  runLibrary([=] {
    if (suitsBands(type, m, n) || !prefersLapack(count, m, n))
      return AUTODIFF_FOR_PROCESSOR(Spectral).svd(type, a, count, m, n,
                                                  hasVectors, u, values, vh);
    int64_t k = std::min(m, n);
    forEachMember(type, count, [&]<typename E>(Member<E> member) {
      Real<E> *found = member.template of<Real<E>>(values, k);
      E *left = hasVectors ? member.of(u, m * k) : nullptr,
        *right = hasVectors ? member.of(vh, k * n) : nullptr;
      bool hasFailed =
          !solveSingular(member, member.of(a, m * n), m, n, left, found, right);
      fillWithNaNIf(found, k, hasFailed);
      fillWithNaNIf(left, hasVectors * m * k, hasFailed);
      fillWithNaNIf(right, hasVectors * k * n, hasFailed);
    });
  });
}

template <typename E>
static bool solveQr(Member<E> member, const E *a, int64_t m, int64_t n, E *q,
                    E *r) {
  int64_t k = std::min(m, n);
  Temporary<E> copy(m * n), scales(k);
  Temporary<Real<E>> signs(k);
  if (!copy || !scales || !signs || hasNonFinite(a, m * n))
    return false;
  copyTransposed<E>(a, m, n, copy);
  if (!member.withWorkspace([&](E *work, int64_t size) {
        return member.call("geqrf", "geqrf", m, n, copy.data(), m,
                           scales.data(), work, size);
      }))
    return false;
  // LAPACK's diagonal is real, but may be negative.
  for (int64_t i = 0; i < k; ++i) {
    signs[i] = real(copy[i * m + i]) < 0 ? -1 : 1;
    for (int64_t j = 0; j < n; ++j)
      r[i * n + j] = j < i ? E() : copy[j * m + i] * signs[i];
  }
  if (!q)
    return true;
  bool isDone = member.withWorkspace([&](E *work, int64_t size) {
    return member.call("orgqr", "ungqr", m, k, k, copy.data(), m, scales.data(),
                       work, size);
  });
  for (int64_t j = 0; j < k; ++j)
    for (int64_t i = 0; i < m; ++i)
      copy[j * m + i] = copy[j * m + i] * signs[j];
  copyTransposed<E>(copy, k, m, q);
  return isDone;
}

void autodiffRtQr(int64_t type, const void *a, int64_t count, int64_t m,
                  int64_t n, int64_t hasVectors, void *q, void *r) {
  runLibrary([=] {
    if (!prefersLapack(count, m, n))
      return AUTODIFF_FOR_PROCESSOR(Spectral).qr(type, a, count, m, n,
                                                 hasVectors, q, r);
    int64_t k = std::min(m, n);
    forEachMember(type, count, [&]<typename E>(Member<E> member) {
      E *left = hasVectors ? member.of(q, m * k) : nullptr,
        *right = member.of(r, k * n);
      bool hasFailed = !solveQr(member, member.of(a, m * n), m, n, left, right);
      fillWithNaNIf(left, hasVectors * m * k, hasFailed);
      fillWithNaNIf(right, k * n, hasFailed);
    });
  });
}

template <typename E>
static bool solveGeneral(Member<E> member, const E *a, int64_t n,
                         Complex<Real<E>> *values, Complex<Real<E>> *vectors) {
  Temporary<E> copy(n * n), columns(n * n);
  Temporary<Real<E>> reals(2 * n);
  if (!copy || !columns || !reals)
    return false;
  copyTransposed<E>(a, n, n, copy);
  bool isDone = member.withWorkspace([&](E *work, int64_t size) {
    auto call = [&](auto... rest) {
      return member.call("geev", "geev", "N", "V", n, copy.data(), n, rest...);
    };
    return kIsComplex<E> ? call(values, columns.data(), n, columns.data(), n,
                                work, size, reals.data())
                         : call(reals.data(), reals + n, columns.data(), n,
                                columns.data(), n, work, size);
  });
  if constexpr (kIsComplex<E>) {
    copyTransposed<E>(columns, n, n, vectors);
  } else {
    // A conjugate pair shares two columns: the real and the imaginary parts.
    for (int64_t j = 0; isDone && j < n; ++j) {
      values[j] = {reals[j], reals[n + j]};
      E sign = (values[j].im > 0) - (values[j].im < 0);
      const E *re = columns + (j - (sign < 0)) * n;
      for (int64_t i = 0; i < n; ++i)
        vectors[i * n + j] = {re[i], sign ? sign * re[n + i] : 0};
    }
  }
  return isDone;
}

template <typename E>
static Schur::E widen(E x) {
  if constexpr (kIsComplex<E>)
    return {x.re, x.im};
  else
    return {x, 0};
}

/// Whether `a V = V diag(values)` holds for one combination of the vectors.
/// LAPACK balances a matrix first, which can ruin the vectors of a graded one.
template <typename E, typename R = Real<E>>
static bool areEigenvectors(const E *a, int64_t n, const Complex<R> *values,
                            const Complex<R> *vectors) {
  Temporary<Schur::E> memory(2 * n);
  if (!memory)
    return false;
  auto measure = [](Schur::E x) { return magnitude(x.re) + magnitude(x.im); };
  Schur::E *combined = memory, *expected = memory + n;
  double largest = 0;
  for (int64_t i = 0; i < n; ++i) {
    combined[i] = expected[i] = {0, 0};
    for (int64_t j = 0; j < n; ++j) {
      Schur::E term = widen(vectors[i * n + j]) * (double(n) / double(n + j));
      combined[i] = combined[i] + term;
      expected[i] = expected[i] + term * widen(values[j]);
      largest = std::max(largest, measure(widen(a[i * n + j])));
    }
  }
  double limit = 16 * double(n) * std::numeric_limits<R>::epsilon() * largest;
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < n; ++j)
      expected[i] = expected[i] - widen(a[i * n + j]) * combined[j];
    if (measure(expected[i]) > limit)
      return false;
  }
  return true;
}

template <typename E, typename R = Real<E>>
static bool solveGeneralAlone(const E *a, int64_t n, Complex<R> *values,
                              Complex<R> *vectors) {
  Temporary<Schur::E> memory(2 * n * n + 2 * n);
  if (!memory)
    return false;
  Rows<Schur::E> t{memory, n}, z = t.from(n, 0), spare = z.from(n, 0);
  std::transform(a, a + n * n, t.data, widen<E>);
  double scale = normalize(t.data, n * n);
  Schur schur(t, z, n);
  if (!schur.compute())
    return false;
  auto narrow = [](Schur::E x) { return Complex<R>{R(x.re), R(x.im)}; };
  for (int64_t j = 0; j < n; ++j) {
    values[j] = narrow(t[j][j] * scale);
    schur.findVector(j, spare[0], spare[1]);
    for (int64_t i = 0; i < n; ++i)
      vectors[i * n + j] = narrow(spare[1][i]);
  }
  return true;
}

void autodiffRtEig(int64_t type, const void *a, int64_t count, int64_t n,
                   void *values, void *vectors) {
  runLibrary([=] {
    if (!n)
      return;
    bool hasLapack = LapackSession::takes(n, n);
    forEachMember(type, count, [&]<typename E>(Member<E> member) {
      const E *given = member.of(a, n * n);
      auto *found = member.template of<Complex<Real<E>>>(values, n),
           *columns = member.template of<Complex<Real<E>>>(vectors, n * n);
      bool hasFailed =
          hasNonFinite(given, n * n) ||
          !((hasLapack && solveGeneral(member, given, n, found, columns) &&
             areEigenvectors(given, n, found, columns)) ||
            solveGeneralAlone(given, n, found, columns));
      fillWithNaNIf(found, n, hasFailed);
      fillWithNaNIf(columns, n * n, hasFailed);
    });
  });
}
