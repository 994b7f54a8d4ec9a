//===- Contract.h - Contractions within the runtime -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_CONTRACT_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_CONTRACT_H

#include "autodiff/Runtime/Support.h"

#include <span>

namespace autodiff::runtime {

class Epilogue;
class Loops;
struct InstructionSet;
struct Kernels;

/// As `autodiffRtContract`, for strides in bytes and extents above 1. It may
/// take over `epilogue`.
void contract(const Kernels &kernels, const char *a, const char *b, char *c,
              const Loops &loops, int64_t freshCount,
              Epilogue *epilogue = nullptr);
/// The same, but with a GEMM or a stream that writes to `c` itself.
void contractInPlace(const Kernels &kernels, const char *a, const char *b,
                     char *c, const Loops &loops, int64_t freshCount,
                     Epilogue *epilogue = nullptr);
/// Computes `c = a * b` by way of another layout, if that is faster. `c` has
/// `count` elements. Returns false if `c` is still to be computed.
bool contractByRelayout(const Kernels &kernels, const char *a, const char *b,
                        char *c, Loops loops, int64_t count);
/// As `contractInPlace`, for an A that is 1.
void addArray(const Kernels &kernels, const char *b, char *c,
              const Loops &loops, int64_t freshCount);
/// Roughly what `contractInPlace` takes on one core.
double estimateCycles(const Kernels &kernels, const Loops &loops);

/// As `contract`, for an `a` and a `b` of `bf16` and a `c` of `f32`.
void contractBFloats(const InstructionSet &instructionSet, const char *a,
                     const char *b, char *c, Loops loops, int64_t freshCount,
                     Epilogue *epilogue);

/// Adds `a * b` to `c` in `f32`, or overwrites the elements that the loops
/// reach. No two points outside the depth may reach the same element.
void contractFloats(const char *a, const char *b, char *c, const Loops &loops,
                    bool overwrite);

/// As `autodiffRtContract`, but computes `c -= a * b`, in `f32` or `f64`.
void subtractContraction(AutodiffElementType type, const void *a, const void *b,
                         void *c,
                         std::span<const AutodiffContractionLoop> loops);

/// Fills memory with zeros, on all threads.
void clear(char *data, int64_t bytes);

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_CONTRACT_H
