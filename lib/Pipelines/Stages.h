//===- Stages.h - What the pipelines have in common -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_PIPELINES_STAGES_H
#define AUTODIFF_LIB_PIPELINES_STAGES_H

#include "autodiff/Conversion/Passes.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::autodiff {

/// Expands requests, wraps `entries`, and inlines calls.
void addDifferentiation(OpPassManager &manager, ArrayRef<std::string> entries);

/// From ops without requests to upstream's dialects, on tensors. Our own
/// pipeline cannot take resources, but can take `ad_kernel.check`, and loops
/// whose tensors change shape.
void addConversionToLinalg(OpPassManager &manager,
                           const LinalgPipelineOptions &options,
                           bool isForOwnPipeline);

/// The route through upstream's passes: from requests to loops on the CPU, or
/// to host code and a `gpu.module` of kernels. It ends in the LLVM dialect with
/// `addUpstreamHostLowering`.
void addUpstreamCPULowering(OpPassManager &manager,
                            ArrayRef<std::string> entries, bool tuned);
void addUpstreamGPULowering(OpPassManager &manager,
                            ArrayRef<std::string> entries, bool tuned);
void addUpstreamHostLowering(OpPassManager &manager);

/// From requests to nests on tensors, with wrappers for `entries`.
void addConversionToNests(OpPassManager &manager, ArrayRef<std::string> entries,
                          bool tuned, bool isForHost,
                          ConvertAutodiffToKernelPassOptions options);
/// Inlining and fusion, on functions. Only code that `isForHost` may read
/// elements outside of nests at no cost.
void addKernelFormation(OpPassManager &functions, bool tuned, bool isForHost);
/// From the host's nests to the LLVM dialect.
void addLoweringOfHostCode(OpPassManager &manager, bool tuned, bool vectorizes);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_PIPELINES_STAGES_H
