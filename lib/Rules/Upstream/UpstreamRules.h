//===- UpstreamRules.h - Rules for upstream's dialects ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_UPSTREAMRULES_H
#define AUTODIFF_LIB_RULES_UPSTREAM_UPSTREAMRULES_H

#include "autodiff/Differentiation/Rule.h"
#include "autodiff/Support/GenericBuilder.h"

namespace mlir::autodiff::upstream {

void attachArithRules(MLIRContext &context);
void attachMathRules(MLIRContext &context);
void attachComplexRules(MLIRContext &context);
void attachTensorRules(MLIRContext &context);
/// For `sparse_tensor`, and for the ops of other dialects on sparse tensors.
void attachSparseDecompositions(MLIRContext &context);
void attachLinalgRules(MLIRContext &context);

/// The extents of `like`, without keeping its elements alive.
SmallVector<OpFoldResult> buildExtents(Pullback &pullback, Value like);

/// Adds `value` to the cotangent of `whole` at `place`, for each point of
/// `generic` at which `mask`, if any, holds. `value`, `place` and `mask` are
/// values of the draft. Where `mask` is false, `place` must still be in range,
/// unless `whole` is empty.
void accumulateScattered(Pullback &pullback, GenericBuilder &generic,
                         Value whole, ValueRange place, Value value,
                         Value mask = {});

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_UPSTREAMRULES_H
