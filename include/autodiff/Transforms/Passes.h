//===- Passes.h - Passes on tensors -----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_PASSES_H
#define AUTODIFF_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Transforms/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_PASSES_H
