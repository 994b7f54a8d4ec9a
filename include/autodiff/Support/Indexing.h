//===- Indexing.h - Index arithmetic and ranges -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_INDEXING_H
#define AUTODIFF_SUPPORT_INDEXING_H

#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::autodiff {

/// Builds `arith` ops that evaluate `expr` at `point`. No coordinate of `point`
/// may be negative.
Index evaluate(ImplicitLocOpBuilder &builder, AffineExpr expr,
               ValueRange point);
SmallVector<Value> evaluate(ImplicitLocOpBuilder &builder, AffineMap map,
                            ValueRange point);

/// Whether the bounds of loops and other constants prove `0 <= index < extent`.
bool isKnownInRange(OpFoldResult index, OpFoldResult extent);

/// Whether `0 <= index`, and whether `0 <= index < extent`. They are the
/// constant `true` where the bounds of loops and other constants prove it.
Value buildIsNonNegative(ImplicitLocOpBuilder &builder, OpFoldResult index);
Value buildIsInRange(ImplicitLocOpBuilder &builder, OpFoldResult index,
                     OpFoldResult extent);
Value buildIsInRange(ImplicitLocOpBuilder &builder, ValueRange indices,
                     ArrayRef<OpFoldResult> shape);

bool isTrue(Value condition);

/// Runs `buildThen` under `condition`, without a branch if that is a constant.
/// A null condition counts as true.
void when(ImplicitLocOpBuilder &builder, Value condition,
          function_ref<void()> buildThen);
/// The same for a value, which is `otherwise` where the condition fails.
Value when(ImplicitLocOpBuilder &builder, Value condition,
           function_ref<Value()> buildThen, Value otherwise);

/// The zero of a float, integer, index or complex type.
Value buildScalarZero(OpBuilder &builder, Location loc, Type type);

/// For `tensor.gather` and `tensor.scatter`: maps `indices` in the gathered
/// tensor to the indices of the same element in `whole`. `coordinates` picks
/// the slices along `axes`.
SmallVector<Value> buildGatheredPlace(ImplicitLocOpBuilder &builder,
                                      Value whole, Value coordinates,
                                      ArrayRef<int64_t> axes,
                                      ValueRange indices);

/// Makes `op` read 0 when it is out of range, as it does in a linalg body.
/// `shape` is that of its tensor.
void guardExtract(tensor::ExtractOp op, ArrayRef<OpFoldResult> shape);

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_INDEXING_H
