//===- Passes.h - Passes for exported modules -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IMPORT_PASSES_H
#define AUTODIFF_IMPORT_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

/// On an argument: the name of the weight that it stands for.
inline constexpr StringLiteral kNameAttrName = "autodiff.name";

struct Weight {
  StringAttr name;
  Type type;
  /// Null for a global without an initial value.
  Attribute value;
  Location loc;
};

/// Turns the weights that match `filter` into function arguments, as the pass
/// does, and returns them. On failure the module is unchanged.
FailureOr<SmallVector<Weight>> liftConstants(ModuleOp module,
                                             StringRef filter = {});

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Import/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_IMPORT_PASSES_H
