//===- Ordering.cpp - Permutations that limit fill ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ordering.h"

#include <amd.h>

using namespace autodiff::runtime;

static bool stores(SquarePattern pattern, int64_t row, int64_t column) {
  return std::ranges::binary_search(pattern.getRow(row), column);
}

static bool needsMatching(SquarePattern pattern) {
  int64_t numMirrored = 0;
  bool hasDiagonal = true;
  for (int32_t row = 0; row < pattern.size(); ++row)
    hasDiagonal &= stores(pattern, row, row);
  for (int32_t row = 0; !hasDiagonal && row < pattern.size(); ++row)
    for (int64_t column : pattern.getRow(row))
      numMirrored += stores(pattern, column, row);
  return !hasDiagonal && 2 * numMirrored < std::ssize(pattern.columns);
}

/// Searches depth first for paths that augment the matching, in phases whose
/// paths share no column (Pothen and Fan, "Computing the block triangular form
/// of a sparse matrix").
bool autodiff::runtime::matchRows(SquarePattern pattern,
                                  Vector<int32_t> &places) {
  int32_t n = pattern.size();
  if (!places.fill(n, -1))
    return false;
  if (!needsMatching(pattern))
    return std::iota(places.begin(), places.end(), 0), true;

  Vector<int32_t> owners, visits, path, numTried;
  if (!owners.fill(n, -1) || !visits.grow(n) || !path.grow(n) ||
      !numTried.grow(n))
    return false;
  auto augment = [&](int32_t start, int32_t phase) {
    int32_t depth = 0;
    path[0] = start;
    numTried[0] = 0;
    while (depth >= 0) {
      std::span<const int64_t> row = pattern.getRow(path[depth]);
      auto isFree = [&](int64_t column) { return owners[column] < 0; };
      if (auto free =
              numTried[depth] ? row.end() : std::ranges::find_if(row, isFree);
          free != row.end()) {
        for (auto column = int32_t(*free); depth >= 0; --depth) {
          owners[column] = path[depth];
          std::swap(column, places[path[depth]]);
        }
        return true;
      }
      if (numTried[depth] == std::ssize(row)) {
        --depth;
        continue;
      }
      // Every other phase goes through the rows backwards.
      int32_t step = numTried[depth]++;
      int64_t column = row[phase % 2 ? step : row.size() - 1 - step];
      if (std::exchange(visits[column], phase) != phase) {
        path[++depth] = owners[column];
        numTried[depth] = 0;
      }
    }
    return false;
  };
  bool hasGrown = true;
  for (int32_t phase = 1; std::exchange(hasGrown, false) && !autodiffRtFailed();
       ++phase)
    for (int32_t row = 0; row < n; ++row)
      hasGrown |= places[row] < 0 && augment(row, phase);

  // If any row is left, the matrix is singular.
  const int32_t *spare = owners.begin();
  for (int32_t &place : places) {
    if (place >= 0)
      continue;
    spare = std::find<const int32_t *>(spare, owners.end(), -1);
    place = int32_t(spare++ - owners.begin());
  }
  return true;
}

/// `amd_2` is the entry of AMD that allocates nothing. It takes lists without
/// repeats, in an array with room to spare, and overwrites them.
bool autodiff::runtime::orderVertices(const Graph &graph,
                                      Vector<int32_t> &places) {
  int32_t n = graph.size(), end = 0;
  size_t capacity = graph.items.size() + graph.items.size() / 5 + 2 * size_t(n);
  Vector<int32_t> lists, arrays;
  if (!places.grow(n) || !lists.grow(capacity) ||
      !arrays.fill(8 * size_t(n), -1))
    return false;
  int32_t *starts = arrays.begin(), *lengths = starts + n, *marks = lengths + n;
  for (int32_t vertex = 0; vertex < n; ++vertex) {
    starts[vertex] = end;
    for (int32_t neighbour : graph[vertex])
      if (std::exchange(marks[neighbour], vertex) != vertex)
        lists[end++] = neighbour;
    lengths[vertex] = end - starts[vertex];
  }
  auto getSpare = [&](int64_t i) { return marks + i * n; };
  amd_2(n, starts, lists.begin(), lengths, int32_t(capacity), end, getSpare(0),
        /*Next=*/places.begin(), getSpare(1), getSpare(2), getSpare(3),
        getSpare(4), getSpare(5), /*Control=*/nullptr, /*Info=*/nullptr);
  return true;
}
