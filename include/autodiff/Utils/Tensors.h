//===- Tensors.h - Whole-tensor operations ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function builds an op or two of the autodiff dialect, so that rules and
// decompositions read like NumPy.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_UTILS_TENSORS_H
#define AUTODIFF_UTILS_TENSORS_H

#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Utils/Val.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff {

using Sizes = SmallVector<OpFoldResult>;

/// `axis` may count from the end.
Index extentOf(Val x, int64_t axis);
Sizes extentsOf(Val x);
Val shapeOf(Val x);
Val makeShape(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents);
/// `index` as an `i64`.
Val toInteger(ImplicitLocOpBuilder &builder, OpFoldResult index);
/// A scalar as a tensor of rank 0. A tensor stays as it is.
Val asTensor(Val x);
/// The element of a vector of integers, as an index.
Index readIndex(Val vector, Index position);

/// `x`, checked to have `extents`. An error calls it `what`.
Val expectShape(Val x, ArrayRef<OpFoldResult> extents, StringRef what);

Val broadcastTo(Val x, ArrayRef<OpFoldResult> extents);
/// Zeros with the element type of `like`.
Val zeros(Val like, ArrayRef<OpFoldResult> extents);
Val zerosLike(Val x);
Val onesLike(Val x);
/// Each element's position along `axis` of `shape`, as an `i64`.
Val iota(Val shape, int64_t axis);
/// 0, 1, ..., `count - 1`.
Val range(ImplicitLocOpBuilder &builder, OpFoldResult count);

Val reshape(Val x, ArrayRef<OpFoldResult> extents);
Val transpose(Val x, ArrayRef<int64_t> permutation);
/// `x` with its axis `from` at the position `to`.
Val moveAxis(Val x, int64_t from, int64_t to);
/// The elements of `x`, which may be a scalar, as a vector.
Val flatten(Val x);
Val expandDims(Val x, int64_t axis);
Val squeeze(Val x, int64_t axis);
Val slice(Val x, int64_t axis, std::optional<int64_t> start,
          std::optional<int64_t> stop);
/// `count` slices of `x` along `axis`, from `start` on.
Val narrow(Val x, int64_t axis, Index start, Index count);
/// The slice at `position` of the last axis, without that axis.
Val column(Val x, int64_t position);
/// `x` with `part` in the place of its slices along `axis` from `start` on.
Val overwrite(Val x, int64_t axis, Index start, Val part);
Val concat(ArrayRef<Val> parts, int64_t axis);
/// `parts` along a new last axis.
Val stack(ArrayRef<Val> parts);
Val gather(Val x, Val indices, int64_t axis = 0);
Val indexAdd(Val x, Val indices, Val updates, int64_t axis = 0);
/// The positions at which `mask`, a vector, holds.
Val findTrue(Val mask);

/// Whether `mask` holds everywhere, as an `i1`.
Val all(Val mask);

Val sum(Val x, ArrayRef<int64_t> axes);
Val sumKeeping(Val x, ArrayRef<int64_t> axes);

/// The transpose of the last two axes, and its conjugate.
Val transpose(Val matrices);
Val adjoint(Val matrices);

/// An `scf.if` that gives a `type`.
Val branch(Val condition, Type type, function_ref<Val()> buildThen,
           function_ref<Val()> buildElse);

/// Replaces `op` by `results`, each cast to the type of the result that it
/// replaces.
void replaceOp(RewriterBase &rewriter, Operation *op, ArrayRef<Val> results);

} // namespace mlir::autodiff

#endif // AUTODIFF_UTILS_TENSORS_H
