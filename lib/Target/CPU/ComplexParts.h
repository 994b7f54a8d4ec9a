//===- ComplexParts.h - Complex numbers as pairs of reals -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_COMPLEXPARTS_H
#define AUTODIFF_LIB_TARGET_CPU_COMPLEXPARTS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Makes the flattened `leaf` compute on real and imaginary parts, so that it
/// can be vectorized. A function such as `complex.exp` prevents that.
void splitComplexNumbers(NestOp leaf);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_COMPLEXPARTS_H
