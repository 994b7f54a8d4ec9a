//===- direct-test.cpp - What the sparse solvers keep ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "autodiff/Runtime/Library.h"

#include <atomic>
#include <cmath>

static std::atomic<int64_t> numAllocations, failingAllocation = -1;

/// The runtime takes the memory of analyses and factors from this function.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" void *reallocarray(void *memory, size_t count,
                              size_t size) noexcept {
  return numAllocations++ == failingAllocation
             ? nullptr
             : std::realloc(memory, count * size);
}

namespace {
/// A stencil on a square grid, whose rows each sum to 1.
struct System {
  explicit System(int64_t side) : n(side * side), ones(n, 1), x(n) {
    for (int64_t row = 0; row < n; ++row) {
      size_t first = values.size(), diagonal = 0;
      for (int64_t column : {row - side, row - 1, row, row + 1, row + side}) {
        if (column < 0 || column >= n)
          continue;
        diagonal = column == row ? values.size() : diagonal;
        columns.push_back(column);
        values.push_back(-1);
      }
      values[diagonal] = double(values.size() - first);
      indptr.push_back(std::ssize(values));
    }
  }

  void solve(bool isDefinite, bool isAdjoint = false) {
    autodiffRtSparseSolve(AutodiffF64, indptr.data(), columns.data(),
                          values.data(), n, ones.data(), 1, isAdjoint,
                          isDefinite, x.data());
  }
  void invert() {
    std::vector<double> inverse(values.size());
    autodiffRtSelectedInverse(AutodiffF64, indptr.data(), columns.data(),
                              values.data(), n, inverse.data());
  }

  int64_t n;
  std::vector<int64_t> indptr = {0}, columns;
  std::vector<double> values, ones, x;
};
} // namespace

static int64_t countAllocations(Context &context, auto body) {
  numAllocations = 0;
  EXPECT(context.call(body) == AutodiffSuccess);
  return numAllocations;
}

static void testSharing(bool isDefinite) {
  Context context(2);
  System a(12), other(5);
  int64_t first = countAllocations(context, [&] { a.solve(isDefinite); });
  countAllocations(context, [&] { other.solve(isDefinite); });
  System copy = a;
  EXPECT(countAllocations(context, [&] {
           copy.solve(isDefinite, /*isAdjoint=*/true);
           double logarithm = 0;
           if (isDefinite)
             autodiffRtSparseLogdet(AutodiffF64, a.indptr.data(),
                                    a.columns.data(), a.values.data(), a.n,
                                    &logarithm);
         }) == 0);
  // New values need new factors, but no new analysis.
  a.values[0] += 1;
  int64_t later = countAllocations(context, [&] { a.solve(isDefinite); });
  EXPECT(later > 0 && later < first);
}

/// Whichever allocation fails, the call fails, and the next one is right.
static void testLackOfMemory(bool isDefinite) {
  System a(12);
  auto run = [&] {
    a.solve(isDefinite);
    if (isDefinite)
      a.invert();
  };
  Context unlimited(1);
  for (int64_t failing = countAllocations(unlimited, run); failing--;) {
    Context context(2);
    numAllocations = 0;
    failingAllocation = failing;
    EXPECT(context.call(run) == AutodiffOutOfMemory);
    failingAllocation = -1;
    a.x.assign(a.n, 0);
    EXPECT(context.call(run) == AutodiffSuccess);
    for (double entry : a.x)
      EXPECT(std::abs(entry - 1) < 1e-12);
  }
}

int main() {
  for (bool isDefinite : {false, true}) {
    testSharing(isDefinite);
    testLackOfMemory(isDefinite);
  }
}
