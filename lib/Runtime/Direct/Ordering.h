//===- Ordering.h - Permutations that limit fill ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DIRECT_ORDERING_H
#define AUTODIFF_LIB_RUNTIME_DIRECT_ORDERING_H

#include "../Vector.h"

#include <numeric>

namespace autodiff::runtime {

/// The pattern of a square CSR matrix, whose rows are sorted.
struct SquarePattern {
  int32_t size() const { return int32_t(indptr.size() - 1); }
  std::span<const int64_t> getRow(int64_t row) const {
    return columns.subspan(indptr[row], indptr[row + 1] - indptr[row]);
  }

  std::span<const int64_t> indptr, columns;
};

/// Items in consecutive groups.
template <typename T>
struct Groups {
  int32_t size() const { return int32_t(starts.size() - 1); }
  std::span<T> operator[](int64_t group) const {
    return {items.begin() + starts[group], items.begin() + starts[group + 1]};
  }

  /// Sorts items into `count` groups. `visit` is called twice, with a function
  /// that takes a group and an item. Returns false if memory has run out.
  bool build(int64_t count, auto visit) {
    if (!starts.grow(count + 2))
      return false;
    visit([&](int64_t group, const T &) { ++starts[group + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    if (!items.grow(starts[count + 1]))
      return false;
    visit([&](int64_t group, const T &item) {
      items[starts[group + 1]++] = item;
    });
    starts.truncate(count + 1);
    return true;
  }

  Vector<int64_t> starts;
  Vector<T> items;
};

/// The neighbours of each vertex. They may repeat.
using Graph = Groups<int32_t>;

// These return false if memory has run out.

/// Gives each row a place, so that the matrix has entries all along its
/// diagonal if it can. A pattern that is mostly symmetric keeps its order.
bool matchRows(SquarePattern pattern, Vector<int32_t> &places);

/// Gives each vertex its place in an order of approximate minimum degree.
bool orderVertices(const Graph &graph, Vector<int32_t> &places);

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DIRECT_ORDERING_H
