//===- Passes.h - From tensors to buffers -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_BUFFERS_PASSES_H
#define AUTODIFF_KERNEL_BUFFERS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Kernel/Buffers/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_KERNEL_BUFFERS_PASSES_H
