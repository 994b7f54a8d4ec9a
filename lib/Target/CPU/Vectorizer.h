//===- Vectorizer.h - Loops over vectors ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H
#define AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Estimates of the time that one point of `nest` takes, in instructions: as
/// scalar code, and with `loop` innermost and in vectors. The second is
/// infinite where that cannot be done.
double estimateScalarCost(NestOp nest);
double estimateVectorCost(NestOp nest, unsigned loop);

/// Builds the last loop of `nest` over vectors, leaving `nest` as it is.
void buildVectorLoop(OpBuilder &builder, NestOp nest, unsigned vectorBits);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H
