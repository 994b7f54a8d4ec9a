//===- PartialReads.h - Keeping partial reads cheap -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An iteration that reads a few elements of a large tensor should take time
// proportional to those elements, and so should its gradient. Two things would
// make it proportional to the whole tensor: a view between the tensor and the
// read, and an update of the tensor that precedes the read.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_PARTIALREADS_H
#define AUTODIFF_TRANSFORMS_PARTIALREADS_H

#include "autodiff/Analysis/PartialReads.h"

namespace mlir::autodiff {

/// Rewrites reads of single items or elements to read from a view's source.
/// This applies to a view of a sequence, or a sequence that views a tensor, if
/// it has no other reads.
void foldSequenceViews(const BlockSet &blocks);

/// Rewrites the reads of a tensor view that is only partly read to read from
/// its source, so that the view needs no cotangent. It leaves dead code behind.
void foldTensorViews(const BlockSet &blocks,
                     function_ref<bool(Value)> needsCotangent);

/// Moves each partial read above the ops that use the whole tensor, as far as
/// its operands allow. An update is then the tensor's last use and runs in
/// place, and the read's rule has an existing cotangent to add to.
void hoistPartialReads(const BlockSet &blocks);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_PARTIALREADS_H
