//===- Variation.h - How values change along a loop -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_ANALYSIS_VARIATION_H
#define AUTODIFF_KERNEL_ANALYSIS_VARIATION_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// How a value changes from one iteration of a loop to the next.
struct Variation {
  enum Kind : uint8_t {
    None,
    /// By `step`, which is not 0.
    Constant,
    /// By 1, or by 0 if an axis turns out to be broadcast.
    Broadcast,
    /// By a step that is the same in the whole nest.
    Linear,
    Arbitrary,
  };
  Kind kind = None;
  int64_t step = 0;

  explicit operator bool() const { return kind != None; }
  bool isContiguous() const { return kind == Broadcast || step == 1; }
};

/// The variation of each value in a nest along one of its loops. A load varies
/// as far as its indices do.
class Variations {
public:
  Variations(NestOp nest, Value inductionVar);

  Variation operator[](Value value) const { return variations.lookup(value); }

  /// Whether `op` does the same in every iteration, and stores nothing.
  bool isInvariant(Operation *op) const { return !varyingOps.contains(op); }

private:
  Variation derive(Operation *op) const;

  NestOp nest;
  DenseMap<Value, Variation> variations;
  DenseSet<Operation *> varyingOps;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_ANALYSIS_VARIATION_H
