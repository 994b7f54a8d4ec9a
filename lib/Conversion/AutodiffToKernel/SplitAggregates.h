//===- SplitAggregates.h - Aggregates in control flow -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPLITAGGREGATES_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPLITAGGREGATES_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff::lowering {

/// Makes functions, calls, loops and branches pass each aggregate (a sparse
/// tensor or a sequence) as its arrays. Unrealized casts connect those arrays
/// to the ops that are still to be lowered. With `keepsSignatures`, functions
/// still take and return sparse tensors whole.
LogicalResult splitAggregates(Operation *root, bool keepsSignatures);

/// Erases the casts of `splitAggregates`, once all those ops are lowered.
void eraseAggregateCasts(Operation *root);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPLITAGGREGATES_H
