//===- Spectra.h - Jacobi rotations and Householder QR ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// No step of these algorithms depends on the data, except whether to go on.
// They thus work with one matrix in each vector lane, and serve matrices that
// are too small for LAPACK to pay. They also stand in where there is no LAPACK.
// Columns are stored as rows, so that the inner loops are contiguous.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_SPECTRA_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_SPECTRA_H

#include "Matrices.h"

#include <bit>
#include <limits>

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

/// Jacobi's methods converge quadratically, and take far fewer sweeps.
constexpr int kMostSweeps = 60;

template <typename E>
auto getLimits() {
  if constexpr (kHasLanes<E>)
    return std::numeric_limits<std::decay_t<decltype(Real<E>()[0])>>();
  else
    return std::numeric_limits<Real<E>>();
}

/// A square below this may have lost digits to underflow.
template <typename E>
Real<E> getLeastSquare() {
  return Real<E>() + getLimits<E>().min() / getLimits<E>().epsilon();
}

/// Divides the elements by a power of two, which it returns, so that their
/// largest part is near 1 and their squares fit.
template <typename E>
Real<E> normalize(E *elements, int64_t count) {
  using R = Real<E>;
  using Bits =
      std::conditional_t<kHasLanes<E>, Integer<E>,
                         std::conditional_t<sizeof(R) == 4, int32_t, int64_t>>;
  auto *parts = reinterpret_cast<R *>(elements);
  count *= kCount<E, R>;
  R largest = R() + getLimits<E>().min();
  for (int64_t i = 0; i < count; ++i)
    largest = magnitude(parts[i]) > largest ? magnitude(parts[i]) : largest;
  // The bits of infinity are those of the exponent.
  R scale =
        std::bit_cast<R>(std::bit_cast<Bits>(largest) &
                         std::bit_cast<Bits>(R() + getLimits<E>().infinity())),
    inverse = 1 / scale;
  for (int64_t i = 0; i < count; ++i)
    parts[i] *= inverse;
  return scale;
}

template <typename E>
void setIdentity(Rows<E> a, int64_t m, int64_t n) {
  for (int64_t i = 0; i < m; ++i)
    for (int64_t j = 0; j < n; ++j)
      a[i][j] = makeElement<E>(Real<E>() + float(i == j));
}

/// The unitary matrix `[c, s; -conj(s), c]`.
template <typename E>
struct Rotation {
  /// Multiplies the matrix with the columns `x` and `y` by the rotation.
  void apply(E *__restrict x, E *__restrict y, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) {
      E first = x[i], second = y[i];
      x[i] = first * c - conj(s) * second;
      y[i] = second * c + s * first;
    }
  }

  Real<E> c;
  E s;
};

/// Finds the smaller rotation that diagonalizes `[a, g; conj(g), b]`, and
/// replaces `a` and `b` by the eigenvalues. Where `g` is within `tolerance` of
/// their geometric mean, it is exactly the identity, so no lane depends on the
/// others. Returns false if that holds in all lanes.
template <typename E>
[[gnu::always_inline]] inline bool findRotation(Real<E> &a, Real<E> &b, E g,
                                                Real<E> tolerance,
                                                Rotation<E> &rotation) {
  using R = Real<E>;
  R square = norm(g);
  auto turns =
      square > tolerance * tolerance * magnitude(a * b) + getLeastSquare<E>();
  if (!holdsAnywhere(turns))
    return false;
  square = turns ? square : R();
  R half = (b - a) / 2, sign = half < 0 ? R() - 1 : R() + 1;
  R side = turns ? magnitude(half) + squareRoot(half * half + square) : R() + 1;
  R inverse = 1 / squareRoot(side * side + square),
    shift = sign * square / side;
  rotation = {side * inverse, pick(turns, g, E()) * (sign * inverse)};
  a -= shift;
  b += shift;
  return true;
}

/// Sorts `values` by insertion, and swaps the rows of each of `matrices` alike.
/// They have contiguous rows.
template <bool IsAscending, typename E>
void sortWithRows(Real<E> *values, int64_t n,
                  std::initializer_list<Rows<E>> matrices) {
  auto swapIf = [](auto condition, auto &x, auto &y) {
    y = pick(condition, std::exchange(x, pick(condition, y, x)), y);
  };
  for (int64_t end = 1; end < n; ++end) {
    for (int64_t i = end; i > 0; --i) {
      auto swaps =
          IsAscending ? values[i] < values[i - 1] : values[i] > values[i - 1];
      if (!holdsAnywhere(swaps))
        break;
      swapIf(swaps, values[i - 1], values[i]);
      for (Rows<E> rows : matrices)
        for (int64_t j = 0; j < rows.stride; ++j)
          swapIf(swaps, rows[i - 1][j], rows[i][j]);
    }
  }
}

/// Finds the eigenvalues of the Hermitian matrix whose columns are the rows of
/// `a`, by the cyclic Jacobi method. The eigenvectors become the rows of
/// `vectors`, whose stride is `n`, or 0 if they are not wanted.
template <typename E>
void diagonalize(Rows<E> a, int64_t n, Real<E> *values, Rows<E> vectors) {
  Real<E> scale = normalize(a.data, n * n),
          tolerance = Real<E>() + getLimits<E>().epsilon();
  setIdentity(vectors, n, vectors.stride);
  for (int64_t i = 0; i < n; ++i)
    values[i] = real(std::exchange(a[i][i], E()));
  bool hasTurned = true;
  for (int sweep = 0; sweep < kMostSweeps && std::exchange(hasTurned, false);
       ++sweep) {
    for (int64_t p = 0; p < n && (n <= kSmall || !autodiffRtFailed()); ++p) {
      for (int64_t q = p + 1; q < n; ++q) {
        E g = std::exchange(a[q][p], E());
        a[p][q] = E();
        Rotation<E> rotation;
        if (!findRotation(values[p], values[q], g, tolerance, rotation))
          continue;
        hasTurned = true;
        rotation.apply(a[p], a[q], n);
        rotation.apply(vectors[p], vectors[q], vectors.stride);
        for (int64_t i = 0; i < n; ++i) {
          a[i][p] = conj(a[p][i]);
          a[i][q] = conj(a[q][i]);
        }
      }
    }
  }
  for (int64_t i = 0; i < n; ++i)
    values[i] *= scale;
  sortWithRows</*IsAscending=*/true>(values, n, {vectors});
}

/// Rotates the `n` rows of `a` until they are orthogonal, by the one-sided
/// Jacobi method of Hestenes, and scales them all alike. Their former lengths
/// are the singular values. `vectors` is as for `diagonalize`.
template <typename E>
void orthogonalize(Rows<E> a, int64_t n, Real<E> *values, Rows<E> vectors) {
  int64_t m = a.stride;
  Real<E> scale = normalize(a.data, n * m),
          tolerance =
              squareRoot(Real<E>() + float(m)) * getLimits<E>().epsilon();
  setIdentity(vectors, n, vectors.stride);
  bool hasTurned = true;
  for (int sweep = 0; sweep < kMostSweeps && std::exchange(hasTurned, false);
       ++sweep) {
    // The squares that the rotations have updated may have cancelled.
    for (int64_t i = 0; i < n; ++i)
      values[i] = real(dot<true>(a[i], a[i], m));
    for (int64_t p = 0; p < n && (n <= kSmall || !autodiffRtFailed()); ++p) {
      for (int64_t q = p + 1; q < n; ++q) {
        Rotation<E> rotation;
        if (!findRotation(values[p], values[q], dot<true>(a[p], a[q], m),
                          tolerance, rotation))
          continue;
        hasTurned = true;
        rotation.apply(a[p], a[q], m);
        rotation.apply(vectors[p], vectors[q], vectors.stride);
      }
    }
  }
  for (int64_t i = 0; i < n; ++i)
    values[i] = squareRoot(real(dot<true>(a[i], a[i], m))) * scale;
  sortWithRows</*IsAscending=*/false>(values, n, {a, vectors});
}

/// Householder's QR of the matrix whose `n` columns are the rows of `a`, which
/// it overwrites. The columns of `Q` become the rows of `q`, and `r` gets `R`.
/// Either is not wanted if its stride is 0.
template <typename E>
void factorQr(Rows<E> a, int64_t n, Rows<E> q, Rows<E> r) {
  using R = Real<E>;
  int64_t m = a.stride, k = std::min(m, n);
  // The reflection of step `j` is `I - 2 v v^H`, where `v` ends row `j`.
  auto reflect = [&](int64_t j, E *column) {
    E product = dot<true>(a[j] + j, column + j, m - j);
    subtractMultiple(column + j, product + product, a[j] + j, m - j);
  };
  for (int64_t j = 0; j < k; ++j) {
    E *v = a[j] + j;
    R scale = normalize(v, m - j),
      radius = squareRoot(real(dot<true>(v, v, m - j))),
      head = kIsComplex<E> ? squareRoot(norm(*v)) : magnitude(*v);
    auto hasPhase = norm(*v) > getLeastSquare<E>();
    E turn = pick(hasPhase, -*v / head, makeElement<E>(R() - 1));
    R inverse = 1 / (radius * squareRoot(2 + 2 * head / radius));
    inverse = radius > 0 ? inverse : R();
    *v -= turn * radius;
    for (int64_t i = 0; i < m - j; ++i)
      v[i] = v[i] * inverse;
    for (int64_t i = j + 1; i < n; ++i)
      reflect(j, a[i]);

    for (int64_t i = 0; i < r.stride; ++i)
      r[j][i] = i < j    ? E()
                : i == j ? makeElement<E>(radius * scale)
                         : conj(turn) * a[i][j];
    for (int64_t i = 0; i < q.stride; ++i)
      q[j][i] = i == j ? turn : E();
    for (int64_t step = j; q.stride && step >= 0; --step)
      reflect(step, q[j]);
  }
}

/// Writes the transpose of the `m` by `n` matrix `from`, or its adjoint.
template <typename E>
void copyTransposed(const E *from, int64_t m, int64_t n, E *to,
                    bool conjugates = false) {
  constexpr int64_t kBand = 8;
  for (int64_t top = 0; top < m; top += kBand)
    for (int64_t j = 0; j < n; ++j)
      for (int64_t i = top; i < std::min(m, top + kBand); ++i)
        to[j * m + i] = conjugates ? conj(from[i * n + j]) : from[i * n + j];
}

/// Writes the columns of the Hermitian part of `a` as rows.
template <typename E>
void copyHermitianPart(const E *a, int64_t n, E *to) {
  copyTransposed(a, n, n, to);
  Real<E> half = Real<E>() + 0.5F;
  for (int64_t i = 0; i < n * n; ++i)
    to[i] = to[i] * half + conj(a[i]) * half;
}

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_SPECTRA_H
