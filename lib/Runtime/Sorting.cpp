//===- Sorting.cpp - Sorting by counting ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "autodiff/Runtime/Library.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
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

void autodiffRtSortRows(const int64_t *keys, int64_t numRows, int64_t length,
                        int64_t *order) {
  constexpr int64_t kTaskItems = 4096, kFewItems = 512;
  int64_t perTask = kTaskItems / (length + 1) + 1;
  runLibrary([=] {
    launch(length ? (numRows + perTask - 1) / perTask : 0,
           2 * length * sizeof(Item), [=](int64_t task, void *scratch) {
             for (int64_t row = task * perTask;
                  row < std::min(numRows, (task + 1) * perTask); ++row) {
               auto *items = static_cast<Item *>(scratch);
               for (int64_t i = 0; i < length; ++i)
                 items[i] = {uint64_t(keys[row * length + i] ^ INT64_MIN), i};
               if (length > kFewItems)
                 items = sortItems(items, items + length, length);
               else
                 std::sort(items, items + length, [](Item a, Item b) {
                   return a.key != b.key ? a.key < b.key : a.origin < b.origin;
                 });
               for (int64_t i = 0; i < length; ++i)
                 order[row * length + i] = items[i].origin;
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

void autodiffRtTransposePattern(const int64_t *indptr, const int64_t *columns,
                                int64_t numRows, int64_t numColumns,
                                int64_t *newIndptr, int64_t *rows,
                                int64_t *origins) {
  runLibrary([=] {
    // This is a parallel counting sort, in which each part counts the columns
    // of a range of rows. The result does not depend on the number of parts.
    int64_t count = indptr[numRows];
    int64_t numParts =
        std::clamp<int64_t>(count / std::max<int64_t>(2 * numColumns, 1 << 14),
                            1, Frame::current().getNumThreads());
    Temporary<int64_t> counters(numParts * numColumns);
    if (!counters)
      return;
    auto getFirstRow = [&](int64_t part) {
      return std::lower_bound(indptr, indptr + numRows,
                              count / numParts * part +
                                  (part == numParts) * count) -
             indptr;
    };
    launch(numParts, 0, [&](int64_t part, void *) {
      int64_t *own = counters + part * numColumns;
      std::fill_n(own, numColumns, 0);
      for (int64_t p = indptr[getFirstRow(part)],
                   end = indptr[getFirstRow(part + 1)];
           p < end; ++p)
        ++own[columns[p]];
    });
    int64_t total = 0;
    for (int64_t column = 0; column < numColumns; ++column) {
      newIndptr[column] = total;
      for (int64_t part = 0; part < numParts; ++part)
        total += std::exchange(counters[part * numColumns + column], total);
    }
    newIndptr[numColumns] = total;
    launch(numParts, 0, [&](int64_t part, void *) {
      constexpr int64_t kAhead = 16;
      int64_t *own = counters + part * numColumns;
      for (int64_t row = getFirstRow(part), last = getFirstRow(part + 1);
           row < last; ++row) {
        for (int64_t p = indptr[row], end = indptr[row + 1]; p < end; ++p) {
          __builtin_prefetch(own + columns[std::min(p + 2 * kAhead, count - 1)],
                             1);
          int64_t later = own[columns[std::min(p + kAhead, count - 1)]];
          __builtin_prefetch(rows + later, 1);
          __builtin_prefetch(origins + later, 1);
          int64_t place = own[columns[p]]++;
          rows[place] = row;
          origins[place] = p;
        }
      }
    });
  });
}
