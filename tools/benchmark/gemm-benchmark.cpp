//===- gemm-benchmark.cpp - Times the runtime's contractions --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Usage: gemm-benchmark [threads [name]]. Prints the best time of each
// contraction whose name contains the given text.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Support.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {
struct Case {
  std::string name;
  std::vector<AutodiffContractionLoop> loops;
  AutodiffElementType type = AutodiffF32;
};
} // namespace

/// `batch` products of m x k by k x n. `layout` says which is transposed.
static Case matmul(const std::string &layout, int64_t m, int64_t k, int64_t n,
                   AutodiffElementType type = AutodiffF32, int64_t batch = 1) {
  bool transposesA = layout[0] == 'T', transposesB = layout[1] == 'T';
  return {(type == AutodiffF32 ? "f32 " : "f64 ") + layout + " " +
              (batch > 1 ? std::to_string(batch) + " of " : "") +
              std::to_string(m) + "x" + std::to_string(k) + "x" +
              std::to_string(n),
          {{batch, m * k, k * n, m * n},
           {m, transposesA ? 1 : k, 0, n},
           {k, transposesA ? m : 1, transposesB ? 1 : n, 0},
           {n, 0, transposesB ? k : 1, 1}},
          type};
}

/// Adds `forward` and the gradients of its two operands.
static void addWithGradients(std::vector<Case> &cases, const Case &forward) {
  cases.push_back(forward);
  for (bool ofA : {true, false}) {
    Case &gradient = cases.emplace_back(forward);
    gradient.name += ofA ? " dA" : " dB";
    for (AutodiffContractionLoop &loop : gradient.loops)
      std::swap(loop.strideC, ofA ? loop.strideA : loop.strideB);
  }
}

/// A 3x3 convolution of NCHW images.
static Case convolution(int64_t images, int64_t channels, int64_t filters,
                        int64_t size) {
  int64_t row = size + 2, plane = row * row;
  return {"f32 conv " + std::to_string(images) + "x" +
              std::to_string(channels) + ">" + std::to_string(filters) + "x" +
              std::to_string(size) + "^2",
          {{images, channels * plane, 0, filters * size * size},
           {filters, 0, channels * 9, size * size},
           {size, row, 0, size},
           {size, 1, 0, 1},
           {channels, plane, 9, 0},
           {3, row, 3, 0},
           {3, 1, 1, 0}}};
}

static std::vector<Case> getCases() {
  std::vector<Case> cases;
  for (const Case &forward :
       {matmul("NN", 256, 784, 512), matmul("NN", 256, 512, 512),
        matmul("NN", 256, 512, 10), matmul("NN", 1024, 256, 256),
        matmul("NN", 1024, 256, 1024), matmul("NN", 1024, 1024, 256),
        Case{"f32 attention 32 of 128x64x128",
             {{8, 32768, 32768, 65536},
              {4, 64, 64, 16384},
              {128, 256, 0, 128},
              {128, 0, 256, 1},
              {64, 1, 1, 0}}},
        convolution(16, 32, 64, 32), convolution(4, 256, 256, 14),
        matmul("NN", 10000, 20, 20, AutodiffF64, 25),
        matmul("NN", 100000, 64, 64), matmul("NN", 2048, 2048, 1),
        matmul("NN", 512, 512, 512, AutodiffF64)})
    addWithGradients(cases, forward);
  cases.insert(cases.end(),
               {matmul("NN", 2048, 2048, 2048), matmul("TT", 250, 777, 501),
                matmul("NN", 4, 2048, 2048), matmul("NN", 1, 1000000, 1),
                matmul("NN", 8, 8, 8, AutodiffF64, 20000),
                matmul("NN", 64, 64, 64), matmul("NN", 8, 8, 8)});
  return cases;
}

/// The least seconds that the contraction took. Runs inside a call.
template <typename T>
static double measure(const Case &test) {
  auto allocate = [&](int64_t AutodiffContractionLoop::*stride) {
    int64_t count = 1;
    for (const AutodiffContractionLoop &loop : test.loops)
      count += (loop.extent - 1) * (loop.*stride);
    auto *data =
        static_cast<T *>(autodiffRtAllocate(nullptr, sizeof(T), &count, 1));
    if (!data)
      std::abort();
    for (int64_t i = 0; i < count; ++i)
      data[i] = T(i * 7919 % 1009) / 1009;
    return std::pair(data, count);
  };
  T *a = allocate(&AutodiffContractionLoop::strideA).first;
  T *b = allocate(&AutodiffContractionLoop::strideB).first;
  auto [c, count] = allocate(&AutodiffContractionLoop::strideC);

  double best = 1e9, total = 0;
  for (int runs = 0; runs < 3 || total < 0.05; ++runs) {
    auto start = std::chrono::steady_clock::now();
    autodiffRtContract(test.type, a, b, c, test.loops.data(),
                       int64_t(test.loops.size()), count);
    std::chrono::duration<double> time =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
    total += time.count();
  }
  return best;
}

static void report(const AutodiffTensor *arguments, AutodiffTensor *) {
  const Case &test = *static_cast<const Case *>(arguments->data);
  double seconds =
      test.type == AutodiffF32 ? measure<float>(test) : measure<double>(test);
  double operations = 2;
  for (const AutodiffContractionLoop &loop : test.loops)
    operations *= double(loop.extent);
  std::printf("%-36s %10.2f us %7.1f GFLOP/s\n", test.name.c_str(),
              seconds * 1e6, operations / seconds / 1e9);
}

int main(int argc, char **argv) {
  AutodiffContext *context =
      autodiffContextCreate(argc > 1 ? std::atoi(argv[1]) : 1);
  const int64_t signature[] = {0, 0};
  for (Case &test : getCases()) {
    AutodiffTensor argument = {};
    argument.data = &test;
    if (argc < 3 || test.name.find(argv[2]) != std::string::npos)
      autodiffRtInvoke(context, report, "benchmark", signature, &argument,
                       nullptr);
  }
  autodiffContextDestroy(context);
}
