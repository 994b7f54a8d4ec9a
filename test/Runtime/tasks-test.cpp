//===- tasks-test.cpp - The tasks that large kernels have -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <algorithm>

using Task = void (*)(void *closure, int64_t index, void *scratch);
static int64_t mostTasks;

// The linker sends the runtime's launches through here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __real_autodiffRtLaunch(Task, void *, int64_t, int64_t);
extern "C" void __wrap_autodiffRtLaunch(Task task, void *closure, int64_t count,
                                        int64_t scratchBytes) {
  mostTasks = std::max(mostTasks, count);
  __real_autodiffRtLaunch(task, closure, count, scratchBytes);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

/// A product feeds most threads, even if their number is a large prime.
int main() {
  constexpr int64_t kSide = 256;
  std::vector<double> ones(kSide * kSide, 1), sums(ones.size());
  const AutodiffContractionLoop loops[] = {
      {kSide, kSide, 0, kSide}, {kSide, 1, kSide, 0}, {kSide, 0, 1, 1}};
  for (int threads : {23, 48, 61, 64}) {
    mostTasks = 0;
    EXPECT(Context(threads).call([&] {
      autodiffRtContract(AutodiffF64, ones.data(), ones.data(), sums.data(),
                         loops, 3, std::ssize(sums));
    }) == AutodiffSuccess);
    EXPECT(2 * mostTasks > threads);
    EXPECT(std::ranges::count(sums, kSide) == std::ssize(sums));
  }
}
