//===- PartialReads.h - Reads of a few elements in a loop -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_PARTIALREADS_H
#define AUTODIFF_ANALYSIS_PARTIALREADS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::autodiff {

/// The largest fraction of a tensor that an op may read and still count as a
/// *partial read*.
inline constexpr double kPartialShare = 1.0 / 16;

/// Whether `value` is a sequence, or a dense tensor that may be too large to
/// traverse in every iteration of a loop.
bool isLarge(Value value);

/// Whether `op` is a *view*: each element of its result is an element of its
/// first operand, chosen by shapes and attributes alone. Slices are views too.
bool isViewOp(Operation *op);

/// Whether `op` asks only for the extents or the length of its first operand.
bool isShapeQuery(Operation *op);

/// Estimates the fraction of its first operand that `op` reads. A fixed number
/// of elements out of a dynamic number counts as 0.
double estimateReadShare(Operation *op);

inline bool isPartialRead(Operation *op) {
  return estimateReadShare(op) <= kPartialShare;
}

using BlockSet = SetVector<Block *>;

/// The blocks of the loops and branches within `block` that may run many times,
/// outer ones first. If `block` itself `repeats`, that is all of them.
BlockSet findRepeatedBlocks(Block &block, bool repeats);

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_PARTIALREADS_H
