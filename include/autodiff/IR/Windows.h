//===- Windows.h - How a window moves over an image -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_WINDOWS_H
#define AUTODIFF_IR_WINDOWS_H

#include "autodiff/IR/Ops.h"

namespace mlir::autodiff {

/// How a window moves along one spatial axis. An extent `T` is a `Dim` in a
/// shape function, and an `Index` in a decomposition.
struct WindowAxis {
  /// The number of elements from a window's first tap to its last.
  template <typename T>
  T getSpan(T taps) const {
    return (taps - 1) * dilation + 1;
  }

  /// The number of windows in `padded` elements, which must hold one.
  template <typename T>
  T countWindows(T padded, T taps) const {
    return (padded - getSpan(taps)) / stride + 1;
  }

  /// The number of elements that `count` windows cover.
  template <typename T>
  T getCover(T count, T taps) const {
    return (count - 1) * stride + getSpan(taps);
  }

  int64_t stride, dilation, low, high;
};

/// The spatial axes of a verified convolution or pooling, or of its adaptor.
template <typename OpT>
SmallVector<WindowAxis, 3> getWindowAxes(OpT op) {
  std::optional<ArrayRef<int64_t>> strides = op.getStrides(), dilations,
                                   padding = op.getPadding();
  if constexpr (requires { op.getWindow(); })
    strides = strides.value_or(op.getWindow());
  else
    dilations = op.getDilations();
  SmallVector<WindowAxis, 3> axes;
  for (int64_t i :
       llvm::seq(cast<ShapedType>(op.getX().getType()).getRank() - 2))
    axes.push_back(
        {strides ? (*strides)[i] : 1, dilations ? (*dilations)[i] : 1,
         padding ? (*padding)[2 * i] : 0, padding ? (*padding)[2 * i + 1] : 0});
  return axes;
}

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_WINDOWS_H
