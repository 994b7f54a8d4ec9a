//===- Stages.h - What the pipelines have in common -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_PIPELINES_STAGES_H
#define AUTODIFF_LIB_PIPELINES_STAGES_H

#include "autodiff/Conversion/Passes.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::autodiff {

/// From requests to nests on tensors, with wrappers for `entries`.
void addConversionToNests(OpPassManager &manager, ArrayRef<std::string> entries,
                          bool tuned,
                          ConvertAutodiffToKernelPassOptions options);
/// Inlining and fusion, on functions.
void addKernelFormation(OpPassManager &functions, bool tuned);
/// From the host's nests to the LLVM dialect.
void addLoweringOfHostCode(OpPassManager &manager, bool tuned, bool vectorizes);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_PIPELINES_STAGES_H
