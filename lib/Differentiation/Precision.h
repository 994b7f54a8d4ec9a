//===- Precision.h - Cotangents that are wider than their values *- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H
#define AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H

#include "mlir/IR/Builders.h"

namespace mlir::autodiff {

class Pullback;

inline bool isHalf(Type type) { return isa<BFloat16Type, Float16Type>(type); }

/// The elements of a scalar, a tensor or a sequence.
Type getNumberType(Type type);

/// The bits of each real number in a value of `type`, or 0 if it holds none.
unsigned getPrecision(Type type);

/// `type`, a scalar, a tensor or a sequence, with other elements.
Type withElementType(Type type, Type elementType);

/// `value`, which may be a sparse tensor or a sequence, with other elements.
Value convertNumbers(ImplicitLocOpBuilder &builder, Value value,
                     Type elementType);

/// Whether the rule of `op` would round to `f16` a cotangent that it only moves
/// or multiplies, and that may not fit that type.
bool needsWideCopy(Operation *op);

/// Runs the rule of a copy of `op` in `f32`.
LogicalResult backpropagateWideCopy(Operation *op, Pullback &pullback);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H
