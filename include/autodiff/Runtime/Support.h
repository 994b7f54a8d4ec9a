//===- Support.h - What compiled code calls ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These functions act on the call that the current thread is running, or
// helping with. Only generated code should use them. After one of them fails
// the call, generated code returns at once, and autodiffRtInvoke frees what it
// held.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RUNTIME_SUPPORT_H
#define AUTODIFF_RUNTIME_SUPPORT_H

#include "autodiff/Runtime/Runtime.h"

extern "C" {

/// Runs `body` as a call in `context`, once the arguments match `signature`:
/// the numbers of arguments and results, then for each of these its element
/// type, rank and extents (negative where dynamic). `body` sets each result's
/// `data`, `owner` and `shape`, and hands over one reference to the owner. A
/// result whose owner is null or shared is then copied, unless it lies in the
/// array that the caller has lent for it.
AutodiffStatus autodiffRtInvoke(AutodiffContext *context,
                                void (*body)(const AutodiffTensor *arguments,
                                             AutodiffTensor *results),
                                const char *location, const int64_t *signature,
                                const AutodiffTensor *arguments,
                                AutodiffTensor *results);

/// The same for an entry that writes buffers. `signature` starts with their
/// number and their positions among the arguments. `body` returns their
/// contents as its last results, which are copied to the arguments if the call
/// succeeds.
AutodiffStatus autodiffRtInvokeInPlace(
    AutodiffContext *context,
    void (*body)(const AutodiffTensor *arguments, AutodiffTensor *results),
    const char *location, const int64_t *signature,
    const AutodiffTensor *arguments, AutodiffTensor *results);

/// Fails the call. Each `{}` of `message` stands for the next of the `count`
/// values. Among the tasks of a launch, the lowest one's failure is reported.
void autodiffRtFail(const char *location, const char *message,
                    const int64_t *values, int64_t count);

/// Gives the place in the source for failures of library functions.
void autodiffRtLocate(const char *location);

/// Calls the context's observer, if it has one.
void autodiffRtEndKernel(int64_t kernel, int64_t bytes);

/// Fails the call if it was interrupted, or the thread's stack is nearly full.
void autodiffRtPoll();

/// Whether the call has failed, or was interrupted.
bool autodiffRtFailed();

/// A block with one reference, 64-byte aligned, for an array of these extents.
/// A negative extent, an overflow or a lack of memory fails the call and gives
/// null. This and the next three are not for use inside a task.
void *autodiffRtAllocate(const char *location, int64_t elementSize,
                         const int64_t *extents, int64_t rank);

/// The caller's array for the result at `position`, if `autodiffRtLendAndCall`
/// has lent one that is aligned as a block is, and holds exactly `count`
/// elements of this size. Otherwise it is null. Each position is asked for at
/// most once in a call.
void *autodiffRtBorrowResult(int64_t position, int64_t elementSize,
                             int64_t count);

/// As `autodiffCallInto`, but results may be computed in the caller's arrays,
/// without a copy. Those must not overlap each other or the arguments, and a
/// call that fails may have written them.
AutodiffStatus autodiffRtLendAndCall(AutodiffFunction function,
                                     AutodiffContext *context,
                                     const AutodiffTensor *arguments,
                                     const AutodiffTensor *results,
                                     size_t numResults);

/// Null stands for memory that the runtime does not own, and is ignored.
void autodiffRtRetain(void *block);
void autodiffRtRelease(void *block);

/// A block's count of references is the `int64_t` at this offset from its
/// start. Compiled code reads it, so the offset is part of the ABI.
enum { AutodiffRtReferencesOffset = -64 };

/// Trades a reference to `block` (or null) for the only reference to a block
/// that starts with the `bytes` at `data`: `block` itself if it is unshared and
/// `data` is its start, otherwise a copy. Null if the call fails.
void *autodiffRtMakeUnique(const char *location, void *block, const void *data,
                           int64_t bytes);

/// Runs `task` for each index below `count`, on the context's threads, and
/// waits. Each gets `scratchBytes` of 64-byte aligned memory, its thread's own.
/// A single task runs on the caller, at the cost of a function call.
void autodiffRtLaunch(void (*task)(void *closure, int64_t index, void *scratch),
                      void *closure, int64_t count, int64_t scratchBytes);

/// One loop of a contraction. Strides count elements, and may be zero or
/// negative.
struct AutodiffContractionLoop {
  int64_t extent, strideA, strideB, strideC;
};

/// Adds `a[...] * b[...]` to `c[...]` at every point of the loops, in `f32` or
/// `f64`. If `type` is `bf16`, then `a` and `b` are, and `c` is `f32`. Several
/// points may reach one element of any operand. If `freshCount` is not
/// negative, the `freshCount` elements at `c` are uninitialized, hold all that
/// the loops reach, and count as zero. The bits of the result do not depend on
/// the number of threads.
void autodiffRtContract(AutodiffElementType type, const void *a, const void *b,
                        void *c, const AutodiffContractionLoop *loops,
                        int64_t numLoops, int64_t freshCount);

/// Work on each element of a product, such as adding a bias. The closure of
/// its function starts with this struct.
struct AutodiffEpilogue {
  /// The shape of the row-major matrix at `c` that the work covers.
  int64_t rows, columns;
  /// Each call of the function starts at a multiple of this many rows. It
  /// divides `AutodiffRtMostEpilogueRowStep`.
  int64_t rowStep;
  /// How many tasks the work is worth, if it runs after the whole product.
  int64_t numTasks;
};
enum { AutodiffRtMostEpilogueRowStep = 16 };

/// As `autodiffRtContract`, and then calls `finish` for tiles that together
/// cover the matrix once. Where it can, the thread that has summed a tile does
/// so at once, while the tile is in its cache.
void autodiffRtContractAndFinish(
    AutodiffElementType type, const void *a, const void *b, void *c,
    const AutodiffContractionLoop *loops, int64_t numLoops, int64_t freshCount,
    void (*finish)(const AutodiffEpilogue *closure, int64_t firstRow,
                   int64_t endRow, int64_t firstColumn, int64_t endColumn),
    const AutodiffEpilogue *closure);

/// LLVM calls these to round to bf16, and libgcc has them only from version
/// 13. The result is the low half of a float register.
float autodiffRtFloatToBFloat(float value) asm("__truncsfbf2");
float autodiffRtDoubleToBFloat(double value) asm("__truncdfbf2");
#ifdef __x86_64__
float autodiffRtExtendedToBFloat(long double value) asm("__truncxfbf2");
float autodiffRtQuadToBFloat(__float128 value) asm("__trunctfbf2");
#endif

} // extern "C"

#endif // AUTODIFF_RUNTIME_SUPPORT_H
