//===- Factors.h - A sparse factorization and its solves --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DIRECT_FACTORS_H
#define AUTODIFF_LIB_RUNTIME_DIRECT_FACTORS_H

#include "../Numeric/Spectra.h"
#include "Analysis.h"

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

using autodiff::runtime::Analysis;
using autodiff::runtime::Vector;

/// Uninitialized elements for `std::free`, or null if the call has failed.
template <typename E>
E *allocate(int64_t count) {
  return static_cast<E *>(
      autodiff::runtime::reallocate(nullptr, count, sizeof(E)));
}

/// A block of memory, or null, for each front.
struct Blocks : Vector<void *> {
  ~Blocks() { clear(); }

  void clear() {
    std::for_each(begin(), end(), std::free);
    truncate(0);
  }
  void drop(int32_t front) {
    std::free(std::exchange((*this)[front], nullptr));
  }
};

/// What one front has eliminated.
struct Panel {
  /// Each has `numPivots` rows of `size` elements, and is read from its
  /// diagonal on. They are the same in a Cholesky factorization.
  void *upper, *lower;
  /// The places of the front's rows and columns, with the pivots' first.
  const int32_t *rows, *columns;
  int32_t numPivots, size;
};

/// The matrix, permuted and with its rows scaled, as `lower^H * upper`.
struct Factors {
  Vector<Panel> panels;
  /// The memory of the panels.
  Blocks blocks;
  /// The factor of each row. Empty if they are all 1.
  Vector<double> scales;
  std::atomic<bool> isSingular = false;
  std::atomic<int64_t> numBytes = 0;
};

/// Solves in place with the adjoint of the square part of a panel, and
/// subtracts the product with the rest from the later rows of `x`.
template <typename E>
void substituteForward(Rows<E> u, int64_t numPivots, Rows<E> x) {
  if (x.stride > 1) {
    solveTriangle<E>({u, /*isAdjoint=*/true}, numPivots, /*isLower=*/true,
                     /*isUnit=*/false, x, x.stride);
    return subtractProduct<E>(x.from(numPivots, 0),
                              {u.from(0, numPivots), /*isAdjoint=*/true}, x,
                              u.stride - numPivots, numPivots, x.stride);
  }
  for (int64_t i = 0; i < numPivots; ++i) {
    E solved = x.data[i] = x.data[i] / conj(u[i][i]);
    for (int64_t j = i + 1; j < u.stride; ++j)
      x.data[j] -= conj(u[i][j]) * solved;
  }
}

/// Solves in place for the first `numPivots` of the `size` rows of `x`, given
/// the later ones. `x` has `width` columns.
template <typename E>
void substituteBackward(Rows<E> u, int64_t numPivots, int64_t size, Rows<E> x,
                        int64_t width) {
  if (x.stride != 1 || width != 1) {
    subtractProduct<E>(x, {u.from(0, numPivots)}, x.from(numPivots, 0),
                       numPivots, size - numPivots, width);
    return solveTriangle<E>({u}, numPivots, /*isLower=*/false, /*isUnit=*/false,
                            x, width);
  }
  for (int64_t i = numPivots; i--;)
    x.data[i] =
        (x.data[i] - dot<false>(u[i] + i + 1, x.data + i + 1, size - i - 1)) /
        u[i][i];
}

/// Solves for the `k` columns of `b`, with the matrix or with its adjoint.
template <typename E>
void solve(const Analysis &analysis, const Factors &factors, bool isAdjoint,
           const E *b, int64_t k, E *out) {
  int64_t n = std::ssize(analysis.rowPlaces), largest = 0;
  auto getPanel = [&](int32_t front) {
    Panel panel = factors.panels[front];
    if (isAdjoint) {
      std::swap(panel.upper, panel.lower);
      std::swap(panel.rows, panel.columns);
    }
    return panel;
  };
  for (const Panel &panel : factors.panels)
    largest = std::max<int64_t>(largest, panel.size);
  Temporary<E> memory((2 * n + largest) * k);
  if (!memory)
    return;
  Rows<E> y{memory, k}, x = y.from(n, 0), work = x.from(n, 0);
  auto copyRow = [k](const E *from, E *to) {
    k == 1 ? void(*to = *from) : void(std::copy_n(from, k, to));
  };
  auto copyScaled = [&](const E *from, E *to, int64_t row, bool isScaled) {
    double scale = isScaled && factors.scales.size() ? factors.scales[row] : 1;
    std::transform(from, from + k, to, [=](E entry) { return entry * scale; });
  };

  const Vector<int32_t> &given = isAdjoint ? analysis.columnPlaces
                                           : analysis.rowPlaces,
                        &wanted = isAdjoint ? analysis.rowPlaces
                                            : analysis.columnPlaces;
  for (int64_t i = 0; i < n; ++i)
    copyScaled(b + i * k, y[given[i]], i, !isAdjoint);
  for (int32_t front = 0; front < analysis.getNumFronts(); ++front) {
    Panel panel = getPanel(front);
    for (int32_t i = 0; i < panel.size; ++i)
      copyRow(y[panel.rows[i]], work[i]);
    substituteForward<E>({static_cast<E *>(panel.lower), panel.size},
                         panel.numPivots, work);
    for (int32_t i = 0; i < panel.size; ++i)
      copyRow(work[i], y[panel.rows[i]]);
  }
  analysis.traverse(
      /*isUpward=*/false, largest * k * sizeof(E),
      [&](int32_t front, void *scratch) {
        Panel panel = getPanel(front);
        Rows<E> own{static_cast<E *>(scratch), k};
        for (int32_t i = 0; i < panel.size; ++i)
          copyRow(i < panel.numPivots ? y[panel.rows[i]] : x[panel.columns[i]],
                  own[i]);
        substituteBackward<E>({static_cast<E *>(panel.upper), panel.size},
                              panel.numPivots, panel.size, own, k);
        for (int32_t i = 0; i < panel.numPivots; ++i)
          copyRow(own[i], x[panel.columns[i]]);
      });
  for (int64_t i = 0; i < n; ++i)
    copyScaled(x[wanted[i]], out + i * k, i, isAdjoint);
}

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_DIRECT_FACTORS_H
