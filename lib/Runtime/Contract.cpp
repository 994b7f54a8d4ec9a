//===- Contract.cpp - Tensor contractions ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"

template <typename T>
static void contract(const T *a, const T *b, T *c,
                     std::span<const AutodiffContractionLoop> loops) {
  if (loops.empty()) {
    *c += *a * *b;
    return;
  }
  const AutodiffContractionLoop &loop = loops.front();
  for (int64_t i = 0; i < loop.extent; ++i)
    contract(a + i * loop.strideA, b + i * loop.strideB, c + i * loop.strideC,
             loops.subspan(1));
}

void autodiffRtContract(AutodiffElementType type, const void *a, const void *b,
                        void *c, const AutodiffContractionLoop *loops,
                        int64_t numLoops, int64_t freshCount) {
  auto run = [&]<typename T>(T zero) {
    std::fill_n(static_cast<T *>(c), freshCount, zero);
    contract(static_cast<const T *>(a), static_cast<const T *>(b),
             static_cast<T *>(c), {loops, size_t(numLoops)});
  };
  type == AutodiffF32 ? run(0.0F) : run(0.0);
}
