//===- Passes.td - The pass that raises to tensors ---------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RAISING_PASSES_TD
#define AUTODIFF_RAISING_PASSES_TD

include "mlir/Pass/PassBase.td"

def RaisePass : Pass<"autodiff-raise", "::mlir::ModuleOp"> {
  let summary = "Raises buffers, vectors, TOSA and branches to tensors and `scf`";
  let description = [{
    This pass rewrites functions into the form that has derivative rules:
    `linalg`, `tensor` and `scf` ops on values. `--autodiff-reverse` does the same
    to a copy of each function that it differentiates, so this pass need not run
    first. A function keeps its signature. It reads its buffer arguments when it
    starts, and writes those that it changes when it returns.

    ```mlir
    // Before
    affine.for %i = 0 to 8 {
      %x = affine.load %a[%i] : memref<8xf32>
      %y = math.sin %x : f32
      affine.store %y, %a[%i] : memref<8xf32>
    }

    // After
    %0 = bufferization.to_tensor %a restrict ...
    %1 = linalg.generic ... ins(%0 : tensor<8xf32>) ... { math.sin ... }
    bufferization.materialize_in_destination %1 in writable %a ...
    ```

    What cannot be raised stays as it is, with a remark that says why.
  }];
  let options = [
    Option<"forBackEnd", "for-back-end", "bool", "false",
           "Raise only the functions that this project's back ends could not "
           "compile otherwise, and emit no remarks">
  ];
}

#endif // AUTODIFF_RAISING_PASSES_TD
