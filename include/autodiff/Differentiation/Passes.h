//===- Passes.h - The reverse pass ------------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_PASSES_H
#define AUTODIFF_DIFFERENTIATION_PASSES_H

#include "autodiff/Raising/Passes.h"
#include "autodiff/Transforms/Passes.h"

namespace mlir::autodiff {

enum class DerivativeMode : uint8_t {
  Grad,
  Vjp,
  Jvp,
  Split,
  Hvp,
  Jacobian,
  Hessian,
  Vmap
};

/// Attaches the rules of `func.call` and of the loops and branches of `scf`,
/// which are part of the engine.
void registerControlFlowRules(DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Differentiation/Passes.h.inc"

/// Registers `--autodiff-reverse`, `--autodiff-decompose` and the other passes
/// that need no back end.
inline void registerDifferentiationPasses() {
  registerRaisePass();
  registerReversePass();
  registerAutodiffTransformsPasses();
}

} // namespace mlir::autodiff

#endif // AUTODIFF_DIFFERENTIATION_PASSES_H
