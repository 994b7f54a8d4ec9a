//===- Passes.h - Passes around upstream's back end -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_UPSTREAM_PASSES_H
#define AUTODIFF_TARGET_UPSTREAM_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Target/Upstream/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_TARGET_UPSTREAM_PASSES_H
