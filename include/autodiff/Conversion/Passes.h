//===- Passes.h - Conversion passes -----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_CONVERSION_PASSES_H
#define AUTODIFF_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#include "autodiff/Conversion/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "autodiff/Conversion/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_CONVERSION_PASSES_H
