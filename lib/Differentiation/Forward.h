//===- Forward.h - Forward mode ---------------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_FORWARD_H
#define AUTODIFF_LIB_DIFFERENTIATION_FORWARD_H

#include "Sweep.h"

namespace mlir::autodiff {

/// A tangent has the type, the run-time shape and the sparsity pattern of its
/// value. Like a cotangent it may be absent, which differs from zero: zero
/// times an infinite derivative is NaN. If that is known only at run time, the
/// tangent has a `condition`, and holds zeros where the condition is false.
struct Tangent {
  Value value, condition;
};

/// Computes tangents in `block`, which `prepareBody` has prepared, from those
/// of `sources`. Returns the tangents of the terminator's operands at
/// `outputs`.
FailureOr<SmallVector<Tangent>> pushForward(const Request &request,
                                            ExtentAnalysis &extents,
                                            Block &block, ValueRange sources,
                                            ArrayRef<Tangent> tangents,
                                            ArrayRef<unsigned> outputs);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_FORWARD_H
