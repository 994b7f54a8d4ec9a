//===- Interfaces.td - What an op tells vmap ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_BATCHING_INTERFACES_TD
#define AUTODIFF_BATCHING_INTERFACES_TD

include "mlir/IR/OpBase.td"

def BatchableOpInterface : OpInterface<"BatchableOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op with a batching rule of its own. Most ops need none, since their rule
    follows from their traits.
  }];
  let methods = [
    InterfaceMethod<[{
      Builds the op for a whole batch, and tells `batcher` its results. It is called
      only if an operand or a captured value differs between members. After a
      failure, what it has built is erased, and the op runs in a loop.
    }], "::llvm::LogicalResult", "batch",
    (ins "::mlir::autodiff::Batcher &":$batcher)>
  ];
}

#endif // AUTODIFF_BATCHING_INTERFACES_TD
