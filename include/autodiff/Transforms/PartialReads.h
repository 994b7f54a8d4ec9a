//===- PartialReads.h - Keeping partial reads cheap -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A trip that reads a few elements of a large tensor should cost as much as
// those, and so should its gradient. Two things would make it cost as much as
// the tensor: a view in between, and an update that comes first.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_PARTIALREADS_H
#define AUTODIFF_TRANSFORMS_PARTIALREADS_H

#include "autodiff/Analysis/PartialReads.h"

namespace mlir::autodiff {

/// Where only items or elements are read from a view of a sequence, or from a
/// sequence that views a tensor, reads them from the source.
void foldSequenceViews(const BlockSet &blocks);

/// Where only parts are read from a view of a tensor, reads them from the
/// source, so that the view needs no cotangent. It leaves dead code.
void foldTensorViews(const BlockSet &blocks,
                     function_ref<bool(Value)> needsCotangent);

/// Moves each partial read above the ops that take the whole tensor, as far as
/// its operands allow. An update then finds the tensor dead and runs in place,
/// and the read's rule finds a cotangent to add to.
void hoistPartialReads(const BlockSet &blocks);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_PARTIALREADS_H
