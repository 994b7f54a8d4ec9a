//===- TypeInterfaces.h - Types with gradients ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_TYPEINTERFACES_H
#define AUTODIFF_IR_TYPEINTERFACES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

#include "autodiff/IR/TypeInterfaces.h.inc"

namespace mlir::autodiff {

/// Whether `type` is a buffer of floats or complex numbers. A request is given
/// a second buffer for such an argument, its *shadow*.
bool hasShadow(Type type);

/// Whether a request takes or returns derivatives of `type` as values. That is
/// so for differentiable types, and for vectors of floats.
bool hasDerivativeValue(Type type);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_TYPEINTERFACES_H
