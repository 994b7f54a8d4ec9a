//===- LinearAccess.h - Indices that are linear in loops --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_ANALYSIS_LINEARACCESS_H
#define AUTODIFF_KERNEL_ANALYSIS_LINEARACCESS_H

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::autodiff::kernel {

/// `offset`, plus each loop's index times that loop's step.
struct LinearIndex {
  LinearIndex(Index offset, size_t numLoops)
      : offset(offset), steps(numLoops, offset * 0) {}

  LinearIndex operator+(LinearIndex other) const;
  LinearIndex operator*(Index factor) const;

  Index offset;
  SmallVector<Index> steps;
};

/// A slice of a tensor, and an indexing map into that slice.
struct Window {
  /// Builds the slice, unless it is the whole tensor.
  Value open(ImplicitLocOpBuilder &builder, Value tensor) const;

  SmallVector<OpFoldResult> offsets, sizes, strides;
  AffineMap map;
  bool isWhole = true;
};

/// An access to `base` whose indices are all linear in some loops. This is the
/// common form of a read in a nest and an operand of a `linalg` op. The builder
/// must insert before the loops, and may leave unused index arithmetic.
struct LinearAccess {
  static std::optional<LinearAccess> get(ImplicitLocOpBuilder &builder,
                                         NestOp nest, Access access);
  /// Looks through a slice. The operand's map must be linear.
  static LinearAccess get(ImplicitLocOpBuilder &builder, linalg::LinalgOp op,
                          OpOperand &operand);

  /// Finds the window that an operand of a `linalg` op over `loops` needs for
  /// this access. With `isPortable`, its strides are positive constants.
  std::optional<Window> getWindow(ImplicitLocOpBuilder &builder,
                                  ArrayRef<OpFoldResult> loops,
                                  bool isPortable) const;

  Value base;
  SmallVector<LinearIndex, 2> indices;
};

/// The extents of the loops of a contraction.
Extents getLoops(OpBuilder &builder, linalg::LinalgOp op);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_ANALYSIS_LINEARACCESS_H
