//===- Colouring.cpp - Colouring a sparsity pattern -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// See Gebremedhin, Manne and Pothen, "What color is your Jacobian? Graph
// coloring for computing derivatives" (2005).
//
//===----------------------------------------------------------------------===//

#include "Colouring.h"

#include <bit>
#include <numeric>

using namespace autodiff::runtime;

static constexpr int32_t kNone = -1;

bool Pattern::operator==(const Pattern &other) const {
  return numColumns == other.numColumns &&
         std::ranges::equal(indptr, other.indptr) &&
         std::ranges::equal(indices, other.indices);
}

static bool transpose(const Pattern &a, Pattern &out) {
  Vector<int64_t> next;
  out.numColumns = a.getNumRows();
  if (!out.indptr.grow(a.numColumns + 1) || !out.indices.grow(a.indices.size()))
    return false;
  for (int32_t column : a.indices)
    ++out.indptr[column + 1];
  std::inclusive_scan(out.indptr.begin(), out.indptr.end(), out.indptr.begin());
  if (!next.append(out.indptr))
    return false;
  for (int32_t row = 0; row < a.getNumRows(); ++row)
    for (int32_t column : a[row])
      out.indices[next[column]++] = row;
  return true;
}

/// The rows of `a`, from the longest to the shortest.
static bool sortByLength(const Pattern &a, Vector<int32_t> &rows) {
  if (!rows.grow(a.getNumRows()))
    return false;
  std::iota(rows.begin(), rows.end(), 0);
  std::sort(rows.begin(), rows.end(), [&](int32_t i, int32_t j) {
    return std::pair(a[j].size(), i) < std::pair(a[i].size(), j);
  });
  return true;
}

namespace {
/// Finds the least colour that has not been forbidden for a vertex.
class Palette {
public:
  bool start(int64_t numVertices) {
    return forbiddenFor.fill(numVertices + 2, kNone);
  }
  void forbid(int32_t colour, int32_t vertex) {
    forbiddenFor[colour + 1] = vertex;
  }
  int32_t pick(int32_t vertex, int32_t least = 0) {
    while (forbiddenFor[least + 1] == vertex)
      ++least;
    count = std::max<int64_t>(count, least + 1);
    return least;
  }

  int64_t count = 0;

private:
  Vector<int32_t> forbiddenFor;
};
} // namespace

//===----------------------------------------------------------------------===//
// Columns that share no row
//===----------------------------------------------------------------------===//

/// Brelaz's heuristic: next colour a column whose neighbours have the most
/// colours. It tends to find the best colouring of a regular grid. Returns the
/// number of colours, unless that would exceed `most`, which is below 64.
static std::optional<int64_t> colourBySaturation(const Pattern &a,
                                                 const Pattern &columns,
                                                 int64_t most,
                                                 Vector<int32_t> &colours) {
  Vector<uint64_t> taken;
  // A column is queued again whenever its saturation grows.
  Vector<int32_t> queues[64];
  size_t heads[64] = {};
  if (!taken.grow(a.numColumns) || !colours.fill(a.numColumns, kNone))
    return std::nullopt;
  // Next to the boundary of a grid, the first choices tend to be wrong. So
  // start among the longest columns, at a fraction that is unlikely to be the
  // end of a grid line.
  if (!sortByLength(columns, queues[0]))
    return std::nullopt;
  std::span<int32_t> order = queues[0];
  auto numLongest = std::ranges::count_if(order, [&](int32_t column) {
    return columns[column].size() == columns[order.front()].size();
  });
  if (numLongest != 0)
    std::swap(order.front(), order[numLongest * 618 / 1000]);
  int64_t count = 0;
  for (int level = 0; level >= 0;) {
    if (heads[level] == queues[level].size()) {
      queues[level].truncate(heads[level] = 0);
      --level;
      continue;
    }
    int32_t column = queues[level][heads[level]++];
    if (colours[column] != kNone || columns[column].empty())
      continue;
    int colour = colours[column] = std::countr_one(taken[column]);
    if ((count = std::max<int64_t>(count, colour + 1)) > most)
      return std::nullopt;
    for (int32_t row : columns[column]) {
      for (int32_t other : a[row]) {
        if (colours[other] != kNone || taken[other] >> colour & 1)
          continue;
        int saturation = std::popcount(taken[other] |= uint64_t(1) << colour);
        level = std::max(level, saturation);
        if (!queues[saturation].push(other))
          return std::nullopt;
      }
    }
  }
  return count;
}

/// `columns` is the transpose of `a`.
static bool colourColumns(const Pattern &a, const Pattern &columns,
                          Vector<int32_t> &colours, int64_t &count) {
  Palette palette;
  if (!colours.fill(a.numColumns, kNone) || !palette.start(a.numColumns))
    return false;
  int64_t longest = 0, numUsed = 0;
  for (int64_t row = 0; row < a.getNumRows(); ++row)
    longest = std::max(longest, std::ssize(a[row]));
  for (int64_t column = 0; column < a.numColumns; ++column)
    numUsed += !columns[column].empty();
  // Searching a nearly dense pattern would take cubic time, and save less than
  // half.
  bool isDense = longest > 256 && 2 * longest > numUsed;
  for (int32_t column = 0; column < a.numColumns; ++column) {
    if (columns[column].empty())
      continue;
    if (isDense) {
      colours[column] = static_cast<int32_t>(palette.count++);
      continue;
    }
    for (int32_t row : columns[column])
      for (int32_t other : a[row])
        palette.forbid(colours[other], column);
    colours[column] = palette.pick(column);
    if (autodiffRtFailed())
      return false;
  }
  count = palette.count;

  // No colouring has fewer colours than a row has entries.
  Vector<int32_t> better;
  if (count > longest && count <= 64) {
    if (std::optional<int64_t> fewer =
            colourBySaturation(a, columns, count - 1, better)) {
      count = *fewer;
      std::ranges::copy(better, colours.begin());
    }
  }
  return !autodiffRtFailed();
}

/// Marks the rows to compute in reverse mode, which are the longest ones. The
/// others need at least as many colours as one of them has entries, and the
/// marked rows as many as they have in one column. This minimizes the sum.
static bool chooseReverseRows(const Pattern &a, Vector<bool> &isReverse) {
  Vector<int32_t> rows, heights;
  if (!sortByLength(a, rows) || !heights.grow(a.numColumns))
    return false;
  int64_t numRows = a.getNumRows(), height = 0, best = 0, cost = INT64_MAX,
          forward = 0;
  for (int64_t count = 0; count < numRows; ++count) {
    std::span<const int32_t> row = a[rows[count]];
    if (count == 0) {
      forward = std::ssize(row);
    } else if (std::ssize(row) + height < cost) {
      best = count;
      cost = std::ssize(row) + height;
    }
    for (int32_t column : row)
      height = std::max<int64_t>(height, ++heights[column]);
  }
  // The bounds are rough, and two modes each run the function, so a mix must
  // clearly win.
  if (cost > std::min(forward, height) / 2)
    best = forward <= height ? 0 : numRows;
  for (int64_t i = 0; i < best; ++i)
    isReverse[rows[i]] = true;
  return true;
}

static bool colourLines(Colouring &out, Method method) {
  const Pattern &a = out.pattern;
  int64_t numRows = a.getNumRows();
  Vector<bool> isReverse;
  if (!isReverse.fill(numRows, method == Method::Rows) ||
      (method == Method::Both && !chooseReverseRows(a, isReverse)))
    return false;
  for (bool reverse : {false, true}) {
    Pattern part, transposed;
    bool ok = part.start(a.numColumns);
    for (int64_t row = 0; ok && row < numRows; ++row)
      ok = part.addRow(
          a[row].first(isReverse[row] == reverse ? a[row].size() : 0));
    if (!ok || !transpose(part, transposed) ||
        !(reverse ? colourColumns(transposed, part, out.rowColours,
                                  out.numRowColours)
                  : colourColumns(part, transposed, out.columnColours,
                                  out.numColumnColours)))
      return false;
  }
  int64_t *place = out.places.begin();
  for (int64_t row = 0; row < numRows; ++row)
    for (int32_t column : a[row])
      *place++ = isReverse[row]
                     ? out.numColumnColours * numRows +
                           out.rowColours[row] * a.numColumns + column
                     : out.columnColours[column] * numRows + row;
  return true;
}

//===----------------------------------------------------------------------===//
// Symmetric matrices
//===----------------------------------------------------------------------===//

/// A star colouring in which the middle of a path has the lower colour if its
/// ends have the same. Of the two vertices of an edge, the one with the higher
/// colour thus has no other neighbour of the lower, and the entry can be read
/// in its row.
///
/// A few vertices with many neighbours, the *hubs*, each get a low colour of
/// their own. Paths through them then need no search.
static bool colourStars(Colouring &out) {
  const Pattern &a = out.pattern;
  int64_t size = a.numColumns, numHubs = 0;
  Vector<int32_t> order, &colours = out.columnColours;
  Palette palette;
  if (!sortByLength(a, order) || !colours.fill(size, kNone) ||
      !out.rowColours.fill(size, kNone) || !palette.start(size))
    return false;
  auto getCost = [&](int64_t count) {
    return count + (count == size ? 0 : std::ssize(a[order[count]]));
  };
  // A long row that this does not shorten makes the matrix dense, and then all
  // are hubs.
  for (int64_t count = 1; count <= size; ++count)
    if (getCost(count) < getCost(numHubs) + (count == size))
      numHubs = count;
  for (; palette.count < numHubs; ++palette.count)
    colours[order[palette.count]] = static_cast<int32_t>(palette.count);

  for (int32_t vertex = 0; vertex < size; ++vertex) {
    if (colours[vertex] != kNone || a[vertex].empty())
      continue;
    for (int32_t middle : a[vertex]) {
      int32_t own = colours[middle];
      if (middle == vertex || (own != kNone && own < numHubs))
        continue;
      palette.forbid(own, vertex);
      for (int32_t end : a[middle])
        if (own == kNone || colours[end] < own)
          palette.forbid(colours[end], vertex);
    }
    colours[vertex] = palette.pick(vertex, static_cast<int32_t>(numHubs));
    if (autodiffRtFailed())
      return false;
  }
  out.numColumnColours = palette.count;

  // Columns that share no row make a star colouring too, and on a grid a better
  // one.
  Vector<int32_t> better;
  if (numHubs == 0 && palette.count <= 64) {
    if (std::optional<int64_t> fewer =
            colourBySaturation(a, a, palette.count - 1, better)) {
      out.numColumnColours = *fewer;
      std::ranges::copy(better, colours.begin());
    }
  }

  int64_t *place = out.places.begin();
  for (int32_t row = 0; row < size; ++row)
    for (int32_t column : a[row])
      *place++ = colours[column] <= colours[row] ? colours[column] * size + row
                                                 : colours[row] * size + column;
  return true;
}

bool Colouring::compute(Method method) {
  if (!places.grow(pattern.indices.size()))
    return false;
  if (method != Method::Star)
    return colourLines(*this, method);
  Pattern transposed;
  if (!transpose(pattern, transposed))
    return false;
  return transposed == pattern ? colourStars(*this)
                               : colourLines(*this, Method::Columns);
}
