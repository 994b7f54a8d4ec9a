//===- Nests.h - Two ways to express a nest upstream ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_NESTS_H
#define AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_NESTS_H

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::kernel {

/// Moves the checks of `nest` before it, where each tests the conjunction of
/// its conditions. A check that needs a destination or an inner loop stays.
void hoistChecks(NestOp nest);

/// Splits each loop along which a store may be broadcast at run time into a
/// parallel loop and a reduction, one of which has extent 1.
void splitBroadcastStores(NestOp nest);

/// Moves the loops that keep `nest` from being a structured op out of it, as
/// `scf.for` loops. Does nothing if no loop would be left.
void peelSequentialLoops(NestOp nest);

/// Replaces `op` by a call of a function on tensors, which calls the runtime.
void replaceByCall(LibraryOp op, SymbolTable &symbols);

/// Replaces `nest` by a structured op, between slices if need be. Fails, and
/// leaves the nest, if it is ordered, has a side effect, or stores at indices
/// that are not affine.
LogicalResult replaceByStructured(NestOp nest);

using LoopBodyFn = function_ref<scf::ValueVector(
    OpBuilder &, ValueRange indices, ValueRange carried)>;

/// Builds an `scf.for` for each of the `loops` of `nest`, which run up to
/// `extents` and carry the nest's results. Those along which the nest is
/// batched are outermost, and are marked for `ad-parallelize`.
scf::LoopNest buildLoops(ImplicitLocOpBuilder &b, NestOp nest,
                         ArrayRef<unsigned> loops, const Extents &extents,
                         LoopBodyFn buildBody);

/// Replaces `nest` by `scf.for` loops that carry its results. Reports its own
/// error.
LogicalResult replaceByLoops(NestOp nest);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_NESTS_H
