//===- Processor.h - Chooses an instruction set -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_PROCESSOR_H
#define AUTODIFF_LIB_RUNTIME_PROCESSOR_H

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace autodiff::runtime {

/// Returns the variant for the widest instruction set that the processor has
/// and `AUTODIFF_MAX_ISA` allows. Call this through `AUTODIFF_FOR_PROCESSOR`,
/// because the AVX variants exist only on x86.
template <typename T>
const T &chooseForProcessor(const T &portable, const T &avx2, const T &avx512) {
#ifdef __x86_64__
  // A local static with an initializer would need the C++ library.
  static constinit std::atomic<const T *> chosen = nullptr;
  if (const T *known = chosen.load(std::memory_order_relaxed))
    return *known;
  const char *limit = std::getenv("AUTODIFF_MAX_ISA");
  auto isLimit = [=](const char *name) {
    return limit && std::strcmp(limit, name) == 0;
  };
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      isLimit("portable"))
    return *(chosen = &portable);
  return *(chosen = __builtin_cpu_supports("avx512f") && !isLimit("avx2")
                        ? &avx512
                        : &avx2);
#else
  return portable;
#endif
}

#ifdef __x86_64__
#define AUTODIFF_FOR_PROCESSOR(what)                                           \
  chooseForProcessor(kPortable##what, kAvx2##what, kAvx512##what)
#else
#define AUTODIFF_FOR_PROCESSOR(what) kPortable##what
#endif

/// The name of `what` for the instruction set that is being compiled.
#define AUTODIFF_FOR_THIS_ISA(what)                                            \
  AUTODIFF_JOIN(AUTODIFF_INSTRUCTION_SET, what)
#define AUTODIFF_JOIN(a, b) AUTODIFF_PASTE(a, b)
#define AUTODIFF_PASTE(a, b) a##b

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_PROCESSOR_H
