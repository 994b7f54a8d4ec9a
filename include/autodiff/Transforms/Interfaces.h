//===- Interfaces.h - The interface of decomposable ops ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_INTERFACES_H
#define AUTODIFF_TRANSFORMS_INTERFACES_H

#include "mlir/IR/OpDefinition.h"

namespace mlir {
class RewriterBase;
} // namespace mlir

namespace mlir::autodiff {

/// The limit on rounds of decomposition. It is needed because a host may attach
/// a decomposition that produces its own op again.
inline constexpr unsigned kMostDecompositionRounds = 64;

} // namespace mlir::autodiff

#include "autodiff/Transforms/Interfaces.h.inc"

#endif // AUTODIFF_TRANSFORMS_INTERFACES_H
