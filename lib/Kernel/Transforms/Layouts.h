//===- Layouts.h - Tensors whose layout is free -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_TRANSFORMS_LAYOUTS_H
#define AUTODIFF_LIB_KERNEL_TRANSFORMS_LAYOUTS_H

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"

namespace mlir::autodiff::kernel {

/// `values`, with the one at `axis` moved to the end.
template <typename T>
SmallVector<T> moveToEnd(ArrayRef<T> values, size_t axis) {
  SmallVector<T> moved(values);
  std::rotate(moved.begin() + axis, moved.begin() + axis + 1, moved.end());
  return moved;
}

/// The one axis along which `access` moves, if it moves by single elements.
std::optional<size_t> findWalkedAxis(Access access,
                                     const Variations &variations);

/// Whether consecutive positions along `axis` are neighbours in memory.
bool isDense(ShapedType type, size_t axis);

/// Transposes `tensor` to make `axis` the last axis. With `isBack`, applies the
/// inverse permutation.
Value buildTransposed(OpBuilder &builder, Location loc, Value tensor,
                      size_t axis, bool isBack);

/// Finds the tensors whose axes may be stored in any order, because only nests
/// and contractions see them.
class FreeLayouts {
public:
  /// A fresh tensor's first update, and the updates of that in turn.
  using Versions = SmallVector<OpResult, 2>;

  explicit FreeLayouts(Operation *root);

  /// Whether `base` is such a tensor, or a nest's destination for one.
  bool isFree(Value base) const { return members.contains(base); }
  ArrayRef<Versions> getTensors() const { return tensors; }

private:
  SmallVector<Versions> tensors;
  DenseSet<Value> members;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_KERNEL_TRANSFORMS_LAYOUTS_H
