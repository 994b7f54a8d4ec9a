//===- Precision.h - Cotangents that are wider than their values *- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H
#define AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H

#include "autodiff/Utils/Val.h"

namespace mlir::autodiff {

class Pullback;

inline bool isHalf(Type type) { return isa<BFloat16Type, Float16Type>(type); }

/// The element type of a scalar, a tensor or a sequence.
Type getNumberType(Type type);

/// The bits of each real number in a value of `type`, or 0 if it holds none.
unsigned getPrecision(Type type);

/// `type`, which is a scalar, tensor or sequence type, with its element type
/// replaced.
Type withElementType(Type type, Type elementType);

/// Converts the elements of `value`, which may be a sparse tensor or a
/// sequence, to `elementType`.
Value convertNumbers(ImplicitLocOpBuilder &builder, Value value,
                     Type elementType);

/// `Pullback::getWide` for an operand or a result of `op`.
Val readWide(Operation *op, Val value);

/// Whether the rule of `op` should run in `f32`. This holds for `f16` ops that
/// only move or multiply elements, whose rules would otherwise round a
/// cotangent that may be out of the range of `f16`.
bool needsWideCopy(Operation *op);

/// Runs the rule of a copy of `op` in `f32`.
LogicalResult backpropagateWideCopy(Operation *op, Pullback &pullback);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H
