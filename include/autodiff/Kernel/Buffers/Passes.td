//===- Passes.td - From tensors to buffers -----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_BUFFERS_PASSES_TD
#define AUTODIFF_KERNEL_BUFFERS_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def CountReferencesPass : KernelPass<"count-references"> {
  let summary = "Inserts reference counting for tensors";
  let description = [{
    Each tensor value holds one reference, which its last use takes over or
    releases. A function owns its arguments. An op that updates a tensor in
    place first calls `make_unique`, which copies at run time only if another
    reference exists. Control flow around tensors must be structured.

    ```mlir
    // Before
    %new = tensor.insert %v into %x[%i] : tensor<8xf32>
    return %x, %new : tensor<8xf32>, tensor<8xf32>

    // After
    ad_kernel.retain %x : tensor<8xf32>
    %own = ad_kernel.make_unique %x : tensor<8xf32>
    %new = tensor.insert %v into %own[%i] : tensor<8xf32>
    return %x, %new : tensor<8xf32>, tensor<8xf32>
    ```
  }];
  let options = [
    Option<"reuse", "reuse", "bool", "true", "Let maps overwrite inputs that they use last">,
    Option<"smallState", "small-state", "bool", "false",
           "Let loops copy small results over their state, for `ad-use-stack`">
  ];
}

def ElideCountsPass : KernelPass<"elide-counts", "::mlir::ModuleOp"> {
  let summary = "Removes reference counting that cannot matter";
  let description = [{
    `ad-count-references` looks at one function at a time. This pass follows
    tensors through calls, branches and loops. It removes a `make_unique` of a
    tensor that is never shared on any path from where it was made. It also lets
    a recursive function borrow an argument that it only reads and passes on to
    itself, so that only the outermost caller holds a reference.

    ```mlir
    // Before
    func.func private @f(%table: tensor<8xf32>) {
      ad_kernel.retain %table : tensor<8xf32>
      call @f(%table) : (tensor<8xf32>) -> ()
      ...
      ad_kernel.release %table : tensor<8xf32>
      return
    }
    ...
    call @f(%x) : (tensor<8xf32>) -> ()

    // After
    func.func private @f(%table: tensor<8xf32>) {
      call @f(%table) : (tensor<8xf32>) -> ()
      ...
      return
    }
    ...
    call @f(%x) : (tensor<8xf32>) -> ()
    ad_kernel.release %x : tensor<8xf32>
    ```
  }];
}

def BufferizePass : KernelPass<"bufferize", "::mlir::ModuleOp"> {
  let summary = "Turns reference-counted tensors into memrefs";
  let description = [{
    Run this pass after `ad-count-references`, which has made every update safe
    to do in place. A new tensor becomes an allocation, a reshape a view, and a
    constant a global. A nest loses its results and stores into the buffers of
    its inits. An op on tensors that has no such form is an error.

    ```mlir
    // Before
    %init = tensor.splat %zero : tensor<f32>
    %sum = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
      %v = tensor.extract %x[%i] : tensor<?xf32>
      ad_kernel.store addf %v, %d[] : memref<f32>
    }

    // After
    %sum = ad_kernel.alloc[] fill(%zero : f32) : memref<f32>
    ad_kernel.nest (%i) in (%n) {
      %v = memref.load %x[%i] : memref<?xf32>
      ad_kernel.store addf %v, %sum[] : memref<f32>
    }
    ```
  }];
}

#endif // AUTODIFF_KERNEL_BUFFERS_PASSES_TD
