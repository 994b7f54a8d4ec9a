//===- Harness.h - What the runtime's tests share ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TEST_RUNTIME_HARNESS_H
#define AUTODIFF_TEST_RUNTIME_HARNESS_H

#include "autodiff/Runtime/Support.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition)                                                      \
  ((condition) ? void()                                                        \
               : (std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__,        \
                               __LINE__, #condition),                          \
                  std::_Exit(1)))

class Context {
public:
  explicit Context(int threads) : context(autodiffContextCreate(threads)) {}
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;
  ~Context() { autodiffContextDestroy(context); }

  operator AutodiffContext *() const { return context; }

  /// Runs `body()` in place of compiled code.
  template <typename Body>
  AutodiffStatus call(Body body, const std::vector<int64_t> &signature = {0, 0},
                      const AutodiffTensor *arguments = nullptr,
                      AutodiffTensor *results = nullptr) {
    static thread_local Body *current;
    current = &body;
    return autodiffRtInvoke(
        context, [](const AutodiffTensor *, AutodiffTensor *) { (*current)(); },
        "f.mlir:1:2", signature.data(), arguments, results);
  }

private:
  AutodiffContext *context;
};

#endif // AUTODIFF_TEST_RUNTIME_HARNESS_H
