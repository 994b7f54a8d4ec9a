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
    /// The value is an index that changes by the nonzero constant `step`.
    Constant,
    /// The value is an index that changes by 1, or by 0 if its axis is
    /// broadcast at run time.
    Broadcast,
    /// The value is an index that changes by an unknown step, which is the same
    /// throughout the nest.
    Linear,
    Arbitrary,
  };
  Kind kind = None;
  int64_t step = 0;

  explicit operator bool() const { return kind != None; }
  /// Whether nothing is known of which iterations have the same value.
  bool mayRepeat() const { return kind >= Linear; }
  bool isContiguous() const { return kind == Broadcast || step == 1; }
  /// Whether contiguous loads and shuffles beat a gather.
  bool isShuffled() const {
    return step >= -8 && step <= 8 && step && step != 1;
  }
  /// Whether so few are needed that the access is almost as cheap as a
  /// contiguous one.
  bool isNearlyContiguous() const {
    return isShuffled() && step >= -4 && step <= 4;
  }
};

/// Classifies how each value in a nest varies along one of its loops, or along
/// a loop around it. A load counts as varying only if its operands do: stores
/// are not considered.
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
