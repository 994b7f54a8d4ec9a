//===- Interfaces.td - Ops that stand for others -----------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_INTERFACES_TD
#define AUTODIFF_TRANSFORMS_INTERFACES_TD

include "mlir/IR/OpBase.td"

def DecomposableOpInterface : OpInterface<"DecomposableOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op that is differentiated as the ops that it stands for.
  }];
  let methods = [
    InterfaceMethod<[{
      Replaces the op, before the backward sweep and only if it depends on a
      differentiated argument. The rewriter points at the op. A failure must
      change nothing, and leaves the op to its own rule. The replacement is
      decomposed in turn.
    }], "::llvm::LogicalResult", "decompose",
    (ins "::mlir::RewriterBase &":$rewriter)>
  ];
}

#endif // AUTODIFF_TRANSFORMS_INTERFACES_TD
