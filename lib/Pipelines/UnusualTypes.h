//===- UnusualTypes.h - Types that a target lacks ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Upstream's ops take more types than this dialect's do. LLVM ends the process
// when it meets an op that it cannot compile, so these passes find them first.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_PIPELINES_UNUSUALTYPES_H
#define AUTODIFF_LIB_PIPELINES_UNUSUALTYPES_H

#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

/// Refuses the floats that LLVM has no arithmetic for, such as `f8E5M2` and
/// `tf32`. It runs on functions, once their constants are folded.
std::unique_ptr<Pass> createCheckFloatTypesPass();

/// Expands the ops on `bf16`, `f80` and `f128` that LLVM selects badly for the
/// host, or not at all. Complex ops must have been lowered, and math expanded.
std::unique_ptr<Pass> createExpandUnusualFloatsPass();

/// Refuses the ops on numbers of over 64 bits that LLVM would leave to a
/// library, which a GPU does not have.
std::unique_ptr<Pass> createCheckDeviceTypesPass();

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_PIPELINES_UNUSUALTYPES_H
