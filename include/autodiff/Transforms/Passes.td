//===- Passes.td - Passes on tensors -----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_PASSES_TD
#define AUTODIFF_TRANSFORMS_PASSES_TD

include "autodiff/Transforms/PassBase.td"

def DecomposePass : TensorPass<"autodiff-decompose"> {
  let summary = "Replace composite ops by the ops that they stand for";
  let description = [{
    Also turns upstream's ops on sparse tensors into this dialect's. Run it
    once no request is left.
  }];
}

def VersionEntriesPass : TensorPass<"ad-version-entries", "::mlir::ModuleOp"> {
  let summary = "Gives entries a second body, for when no `?` is broadcast";
  let description = [{
    Finds the extents of an entry's arguments that meet in a broadcast, and
    branches on whether all are equal. Run it before `autodiff-reverse`.
  }];
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to treat (default: the public ones)">
  ];
}

def HoistReadsPass : TensorPass<"ad-hoist-reads", "::mlir::ModuleOp"> {
  let summary = "Reads parts of a tensor or a sequence before a loop updates it";
  let description = [{
    An update runs in place only if nothing reads its operand afterwards. Here
    every trip would copy `%s`:

    ```mlir
    %t = tensor.insert %a into %s[%i] : tensor<?xf32>
    %b = tensor.extract %s[%j] : tensor<?xf32>
    ```

    The pass moves the second op above the first, with the ops that compute
    `%j`. It also reads the items of a sequence's slice from the sequence.
  }];
}

def StateLoopExtentsPass : TensorPass<"ad-state-loop-extents", "::mlir::ModuleOp"> {
  let summary = "States the extents that a loop's carried tensors keep";
}

#endif // AUTODIFF_TRANSFORMS_PASSES_TD
