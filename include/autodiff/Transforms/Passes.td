//===- Passes.td - Passes on tensors -----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_PASSES_TD
#define AUTODIFF_TRANSFORMS_PASSES_TD

include "autodiff/Transforms/PassBase.td"

def CanonicalizePass : Pass<"ad-canonicalize"> {
  let summary = "Canonicalizes, but lets a tensor change its shape in a loop or a branch";
  let description = [{
    Applies the same patterns as `--canonicalize`. Some of upstream's patterns
    assume that a tensor keeps its shape through `scf.for` and `scf.if`. The pass
    applies no pattern to an op for which that assumption would matter. Nor does
    it refine the types of an op on sparse tensors, which the sparsifier may refuse.

    ```mlir
    // `--canonicalize` makes this an `arith.select`, which needs equal shapes.
    // This pass leaves it.
    %r = scf.if %c -> tensor<?xf32> {
      scf.yield %short : tensor<?xf32>
    } else {
      scf.yield %long : tensor<?xf32>
    }
    ```
  }];
}

def ParallelizePass : TensorPass<"ad-parallelize"> {
  let summary = "Turns the gradient of an `scf.forall` back into one";
  let description = [{
    The reverse pass differentiates an `scf.forall` as `scf.for` loops, which it
    marks `autodiff.parallel`. This pass makes such a loop an `scf.forall` if each
    value that it carries is of one of two kinds. Either each iteration accesses
    its own band of a tensor, or all iterations add to the value. The terms of
    such a sum are stacked, and added after the loop. If the elements that an
    iteration adds to move with the loop, as for overlapping tiles, only that
    window is stacked. The pass removes all the marks.

    ```mlir
    // Before
    %r = scf.for %i = %c0 to %c8 step %c1 iter_args(%t = %init) -> tensor<8xf32> {
      %next = tensor.insert %v into %t[%i] : tensor<8xf32>
      scf.yield %next : tensor<8xf32>
    } {autodiff.parallel}

    // After
    %r = scf.forall (%i) in (8) shared_outs(%t = %init) -> tensor<8xf32> {
      %band = tensor.extract_slice %t[%i] [1] [1] ...
      %next = tensor.insert %v into %band[%c0] : tensor<1xf32>
      scf.forall.in_parallel { tensor.parallel_insert_slice %next into %t[%i] [1] [1] ... }
    }
    ```
  }];
  let options = [
    Option<"sums", "sums", "bool", "true",
           "Also take loops with sums, which need this dialect's ops">
  ];
}

def DecomposePass : TensorPass<"autodiff-decompose"> {
  let summary = "Replaces composite ops by the ops that define them";
  let description = [{
    A composite op has no lowering of its own, and is defined by other ops. This
    pass replaces such ops until none is left. It also turns upstream's ops on
    sparse tensors into this dialect's. Run it after every request for a
    derivative has been expanded.

    ```mlir
    // Before
    %r = autodiff.trace %a : tensor<3x3xf64>

    // After
    %diagonal = autodiff.diagonal %a : tensor<3x3xf64>
    %r = autodiff.reduce_sum %diagonal, axes = [-1] : tensor<3xf64>
    ```
  }];
}

def VersionEntriesPass : TensorPass<"ad-version-entries", "::mlir::ModuleOp"> {
  let summary = "Specializes entries for the case that no dynamic extent is broadcast";
  let description = [{
    Two `?` extents that meet in a broadcast may differ at run time. That costs
    the gradient a sum, and keeps loops from fusing. This pass finds such
    extents of an entry's arguments, and branches on whether all are equal. The
    first branch states that they are, and the second keeps the original body.
    Run it before `autodiff-reverse`.

    If slices trim a `?` extent, the first branch also requires that it is long
    enough for them. An argument that meets such a slice must have its extent.

    ```mlir
    // Before
    %r = autodiff.mul %x, %y : tensor<?xf32>

    // After
    %r = scf.if %extents_are_equal -> tensor<?xf32> {
      %z = autodiff.expect_shape %y, %shape_of_x, ...
      %0 = autodiff.mul %x, %z : tensor<?xf32>
      scf.yield %0 : tensor<?xf32>
    } else {
      %0 = autodiff.mul %x, %y : tensor<?xf32>
      scf.yield %0 : tensor<?xf32>
    }
    ```
  }];
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to treat (default: the public ones)">
  ];
}

def KeepRecursionPass : Pass<"ad-keep-recursion", "::mlir::ModuleOp"> {
  let summary = "Keeps the inliner away from recursive functions";
  let description = [{
    Upstream's inliner follows every path through functions that call each
    other, which takes exponential time on their derivatives.

    ```mlir
    // Before
    func.func private @even() { call @odd() ... }
    func.func private @odd() { call @even() ... }

    // After
    func.func private @even() attributes {no_inline} { call @odd() ... }
    func.func private @odd() attributes {no_inline} { call @even() ... }
    ```
  }];
}

def InlineBaseCasesPass : Pass<"ad-inline-base-cases", "::mlir::ModuleOp"> {
  let summary = "Tests for the base case of a recursion before each call";
  let description = [{
    Most calls of a recursion that branches out are leaves. If a function tests
    for a small base case, this pass copies the test and that case to each place
    where the function calls itself.

    ```mlir
    // Before, in @f
    %r = func.call @f(%m) : (index) -> f64

    // After
    %ends = arith.cmpi eq, %m, %c0 : index
    %r = scf.if %ends -> f64 {
      scf.yield %one : f64
    } else {
      %deeper = func.call @f(%m) : (index) -> f64
      scf.yield %deeper : f64
    }
    ```
  }];
}

def HoistReadsPass : TensorPass<"ad-hoist-reads", "::mlir::ModuleOp"> {
  let summary = "Reads parts of a tensor or a sequence before a loop updates it";
  let description = [{
    An update runs in place only if nothing reads its operand afterwards.
    Otherwise a loop would copy the tensor on every trip. This pass moves such a
    read above the update, with the ops that compute and check its indices. It
    also reads the items of a sequence's slice from the sequence itself, and
    drops the update of a row that nothing reads again.

    ```mlir
    // Before
    %t = tensor.insert %v into %s[%i] : tensor<?xf32>
    %next = arith.addi %i, %c1 : index
    %old = tensor.extract %s[%next] : tensor<?xf32>

    // After
    %next = arith.addi %i, %c1 : index
    %old = tensor.extract %s[%next] : tensor<?xf32>
    %t = tensor.insert %v into %s[%i] : tensor<?xf32>
    ```
  }];
}

def StateLoopExtentsPass : TensorPass<"ad-state-loop-extents", "::mlir::ModuleOp"> {
  let summary = "States the loop-invariant extents of loop-carried tensors";
  let description = [{
    The type of a carried tensor does not show that its `?` extents are the same
    on every trip. Where this pass can prove that, it says so with
    `autodiff.expect_shape`, in the body and after the loop. Lowering then needs
    no run-time broadcast between that tensor and others of the same extent. The
    pass does the same for slices and pads of an extent that has a lower bound.

    ```mlir
    // Before
    %r = scf.for %i = ... iter_args(%s = %x) -> tensor<?xf32> {
      %next = autodiff.mul %s, %x : tensor<?xf32>

    // After
    %r = scf.for %i = ... iter_args(%s = %x) -> tensor<?xf32> {
      %stated = autodiff.expect_shape %s, %shape_of_x, ...
      %next = autodiff.mul %stated, %x : tensor<?xf32>
    ```
  }];
}

def PeelFlagsPass : TensorPass<"ad-peel-flags", "::mlir::ModuleOp"> {
  let summary = "Peels the first trips off a loop whose flags are true from then on";
  let description = [{
    If nothing reads the final state of a loop, its gradient starts without a
    cotangent for that state, and carries a flag that says when one has arrived. The
    branches on the flag keep kernels from fusing. This pass gives the trips on which
    a flag may be false a loop of their own. `ad-canonicalize` then removes the
    branches from the other.

    ```mlir
    // Before
    scf.for %i = %c0 to %c100 step %c1 iter_args(%has = %false, ...) {
      scf.if %has ...
      scf.yield %true, ...
    }

    // After
    %first:2 = scf.for %i = %c0 to %c1 step %c1 iter_args(%has = %false, ...) { ... }
    scf.for %i = %c1 to %c100 step %c1 iter_args(%has = %first#0, ...) {
      scf.if %true ...
    }
    ```
  }];
}

def BlockOuterProductsPass : TensorPass<"ad-block-outer-products", "::mlir::ModuleOp"> {
  let summary = "Turns the outer products that a loop sums into matrix products";
  let description = [{
    The gradient of a matrix that multiplies a vector on each trip of a loop is a sum
    of outer products, each of which reads and writes the whole matrix. This pass
    collects the factors of up to 32 trips, and adds their matrix product at once.

    ```mlir
    // Before, on each trip
    %outer = autodiff.mul %u, %v : tensor<64x1xf32>, tensor<1x64xf32>
    %next = autodiff.add %sum, %outer : tensor<64x64xf32>

    // After
    %us = tensor.insert_slice ... into tensor<32x64xf32>
    %vs = tensor.insert_slice ... into tensor<32x64xf32>
    %next = scf.if %isFullOrLast -> tensor<64x64xf32> {
      %more = linalg.contract ... ins(%filledUs, %filledVs) outs(%sum)
    ```
  }];
}

def LeadSliceAxesPass : TensorPass<"ad-lead-slice-axes", "::mlir::ModuleOp"> {
  let summary = "Makes the slices of a scratch tensor contiguous";
  let description = [{
    Under `vmap`, a tape has the members along its first axis and the trips along its
    second, so one trip's entry lies in many far-apart pieces. If a tensor starts empty
    and is only written and read by slices that drop one axis, this pass moves that
    axis to the front.

    ```mlir
    // Before
    %tape = tensor.empty() : tensor<8x200x64xf32>
    ... tensor.insert_slice %x into %t[0, %i, 0] [8, 1, 64] [1, 1, 1]

    // After
    %tape = tensor.empty() : tensor<200x8x64xf32>
    ... tensor.insert_slice %x into %t[%i, 0, 0] [1, 8, 64] [1, 1, 1]
    ```
  }];
}

#endif // AUTODIFF_TRANSFORMS_PASSES_TD
