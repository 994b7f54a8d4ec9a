//===- Tensors.h - Decompositions written with tensors ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RULES_TENSORS_H
#define AUTODIFF_RULES_TENSORS_H

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/Utils/Tensors.h"

namespace mlir::autodiff {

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

} // namespace mlir::autodiff

#endif // AUTODIFF_RULES_TENSORS_H
