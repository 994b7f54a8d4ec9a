//===- Passes.h - The pass that raises to tensors ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RAISING_PASSES_H
#define AUTODIFF_RAISING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Raising/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_RAISING_PASSES_H
