//===- Lu.h - Sparse LU with threshold pivoting -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DIRECT_LU_H
#define AUTODIFF_LIB_RUNTIME_DIRECT_LU_H

#include "Factors.h"

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

/// A pivot must be at least this fraction of the largest entry of its column.
constexpr double kPivotThreshold = 0.1;

/// A dense front of `size` rows and columns. The first `numCandidates` of each
/// are complete, so that they may hold pivots.
template <typename E>
struct Front {
  /// Eliminates all the pivots that it can, which it moves to the front, and
  /// returns their number.
  int64_t eliminate() {
    constexpr int64_t kBlock = 2 * kSmall;
    int64_t done = 0;
    for (int64_t limit = numCandidates; done < limit;) {
      int64_t first = done, end = std::min(limit, first + kBlock),
              numRefused = 0;
      while (done + numRefused < end) {
        if (tryPivot(done, end))
          ++done;
        else
          swapColumns(done, end - ++numRefused);
      }
      solveTriangle<E>({a.from(first, first)}, done - first, /*isLower=*/true,
                       /*isUnit=*/true, a.from(first, end), size - end);
      subtractProduct<E>(a.from(done, end), {a.from(done, first)},
                         a.from(first, end), size - done, done - first,
                         size - end);
      while (numRefused--)
        swapColumns(done + numRefused, --limit);
    }
    return done;
  }

  /// Eliminates with a pivot from column `j`, in the columns before `end`.
  bool tryPivot(int64_t j, int64_t end) {
    int64_t pivot = j;
    double best = 0, largest = 0;
    for (int64_t i = j; i < size; ++i) {
      double own = magnitude(a[i][j]);
      largest = std::max(largest, own);
      if (i < numCandidates && own > best) {
        best = own;
        pivot = i;
      }
    }
    if (best == 0 || best < kPivotThreshold * largest)
      return false;
    swapRows(a, j, int32_t(pivot), size, size);
    std::swap(rows[j], rows[pivot]);
    for (int64_t i = j + 1; i < size; ++i)
      subtractMultiple(a[i] + j + 1, a[i][j] = a[i][j] / a[j][j], a[j] + j + 1,
                       end - j - 1);
    return true;
  }

  void swapColumns(int64_t j, int64_t other) {
    for (int64_t i = 0; i < size; ++i)
      std::swap(a[i][j], a[i][other]);
    std::swap(columns[j], columns[other]);
  }

  Rows<E> a;
  int32_t *rows, *columns;
  int64_t size, numCandidates;
};

/// The factorization of one matrix. A pivot that is too small for its front is
/// *delayed*: its row and column go to the parent with the border (Duff and
/// Reid, "The multifrontal solution of unsymmetric sets of linear equations").
template <typename E>
class LuBuilder {
public:
  LuBuilder(const Analysis &analysis, Factors &factors)
      : analysis(analysis), factors(factors) {}

  void run(autodiff::runtime::SquarePattern pattern, const E *values) {
    int32_t numFronts = analysis.getNumFronts();
    factors.blocks.clear();
    factors.panels.truncate(0);
    factors.scales.truncate(0);
    factors.numBytes = 0;
    Temporary<E> scaled(std::ssize(pattern.columns));
    if (!scaled || !factors.blocks.grow(numFronts) ||
        !factors.panels.grow(numFronts) ||
        !factors.scales.grow(pattern.size()) || !fronts.grow(numFronts))
      return;
    // The threshold compares entries of different rows, so they get one scale.
    std::copy_n(values, pattern.columns.size(), scaled.data());
    for (int32_t row = 0; row < pattern.size(); ++row)
      factors.scales[row] = 1 / normalize(scaled + pattern.indptr[row],
                                          std::ssize(pattern.getRow(row)));
    analysis.traverse(/*isUpward=*/true, 0, [&](int32_t number, void *) {
      if (factors.isSingular)
        return;
      if (Front<E> front = assemble(number, scaled); front.a.data)
        keep(number, front, front.eliminate());
    });
  }

private:
  int64_t countDelayed(int32_t number) const {
    const Panel &panel = factors.panels[number];
    return panel.size - panel.numPivots - analysis.getBorderSize(number);
  }

  /// The rows and columns are the children's delayed ones, and then the front's
  /// own.
  Front<E> assemble(int32_t number, const E *values) {
    int64_t numDelayed = 0;
    for (int32_t child : analysis.children[number])
      numDelayed += countDelayed(child);
    std::span<int32_t> indices = analysis.indices[number];
    int64_t size = numDelayed + std::ssize(indices);
    Rows<E> a{allocate<E>(size * size + size), size};
    fronts[number] = a.data;
    if (!a.data)
      return {};
    auto *rows = reinterpret_cast<int32_t *>(a[size]), *columns = rows + size;
    std::fill_n(a.data, size * size, E());
    std::ranges::copy(indices, rows + numDelayed);
    std::ranges::copy(indices, columns + numDelayed);
    for (auto [entry, row, column] : analysis.entries[number])
      a[numDelayed + row][numDelayed + column] += values[entry];

    for (int64_t next = 0; int32_t child : analysis.children[number]) {
      const Panel &panel = factors.panels[child];
      int64_t count = countDelayed(child), rest = panel.size - panel.numPivots;
      std::copy_n(panel.rows + panel.numPivots, count, rows + next);
      std::copy_n(panel.columns + panel.numPivots, count, columns + next);
      const int32_t *positions = analysis.getPositions(child);
      Rows<E> from = Rows<E>{static_cast<E *>(fronts[child]), panel.size}.from(
          panel.numPivots, panel.numPivots);
      for (int64_t i = 0; i < rest; ++i) {
        E *to = a[i < count ? next + i : numDelayed + positions[i - count]];
        std::copy_n(from[i], count, to + next);
        for (int64_t j = count; j < rest; ++j)
          to[numDelayed + positions[j - count]] += from[i][j];
      }
      next += count;
      fronts.drop(child);
    }
    return {a, rows, columns, size, numDelayed + analysis.numPivots[number]};
  }

  /// Copies the rows and columns of the first `k` pivots into a panel.
  void keep(int32_t number, const Front<E> &front, int64_t k) {
    int64_t size = front.size, count = (2 * k + 1) * size;
    // A complete column without any pivot is 0, and will stay so.
    for (int64_t j = k; j < front.numCandidates; ++j) {
      bool isZero = true;
      for (int64_t i = k; i < size; ++i)
        isZero &= !(magnitude(front.a[i][j]) > 0);
      if (isZero || size == front.numCandidates)
        factors.isSingular = true;
    }
    Rows<E> upper{allocate<E>(count), size};
    factors.blocks[number] = upper.data;
    if (!upper.data)
      return;
    factors.numBytes += count * sizeof(E);
    Rows<E> lower = upper.from(k, 0);
    std::copy_n(front.a.data, k * size, upper.data);
    for (int64_t i = 0; i < size; ++i)
      for (int64_t j = 0; j < k; ++j)
        lower[j][i] = i == j ? makeElement<E>(1) : conj(front.a[i][j]);
    auto *rows = reinterpret_cast<int32_t *>(lower[k]);
    std::copy_n(front.rows, 2 * size, rows);
    factors.panels[number] = {upper.data,  lower.data, rows,
                              rows + size, int32_t(k), int32_t(size)};
  }

  const Analysis &analysis;
  Factors &factors;
  /// Each front, until its parent has added its border.
  Blocks fronts;
};

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_DIRECT_LU_H
