//===- Launches.h - The steps from buffers to launches ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_LAUNCHES_H
#define AUTODIFF_LIB_TARGET_GPU_LAUNCHES_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::kernel {

/// On an op whose buffers stay on the host.
constexpr StringLiteral hostAttrName = "ad_kernel.host";

/// The ops in `root` that are in no nest, in order.
SmallVector<Operation *> getHostOps(Operation *root);

/// The operands of `op` that describe a collective, which the host reads. They
/// are none if it is no collective.
SmallVector<OpOperand *, 2> getCollectiveTables(Operation *op);

/// Sets `hostAttrName` on the ops whose buffers should stay on the host.
void markHostTables(Operation *root);

/// Whether one block runs `nest` in about the time that a launch takes.
bool fitsOneBlock(NestOp nest);
/// Puts each loop whose nests all fit one block into a nest of no loops, which
/// becomes a single kernel. A loop whose rows fit one block each, and are
/// independent, goes into a nest along those rows.
void moveLoopsToDevice(Operation *root);
/// Puts each series of nests that fit one block into a nest of no loops.
void mergeSmallNests(Operation *root);

/// Checks that a kernel can run `root`, ranks its checks, and lowers its
/// ordered loops.
LogicalResult normalizeForDevice(NestOp root);

/// Turns `root`, a bufferized nest, into a launch. Reductions that several
/// blocks share leave nests that combine their partial results, for the caller
/// to launch later.
LogicalResult launchNest(NestOp root, SymbolTable &module);

/// Marks a nest that combines partial results, so that it is not split again.
void markFinal(NestOp nest);

/// Turns `op` into a call of cuBLASLt, or else a launch of a tiled kernel. It
/// may leave nests too.
LogicalResult launchGemm(ContractOp op, bool isInjective, SymbolTable &module);

/// Builds a branch on the flag that the runtime sets in `call`, which gets the
/// place for it. The runtime sets it if it can use one of NVIDIA's libraries.
scf::IfOp buildLibraryBranch(ImplicitLocOpBuilder &builder,
                             function_ref<void(Value flag)> call);

/// These replace `op` by nests and calls of NVIDIA's libraries. They fail, and
/// change nothing, if it calls a routine that they do not know.
LogicalResult lowerFactorization(LibraryOp op);
LogicalResult lowerFourier(LibraryOp op);

/// These put code for the device in place of `op`, for the sizes that suit it.
/// They return false if `op` remains, in a branch for other sizes.
bool offerDecomposition(LibraryOp op);
bool offerTridiagonalSolve(LibraryOp op);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_LAUNCHES_H
