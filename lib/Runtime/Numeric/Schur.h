//===- Schur.h - Eigenvectors of a general matrix ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_SCHUR_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_SCHUR_H

#include "Spectra.h"

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

/// The Schur form `T = Z^H A Z` of a complex matrix, by the QR algorithm with
/// single shifts (Golub and Van Loan, "Matrix Computations", chapter 7).
class Schur {
public:
  using E = Complex<double>;

  /// `a` becomes `T`, and the columns of `Z` become the rows of `z`.
  Schur(Rows<E> a, Rows<E> z, int64_t n) : t(a), z(z), n(n) {}

  /// Returns false if the iteration has not converged.
  bool compute() {
    setIdentity(z, n, n);
    for (int64_t j = 0; j + 2 < n; ++j)
      for (int64_t i = n - 2; i > j; --i)
        annihilate(i, j);
    constexpr int kMostSteps = 100, kPatience = 10;
    for (int64_t last = n - 1, steps = 0; last > 0;) {
      int64_t first = last;
      while (first > 0 && magnitude(t[first][first - 1]) > kEpsilon)
        --first;
      if (first > 0)
        t[first][first - 1] = E();
      if (first == last) {
        --last;
        steps = 0;
        continue;
      }
      if (++steps > kMostSteps || autodiffRtFailed())
        return false;
      // An arbitrary shift breaks the cycles of matrices such as permutations.
      E shift =
          steps % kPatience
              ? findShift(last)
              : t[last][last] + E{0.6, 0.4} * magnitude(t[last][last - 1]);
      rotate(first, t[first][first] - shift, t[first + 1][first]);
      for (int64_t i = first + 1; i < last; ++i)
        annihilate(i, i - 1);
    }
    return true;
  }

  /// Writes the eigenvector of `T[j, j]`, of length 1. `x` is scratch memory.
  void findVector(int64_t j, E *x, E *vector) const {
    x[j] = {1, 0};
    for (int64_t i = j; i--;) {
      E gap = t[j][j] - t[i][i];
      x[i] = dot<false>(t[i] + i + 1, x + i + 1, j - i) /
             (magnitude(gap) < kEpsilon ? E{kEpsilon, 0} : gap);
      normalize(x + i, j - i + 1);
    }
    std::fill_n(vector, n, E());
    double length = squareRoot(real(dot<true>(x, x, j + 1)));
    for (int64_t i = 0; i <= j; ++i)
      subtractMultiple(vector, -x[i] / length, z[i], n);
  }

private:
  /// The matrix has been normalized, so this is its rounding error.
  static constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

  /// Applies to rows and columns `i` and `i + 1` the similarity whose left
  /// factor makes `[x; y]` a multiple of `[1; 0]`.
  void rotate(int64_t i, E x, E y) {
    E pair[] = {x, y};
    normalize(pair, 2);
    if (norm(pair[1]) < getLeastSquare<E>())
      return;
    double head = squareRoot(norm(pair[0])),
           radius = squareRoot(norm(pair[0]) + norm(pair[1]));
    E phase = norm(pair[0]) > getLeastSquare<E>() ? pair[0] / head : E{1, 0};
    Rotation<E> right{head / radius, -phase * conj(pair[1]) / radius};
    Rotation<E>{right.c, conj(right.s)}.apply(t[i], t[i + 1], n);
    for (int64_t row = 0; row < n; ++row)
      right.apply(t[row] + i, t[row] + i + 1, 1);
    right.apply(z[i], z[i + 1], n);
  }

  /// Makes `T[i + 1, column]` zero.
  void annihilate(int64_t i, int64_t column) {
    rotate(i, t[i][column], t[i + 1][column]);
    t[i + 1][column] = E();
  }

  /// Wilkinson's shift: the eigenvalue of the last two rows and columns that is
  /// nearer to the last entry.
  E findShift(int64_t last) const {
    E corner = t[last][last], half = (t[last - 1][last - 1] - corner) / 2.0,
      product = t[last - 1][last] * t[last][last - 1],
      square = half * half + product;
    double size =
        squareRoot((squareRoot(norm(square)) + magnitude(square.re)) / 2);
    if (size == 0)
      return corner + half;
    E root = square.re < 0 ? E{square.im / size / 2, size}
                           : E{size, square.im / size / 2};
    return corner -
           product / (real(conj(half) * root) < 0 ? half - root : half + root);
  }

  Rows<E> t, z;
  int64_t n;
};

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_SCHUR_H
