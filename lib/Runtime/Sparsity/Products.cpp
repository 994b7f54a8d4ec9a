//===- Products.cpp - The pattern of a sparse product ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Call.h"
#include "autodiff/Runtime/Library.h"

#include <algorithm>
#include <numeric>

using namespace autodiff::runtime;

namespace {
struct Product {
  /// Calls `visitRow(row, forEachColumn)` in parallel. `forEachColumn` takes a
  /// function, and calls it once on each column of that row of the product
  /// (Gustavson, "Two fast algorithms for sparse matrices").
  void run(auto visitRow) const {
    // Each task clears a mark for each column, so there are few tasks.
    constexpr int64_t kLeastEntries = 1 << 12;
    int64_t numTasks =
        std::clamp<int64_t>(indptrA[numRows] / kLeastEntries, 1,
                            4 * int64_t(Frame::current().getNumThreads()));
    launch(numTasks, 0, [&](int64_t task, void *) {
      Temporary<int64_t> lastRows(numColumns);
      if (!lastRows)
        return;
      std::fill_n(lastRows.data(), numColumns, -1);
      for (int64_t row = numRows * task / numTasks;
           row < numRows * (task + 1) / numTasks; ++row)
        visitRow(row, [&](auto visit) {
          for (int64_t left = indptrA[row], last = indptrA[row + 1];
               left < last; ++left)
            for (int64_t right = indptrB[columnsA[left]],
                         end = indptrB[columnsA[left] + 1];
                 right < end; ++right)
              if (std::exchange(lastRows[columnsB[right]], row) != row)
                visit(columnsB[right]);
        });
    });
  }

  const int64_t *indptrA, *columnsA, *indptrB, *columnsB;
  int64_t numRows, numColumns;
};
} // namespace

void autodiffRtProductIndptr(const int64_t *indptrA, const int64_t *columnsA,
                             const int64_t *indptrB, const int64_t *columnsB,
                             int64_t numRows, int64_t numColumns,
                             int64_t *indptr) {
  std::fill_n(indptr, numRows + 1, 0);
  runLibrary([=] {
    Product{indptrA, columnsA, indptrB, columnsB, numRows, numColumns}.run(
        [=](int64_t row, auto forEachColumn) {
          int64_t count = 0;
          forEachColumn([&](int64_t) { ++count; });
          indptr[row + 1] = count;
        });
  });
  std::partial_sum(indptr, indptr + numRows + 1, indptr);
}

void autodiffRtProductColumns(const int64_t *indptrA, const int64_t *columnsA,
                              const int64_t *indptrB, const int64_t *columnsB,
                              int64_t numRows, int64_t numColumns,
                              const int64_t *indptr, int64_t *columns) {
  runLibrary([=] {
    Product{indptrA, columnsA, indptrB, columnsB, numRows, numColumns}.run(
        [=](int64_t row, auto forEachColumn) {
          int64_t *next = columns + indptr[row];
          forEachColumn([&](int64_t column) { *next++ = column; });
          std::sort(columns + indptr[row], next);
        });
  });
}
