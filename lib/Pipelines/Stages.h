//===- Stages.h - What the pipelines have in common -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_PIPELINES_STAGES_H
#define AUTODIFF_LIB_PIPELINES_STAGES_H

#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

/// Upstream's canonicalizer, without the patterns that assume that a tensor
/// keeps its shape through a loop or a branch.
std::unique_ptr<Pass> createSoundCanonicalizerPass();

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_PIPELINES_STAGES_H
