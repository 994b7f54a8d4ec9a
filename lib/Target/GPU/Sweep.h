//===- Sweep.h - The code in which threads run a nest -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_SWEEP_H
#define AUTODIFF_LIB_TARGET_GPU_SWEEP_H

#include "RowBuffers.h"

namespace mlir::autodiff::kernel {

/// Everything that is decided about a root nest before its code is built.
struct Schedule {
  Kernel &kernel;
  const Teams &teams;
  StorePlans &plans;
  const Layouts &layouts;
  const RowBuffers &buffers;
  /// For each reduction of the root that may span several blocks, where all but
  /// the first of them put their totals. Its first axis counts those blocks,
  /// and the others follow `getPartialIndices`.
  DenseMap<Operation *, Value> partials;
};

/// The indices of `store` that depend on the loops of its reducer `nest`.
SmallVector<unsigned> getPartialIndices(NestOp nest, StoreOp store);

/// Whether reduction `position` of `layout` is reduced along `axis`. It may be
/// known only at run time.
Value buildIsReduced(ImplicitLocOpBuilder &builder, const Layout &layout,
                     const Axis &axis, unsigned position);

/// Builds the code in which `threads` run `nest`, at the kernel's insertion
/// point, and leaves the nest empty. `block` is the number of their block among
/// those of the nest.
void buildSweep(const Schedule &schedule, NestOp nest, const Team &threads,
                Index block);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_SWEEP_H
