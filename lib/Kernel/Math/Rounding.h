//===- Rounding.h - Narrowing floats in a chosen direction ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_MATH_ROUNDING_H
#define AUTODIFF_LIB_KERNEL_MATH_ROUNDING_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::autodiff::approx {

/// Replaces `op`, if it has a rounding mode, by ops that round to nearest. LLVM
/// takes such a mode as a promise about the processor's state, and ignores it.
void expandRoundingMode(arith::TruncFOp op);

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_KERNEL_MATH_ROUNDING_H
