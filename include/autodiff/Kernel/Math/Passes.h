//===- Passes.h - The expansion of math ops ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_PASSES_H
#define AUTODIFF_KERNEL_MATH_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#include "autodiff/Kernel/Math/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "autodiff/Kernel/Math/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_KERNEL_MATH_PASSES_H
