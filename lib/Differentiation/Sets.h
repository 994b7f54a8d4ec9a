//===- Sets.h - Tensors of sets of columns ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A set is an `i64`, as `autodiff.unite` describes. Ops that only move elements
// work on sets as they are. These functions stand for those that add elements.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_SETS_H
#define AUTODIFF_LIB_DIFFERENTIATION_SETS_H

#include "autodiff/Utils/Tensors.h"

namespace mlir::autodiff::sets {

/// Empty sets.
Val none(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents);

/// Each element's row-major position in a tensor of `extents`.
Val positions(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents);

/// The elementwise union of two tensors of one shape. Either may be null.
Val unite(Val a, Val b);

/// `x` with each of `updates` added to the set at its entry of `targets`, a
/// row-major position. `targets` broadcasts to `updates`.
Val uniteAt(Val x, Val targets, Val updates);

/// Unites the sets along the axes that `extents` lacks or has as 1.
Val uniteTo(Val x, ArrayRef<OpFoldResult> extents);

/// Unites the sets along `axes`, which keep an extent of 1.
Val uniteAlong(Val x, ArrayRef<int64_t> axes);

/// The running unions along `axis`, with the options of `cumsum`.
Val scan(Val x, int64_t axis, bool exclusive, bool reverse);

/// The product of a matrix that has `numRows` rows, and entries at `rows` and
/// `columns`, with `x` along its first axis.
Val multiply(Val rows, Val columns, Index numRows, Val x);

} // namespace mlir::autodiff::sets

#endif // AUTODIFF_LIB_DIFFERENTIATION_SETS_H
