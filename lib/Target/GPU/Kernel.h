//===- Kernel.h - Building one kernel and its launch ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_KERNEL_H
#define AUTODIFF_LIB_TARGET_GPU_KERNEL_H

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::kernel {

constexpr int64_t warpSize = 32, usualBlockSize = 256;
/// A larger block would leave each thread fewer than 128 registers.
constexpr int64_t maxBlockSize = 512;
/// The widest load or store, and so the alignment of every buffer.
constexpr int64_t vectorBytes = 16;

/// These fold constants. A null condition counts as true.
Value buildAnd(ImplicitLocOpBuilder &builder, Value a, Value b);
Value buildNot(ImplicitLocOpBuilder &builder, Value condition);

/// The buffer of which `buffer` is a view, or itself.
Value getViewedBuffer(Value buffer);

/// Builds one GPU kernel. The body is built in place, where it may use host
/// values, and `launch` outlines it. Its first two arguments are the runtime's
/// failure record and the launch's sequence number.
///
/// Each `ad_kernel.check` in the body must have an extra value, which ranks its
/// failures. If several threads fail, the error of the lowest is reported.
class Kernel {
public:
  /// The launch will be inserted before `anchor`.
  Kernel(Operation *anchor, Location loc, int64_t numThreads);

  /// Outlines the kernel and builds its launch, which does nothing at run time
  /// if `numBlocks` is 0.
  LogicalResult launch(Index numBlocks, SymbolTable &module);

  Index getThread() { return {builder, thread}; }
  Index getBlock() { return {builder, block}; }

  /// Allocates shared memory, of which each block has its own.
  Value allocateShared(int64_t count, Type elementType);
  /// Shared memory with `vectorBytes` for each thread. Whoever uses it must
  /// leave it with a barrier.
  Value getExchangeBuffer(Type elementType);
  /// An array of each thread. LLVM keeps it in registers if all its indices are
  /// constants.
  Value allocatePrivate(Type elementType, int64_t count = 1);
  bool isPrivate(Value buffer) const { return privates.contains(buffer); }
  Value get(Value array, Index::Operand index = 0);
  void set(Value array, Value value, Index::Operand index = 0);

  void loop(Index::Operand begin, Index::Operand end, Index::Operand step,
            function_ref<void(Index)> buildBody);

  /// `host` inserts before the launch, and `builder` inside the kernel.
  ImplicitLocOpBuilder host, builder;
  const int64_t numThreads;

private:
  Value allocate(int64_t count, Type elementType);
  void stopAfterEarlierFailure();
  std::string lowerChecks();
  void passBuffersAsPointers();

  scf::ExecuteRegionOp holder;
  Value thread, block, exchange;
  SmallVector<Value> shared;
  DenseSet<Value> privates;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_KERNEL_H
