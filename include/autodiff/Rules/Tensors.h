//===- Tensors.h - Whole-tensor operations for rules ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function builds an op or two of the autodiff dialect, so that rules and
// decompositions read like NumPy.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RULES_TENSORS_H
#define AUTODIFF_RULES_TENSORS_H

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Index.h"

namespace mlir::autodiff {

using Sizes = SmallVector<OpFoldResult>;

/// `axis` may count from the end.
Index extentOf(Val x, int64_t axis);
Sizes extentsOf(Val x);
Val shapeOf(Val x);
Val makeShape(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents);
/// `index` as an `i64`.
Val toInteger(ImplicitLocOpBuilder &builder, OpFoldResult index);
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
Val expandDims(Val x, int64_t axis);
Val squeeze(Val x, int64_t axis);
Val slice(Val x, int64_t axis, std::optional<int64_t> start,
          std::optional<int64_t> stop);
/// `count` slices of `x` along `axis`, from `start` on.
Val narrow(Val x, int64_t axis, Index start, Index count);
/// The slice at `position` of the last axis, without that axis.
Val column(Val x, int64_t position);
Val concat(ArrayRef<Val> parts, int64_t axis);
/// `parts` along a new last axis.
Val stack(ArrayRef<Val> parts);
Val gather(Val x, Val indices, int64_t axis = 0);
Val indexAdd(Val x, Val indices, Val updates, int64_t axis = 0);
/// The positions at which `mask`, a vector, holds.
Val findTrue(Val mask);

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

/// The argument of a *definition*, which is a decomposition written with
/// `Val`s. It wraps a value as a `Val` that builds in front of the op.
struct Definition {
  Val operator()(Value value) const { return {builder, value}; }
  ImplicitLocOpBuilder &builder;
};

/// Gives `Ops` a decomposition from `(OpT op, Definition)`, which returns the
/// op's result or a list of them.
template <typename... Ops, typename Fn>
void attachDefinition(MLIRContext &context, Fn) {
  attachDecomposition<Ops...>(
      context, [](Operation *op, RewriterBase &rewriter) {
        ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
        Definition definition{builder};
        replaceOp(rewriter, op, detail::callOn<Fn>(op, definition));
        return success();
      });
}

/// Wraps a function in the stateless callable that the `attach` functions take.
template <auto Function>
struct Call;
template <typename Result, typename OpT, typename Arg,
          Result (*Function)(OpT, Arg)>
struct Call<Function> {
  Result operator()(OpT op, Arg arg) const { return Function(op, arg); }
};

} // namespace mlir::autodiff

#endif // AUTODIFF_RULES_TENSORS_H
