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
  /// Null if a global has none.
  Attribute value;
  Location loc;
};

/// Does what the pass does, and gives the weights that it lifted. A failure
/// changes nothing.
FailureOr<SmallVector<Weight>> liftConstants(ModuleOp module,
                                             StringRef filter = {});

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "autodiff/Import/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_IMPORT_PASSES_H
