//===- Builders.h - Helpers that build nests --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_BUILDERS_H
#define AUTODIFF_KERNEL_IR_BUILDERS_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Support/Builders.h"

namespace mlir::autodiff::kernel {

/// A shape: an index attribute for each known extent, a value for the others.
using Extents = SmallVector<OpFoldResult>;

/// The tensor that a nest or a destination-style op updates to give `tensor`,
/// or null.
Value getInit(Value tensor);

/// The extent of a tensor or buffer along `axis`. It looks through nests,
/// reshapes and casts, and makes at most one `dim` op for an axis of any other
/// value, so extents that are equal by construction are the same value. Fusion
/// relies on that.
OpFoldResult getExtent(OpBuilder &builder, Value shaped, unsigned axis);
Extents getExtents(OpBuilder &builder, Value shaped);

/// A tensor of unspecified contents.
Value buildEmpty(OpBuilder &builder, Location loc, ArrayRef<OpFoldResult> shape,
                 Type elementType);

/// Reshapes `tensor` to `shape`, which must have as many elements.
Value buildReshape(OpBuilder &builder, Location loc, Value tensor,
                   ArrayRef<OpFoldResult> shape);

/// A view of the memory of `buffer` that starts at `offset`. The element type
/// defaults to that of `buffer`.
Value buildView(OpBuilder &builder, Location loc, Value buffer,
                ArrayRef<OpFoldResult> shape, Type elementType = {},
                Value offset = {});

/// A nest whose body `buildBody` fills, with `builder` pointing into it.
NestOp buildNest(
    OpBuilder &builder, Location loc, ArrayRef<OpFoldResult> extents,
    ValueRange inits,
    function_ref<void(ValueRange inductionVars, ValueRange dests)> buildBody,
    ArrayRef<int64_t> ordered = {});

/// The tensor whose element at `indices` is `buildElement(indices)`.
Value buildMap(OpBuilder &builder, Location loc, ArrayRef<OpFoldResult> shape,
               Type elementType,
               function_ref<Value(ValueRange indices)> buildElement);

/// Maps `indices` in the shape `from` to the same element in the shape `to`, if
/// the two differ only in axes of extent 1.
std::optional<SmallVector<Value>> moveUnitAxes(OpBuilder &builder, Location loc,
                                               ValueRange indices,
                                               ArrayRef<OpFoldResult> from,
                                               ArrayRef<OpFoldResult> to);

/// Replaces `op` by reads of its `indptr`.
void expandSparseRow(SparseRowOp op);

/// Maps `index`, which runs over the extent `from`, to an index into an axis of
/// extent `to`. The result is 0 if `to` is 1, and `index` otherwise.
Value buildBroadcastIndex(OpBuilder &builder, Location loc, Value index,
                          OpFoldResult from, OpFoldResult to);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_IR_BUILDERS_H
