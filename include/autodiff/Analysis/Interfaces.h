//===- Interfaces.h - Ops that know their extents ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_INTERFACES_H
#define AUTODIFF_ANALYSIS_INTERFACES_H

#include "mlir/IR/OpDefinition.h"

namespace mlir::autodiff {
class ExtentAnalysis;
} // namespace mlir::autodiff

#include "autodiff/Analysis/Interfaces.h.inc"

#endif // AUTODIFF_ANALYSIS_INTERFACES_H
