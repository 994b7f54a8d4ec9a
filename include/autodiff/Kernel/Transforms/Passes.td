//===- Passes.td - Passes on nests of tensors --------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_PASSES_TD
#define AUTODIFF_KERNEL_TRANSFORMS_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def SimplifyPass : KernelPass<"simplify"> {
  let summary = "Folds, shares and hoists ops, and normalizes nests";
  let description = [{
    This pass does constant folding, common subexpression elimination,
    loop-invariant code motion and dead code elimination in one sweep, in time
    linear in the program. Afterwards equal extents are one value, and a nest
    has no loop of extent 1 and no unused result. A nest that makes one element
    has become scalar code.

    ```mlir
    // Before
    %r = ad_kernel.nest (%i, %j) in (1, 8) outs(%d = %empty : tensor<8xf32>) {
      %v = tensor.extract %x[%i, %j] : tensor<1x8xf32>
      ad_kernel.store assign %v, %d[%j] : memref<8xf32>
    }

    // After
    %r = ad_kernel.nest (%j) in (8) outs(%d = %empty : tensor<8xf32>) {
      %v = tensor.extract %x[%c0, %j] : tensor<1x8xf32>
      ad_kernel.store assign %v, %d[%j] : memref<8xf32>
    }
    ```
  }];
}

def FoldRangesPass : KernelPass<"fold-ranges"> {
  let summary = "Removes the comparisons and checks that ranges decide";
  let description = [{
    This pass finds a range for each integer, and one for all the elements of
    each integer tensor. An index that was clamped, or that comes from a
    constant, then needs no wrapping, clamping or check where it is used. Run
    `ad-simplify` afterwards, to remove what has become dead.

    ```mlir
    // Before
    %indices = arith.constant dense<[4, 0, 7]> : tensor<3xindex>
    %index = tensor.extract %indices[%i] : tensor<3xindex>
    %fits = arith.cmpi ult, %index, %c8 : index
    ad_kernel.check %fits, "out of range"
    %v = tensor.extract %x[%index] : tensor<8xf32>

    // After
    %index = tensor.extract %indices[%i] : tensor<3xindex>
    %v = tensor.extract %x[%index] : tensor<8xf32>
    ```
  }];
}

def HoistInvariantsPass : KernelPass<"hoist-invariants"> {
  let summary = "Moves the kernels that a loop only repeats out of the loop";
  let description = [{
    The loop must be known to run. A kernel stays inside if its result is larger
    than its inputs, or if the loop updates that result in place.

    ```mlir
    // Before
    scf.for %i = %c0 to %c20 step %c1 ... {
      %indices = ad_kernel.nest (%j) in (64) ... // reads only arguments
      ...
    }

    // After
    %indices = ad_kernel.nest (%j) in (64) ...
    scf.for %i = %c0 to %c20 step %c1 ... {
      ...
    }
    ```
  }];
}

def SkipZerosPass : KernelPass<"skip-zeros"> {
  let summary = "Skips the iterations of a nest that would only add zeros";
  let description = [{
    The gradient of a minimum or a maximum is zero except at the winners. If a
    nest only accumulates multiples of such a cotangent, this pass makes it
    branch around the others. In a row with one winner, it goes straight there.

    Zero times infinity is NaN, so the other factors must be finite. They have
    to be polynomials in the elements of much smaller tensors. The
    magnitudes in those give a bound at run time, and if it is not finite, no
    iteration is skipped.

    ```mlir
    // Before
    ad_kernel.nest (%i, %j) in (1000, 100) ... {
      %g = arith.select %wins, %cotangent, %zero : f64
      %term = arith.mulf %g, %factor : f64
      ad_kernel.store addf %term, %dest[%j] : memref<100xf64>
    }

    // After
    %mayOverflow = ...
    ad_kernel.nest (%i, %j) in (1000, 100) ... {
      %runs = arith.ori %wins, %mayOverflow : i1
      scf.if %runs { ... } {ad_kernel.optional}
    }
    ```
  }];
}

def InlineMapsPass : KernelPass<"inline-maps"> {
  let summary = "Fuses elementwise producers into the nests that read them";
  let description = [{
    A map is a nest that assigns each element of its result once. This pass
    computes a map's elements where they are read, so that its tensor is never
    stored. It does so if the map only moves elements, is cheap, or is then
    evaluated no more often.

    A contraction takes in only strided views, such as a transpose, through its
    indexing maps and a slice. A nest that turns out to be a large sum of
    products becomes a `linalg` contraction. A cheap
    map of which few elements are read is also inlined into scalar code and
    through reshapes, so that a view in a loop costs nothing.

    A map that is invariant in a loop, and not cheap, is left for
    `ad-hoist-invariants`. A reshape that splits a short axis off a contraction
    is removed, so that the contraction's layout stays free. So is one between a
    contraction and a large transpose, as an `einsum` leaves them.

    ```mlir
    // Before
    %map = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
      %v = tensor.extract %x[%i] : tensor<64xf32>
      %exp = math.exp %v : f32
      ad_kernel.store assign %exp, %d[%i] : memref<64xf32>
    }
    %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
      %v = tensor.extract %map[%i] : tensor<64xf32>
      ad_kernel.store addf %v, %d[] : memref<f32>
    }

    // After
    %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
      %v = tensor.extract %x[%i] : tensor<64xf32>
      %exp = math.exp %v : f32
      ad_kernel.store addf %exp, %d[] : memref<f32>
    }
    ```
  }];
}

def TransposeShortAxesPass : KernelPass<"transpose-short-axes"> {
  let summary = "Transposes reused tensors whose last axes are too short to vectorize";
  let description = [{
    A last axis of two or three elements fills no vector, and it makes accesses
    along the axis before it strided. If a nest traverses such a tensor many
    times, this pass gives it a transposed copy, in which the long axis is
    contiguous. A result is accumulated transposed, and then transposed back.

    ```mlir
    // Before
    %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 3) outs(...) {
      %v = tensor.extract %points[%j, %k] : tensor<64x3xf32>
      ...
    }

    // After
    %copy = ad_kernel.nest (%k, %j) in (3, 64) outs(...) { ... }
    %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 3) outs(...) {
      %v = tensor.extract %copy[%k, %j] : tensor<3x64xf32>
      ...
    }
    ```
  }];
}

def BlockRowsPass : KernelPass<"block-rows"> {
  let summary = "Runs products and the nests between them block by block";
  let description = [{
    Products with small weights, and the nests around them, often treat each
    row of a batch alone. This pass moves them into one nest over blocks of
    rows. A bias, an activation and the next product then find the block in the
    cache, and the threads meet once. Each block adds its share to a sum over
    rows, such as a weight's gradient. Larger weights take part if their rows
    are too many for any cache.

    ```mlir
    // Before
    %z = linalg.matmul ins(%x, %w : tensor<1024x64xf32>, ...) outs(...)
    %y = ad_kernel.nest (%i, %j) in (1024, 64) outs(%d = ...) { ... %z[%i, %j] ... }

    // After
    %y = ad_kernel.nest (%block) in (16) outs(%d = ...) {
      %rows = tensor.extract_slice %x[%start, 0] [64, 64] [1, 1]
      %z = linalg.matmul ins(%rows, %w : tensor<64x64xf32>, ...) outs(...)
      ad_kernel.nest (%i, %j) in (64, 64) { ... %z[%i, %j] ... }
    }
    ```
  }];
}

def ScalarizeLoopsPass : KernelPass<"scalarize-loops"> {
  let summary = "Keeps the tiny tensors of loops in scalars";
  let description = [{
    In a loop, a tensor of a few elements costs far more to allocate, count and
    reload than to compute. This pass unrolls the nests whose every axis is too
    short for a vector, and makes loops and branches carry such tensors as
    scalars. It also inlines the LU and Cholesky factorizations of such tensors,
    and their solves. A nest with a costly function, such as `exp`, keeps its
    vectors. Axes of up to 16 elements count as short in a loop whose nests are
    small and differ in shape, if few of them have such a function.

    ```mlir
    // Before
    %r = scf.for ... iter_args(%x = %start) -> tensor<2xf64> {
      %next = ad_kernel.nest (%i) in (2) outs(...) { ... }
      scf.yield %next : tensor<2xf64>
    }

    // After
    %r:2 = scf.for ... iter_args(%x0 = %start0, %x1 = %start1) -> (f64, f64) {
      ...
      scf.yield %next0, %next1 : f64, f64
    }
    ```
  }];
}

def SumColumnsPass : KernelPass<"sum-columns"> {
  let summary = "Computes a small matrix times a vector as a sum of columns";
  let description = [{
    This applies to a cheap reduction of a matrix along one axis, if a loop or a batch
    repeats it. Vectors then run along the result, so no horizontal sums remain. If
    the matrix's columns are not contiguous, it is transposed once for all repetitions.
    Up to 32 columns are unrolled, which lets the product fuse with its readers. More
    are added eight at a time.

    ```mlir
    // Before, in a loop
    %y = ad_kernel.nest (%i, %j) in (8, 2) outs(%d = %zeros : tensor<8xf32>) {
      ... // %a[%i, %j] * %x[%j]
      ad_kernel.store addf %term, %d[%i] : memref<8xf32>
    }

    // After
    %y = ad_kernel.nest (%pass, %i) in (1, 8) outs(%d = %zeros : tensor<8xf32>) {
      ... // %transposed[0, %i] * %x[0] + %transposed[1, %i] * %x[1]
      ad_kernel.store addf %terms, %d[%i] : memref<8xf32>
    }
    ```
  }];
}

def SplitRecurrencesPass : KernelPass<"split-recurrences"> {
  let summary = "Moves the independent work of a scalar loop into nests";
  let description = [{
    Only the state of a loop forces its iterations to run in order. What does
    not depend on the state can run before, and what only fills an output can
    run afterwards, both as vectors. In a gradient, the former are the slopes.
    The loop runs in blocks of 64 iterations, so the values that pass between
    its stages take no memory to speak of.

    ```mlir
    // Before
    scf.for %i = %c0 to %n step %c1 iter_args(%s = %one) -> f64 {
      %x = tensor.extract %tape[%i] : tensor<?xf64>
      %slope = math.cos %x : f64
      %next = arith.mulf %s, %slope : f64
      scf.yield %next : f64
    }

    // After
    scf.for %first = %c0 to %n step %c64 ... {
      %slopes = ad_kernel.nest (%j) in (%length) ... // the cosines of one block
      scf.for %i = %first to %end step %c1 iter_args(%s = ...) -> f64 {
        %slope = tensor.extract %slopes[%offset] : tensor<64xf64>
        ...
      }
    }
    ```
  }];
}

def GuardVolumesPass : KernelPass<"guard-volumes"> {
  let summary = "Checks that the iteration count of a nest cannot overflow";
  let description = [{
    Later passes multiply a nest's extents. If some tensor has an element for
    each iteration, then memory bounds that product. Otherwise this pass inserts
    a check that it is below 2^56.

    ```mlir
    // Before
    %r = ad_kernel.nest (%i, %j) in (%m, %n) outs(%d = %init : tensor<f32>) {
      ad_kernel.store addf %v, %d[] : memref<f32>
    }

    // After
    %fits = arith.cmpf ult, %m_times_n, %limit : f64
    ad_kernel.check %fits, "a loop nest of shape ... is too large"(%m, %n)
    %r = ad_kernel.nest (%i, %j) in (%m, %n) ...
    ```
  }];
}

def WidenSumsPass : KernelPass<"widen-sums"> {
  let summary = "Accumulates in a wider type where rounding errors would build up";
  let description = [{
    Sums and products in half precision accumulate in `f32`. A sum in `f32`
    accumulates in `f64` if it would add more than 4096 terms one after another.
    A long scatter gets both versions, and a sample of its indices chooses
    between them at run time.

    With `blocked=false`, no later pass cuts sums into blocks. Then short sums
    in `f32` are widened too, and a long sum in `f64` uses compensated
    summation. With `only-long`, which the export uses, an `f32` sum is widened
    if it may be long, and neither scatters nor `f64` sums change.

    ```mlir
    // Before
    %r = ad_kernel.nest (%i) in (8) outs(%d = %init : tensor<f16>) {
      %v = tensor.extract %x[%i] : tensor<8xf16>
      ad_kernel.store addf %v, %d[] : memref<f16>
    }

    // After
    %sum = ad_kernel.nest (%i) in (8) outs(%d = %wide_init : tensor<f32>) {
      %v = tensor.extract %x[%i] : tensor<8xf16>
      %term = arith.extf %v : f16 to f32
      ad_kernel.store addf %term, %d[] : memref<f32>
    }
    %r = ... // %sum, rounded to f16
    ```
  }];
  let options = [
    Option<"onlyLong", "only-long", "bool", "false",
           "Widen each sum that may be long, and nothing else: for another back end">,
    Option<"blocked", "blocked", "bool", "true",
           "Whether `ad-schedule` will cut sums into blocks">
  ];
}

def ShrinkResidualsPass : KernelPass<"shrink-residuals"> {
  let summary = "Saves one tensor for the backward pass in place of several";
  let description = [{
    A residual is a tensor that the forward pass saves for the backward pass. If
    several stay live across a contraction only to be combined elementwise, this
    pass combines them before the contraction. An activation function thus saves
    its derivative, and not each input of that. The pass also does so at equal
    memory, if a function such as `erfc` is then computed only once.

    The new read has the attribute `ad_kernel.residual`, which keeps `ad-fuse`
    from undoing the change.

    ```mlir
    // Before
    %sines, %cosines = ad_kernel.nest ...
    %product = linalg.matmul ...
    %r = ad_kernel.nest ... { ... } // sines[i, j] * cosines[i, j] * product[i, j]

    // After
    %sines, %cosines = ad_kernel.nest ...
    %kept = ad_kernel.nest ... { ... } // sines[i, j] * cosines[i, j]
    %product = linalg.matmul ...
    %r = ad_kernel.nest ... { ... } // kept[i, j] * product[i, j]
    ```
  }];
}

def FreeEarlyPass : KernelPass<"free-early"> {
  let summary = "Reorders nests to lower the peak of memory";
  let description = [{
    A nest that is the last reader of a large tensor runs as soon as its
    operands exist, if it then frees at least 64 KiB more than it allocates. It
    never moves above an op with side effects, such as a check.

    ```mlir
    // Before
    %first = ad_kernel.nest ... outs(%d = %empty : tensor<65536xf32>) { ... }
    %second = ad_kernel.nest ... outs(%d = %empty : tensor<65536xf32>) { ... }
    %sum = ad_kernel.nest ... { ... } // reads %first

    // After
    %first = ad_kernel.nest ... outs(%d = %empty : tensor<65536xf32>) { ... }
    %sum = ad_kernel.nest ... { ... } // reads %first
    %second = ad_kernel.nest ... outs(%d = %empty : tensor<65536xf32>) { ... }
    ```
  }];
}

def ReadFromTapesPass : KernelPass<"read-from-tapes"> {
  let summary = "Stores a loop's residual on its tape alone";
  let description = [{
    A nest may store a tensor twice: for the rest of the iteration, and on a tape
    for the gradient. This pass makes the iteration read it from the tape, after which
    `ad-simplify` drops the other copy.

    ```mlir
    %y, %tape = ad_kernel.nest (%i) in (512) outs(%d = ..., %t = ...) {
      ad_kernel.store assign %v, %d[%i] : memref<512xf32>
      ad_kernel.store assign %v, %t[%step, %i] : memref<8x512xf32>
    }
    // Before
    ... tensor.extract %y[%j] : tensor<512xf32>
    // After
    ... tensor.extract %tape[%step, %j] : tensor<8x512xf32>
    ```
  }];
}

def FusePass : KernelPass<"fuse"> {
  let summary = "Merges nests that share their leading loops";
  let description = [{
    This pass fuses producers with their consumers, and nests that read the same
    tensor. A group of nests becomes one nest over the shared loops, whose body
    holds the remaining loops of each. A tensor that passes between them shrinks
    to one row, which stays in the cache. Contractions and ordered nests are not
    fused.

    ```mlir
    // Before
    %sums = ad_kernel.nest (%i, %j) in (64, 32) outs(%d = %zeros : tensor<64xf32>) { ... }
    %r = ad_kernel.nest (%i, %j) in (64, 32) outs(...) {
      %sum = tensor.extract %sums[%i] : tensor<64xf32>
      ...
    }

    // After
    %r = ad_kernel.nest (%i) in (64) outs(...) {
      %row = ad_kernel.nest (%j) in (32) outs(%d = %zero : tensor<f32>) { ... }
      ad_kernel.nest (%j) in (32) {
        %sum = tensor.extract %row[] : tensor<f32>
        ...
      }
    }
    ```
  }];
}

def UnrollShortLoopsPass : KernelPass<"unroll-short-loops"> {
  let summary = "Unrolls short inner loops, so that vectors run across rows";
  let description = [{
    A vector along a row of a few elements is partly empty, and a reduction of
    the row ends in a horizontal sum. This pass estimates the cost of that, and
    the cost of vectors across rows, whose accesses may be strided. If the
    latter is lower, it unrolls all that lies inside the long loop.

    ```mlir
    // Before
    %r = ad_kernel.nest (%i, %j) in (1000, 2) outs(%d = %zeros : tensor<1000xf32>) {
      %v = tensor.extract %x[%i, %j] : tensor<1000x2xf32>
      ad_kernel.store addf %v, %d[%i] : memref<1000xf32>
    }

    // After
    %r = ad_kernel.nest (%i) in (1000) outs(%d = %zeros : tensor<1000xf32>) {
      %v0 = tensor.extract %x[%i, %c0] : tensor<1000x2xf32>
      ad_kernel.store addf %v0, %d[%i] : memref<1000xf32>
      %v1 = tensor.extract %x[%i, %c1] : tensor<1000x2xf32>
      ad_kernel.store addf %v1, %d[%i] : memref<1000xf32>
    }
    ```
  }];
}

def ChooseLayoutsPass : KernelPass<"choose-layouts"> {
  let summary = "Makes the axis that vectors run along the last one";
  let description = [{
    If only nests and contractions see a tensor, its axes may be stored in any
    order. Each access votes for the axis along which its nest will be
    vectorized, and the winner becomes the last axis. Nothing is copied. A
    contraction takes any layout, and so has no vote.

    ```mlir
    // Before
    %p = linalg.matmul ins(%w, %x : ...) outs(%zeros : tensor<64x256xf32>)
    %r = ad_kernel.nest (%i, %j) in (256, 64) outs(...) {
      %v = tensor.extract %p[%j, %i] : tensor<64x256xf32>
      ...
    }

    // After
    %p = linalg.contract ... ins(%w, %x : ...) outs(%zeros : tensor<256x64xf32>)
    %r = ad_kernel.nest (%i, %j) in (256, 64) outs(...) {
      %v = tensor.extract %p[%i, %j] : tensor<256x64xf32>
      ...
    }
    ```
  }];
}

def NarrowFactorsPass : KernelPass<"narrow-factors"> {
  let summary = "Lets contractions read `bf16` without widening it";
  let description = [{
    A product of `bf16` tensors is lowered as one of their copies in `f32`. If
    the target has dot products of `bf16`, this pass gives the contraction its
    factors in `bf16` again. The sums stay in `f32`.

    On a CPU, a product of two matrices inside a loop stays as it is, so that its
    weights can be widened and packed once for all steps. On a GPU, every product
    of `bf16` or `f16` is narrowed.

    ```mlir
    // Before
    %x = ad_kernel.nest ... { %0 = arith.extf %1 : bf16 to f32 ... }
    %y = linalg.matmul ins(%x, %w : tensor<8x64xf32>, tensor<64x32xf32>) ...

    // After
    %y = linalg.matmul ins(%2, %3 : tensor<8x64xbf16>, tensor<64x32xbf16>) ...
    ```
  }];
}

def PackInvariantsPass : KernelPass<"pack-invariants"> {
  let summary = "Packs a matrix once for all the products of a loop";
  let description = [{
    The GEMM copies one operand into panels of a few vectors' width. For a few
    rows times a large matrix, as in a recurrent layer, that takes as long as
    the arithmetic. This pass builds the panels before the loop, and the GEMM
    then reads them in place. A matrix whose columns make no whole panels is
    only transposed, if its columns are not contiguous. Large weights are also
    packed before a nest from `ad-block-rows`.

    ```mlir
    // Before
    scf.for ... {
      %y = linalg.matmul ins(%h, %w : tensor<8x64xf32>, tensor<64x32xf32>) ...
    }

    // After
    %panels = ad_kernel.nest ... outs(%d = %empty : tensor<2x64x16xf32>) { ... }
    scf.for ... {
      %0 = linalg.contract ... ins(%h, %panels : ...) -> tensor<8x2x16xf32>
      %y = ad_kernel.reshape %0[] : tensor<8x2x16xf32> to tensor<8x32xf32>
    }
    ```
  }];
}

#endif // AUTODIFF_KERNEL_TRANSFORMS_PASSES_TD
