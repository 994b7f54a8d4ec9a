//===- Passes.h - Passes of the GPU back end --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_GPU_PASSES_H
#define AUTODIFF_TARGET_GPU_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Target/GPU/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_TARGET_GPU_PASSES_H
