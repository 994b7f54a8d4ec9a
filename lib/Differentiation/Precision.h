//===- Precision.h - Cotangents that are wider than their values *- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H
#define AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::autodiff {

inline bool isHalf(Type type) { return isa<BFloat16Type, Float16Type>(type); }

/// The bits of each real number in a scalar or tensor of `type`, or 0 if it
/// holds none.
unsigned getPrecision(Type type);

/// `type`, a scalar or a tensor, with other elements.
Type withElementType(Type type, Type elementType);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PRECISION_H
