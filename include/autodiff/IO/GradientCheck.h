//===- GradientCheck.h - Gradients against finite differences ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IO_GRADIENTCHECK_H
#define AUTODIFF_IO_GRADIENTCHECK_H

#include "autodiff/Execution/Executable.h"

namespace mlir::autodiff {

/// How the gradient in one argument compares with finite differences.
struct GradientVerdict {
  enum Outcome {
    Agrees,
    Differs,
    /// Nothing differs, but the differences are too rough to confirm it.
    Unresolved,
  };

  int64_t argument;
  Outcome outcome;
  /// What was compared, or where it differs.
  std::string detail;
};

/// Checks `derivative`, which `addDerivative` made of `function` for the
/// arguments `wrt`, at `arguments`. A vector-Jacobian product is given seeded
/// random cotangents.
llvm::Expected<std::vector<GradientVerdict>>
checkGradient(const CallContext &context, const CompiledFunction &function,
              const CompiledFunction &derivative, ArrayRef<int64_t> wrt,
              ArrayRef<Array> arguments);

} // namespace mlir::autodiff

#endif // AUTODIFF_IO_GRADIENTCHECK_H
