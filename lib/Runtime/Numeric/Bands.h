//===- Bands.h - Spectra through band matrices ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reflections reduce a real matrix to a tridiagonal or bidiagonal one, and the
// implicit QR algorithm makes that diagonal (Golub and Van Loan, "Matrix
// Computations", 8.3 and 8.6). For a matrix that fits the cache this beats both
// Jacobi's methods and LAPACK, whose many calls are then too short. All of it
// is in double precision.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_BANDS_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_BANDS_H

#include "Spectra.h"

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

using Doubles = Vectors<double>::Vector;
constexpr int64_t kDoubles = Vectors<double>::kLanes;

/// A row that is padded with zeros to whole vectors. Its operations start at
/// the vector that holds the element `first`.
struct PaddedRow {
  double &operator[](int64_t i) const {
    return reinterpret_cast<double *>(vectors)[i];
  }

  double dot(PaddedRow other, int64_t first) const {
    Doubles sums = {};
    for (int64_t i = first / kDoubles; i < size; ++i)
      sums += vectors[i] * other.vectors[i];
    return Vectors<double>::sumLanes(sums, sums)[0];
  }

  void add(double factor, PaddedRow other, int64_t first) const {
    for (int64_t i = first / kDoubles; i < size; ++i)
      vectors[i] += factor * other.vectors[i];
  }

  void clear() const { std::fill_n(vectors, size, Doubles()); }

  /// Replaces the row by the `v` for which `I - v v^T` maps its elements from
  /// `first` on to a multiple of the first. Returns that element's new value.
  double makeReflector(int64_t first) const {
    std::fill_n(&(*this)[0], first, 0);
    double head = std::exchange((*this)[first], 0), rest = dot(*this, first);
    if (rest < getLeastSquare<double>()) {
      clear();
      return head;
    }
    double image = -__builtin_copysign(squareRoot(head * head + rest), head);
    (*this)[first] = head - image;
    double scale = 1 / squareRoot(image * (image - head));
    for (int64_t i = first / kDoubles; i < size; ++i)
      vectors[i] *= scale;
    return image;
  }

  Doubles *vectors;
  int64_t size;
};

/// A matrix of such rows, which starts as zeros.
class PaddedMatrix {
public:
  PaddedMatrix(int64_t rows, int64_t columns)
      : size((columns + kDoubles - 1) / kDoubles), memory(rows * size + 1) {
    if (memory)
      std::fill_n(memory.data(), rows * size, Doubles());
  }

  explicit operator bool() const { return memory.data(); }
  PaddedRow operator[](int64_t row) const {
    return {memory.data() + row * size, size};
  }

  /// Scales the first `rows` rows as `normalize` does.
  double normalize(int64_t rows) const {
    return ::normalize(&(*this)[0][0], rows * size * kDoubles);
  }

  /// Becomes the first `n` rows of the product of `n` reflections, last one
  /// first. Reflector `j` starts at the element `j + shift`.
  void accumulate(const PaddedMatrix &reflectors, int64_t n,
                  int64_t shift) const {
    for (int64_t j = n; size && j--;) {
      (*this)[j][j] = 1;
      for (int64_t i = j + shift; i < n; ++i)
        (*this)[i].add(-(*this)[i].dot(reflectors[j], j + shift), reflectors[j],
                       j + shift);
    }
  }

private:
  int64_t size;
  Temporary<Doubles> memory;
};

/// The rotation that maps `(x, y)` to `(radius, 0)`.
struct Givens {
  Givens(double x, double y) {
    double square = x * x + y * y;
    bool turns = square >= getLeastSquare<double>();
    radius = turns ? squareRoot(square) : x;
    c = turns ? x / radius : 1;
    s = turns ? y / radius : 0;
  }

  template <typename T>
  void apply(T &x, T &y) const {
    T first = x, second = y;
    x = c * first + s * second;
    y = c * second - s * first;
  }

  void apply(const PaddedMatrix &rows, int64_t i, int64_t j) const {
    PaddedRow x = rows[i], y = rows[j];
    Givens copy = *this;
    for (int64_t k = 0; k < x.size; ++k)
      copy.apply(x.vectors[k], y.vectors[k]);
  }

  double radius, c, s;
};

/// Whether `x` is lost in the rounding of `beside`, in a normalized matrix.
inline bool isNegligible(double x, double beside) {
  return magnitude(x) <= 0x1p-53 * beside + 0x1p-200;
}

/// Wilkinson's shift: the eigenvalue of `[a, e; e, b]` that is nearer to `b`.
inline double findShift(double a, double e, double b) {
  double half = (a - b) / 2,
         side =
             half + __builtin_copysign(squareRoot(half * half + e * e), half);
  return side == 0 ? b : b - e * e / side;
}

/// Calls `step(first, last)` on the last block of the band that is not yet
/// diagonal, until there is none. `e[i]` joins `d[i]` and `d[i + 1]`. Returns
/// false if that takes too long.
inline bool deflate(PaddedRow d, PaddedRow e, int64_t n, auto step) {
  for (int64_t last = n - 1, stepsLeft = 30 * n; last > 0;) {
    int64_t first = last;
    while (first > 0 && !isNegligible(e[first - 1], magnitude(d[first - 1]) +
                                                        magnitude(d[first])))
      --first;
    if (first > 0)
      e[first - 1] = 0;
    if (first == last)
      --last;
    else if (stepsLeft--)
      step(first, last);
    else
      return false;
  }
  return true;
}

/// Finds the eigenvalues `d` of the symmetric `a`, which it overwrites. The
/// rows of `vectors`, which may have no columns, become the eigenvectors.
inline bool diagonalizeByQr(const PaddedMatrix &a, int64_t n, PaddedRow d,
                            const PaddedMatrix &vectors) {
  PaddedMatrix spare(2, n);
  if (!spare)
    return false;
  PaddedRow e = spare[0], w = spare[1];
  for (int64_t j = 0; j < n; ++j) {
    PaddedRow v = a[j];
    d[j] = v[j];
    if (j + 1 == n)
      break;
    e[j] = v.makeReflector(j + 1);
    w.clear();
    for (int64_t i = j + 1; i < n; ++i)
      w[i] = a[i].dot(v, j + 1);
    w.add(-w.dot(v, j + 1) / 2, v, j + 1);
    for (int64_t i = j + 1; i < n; ++i) {
      a[i].add(-v[i], w, j + 1);
      a[i].add(-w[i], v, j + 1);
    }
  }
  vectors.accumulate(a, n, /*shift=*/1);

  return deflate(d, e, n, [&](int64_t first, int64_t last) {
    double x = d[first] - findShift(d[last - 1], e[last - 1], d[last]),
           bulge = e[first];
    for (int64_t i = first; i < last; ++i) {
      Givens g(x, bulge);
      if (i > first)
        e[i - 1] = g.radius;
      double t = (d[i + 1] - d[i]) * g.s + 2 * g.c * e[i];
      d[i] += g.s * t;
      d[i + 1] -= g.s * t;
      x = e[i] = g.c * t - e[i];
      if (i + 1 < last) {
        bulge = g.s * e[i + 1];
        e[i + 1] *= g.c;
      }
      g.apply(vectors, i, i + 1);
    }
  });
}

/// Finds the singular values `d`, with signs, of the `n` long rows of `a`,
/// which it overwrites. The rows of `longs` and `shorts`, which may have no
/// columns, become the singular vectors.
inline bool decomposeByQr(const PaddedMatrix &a, int64_t n, PaddedRow d,
                          const PaddedMatrix &longs,
                          const PaddedMatrix &shorts) {
  PaddedMatrix reflectors(n + 1, n), spare(1, a[0].size * kDoubles);
  if (!reflectors || !spare)
    return false;
  PaddedRow e = reflectors[n], sum = spare[0];
  for (int64_t j = 0; j < n; ++j) {
    PaddedRow u = a[j], v = reflectors[j];
    d[j] = u.makeReflector(j);
    if (j + 1 == n)
      break;
    for (int64_t i = j + 1; i < n; ++i) {
      a[i].add(-a[i].dot(u, j), u, j);
      v[i] = a[i][j];
    }
    e[j] = v.makeReflector(j + 1);
    sum.clear();
    for (int64_t i = j + 1; i < n; ++i)
      sum.add(v[i], a[i], j + 1);
    for (int64_t i = j + 1; i < n; ++i)
      a[i].add(-v[i], sum, j + 1);
  }
  longs.accumulate(a, n, /*shift=*/0);
  shorts.accumulate(reflectors, n, /*shift=*/1);

  // A zero on the diagonal would stop the bulge. Rotations clear its row, or
  // its column if it is the last.
  auto clearAroundZero = [&](int64_t zero, int64_t first, int64_t last) {
    bool isLast = zero == last;
    d[zero] = 0;
    double bulge = std::exchange(e[zero - isLast], 0);
    for (int64_t step = isLast ? -1 : 1, i = zero + step;
         i >= first && i <= last; i += step) {
      Givens g(d[i], bulge);
      d[i] = g.radius;
      if (i != (isLast ? first : last)) {
        bulge = -g.s * e[i - isLast];
        e[i - isLast] *= g.c;
      }
      g.apply(isLast ? shorts : longs, i, zero);
    }
  };
  return deflate(d, e, n, [&](int64_t first, int64_t last) {
    for (int64_t i = last; i >= first; --i)
      if (isNegligible(d[i], magnitude(e[std::max(i - 1, first)]) +
                                 magnitude(e[std::min(i, last - 1)])))
        return clearAroundZero(i, first, last);
    double above = last - 1 > first ? e[last - 2] : 0;
    double x = d[first] * d[first] -
               findShift(d[last - 1] * d[last - 1] + above * above,
                         d[last - 1] * e[last - 1],
                         d[last] * d[last] + e[last - 1] * e[last - 1]),
           bulge = d[first] * e[first];
    for (int64_t i = first; i < last; ++i) {
      Givens right(x, bulge);
      if (i > first)
        e[i - 1] = right.radius;
      right.apply(d[i], e[i]);
      Givens left(d[i], right.s * d[i + 1]);
      d[i] = left.radius;
      d[i + 1] *= right.c;
      left.apply(e[i], d[i + 1]);
      x = e[i];
      if (i + 1 < last) {
        bulge = left.s * e[i + 1];
        e[i + 1] *= left.c;
      }
      right.apply(shorts, i, i + 1);
      left.apply(longs, i, i + 1);
    }
  });
}

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_BANDS_H
