//===- Vectorizer.h - Loops over vectors ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H
#define AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H

#include "autodiff/Kernel/Analysis/Target.h"
#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Builds a vectorized version of the last loop of `nest`, and leaves `nest`
/// unchanged.
void buildVectorLoop(OpBuilder &builder, NestOp nest, const Target &target);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_VECTORIZER_H
