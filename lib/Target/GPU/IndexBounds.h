//===- IndexBounds.h - How large a kernel's indices get ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_INDEXBOUNDS_H
#define AUTODIFF_LIB_TARGET_GPU_INDEXBOUNDS_H

#include "autodiff/Support/Index.h"
#include "mlir/Analysis/DataFlowFramework.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::kernel {

/// Bounds on the magnitudes of the indices in the kernel of one launch. Those
/// that depend on the launch's operands are code for the host to run before it.
class IndexBounds {
public:
  /// `ranges` has run `IntegerRangeAnalysis` on `kernel`.
  IndexBounds(gpu::LaunchFuncOp launch, gpu::GPUFuncOp kernel,
              const DataFlowSolver &ranges);

  /// Whether `index` fits in `i32`, at least if `buildCondition` holds.
  bool mayFit(Value index) { return getBound(index).has_value(); }
  /// The same for the counter of `loop`, even after its last step.
  bool mayFit(scf::ForOp loop);

  /// Whether `index` fits in `i32` at every launch.
  bool alwaysFits(Value index) const {
    return getStaticBound(index).has_value();
  }
  bool alwaysFits(scf::ForOp loop) const;

  /// Builds before the launch the test that all indices for which `mayFit` has
  /// answered yes do fit. Without this call, the host gets no code.
  Value buildCondition();

private:
  std::optional<int64_t> getStaticBound(Value index) const;
  std::optional<Index> getBound(Value index);
  std::optional<Index> deriveBound(Value index);
  /// The value on the host, if all threads have the same. Otherwise null.
  Value getUniform(Value index);
  Index getMagnitude(Value uniform);
  /// Makes `bound` part of the condition, and keeps it from overflowing.
  std::optional<Index> require(Index bound);

  gpu::LaunchFuncOp launch;
  const DataFlowSolver &ranges;
  Block draft;
  ImplicitLocOpBuilder host;
  DenseMap<Value, std::optional<Index>> bounds;
  DenseMap<Value, Value> uniforms;
  Index largest;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_INDEXBOUNDS_H
