//===- Kernel.h - Building one kernel and its launch ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_KERNEL_H
#define AUTODIFF_LIB_TARGET_GPU_KERNEL_H

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::kernel {

/// On an op whose buffers stay on the host.
constexpr StringLiteral hostAttrName = "ad_kernel.host";

constexpr int64_t warpSize = 32, blockSize = 256;

/// A kernel is built in place, where it may use the host's values, and then
/// moved out. Its first two arguments are the runtime's record of a failure,
/// and the launch's number.
class Kernel {
public:
  /// The launch will stand before `anchor`.
  Kernel(Operation *anchor, int64_t numThreads);

  /// Does nothing at run time if there is no block.
  LogicalResult launch(Index numBlocks, SymbolTable &module);

  Index getThread();
  Index getBlock();
  /// Each block's own memory, for all its threads.
  Value allocateShared(int64_t count, Type elementType);
  /// A variable of each thread, which LLVM keeps in a register.
  Value allocatePrivate(Type type);
  Value get(Value variable);
  void set(Value variable, Value value);

  void when(Value condition, function_ref<void()> buildThen);
  void loop(Index begin, Index end, Index::Operand step,
            function_ref<void(Index)> buildBody);

  /// Says which point the checks that follow belong to. The first is reported.
  void setPoint(Index point) { set(pointVariable, point.getValue()); }

  /// One builds before the launch, and the other in the kernel.
  ImplicitLocOpBuilder host, builder;
  const int64_t numThreads;

private:
  void stopAfterFailures();
  std::string lowerChecks();

  scf::ExecuteRegionOp holder;
  Value pointVariable;
  SmallVector<Operation *> shared;
};

/// The place whose row-major number in a box of `extents` is `number`.
SmallVector<Value> delinearize(Index number, ArrayRef<OpFoldResult> extents);

/// Whether threads can combine into one element of `type` at once.
bool hasAtomic(arith::AtomicRMWKind kind, Type type);
void buildAtomic(ImplicitLocOpBuilder &builder, arith::AtomicRMWKind kind,
                 Value value, Value buffer, Value index);

/// Stands for a combining store that many points share. A thread keeps a
/// running value while its element stays the same, then neighbours in a warp
/// with one element merge theirs, and only what is left is an atomic update.
class Combiner {
public:
  /// Replaces `store`. The kernel's builder is before the loop around it. Lanes
  /// are neighbours if they are `stride` apart.
  Combiner(Kernel &kernel, StoreOp store, int64_t stride);

  /// All threads of a warp must come to these together: after each point, and
  /// after the last.
  void takeTerm();
  void flush();
  /// In place of the last `flush`, if the whole block comes here: its warps
  /// merge too, through shared memory.
  void flushBlock();

  /// The most shared memory that `flushBlock` takes.
  static constexpr int64_t maxSharedBytes = blockSize * (16 + 8);

private:
  /// Leaves each run's total in its first lane, and nothing in the others.
  void mergeLanes();
  /// Updates memory with this thread's total, and starts a new one.
  void commit();

  Kernel &kernel;
  arith::AtomicRMWKind kind;
  Value buffer;
  int64_t stride;
  /// Variables. An index of -1 means that there is nothing.
  Value term, termIndex, total, totalIndex;
};

/// Sets `hostAttrName` among `ops`, which are all those outside nests.
void markHostTables(ArrayRef<Operation *> ops);

/// Turns `root`, a bufferized nest, into a launch.
LogicalResult launchNest(NestOp root, SymbolTable &module);
LogicalResult launchGemm(ContractOp op, bool isInjective, SymbolTable &module);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_KERNEL_H
