//===- Sparsity.cpp - The routines of sparse Jacobians --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Caches.h"
#include "Colouring.h"
#include "Sets.h"
#include "autodiff/Runtime/Library.h"

#include <memory>

using namespace autodiff::runtime;

/// How many colourings of one site are kept, apart from those of the current
/// call.
static constexpr int kMostKept = 4;

static uint64_t getCallNumber() {
  return Frame::current().call.context->getExtension().numCalls;
}

namespace {
struct Entry : Colouring {
  bool isFor(int64_t otherSite, std::span<const int64_t> otherKey) const {
    return site == otherSite && std::ranges::equal(key, otherKey);
  }

  int64_t site = 0, ticket = 0;
  Vector<int64_t> key;
  /// The number of the last call that has used this.
  uint64_t lastCall = 0;
};

/// What a context knows about patterns.
struct Store : Cache {
  Store() = default;
  Store(const Store &) = delete;
  Store &operator=(const Store &) = delete;
  ~Store() {
    for (Entry *entry : entries)
      dispose(entry);
  }

  /// Returns the first entry that `matches`, or null, and notes that it is in
  /// use.
  Entry *use(auto matches) {
    Entry **found = std::find_if(entries.begin(), entries.end(), matches);
    if (found == entries.end())
      return nullptr;
    std::rotate(entries.begin(), found, found + 1);
    entries[0]->lastCall = getCallNumber();
    return entries[0];
  }

  /// Drops the least recently used entries of `site`.
  void evict(int64_t site) {
    uint64_t call = getCallNumber();
    int count = 0;
    Entry **end =
        std::remove_if(entries.begin(), entries.end(), [&](Entry *entry) {
          if (entry->site != site || ++count <= kMostKept ||
              (call != 0 && entry->lastCall == call))
            return false;
          dispose(entry);
          return true;
        });
    entries.truncate(end - entries.begin());
  }

  SetStore sets;
  /// The most recently used come first.
  Vector<Entry *> entries;
  int64_t lastTicket = 0;
};
} // namespace

static void withColouring(const int64_t *ticket, auto body) {
  withCache<Store>([&](Store &store) {
    if (Entry *entry =
            store.use([&](Entry *each) { return each->ticket == *ticket; }))
      return body(*entry);
    Frame::current().fail(AutodiffCheckFailed, nullptr,
                          Message()
                              << "no colouring has the ticket " << *ticket);
  });
}

void autodiffRtUnite(const int64_t *x, int64_t size, const int64_t *updates,
                     int64_t count, const int64_t *indices, int64_t hasIndices,
                     int64_t *out) {
  std::copy_n(x, size, out);
  withCache<Store>([&](Store &store) {
    Frame &frame = Frame::current();
    for (int64_t k = 0; k < count && !frame.hasFailed(); ++k) {
      int64_t at = hasIndices ? indices[k] : k;
      if (at < 0 || at >= size)
        frame.fail(AutodiffCheckFailed, nullptr,
                   Message() << "index " << at << " is out of range for "
                             << size << " sets");
      else if (store.sets.check(out[at]) && store.sets.check(updates[k]))
        out[at] = store.sets.unite(out[at], updates[k]);
    }
  });
}

void autodiffRtRecallColouring(int64_t site, const int64_t *key,
                               int64_t keySize, int64_t *ticket) {
  *ticket = 0;
  withCache<Store>([&](Store &store) {
    if (Entry *entry = store.use([&](Entry *each) {
          return each->isFor(site, {key, key + keySize});
        }))
      *ticket = entry->ticket;
  });
}

static bool readPattern(SetStore &store, std::span<const int64_t> sets,
                        int64_t numColumns, Pattern &pattern) {
  Frame &frame = Frame::current();
  if (numColumns < 0 || std::max(numColumns, std::ssize(sets)) > INT32_MAX)
    frame.fail(AutodiffCheckFailed, nullptr,
               Message() << "cannot colour a pattern of " << std::ssize(sets)
                         << " x " << numColumns);
  if (frame.hasFailed() || !pattern.start(numColumns))
    return false;
  for (int64_t set : sets) {
    if (!store.check(set))
      return false;
    std::span<const int32_t> row = store.list(set);
    if (!row.empty() && row.back() >= numColumns)
      frame.fail(AutodiffCheckFailed, nullptr,
                 Message() << "column " << row.back() << " is out of range for "
                           << numColumns);
    if (autodiffRtFailed() || !pattern.addRow(row))
      return false;
  }
  return true;
}

void autodiffRtColourPattern(int64_t site, const int64_t *key, int64_t keySize,
                             const int64_t *sets, int64_t numRows,
                             int64_t numColumns, int64_t method,
                             int64_t *ticket) {
  *ticket = 0;
  withCache<Store>([&](Store &store) {
    std::unique_ptr<Entry, void (*)(Entry *)> fresh(create<Entry>(),
                                                    dispose<Entry>);
    bool isRead = fresh && readPattern(store.sets, {sets, sets + numRows},
                                       numColumns, fresh->pattern);
    store.sets.clear();
    if (!isRead)
      return;
    // A pattern that is found in every call is often the same.
    Entry *entry = store.use([&](Entry *each) {
      return each->isFor(site, {key, key + keySize}) &&
             each->pattern == fresh->pattern;
    });
    if (!entry && fresh->key.append({key, key + keySize}) &&
        fresh->compute(static_cast<Method>(method)) &&
        store.entries.push(fresh.get())) {
      entry = fresh.release();
      entry->site = site;
      entry->ticket = ++store.lastTicket;
      store.use([&](Entry *each) { return each == entry; });
      store.evict(site);
    }
    if (entry)
      *ticket = entry->ticket;
  });
}

void autodiffRtColouringSizes(const int64_t *ticket, int64_t *counts,
                              int64_t *sizes) {
  std::fill_n(counts, 2, 0);
  std::fill_n(sizes, 3, 0);
  withColouring(ticket, [&](const Colouring &found) {
    counts[0] = found.numColumnColours;
    counts[1] = found.numRowColours;
    sizes[0] = found.pattern.getNumRows();
    sizes[1] = found.pattern.numColumns;
    sizes[2] = std::ssize(found.places);
  });
}

template <typename From, typename To>
static void copyInParallel(const Vector<From> &from, To *to) {
  constexpr int64_t kChunk = 1 << 16;
  int64_t size = std::ssize(from);
  launch((size + kChunk - 1) / kChunk, /*scratchBytes=*/0,
         [&](int64_t task, void *) {
           int64_t first = task * kChunk;
           std::copy_n(from.begin() + first, std::min(kChunk, size - first),
                       to + first);
         });
}

void autodiffRtColouringPart(const int64_t *ticket, int64_t part, void *out) {
  withColouring(ticket, [&](const Colouring &found) {
    auto *wide = static_cast<int64_t *>(out);
    auto *narrow = static_cast<int32_t *>(out);
    switch (part) {
    case 1:
      return copyInParallel(found.pattern.indptr, wide);
    case 2:
      return copyInParallel(found.pattern.indices, wide);
    case 3:
      return copyInParallel(found.columnColours, narrow);
    case 4:
      return copyInParallel(found.rowColours, narrow);
    default:
      return copyInParallel(found.places, wide);
    }
  });
}
