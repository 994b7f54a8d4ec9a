//===- Passes.td - From tensors to buffers -----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_BUFFERS_PASSES_TD
#define AUTODIFF_KERNEL_BUFFERS_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def CountReferencesPass : KernelPass<"count-references"> {
  let summary = "Makes the lifetimes of tensors explicit";
  let description = [{
    Each tensor holds one reference, which its last use takes over or releases.
    A function owns its arguments. Whatever updates a tensor in place first
    makes it unique.
  }];
  let options = [
    Option<"reuse", "reuse", "bool", "true", "Let maps overwrite inputs that they use last">
  ];
}

def BufferizePass : KernelPass<"bufferize", "::mlir::ModuleOp"> {
  let summary = "Turns counted tensors into buffers";
}

#endif // AUTODIFF_KERNEL_BUFFERS_PASSES_TD
