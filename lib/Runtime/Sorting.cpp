//===- Sorting.cpp - Sorting keys and patterns ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Processor.h"
#include "SortingNetwork.h"
#include "autodiff/Runtime/Library.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

using namespace autodiff::runtime;

namespace {
struct Item {
  uint64_t key;
  int64_t origin;
};
} // namespace

/// A stable radix sort by key. Returns whichever of `items` and `spare` holds
/// the result.
static Item *sortItems(Item *items, Item *spare, int64_t count) {
  constexpr int kDigitBits = 11;
  uint64_t differing = 0;
  bool isSorted = true;
  for (int64_t i = 1; i < count; ++i) {
    differing |= items[i].key ^ items[0].key;
    isSorted &= items[i - 1].key <= items[i].key;
  }
  while (differing && !isSorted) {
    int shift = std::countr_zero(differing);
    auto digit = [&](const Item &item) {
      return item.key >> shift & ((1 << kDigitBits) - 1);
    };
    int64_t starts[1 << kDigitBits] = {};
    for (int64_t i = 0; i < count; ++i)
      ++starts[digit(items[i])];
    std::exclusive_scan(starts, std::end(starts), starts, int64_t(0));
    for (int64_t i = 0; i < count; ++i)
      spare[starts[digit(items[i])]++] = items[i];
    std::swap(items, spare);
    differing &= ~(uint64_t((1 << kDigitBits) - 1) << shift);
  }
  return items;
}

/// Sorts numbers that have the high bits of a key above its position, and then
/// each run of keys that agree in those bits. `scratch` has room for twice
/// `padded` numbers.
static void sortByNetwork(const int64_t *keys, int64_t length, int64_t padded,
                          double *scratch, int64_t *order) {
  constexpr int kFractionBits = 52;
  auto [least, most] = std::ranges::minmax(std::span(keys, length));
  int positionBits = std::countr_zero(uint64_t(padded));
  int dropped = std::max(0, int(std::bit_width(uint64_t(most) - least)) +
                                positionBits - kFractionBits);
  for (int64_t i = 0; i < length; ++i)
    scratch[i] = std::bit_cast<double>(
        std::bit_cast<uint64_t>(1.0) |
        (uint64_t(keys[i]) - least) >> dropped << positionBits | i);
  std::fill(scratch + length, scratch + padded, 2.0);
  double *sorted = scratch + padded;
  AUTODIFF_FOR_PROCESSOR(Network).sort(scratch, padded, sorted);

  auto getBits = [&](int64_t i) { return std::bit_cast<int64_t>(sorted[i]); };
  for (int64_t i = 0; i < length; ++i)
    order[i] = getBits(i) & (padded - 1);
  auto isBefore = [&](int64_t a, int64_t b) {
    return std::pair(keys[a], a) < std::pair(keys[b], b);
  };
  for (int64_t first = 0, i = 1; dropped && i <= length; ++i) {
    if (i < length && (getBits(i) ^ getBits(first)) < padded)
      continue;
    if (!std::is_sorted(order + first, order + i, isBefore))
      std::sort(order + first, order + i, isBefore);
    first = i;
  }
}

static void sortByRadix(const int64_t *keys, int64_t length, Item *items,
                        int64_t *order) {
  for (int64_t i = 0; i < length; ++i)
    items[i] = {uint64_t(keys[i] ^ INT64_MIN), i};
  items = sortItems(items, items + length, length);
  for (int64_t i = 0; i < length; ++i)
    order[i] = items[i].origin;
}

void autodiffRtSortRows(const int64_t *keys, int64_t numRows, int64_t length,
                        int64_t *order) {
  // Beyond this length the network leaves the L1 cache.
  constexpr int64_t kTaskItems = 2048, kLongestNetwork = 4096;
  int64_t perTask = kTaskItems / (length + 1) + 1;
  int64_t padded = std::max(int64_t(std::bit_ceil(uint64_t(length))),
                            SortingNetwork::kLeastCount);
  bool isShort = length <= kLongestNetwork;
  runLibrary([=] {
    launch(length ? (numRows + perTask - 1) / perTask : 0,
           2 * (isShort ? padded * sizeof(double) : length * sizeof(Item)),
           [=](int64_t task, void *scratch) {
             for (int64_t row = task * perTask;
                  row < std::min(numRows, (task + 1) * perTask); ++row) {
               int64_t start = row * length;
               if (isShort)
                 sortByNetwork(keys + start, length, padded,
                               static_cast<double *>(scratch), order + start);
               else
                 sortByRadix(keys + start, length, static_cast<Item *>(scratch),
                             order + start);
             }
           });
  });
}

void autodiffRtRankPlaces(const int64_t *places, int64_t numLevels,
                          int64_t count, int64_t *slots, int64_t *numSlots) {
  runLibrary([=] {
    Temporary<Item> first(count), second(count);
    if (!first || !second)
      return;
    Item *items = first;
    for (int64_t i = 0; i < count; ++i)
      items[i].origin = i;
    // Each round sorts by as many levels as fit in one key, starting with the
    // last levels.
    int64_t level = numLevels, rounds = 0;
    for (; level > 0; ++rounds) {
      for (int used = 0; level > 0; --level) {
        const int64_t *row = places + (level - 1) * count;
        int bits = std::bit_width(std::reduce(row, row + count, uint64_t(1),
                                              std::bit_or<uint64_t>()));
        if (used + bits > 64)
          break;
        for (int64_t i = 0; i < count; ++i)
          items[i].key = (used ? items[i].key : 0) |
                         uint64_t(row[items[i].origin]) << used;
        used += bits;
      }
      items = sortItems(items, items == first ? second : first, count);
    }

    *numSlots = 0;
    for (int64_t i = 0; i < count; ++i) {
      bool isNew = i == 0 || items[i].key != items[i - 1].key;
      for (level = 0; rounds > 1 && !isNew && level < numLevels; ++level)
        isNew = places[level * count + items[i].origin] !=
                places[level * count + items[i - 1].origin];
      *numSlots += isNew;
      slots[items[i].origin] = *numSlots - 1;
    }
  });
}

/// A stable, parallel counting sort of `count` items into `numGroups`, whose
/// starts go to `indptr`. `forEachItem(first, end, visit)` calls
/// `visit(group, put)` for each item of that range, and `put` takes its place.
static void groupItems(int64_t count, int64_t numGroups, int64_t *indptr,
                       auto forEachItem) {
  constexpr int64_t kLeastPart = 2 << 10, kMostParts = 64;
  int64_t numParts = std::clamp<int64_t>(count / kLeastPart, 1, kMostParts);
  // Parts must not share a cache line, or compete for the same cache sets.
  int64_t stride = numGroups + kCacheLine / int64_t(sizeof(int64_t));
  Temporary<int64_t> counters(numParts * stride);
  if (!counters)
    return;
  auto runParts = [&](auto visit) {
    launch(numParts, 0, [&](int64_t part, void *) {
      int64_t *own = counters + part * stride;
      forEachItem(count * part / numParts, count * (part + 1) / numParts,
                  [=](int64_t group, auto put) { visit(own[group], put); });
    });
  };
  std::fill_n(counters.data(), numParts * stride, 0);
  runParts([](int64_t &counter, auto) { ++counter; });
  int64_t total = 0;
  for (int64_t group = 0; group < numGroups; ++group) {
    indptr[group] = total;
    for (int64_t part = 0; part < numParts; ++part)
      total += std::exchange(counters[part * stride + group], total);
  }
  indptr[numGroups] = total;
  runParts([](int64_t &place, auto put) { put(place++); });
}

void autodiffRtGroupKeys(const int64_t *keys, int64_t count, int64_t extent,
                         int64_t *indptr, int64_t *order) {
  runLibrary([=] {
    // Each group makes a pass over the updates, so few threads get few groups.
    int64_t numGroups = std::min<int64_t>(
        int64_t(4) * Frame::current().getNumThreads(), AutodiffRtNumKeyGroups);
    uint64_t scale = (uint64_t(numGroups) << 48) / std::max<int64_t>(extent, 1);
    std::fill_n(indptr, AutodiffRtNumKeyGroups + 1, count);
    groupItems(count, numGroups, indptr,
               [=](int64_t first, int64_t end, auto visit) {
                 for (int64_t i = first; i < end; ++i)
                   visit(keys[i] * scale >> 48,
                         [=](int64_t place) { order[place] = i; });
               });
  });
}

/// The entries are first grouped by the high bits of their column. Each group
/// then fits a core's cache, and is sorted by the low bits.
void autodiffRtTransposePattern(const int64_t *indptr, const int64_t *columns,
                                int64_t numRows, int64_t numColumns,
                                int64_t *newIndptr, int64_t *rows,
                                int64_t *origins) {
  constexpr int64_t kMostGroups = 128, kLeastGroup = 4 << 10, kAhead = 16;
  int64_t count = indptr[numRows];
  int shift = std::bit_width(uint64_t(
      numColumns / std::clamp<int64_t>(count / kLeastGroup, 1, kMostGroups)));
  int64_t width = int64_t(1) << shift, numGroups = (numColumns >> shift) + 1;
  runLibrary([=] {
    int64_t starts[kMostGroups + 1];
    groupItems(
        count, numGroups, starts, [=](int64_t first, int64_t end, auto visit) {
          int64_t row =
              std::upper_bound(indptr, indptr + numRows, first) - indptr - 1;
          for (int64_t p = first; p < end; ++p) {
            visit(columns[p] >> shift, [&](int64_t place) {
              while (indptr[row + 1] <= p)
                ++row;
              // The hardware prefetcher follows too few streams.
              __builtin_prefetch(rows + place + kAhead, 1);
              __builtin_prefetch(origins + place + kAhead, 1);
              rows[place] = row;
              origins[place] = p << shift | (columns[p] & (width - 1));
            });
          }
        });
    launch(numGroups, 0, [&](int64_t group, void *) {
      int64_t start = starts[group], size = starts[group + 1] - start,
              first = group << shift;
      Temporary<int64_t> ownRows(size), ownOrigins(size);
      if (!ownRows || !ownOrigins)
        return;
      std::copy_n(rows + start, size, ownRows.data());
      std::copy_n(origins + start, size, ownOrigins.data());
      // Each column's end moves down to its start.
      std::span ends(newIndptr + first,
                     std::min(width, numColumns + 1 - first));
      std::ranges::fill(ends, 0);
      for (int64_t i = 0; i < size; ++i)
        ++ends[ownOrigins[i] & (width - 1)];
      std::inclusive_scan(ends.begin(), ends.end(), ends.begin(), std::plus(),
                          start);
      for (int64_t i = size; i--;) {
        int64_t place = --ends[ownOrigins[i] & (width - 1)];
        rows[place] = ownRows[i];
        origins[place] = ownOrigins[i] >> shift;
      }
    });
  });
}
