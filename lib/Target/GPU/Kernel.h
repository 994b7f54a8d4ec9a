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

/// Builds one GPU kernel. The body is built in place, where it may use host
/// values, and `launch` outlines it. Its first two arguments are the runtime's
/// failure record and the launch's sequence number.
class Kernel {
public:
  /// The launch will be inserted before `anchor`.
  Kernel(Operation *anchor, int64_t numThreads);

  /// Outlines the kernel and builds its launch, which does nothing at run time
  /// if `numBlocks` is 0.
  LogicalResult launch(Index numBlocks, SymbolTable &module);

  Index getThread();
  Index getBlock();
  /// Allocates shared memory, of which each block has its own.
  Value allocateShared(int64_t count, Type elementType);
  /// A variable of each thread, which LLVM keeps in a register.
  Value allocatePrivate(Type type);
  Value get(Value variable);
  void set(Value variable, Value value);

  void when(Value condition, function_ref<void()> buildThen);
  void loop(Index begin, Index end, Index::Operand step,
            function_ref<void(Index)> buildBody);

  /// Sets the iteration number for the checks that follow. If several
  /// iterations fail, the error of the lowest is reported.
  void setPoint(Index point) { set(pointVariable, point.getValue()); }

  /// `host` inserts before the launch, and `builder` inside the kernel.
  ImplicitLocOpBuilder host, builder;
  const int64_t numThreads;

private:
  void stopAfterFailures();
  std::string lowerChecks();

  scf::ExecuteRegionOp holder;
  Value pointVariable;
  SmallVector<Operation *> shared;
};

/// Whether an element of `type` can be updated atomically with `kind`.
bool hasAtomic(arith::AtomicRMWKind kind, Type type);
void buildAtomic(ImplicitLocOpBuilder &builder, arith::AtomicRMWKind kind,
                 Value value, Value buffer, Value index);

/// Lowers a combining store whose elements many threads update. Each thread
/// accumulates in a register while its element stays the same. Neighbouring
/// lanes with the same element then merge their totals, and only the merged
/// totals are written atomically.
class Combiner {
public:
  /// Replaces `store`. The kernel's builder must be positioned before the loop
  /// around it. Lanes are neighbours if they are `stride` apart.
  Combiner(Kernel &kernel, StoreOp store, int64_t stride);

  /// All threads of a warp must reach these together: `takeTerm` after each
  /// iteration, and `flush` after the last.
  void takeTerm();
  void flush();
  /// Replaces the last `flush` if the whole block reaches it. It also merges
  /// the totals of the block's warps, through shared memory.
  void flushBlock();

  /// The most shared memory that `flushBlock` takes.
  static constexpr int64_t maxSharedBytes = blockSize * (16 + 8);

private:
  /// Merges each run of neighbouring lanes with the same element into the run's
  /// first lane, and empties the others.
  void mergeLanes();
  /// Updates memory with this thread's total, and starts a new one.
  void commit();

  Kernel &kernel;
  arith::AtomicRMWKind kind;
  Value buffer;
  int64_t stride;
  /// Per-thread variables for the latest term and the running total. An index
  /// of -1 marks its variable as empty.
  Value term, termIndex, total, totalIndex;
};

/// Sets `hostAttrName` on the ops whose buffers should stay on the host. `ops`
/// must be all the ops outside nests.
void markHostTables(ArrayRef<Operation *> ops);

/// Turns `root`, a bufferized nest, into a launch.
LogicalResult launchNest(NestOp root, SymbolTable &module);
LogicalResult launchGemm(ContractOp op, bool isInjective, SymbolTable &module);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_KERNEL_H
