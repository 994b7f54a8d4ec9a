//===- Shapes.h - Values with the shape of another --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_SHAPES_H
#define AUTODIFF_LIB_DIFFERENTIATION_SHAPES_H

#include "autodiff/Analysis/Extents.h"

namespace mlir::autodiff {

/// `shape` as a `tensor<Nxi64>`.
Value buildShape(ImplicitLocOpBuilder &builder, ExtentAnalysis &extents,
                 ArrayRef<Extent> shape);

/// `x`, broadcast to `shape` unless it is known to have that shape.
Value broadcastTo(ImplicitLocOpBuilder &builder, ExtentAnalysis &extents,
                  Value x, ArrayRef<Extent> shape);

/// Zeros with the type, the run-time shape and the sparsity pattern of `like`.
Value buildZeros(ImplicitLocOpBuilder &builder, ExtentAnalysis &extents,
                 Value like);

/// Returns `given`, a value that the user supplies, with a check that it has
/// the shape of `like`. The error message begins with `what`. A sparse value
/// is sampled at the sparsity pattern of `like`.
Value expectShape(ImplicitLocOpBuilder &builder, ExtentAnalysis &extents,
                  Value given, Value like, const Twine &what);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_SHAPES_H
