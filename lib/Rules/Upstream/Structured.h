//===- Structured.h - Gradients of structured ops ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Three forms of structured op have a rule: gathers, extrema and pointwise ops.
// Any other op is first decomposed into those, or, as a last resort, into
// loops.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_STRUCTURED_H
#define AUTODIFF_LIB_RULES_UPSTREAM_STRUCTURED_H

#include "autodiff/Differentiation/Pullback.h"
#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::autodiff::upstream {

class PresenceAnalysis;

/// Matches a gather: each point fills its own element of the only output from a
/// tensor that is defined outside the op. Returns the op that reads that
/// tensor, or null.
tensor::ExtractOp matchGather(linalg::LinalgOp op);

/// Describes an op whose only output is the maximum or the minimum of one
/// input's elements.
struct Extremum {
  OpOperand *input;
  /// The input's element in the body, perhaps after a cast.
  Value term;
  /// Whether ties share the cotangent. Otherwise the first takes it.
  bool shares;
};
std::optional<Extremum> matchExtremum(linalg::LinalgOp op);

/// Whether each output of `slice` is a sum, or has no element that two points
/// write. The derivative at one point then depends on no other point.
bool isPointwise(linalg::LinalgOp op, const BodySlice &slice);

/// Whether `output` is its init plus a term for each point.
bool isSum(const BodySlice &slice, unsigned output);

/// Decomposes `op` by one step toward those forms. Fails if it already has one.
LogicalResult decomposeStructured(linalg::LinalgOp op, RewriterBase &rewriter);

/// Replaces an op that has sparse operands by ops on their entries.
LogicalResult decomposeSparse(linalg::LinalgOp op, RewriterBase &rewriter);

/// Replaces the op of `analysis` by one on dense copies of its sparse operands.
void densify(PresenceAnalysis &analysis, RewriterBase &rewriter);

LogicalResult backpropagateStructured(linalg::LinalgOp op, Pullback &pullback);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_STRUCTURED_H
