//===- Scatters.cpp - A sparse product that scatters its terms ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The terms are cut into a few chunks, by their number alone. Each chunk is
// summed in order into its own copy of the result, and the copies are added in
// order. A few threads take a chunk each. Many take a range of the result each,
// which makes the same additions.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "autodiff/Runtime/Library.h"

#include <algorithm>

using namespace autodiff::runtime;

namespace {
/// A term, and its place among all the copies.
struct Term {
  double value;
  uint32_t source, place;
};

struct Plan {
  Term *getTerms() { return reinterpret_cast<Term *>(this + 1); }
  const Term *getTerms() const {
    return reinterpret_cast<const Term *>(this + 1);
  }

  /// Whether the terms follow, in groups by the range of their key.
  bool isGrouped;
  int64_t starts[AutodiffRtNumKeyGroups + 1];
};
static_assert(sizeof(Plan) == AutodiffRtScatterPlanHeader * sizeof(int64_t) &&
              sizeof(Term) == 2 * sizeof(int64_t));

struct Chunks {
  /// Each chunk has at least two terms for each sum. An even number of chunks
  /// balances better over threads.
  Chunks(int64_t numTerms, int64_t extent)
      : count(std::clamp<int64_t>(numTerms / (4 * extent) * 2, 1, 64)),
        length(numTerms / count + 1) {}

  int64_t count, length;
};
} // namespace

/// Calls `visit(first, end)` on ranges that threads share.
static void forEachRange(int64_t extent, int64_t workPerItem, auto visit) {
  constexpr int64_t kTaskWork = 2 << 10;
  int64_t length = std::max<int64_t>(kTaskWork / workPerItem, kCacheLine);
  launch((extent + length - 1) / length, 0, [=](int64_t task, void *) {
    visit(task * length, std::min(extent, (task + 1) * length));
  });
}

template <typename T>
static void planScatter(const int64_t *keys, const int32_t *sources,
                        const T *values, int64_t count, int64_t extent,
                        bool repeats, Plan &plan) {
  // Grouping costs as much as this many products.
  constexpr int64_t kCostOfGrouping = 8, kLeastGrouped = 64 << 10;
  Chunks chunks(count, extent);
  plan.isGrouped = count >= kLeastGrouped && count <= UINT32_MAX &&
                   Frame::current().getNumThreads() >
                       (repeats ? 2 : kCostOfGrouping) * chunks.count;
  if (!plan.isGrouped)
    return;
  Temporary<int64_t> order(count);
  if (!order)
    return;
  autodiffRtGroupKeys(keys, count, extent, plan.starts, order);
  forEachRange(count, 1, [&](int64_t first, int64_t end) {
    std::transform(
        order + first, order + end, plan.getTerms() + first, [&](int64_t i) {
          return Term{values[i], uint32_t(sources[i]),
                      uint32_t(i / chunks.length * extent + keys[i])};
        });
  });
}

template <typename T>
static void scatterProduct(const Plan &plan, const int32_t *keys,
                           const int32_t *sources, const T *values,
                           int64_t count, const T *vector, int64_t extent,
                           T *sums) {
  Chunks chunks(count, extent);
  Temporary<double> storage(chunks.count * extent);
  double *copies = storage;
  if (!copies)
    return;
  auto add = [=](double &sum, double value, int64_t source) {
    sum += value * vector[source];
  };
  if (plan.isGrouped) {
    forEachRange(chunks.count * extent, 1, [=](int64_t first, int64_t end) {
      std::fill(copies + first, copies + end, 0);
    });
    launch(AutodiffRtNumKeyGroups, 0, [&](int64_t group, void *) {
      for (Term term : std::span(plan.getTerms() + plan.starts[group],
                                 plan.getTerms() + plan.starts[group + 1]))
        add(copies[term.place], term.value, term.source);
    });
  } else {
    launch(chunks.count, 0, [=](int64_t chunk, void *) {
      double *own = copies + chunk * extent;
      std::fill_n(own, extent, 0);
      int64_t end = std::min(count, (chunk + 1) * chunks.length);
      for (int64_t i = chunk * chunks.length; i < end; ++i)
        add(own[keys[i]], values[i], sources[i]);
    });
  }
  forEachRange(extent, chunks.count, [=](int64_t first, int64_t end) {
    for (int64_t chunk = 1; chunk < chunks.count; ++chunk)
      for (int64_t i = first; i < end; ++i)
        copies[i] += copies[chunk * extent + i];
    std::copy(copies + first, copies + end, sums + first);
  });
}

/// Calls `body` with `values` as the floats that they are.
static void withFloats(int64_t type, const void *values, auto body) {
  runLibrary([=] {
    if (type == AutodiffF32)
      body(static_cast<const float *>(values));
    else
      body(static_cast<const double *>(values));
  });
}

void autodiffRtPlanScatter(int64_t type, const int64_t *keys,
                           const int32_t *sources, const void *values,
                           int64_t count, int64_t extent, int64_t repeats,
                           void *plan) {
  withFloats(type, values, [=](auto *floats) {
    planScatter(keys, sources, floats, count, extent, repeats,
                *static_cast<Plan *>(plan));
  });
}

void autodiffRtScatterProduct(int64_t type, const void *plan,
                              const int32_t *keys, const int32_t *sources,
                              const void *values, int64_t count,
                              const void *vector, int64_t extent, void *sums) {
  withFloats(type, values, [=]<typename T>(const T *floats) {
    scatterProduct(*static_cast<const Plan *>(plan), keys, sources, floats,
                   count, static_cast<const T *>(vector), extent,
                   static_cast<T *>(sums));
  });
}
