//===- Target.h - The processor that a module is for ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_ANALYSIS_TARGET_H
#define AUTODIFF_KERNEL_ANALYSIS_TARGET_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff::kernel {

/// On a module: its `Target`, as a `#dlti.target_device_spec`.
inline constexpr StringLiteral kTargetAttrName = "ad_kernel.target";

/// What the compiler knows of the processor that runs a module's nests. The
/// defaults describe any 64-bit CPU.
struct Target {
  /// The target of the closest module around `op` that has one.
  static Target get(Operation *op);
  /// Needs the `dlti` dialect to be loaded.
  void attachTo(Operation *module) const;

  bool hasAvx512() const { return isX86 && vectorBits == 512; }

  /// On x86-64, 256-bit vectors imply AVX2 and FMA, and 512 imply AVX-512.
  int64_t isX86 = false;
  int64_t vectorBits = 128;
  /// Whether dot products of `bf16` are faster than products in `f32`.
  int64_t hasBFloatProducts = false;
  int64_t cacheLineBytes = 64;
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 1 << 20;
  /// The cores or multiprocessors that a large nest should keep busy. It is a
  /// nominal number, since results must not depend on the actual one.
  int64_t numCores = 16;
  /// These two are 0 on a CPU.
  int64_t warpSize = 0;
  int64_t sharedMemoryBytes = 0;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_ANALYSIS_TARGET_H
