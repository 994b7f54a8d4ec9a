//===- Matrices.h - The algorithms on one matrix ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each algorithm has plain loops for small matrices, which also work with one
// matrix in each vector lane. A large matrix is halved recursively until it is
// small, so that the GEMM does most of the work. The recursions are those of
// Gustavson (1997) and Toledo (1997).
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_MATRICES_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_MATRICES_H

#include "../Call.h"
#include "../Contraction/Contract.h"
#include "Lanes.h"

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

using autodiff::runtime::launch;
using autodiff::runtime::Temporary;

/// A matrix with at most this many rows is handled by plain loops.
constexpr int64_t kSmall = 16;

/// A product with fewer terms than this is not worth a call of the GEMM.
constexpr int64_t kLeastGemmWork = 512;

/// A matrix with contiguous rows.
template <typename E>
struct Rows {
  E *operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row, int64_t column) const {
    return {data + row * stride + column, stride};
  }

  E *data;
  int64_t stride;
};

/// A read-only view of a matrix or of its adjoint.
template <typename E>
struct Factor {
  E operator()(int64_t i, int64_t j) const {
    return isAdjoint ? conj(rows[j][i]) : rows[i][j];
  }
  Factor from(int64_t i, int64_t j) const {
    return {isAdjoint ? rows.from(j, i) : rows.from(i, j), isAdjoint};
  }

  Rows<E> rows;
  bool isAdjoint = false;
};

inline int64_t halve(int64_t n) {
  return (n / 2 + kSmall - 1) / kSmall * kSmall;
}

template <typename E>
void subtractMultiple(E *__restrict to, E factor, const E *__restrict from,
                      int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    to[i] -= factor * from[i];
}

/// The sum of `conj(x[i]) * y[i]`, or of `x[i] * y[i]`. Several partial sums
/// let the loop use vectors.
template <bool Conjugates, typename E>
E dot(const E *x, const E *y, int64_t count) {
  constexpr int kParts = kHasLanes<E> ? 1 : 2 * kVectorBytes / sizeof(E);
  auto getTerm = [&](int64_t i) {
    return (Conjugates ? conj(x[i]) : x[i]) * y[i];
  };
  E parts[kParts] = {}, sum = {};
  int64_t i = 0;
  for (; i + kParts <= count; i += kParts)
    for (int part = 0; part < kParts; ++part)
      parts[part] += getTerm(i + part);
  for (; i < count; ++i)
    sum += getTerm(i);
  for (E part : parts)
    sum += part;
  return sum;
}

/// Computes `c -= a * b`. The GEMM only takes real products. For complex
/// elements, it therefore runs twice: on the real parts of `a` with `b`, and on
/// the imaginary parts with `i * b`.
template <typename E>
void subtractProduct(Rows<E> c, Factor<E> a, Rows<E> b, int64_t m,
                     int64_t depth, int64_t n) {
  if (!kHasLanes<E> && m * depth * n <= kLeastGemmWork) {
    for (int64_t i = 0; i < m; ++i)
      for (int64_t j = 0; j < depth; ++j)
        subtractMultiple(c[i], a(i, j), b[j], n);
  } else if constexpr (!kHasLanes<E>) {
    constexpr int64_t kParts = kCount<E, Real<E>>;
    int64_t down = kParts * a.rows.stride, across = kParts;
    if (a.isAdjoint)
      std::swap(down, across);
    auto subtractPart = [&](int part, Rows<E> right) {
      const AutodiffContractionLoop loops[] = {
          {m, down, 0, kParts * c.stride},
          {depth, across, kParts * right.stride, 0},
          {kParts * n, 0, 1, 1}};
      autodiff::runtime::subtractContraction(
          sizeof(Real<E>) == 4 ? AutodiffF32 : AutodiffF64,
          reinterpret_cast<Real<E> *>(a.rows.data) + part, right.data, c.data,
          loops);
    };
    subtractPart(0, b);
    if constexpr (kIsComplex<E>) {
      Temporary<E> turned(depth * n);
      if (!turned)
        return;
      for (int64_t i = 0; i < depth; ++i)
        std::transform(b[i], b[i] + n, turned + i * n,
                       [&](E x) { return timesI(a.isAdjoint ? -x : x); });
      subtractPart(1, {turned, n});
    }
  }
}

/// The side of a square that `transposeSquare` moves in registers.
template <typename E>
constexpr int kSquare =
    std::is_floating_point_v<E> ? kVectorBytes / sizeof(E) : 4;

template <typename E>
[[gnu::always_inline]] inline void transposeSquare(Rows<E> from, Rows<E> to) {
  if constexpr (std::is_floating_point_v<E>) {
    typename Vectors<E>::Vector rows[kSquare<E>];
    for (int i = 0; i < kSquare<E>; ++i)
      rows[i] = Vectors<E>::load(reinterpret_cast<char *>(from[i]));
    Vectors<E>::transpose(rows);
    for (int i = 0; i < kSquare<E>; ++i)
      Vectors<E>::store(reinterpret_cast<char *>(to[i]), rows[i]);
  } else {
    for (int i = 0; i < kSquare<E>; ++i)
      for (int j = 0; j < kSquare<E>; ++j)
        to[i][j] = from[j][i];
  }
}

/// Calls `visit(first, end)` for bands of `kSmall` rows, which threads share if
/// the rows have enough elements.
template <typename Visitor>
void forEachBand(int64_t rows, int64_t columns, Visitor visit) {
  constexpr int64_t kLeastSharedElements = 64 << 10;
  auto visitBand = [&](int64_t band, void *) {
    visit(band * kSmall, std::min(rows, (band + 1) * kSmall));
  };
  int64_t numBands = (rows + kSmall - 1) / kSmall;
  if (rows * columns >= kLeastSharedElements)
    return launch(numBands, 0, visitBand);
  for (int64_t band = 0; band < numBands; ++band)
    visitBand(band, nullptr);
}

/// `to` gets the adjoint of `from`, whose `rows` are a multiple of `kSmall`.
template <typename E>
void copyAdjoint(Rows<E> from, Rows<E> to, int64_t rows, int64_t columns) {
  forEachBand(columns, rows, [&](int64_t first, int64_t end) {
    bool isWhole = std::is_floating_point_v<E> && end - first == kSmall;
    for (int64_t top = 0; top < rows; top += kSquare<E>)
      for (int64_t j = first; j < end; j += isWhole ? kSquare<E> : 1)
        if (isWhole)
          transposeSquare(from.from(top, j), to.from(j, top));
        else
          for (int64_t i = top; i < top + kSquare<E>; ++i)
            to[j][i] = conj(from[i][j]);
  });
}

/// Solves a system with the lower or upper triangle of `t`, in place on the `k`
/// columns of `x`.
template <typename E>
void solveTriangle(Factor<E> t, int64_t n, bool isLower, bool isUnit, Rows<E> x,
                   int64_t k) {
  // Each task takes some columns through the whole solve, in a dense copy. If
  // the tasks would be few, a large triangle is halved first, since all threads
  // can share the products between its halves.
  constexpr int64_t kTaskColumns =
      std::max<int64_t>(1, 4 * kVectorBytes / sizeof(E));
  constexpr int64_t kAmpleTasks = 64, kMostTaskRows = 8 * kSmall;
  if (!kHasLanes<E> && k > 4 * kTaskColumns &&
      (n <= kMostTaskRows || k >= kAmpleTasks * kTaskColumns)) {
    return launch(
        (k + kTaskColumns - 1) / kTaskColumns, n * kTaskColumns * sizeof(E),
        [&](int64_t task, void *scratch) {
          Rows<E> given = x.from(0, task * kTaskColumns),
                  own = {static_cast<E *>(scratch), kTaskColumns};
          int64_t width = std::min(kTaskColumns, k - task * kTaskColumns);
          for (int64_t i = 0; i < n; ++i)
            std::copy_n(given[i], width, own[i]);
          solveTriangle(t, n, isLower, isUnit, own, width);
          for (int64_t i = 0; i < n; ++i)
            std::copy_n(own[i], width, given[i]);
        });
  }
  if (n > kSmall) {
    int64_t starts[] = {0, halve(n)}, sizes[] = {starts[1], n - starts[1]};
    auto solveHalf = [&](int half) {
      solveTriangle(t.from(starts[half], starts[half]), sizes[half], isLower,
                    isUnit, x.from(starts[half], 0), k);
    };
    int first = !isLower, second = isLower;
    solveHalf(first);
    subtractProduct(x.from(starts[second], 0),
                    t.from(starts[second], starts[first]),
                    x.from(starts[first], 0), sizes[second], sizes[first], k);
    return solveHalf(second);
  }
  // The columns are solved in strips, so that one row of a strip fits in
  // registers.
  auto solveStrip = [&]<int Width>(Rows<E> strip) {
    for (int64_t step = 0; step < n; ++step) {
      int64_t i = isLower ? step : n - 1 - step;
      E row[Width];
      std::copy_n(strip[i], Width, row);
      for (int64_t j = isLower ? 0 : i + 1; j < (isLower ? i : n); ++j)
        subtractMultiple(row, t(i, j), strip[j], Width);
      E diagonal = t(i, i);
      for (int column = 0; column < Width; ++column)
        strip[i][column] = isUnit ? row[column] : row[column] / diagonal;
    }
  };
  constexpr int kStrip = std::max<int>(1, 4 * kVectorBytes / sizeof(E)),
                kVector = std::max(1, kStrip / 4);
  int64_t column = 0;
  for (; column + kStrip <= k; column += kStrip)
    solveStrip.template operator()<kStrip>(x.from(0, column));
  for (; column + kVector <= k; column += kVector)
    solveStrip.template operator()<kVector>(x.from(0, column));
  for (; column < k; ++column)
    solveStrip.template operator()<1>(x.from(0, column));
}

/// `c -= b^H * b`, at least in the upper triangle.
template <typename E>
void subtractGram(Rows<E> c, Rows<E> b, int64_t depth, int64_t n) {
  int64_t half = n > 8 * kSmall ? halve(n) : n;
  subtractProduct<E>(c, {b, /*isAdjoint=*/true}, b, half, depth, n);
  if (half < n)
    subtractGram(c.from(half, half), b.from(0, half), depth, n - half);
}

/// Replaces the upper triangle by its Cholesky factor `u`, where the matrix is
/// `u^H * u`. If the matrix is not positive definite, the last entry is NaN.
template <typename E>
void factorCholesky(Rows<E> u, int64_t n) {
  if (n > kSmall) {
    int64_t half = halve(n);
    factorCholesky(u, half);
    solveTriangle<E>({u, /*isAdjoint=*/true}, half, /*isLower=*/true,
                     /*isUnit=*/false, u.from(0, half), n - half);
    subtractGram(u.from(half, half), u.from(0, half), half, n - half);
    return factorCholesky(u.from(half, half), n - half);
  }
  for (int64_t j = 0; j < n; ++j) {
    Real<E> square = real(u[j][j]),
            root = squareRoot(square > 0 ? square : Real<E>() - 1);
    u[j][j] = makeElement<E>(root);
    for (int64_t i = j + 1; i < n; ++i)
      u[j][i] = u[j][i] / root;
    for (int64_t i = j + 1; i < n; ++i)
      subtractMultiple(u[i] + i, conj(u[j][i]), u[j] + i, n - i);
  }
}

/// The reverse-mode derivative of `factorCholesky`. On entry, the upper
/// triangle of `w` is the cotangent of `u` times 1/2. On return, all of `w` is
/// the Hermitian cotangent of `u^H * u`.
template <typename E>
void reverseCholesky(Factor<E> u, Rows<E> w, int64_t n) {
  if (n > kSmall) {
    int64_t half = halve(n), rest = n - half;
    Rows<E> right = w.from(0, half), below = w.from(half, 0);
    reverseCholesky(u.from(half, half), w.from(half, half), rest);
    subtractProduct(right, u.from(0, half), w.from(half, half), half, rest,
                    rest);
    solveTriangle(u, half, /*isLower=*/false, /*isUnit=*/false, right, rest);
    copyAdjoint(right, below, half, rest);
    subtractProduct(w, u.from(0, half), below, half, rest, half);
    return reverseCholesky(u, w, half);
  }
  for (int64_t j = n; j--;) {
    E corner = w[j][j];
    for (int64_t i = j + 1; i < n; ++i)
      subtractMultiple(w[j] + j + 1, u(j, i), w[i] + j + 1, n - j - 1);
    for (int64_t i = j + 1; i < n; ++i) {
      w[j][i] = w[j][i] / u(j, j);
      corner -= u(j, i) * (w[i][j] = conj(w[j][i]));
    }
    w[j][j] = makeElement<E>(real(corner / u(j, j)));
  }
}

/// Swaps row `j` with row `pivot`, which is at least `j` and below `m`.
template <typename E>
void swapRows(Rows<E> a, int64_t j, Integer<E> pivot, int64_t m,
              int64_t width) {
  if constexpr (kHasLanes<E>) {
    for (int64_t column = 0; column < width; ++column) {
      E top = a[j][column], chosen = top;
      for (int32_t row = j + 1; row < m; ++row) {
        chosen = pick(pivot == row, a[row][column], chosen);
        a[row][column] = pick(pivot == row, top, a[row][column]);
      }
      a[j][column] = chosen;
    }
  } else if (pivot != j) {
    std::swap_ranges(a[j], a[j] + width, a[pivot]);
  }
}

/// Eliminates, with partial pivoting, in the columns from `first` to `end`.
/// Whole rows are swapped.
template <typename E>
void factorLu(Rows<E> a, int64_t m, int64_t first, int64_t end,
              Integer<E> *pivots) {
  if (int64_t half = std::min(halve(end - first), m - first),
      middle = first + half;
      end - first > kSmall) {
    factorLu(a, m, first, middle, pivots);
    solveTriangle<E>({a.from(first, first)}, half, /*isLower=*/true,
                     /*isUnit=*/true, a.from(first, middle), end - middle);
    if (middle == m)
      return;
    subtractProduct<E>(a.from(middle, middle), {a.from(middle, first)},
                       a.from(first, middle), m - middle, half, end - middle);
    return factorLu(a, m, middle, end, pivots);
  }
  for (int32_t j = first; j < std::min(end, m); ++j) {
    Real<E> largest = magnitude(a[j][j]);
    Integer<E> pivot = Integer<E>() + j;
    for (int32_t row = j + 1; row < m; ++row) {
      Real<E> own = magnitude(a[row][j]);
      pivot = own > largest ? Integer<E>() + row : pivot;
      largest = own > largest ? own : largest;
    }
    swapRows(a, j, pivots[j] = pivot, m, a.stride);
    E divisor = pick(largest == 0, makeElement<E>(Real<E>() + 1), a[j][j]);
    for (int64_t row = j + 1; row < m; ++row)
      subtractMultiple(a[row] + j + 1, a[row][j] = a[row][j] / divisor,
                       a[j] + j + 1, end - j - 1);
  }
}

/// Writes the cofactors of `a` to `out`, and overwrites `a`. Complete pivoting
/// gives `L D U` with bounded unit triangles, and the adjugate of `D` needs no
/// division (Stewart, "On the adjugate matrix").
template <typename E>
void computeCofactors(Rows<E> a, int64_t n, Rows<E> out) {
  Temporary<int64_t> rowOrder(n), columnOrder(n);
  Temporary<E> storage(n * n);
  if (!rowOrder || !columnOrder || !storage)
    return;
  Rows<E> x{storage, n};
  std::fill_n(x.data, n * n, E());
  for (int64_t i = 0; i < n; ++i) {
    rowOrder[i] = columnOrder[i] = i;
    x[i][i] = makeElement<E>(1);
  }
  E sign = makeElement<E>(1);
  for (int64_t j = 0; j < n; ++j) {
    int64_t row = j, column = j;
    for (int64_t r = j; r < n; ++r)
      for (int64_t c = j; c < n; ++c)
        if (!(magnitude(a[r][c]) <= magnitude(a[row][column])))
          row = r, column = c;
    swapRows(a, j, row, n, n);
    for (int64_t r = 0; r < n; ++r)
      std::swap(a[r][j], a[r][column]);
    std::swap(rowOrder[j], rowOrder[row]);
    std::swap(columnOrder[j], columnOrder[column]);
    sign = (row != j) == (column != j) ? sign : -sign;
    if (magnitude(a[j][j]) == 0)
      break;
    for (int64_t r = j + 1; r < n; ++r)
      subtractMultiple(a[r] + j + 1, a[r][j] = a[r][j] / a[j][j], a[j] + j + 1,
                       n - j - 1);
    for (int64_t c = j + 1; c < n; ++c)
      a[j][c] = a[j][c] / a[j][j];
  }
  solveTriangle<E>({a}, n, /*isLower=*/true, /*isUnit=*/true, x, n);
  for (int64_t i = 0; i < n; ++i) {
    E others = sign;
    for (int64_t j = 0; j < n; ++j)
      others = j == i ? others : others * a[j][j];
    std::transform(x[i], x[i] + n, x[i],
                   [&](E entry) { return entry * others; });
  }
  solveTriangle<E>({a}, n, /*isLower=*/false, /*isUnit=*/true, x, n);
  for (int64_t i = 0; i < n; ++i)
    for (int64_t j = 0; j < n; ++j)
      out[rowOrder[i]][columnOrder[j]] = x[j][i];
}

/// The Euclidean norm of the first column's first `count` entries. They are
/// scaled to avoid overflow.
template <typename E>
Real<E> getColumnNorm(Rows<E> a, int64_t count) {
  Real<E> scale = 0;
  for (int64_t i = 0; i < count; ++i)
    scale = magnitude(*a[i]) <= scale ? scale : magnitude(*a[i]);
  double sum = 0;
  for (int64_t i = 0; scale != 0 && i < count; ++i)
    sum += real(*a[i] / scale * conj(*a[i] / scale));
  return scale * Real<E>(squareRoot(sum));
}

/// Applies Householder reflections to the `m` rows of `a`, until its first `n`
/// columns are triangular with a nonnegative diagonal. The reflections
/// `I - 2 v v^H` of one panel are applied to the later columns as a block
/// (Joffrain and others, "Accumulating Householder transformations,
/// revisited").
template <typename E>
void reduceByQr(Rows<E> a, int64_t m, int64_t n) {
  Temporary<E> vectors(m * kSmall), products(kSmall * (a.stride + kSmall));
  for (int64_t first = 0; vectors && products && first < n; first += kSmall) {
    int64_t count = std::min(kSmall, n - first), height = m - first,
            rest = a.stride - first - count;
    Rows<E> panel = a.from(first, first), v{vectors, count};
    std::fill_n(v.data, height * count, E());
    for (int64_t j = 0; j < count; ++j) {
      Real<E> radius = getColumnNorm(panel.from(j, j), height - j),
              head = getColumnNorm(panel.from(j, j), 1);
      if (radius == 0)
        continue;
      E phase = head == 0 ? makeElement<E>(1) : panel[j][j] / head,
        sums[kSmall] = {};
      Real<E> length = radius * squareRoot(2 + 2 * head / radius);
      panel[j][j] = panel[j][j] + phase * radius;
      for (int64_t i = j; i < height; ++i) {
        v[i][j] = std::exchange(panel[i][j], E()) / length;
        subtractMultiple(sums, -conj(v[i][j] + v[i][j]), panel[i] + j + 1,
                         count - j - 1);
      }
      for (int64_t i = j; i < height; ++i)
        subtractMultiple(panel[i] + j + 1, v[i][j], sums, count - j - 1);
      panel[j][j] = -phase * radius;
    }
    // The products come out negated, and the solve cancels that.
    Rows<E> t{products, count}, w{products + kSmall * kSmall, rest};
    std::fill_n(t.data, kSmall * (kSmall + rest), E());
    subtractProduct<E>(t, {v, /*isAdjoint=*/true}, v, count, height, count);
    subtractProduct<E>(w, {v, /*isAdjoint=*/true}, panel.from(0, count), count,
                       height, rest);
    for (int64_t j = 0; j < count; ++j)
      t[j][j] = makeElement<E>(-0.5);
    solveTriangle<E>({t}, count, /*isLower=*/true, /*isUnit=*/false, w, rest);
    subtractProduct<E>(panel.from(0, count), {v}, w, height, count, rest);
  }
  for (int64_t j = 0; j < n; ++j)
    if (Real<E> size = getColumnNorm(a.from(j, j), 1); size != 0)
      std::transform(a[j] + j, a[j + 1], a[j] + j,
                     [turn = conj(a[j][j]) / size](E x) { return x * turn; });
}

/// Solves for `x` in place, by elimination with pivoting, which fills in a
/// second upper diagonal. `band` is scratch memory for `n` rows of three
/// elements. Returns false if a pivot is 0.
template <typename E>
bool solveTridiagonal(const E *upper, const E *main, const E *lower, int64_t n,
                      Rows<E> band, Rows<E> x) {
  auto getUpper = [&](int64_t i) { return i + 1 < n ? upper[i] : E(); };
  band[0][0] = main[0];
  band[0][1] = getUpper(0);
  band[0][2] = E();
  for (int64_t i = 0; i + 1 < n; ++i) {
    E next[] = {lower[i + 1], main[i + 1], getUpper(i + 1)};
    if (magnitude(next[0]) > magnitude(band[i][0])) {
      std::swap_ranges(next, next + 3, band[i]);
      std::swap_ranges(x[i], x[i + 1], x[i + 1]);
    }
    E factor = next[0] / band[i][0];
    band[i + 1][0] = next[1] - factor * band[i][1];
    band[i + 1][1] = next[2] - factor * band[i][2];
    band[i + 1][2] = E();
    subtractMultiple(x[i + 1], factor, x[i], x.stride);
  }
  for (int64_t i = n; i--;) {
    if (magnitude(band[i][0]) == 0)
      return false;
    for (int64_t j = 1; j < 3 && i + j < n; ++j)
      subtractMultiple(x[i], band[i][j], x[i + j], x.stride);
    std::transform(x[i], x[i + 1], x[i],
                   [&](E entry) { return entry / band[i][0]; });
  }
  return true;
}

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_MATRICES_H
