//===- Builders.h - Small builders of upstream's ops ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_BUILDERS_H
#define AUTODIFF_SUPPORT_BUILDERS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::autodiff {

/// The values of all `ranges`, one after another.
SmallVector<Value> join(std::initializer_list<ValueRange> ranges);

/// `extents`, which are indices, as a `tensor<Nxi64>`.
Value buildShapeTensor(ImplicitLocOpBuilder &builder,
                       ArrayRef<OpFoldResult> extents);

/// A tensor that holds `scalar` everywhere.
Value buildSplat(OpBuilder &builder, Location loc, ArrayRef<OpFoldResult> shape,
                 Value scalar);

/// Builds an `scf.while` that applies `step` as long as `continues` holds.
SmallVector<Value>
buildWhile(ImplicitLocOpBuilder &builder, ValueRange inits,
           function_ref<Value(ValueRange)> continues,
           function_ref<SmallVector<Value>(ValueRange)> step);

/// Combines the scalars or vectors `old` and `value` as `kind` says.
Value buildCombine(OpBuilder &builder, Location loc, arith::AtomicRMWKind kind,
                   Value old, Value value);

/// The identity element of `kind`, which is not `assign`.
Value buildIdentity(OpBuilder &builder, Location loc, arith::AtomicRMWKind kind,
                    Type type);

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_BUILDERS_H
