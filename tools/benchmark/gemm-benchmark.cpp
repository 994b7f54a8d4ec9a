//===- gemm-benchmark.cpp - Times one contraction -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Usage: gemm-benchmark THREADS f32|f64 SECONDS LOOP..., where a loop is its
// extent and its three strides, joined by commas. Prints the least seconds that
// a run took. gemm.py, beside this file, drives it.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Support.h"

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

using Loop = AutodiffContractionLoop;

namespace {
struct Case {
  AutodiffElementType type;
  double seconds;
  std::vector<Loop> loops;
};
} // namespace

/// Runs inside a call.
template <typename T>
static void measure(const Case &test) {
  auto allocate = [&](int64_t Loop::*stride) {
    int64_t count = 1;
    for (const Loop &loop : test.loops)
      count += (loop.extent - 1) * (loop.*stride);
    auto *data =
        static_cast<T *>(autodiffRtAllocate(nullptr, sizeof(T), &count, 1));
    for (int64_t i = 0; data && i < count; ++i)
      data[i] = T(i * 7919 % 1009) / 1009;
    return std::pair(data, count);
  };
  T *a = allocate(&Loop::strideA).first, *b = allocate(&Loop::strideB).first;
  auto [c, count] = allocate(&Loop::strideC);
  if (autodiffRtFailed())
    return;

  // Short runs are timed several at once, to outweigh the clock.
  double best = 1e9, total = 0;
  for (int runs = 0; runs < 3 || total < test.seconds; ++runs) {
    int repeats = best < 5e-6 ? 50 : 1;
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i)
      autodiffRtContract(test.type, a, b, c, test.loops.data(),
                         int64_t(test.loops.size()), count);
    std::chrono::duration<double> time =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / repeats);
    total += time.count();
  }
  std::printf("%g\n", best);
}

static bool parse(int argc, char **argv, Case &test) {
  if (argc < 5)
    return false;
  std::string_view type = argv[2];
  test = {type == "f32" ? AutodiffF32 : AutodiffF64, std::atof(argv[3]), {}};
  for (int i = 4; i < argc; ++i) {
    auto &[extent, a, b, c] = test.loops.emplace_back();
    if (std::sscanf(argv[i], "%" SCNd64 ",%" SCNd64 ",%" SCNd64 ",%" SCNd64,
                    &extent, &a, &b, &c) != 4 ||
        std::min({extent - 1, a, b, c}) < 0)
      return false;
  }
  return type == "f32" || type == "f64";
}

int main(int argc, char **argv) {
  Case test;
  if (!parse(argc, argv, test)) {
    std::fputs("usage: gemm-benchmark THREADS f32|f64 SECONDS "
               "EXTENT,STRIDE_A,STRIDE_B,STRIDE_C...\n",
               stderr);
    return 1;
  }
  AutodiffContext *context = autodiffContextCreate(std::atoi(argv[1]));
  const int64_t signature[] = {0, 0};
  AutodiffTensor argument = {};
  argument.data = &test;
  auto body = [](const AutodiffTensor *arguments, AutodiffTensor *) {
    const Case &test = *static_cast<const Case *>(arguments->data);
    test.type == AutodiffF32 ? measure<float>(test) : measure<double>(test);
  };
  bool hasFailed = autodiffRtInvoke(context, body, "gemm-benchmark", signature,
                                    &argument, nullptr) != AutodiffSuccess;
  if (hasFailed)
    std::fprintf(stderr, "%s\n", autodiffContextError(context));
  autodiffContextDestroy(context);
  return hasFailed;
}
