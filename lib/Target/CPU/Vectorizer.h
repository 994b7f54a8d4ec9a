//===- Vectorizer.h - Loops over vectors ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H
#define AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// These estimate the cost of one iteration of `nest`, in instructions: as
/// scalar code, and vectorized with `loop` innermost. The vector cost is
/// infinite if `loop` cannot be vectorized.
double estimateScalarCost(NestOp nest);
double estimateVectorCost(NestOp nest, unsigned loop);

/// Builds a vectorized version of the last loop of `nest`, and leaves `nest`
/// unchanged.
void buildVectorLoop(OpBuilder &builder, NestOp nest, unsigned vectorBits);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H
