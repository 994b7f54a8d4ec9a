//===- Passes.td - Passes around upstream's back end -------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_UPSTREAM_PASSES_TD
#define AUTODIFF_TARGET_UPSTREAM_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def ProtectArgumentsPass : Pass<"ad-protect-arguments", "::mlir::ModuleOp"> {
  let summary = "Keeps one-shot bufferization from writing an entry's arguments";
  let description = [{
    The caller owns the arguments of an entry, which may only read them.

    ```mlir
    // Before
    func.func @entry.f(%x: tensor<8xf32>) attributes {ad_kernel.export = "autodiff_f"}

    // After
    func.func @entry.f(%x: tensor<8xf32> {bufferization.writable = false}) ...
    ```
  }];
  let dependentDialects = ["::mlir::bufferization::BufferizationDialect"];
}

def CopyByLinalgPass : Pass<"ad-copy-by-linalg"> {
  let summary = "Turns `memref.copy` into `linalg.copy`";
  let description = [{
    A strided `memref.copy` would call MLIR's runner library, and none can copy
    on a GPU. A `linalg.copy` is scheduled like any other op.

    ```mlir
    // Before
    memref.copy %a, %b : memref<8xf32> to memref<8xf32>

    // After
    linalg.copy ins(%a : memref<8xf32>) outs(%b : memref<8xf32>)
    ```
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
}

def AdoptBuffersPass : KernelPass<"adopt-buffers", "::mlir::ModuleOp"> {
  let summary = "Takes upstream's buffers from the runtime";
  let description = [{
    The context of a call then owns its results, and frees all that a failed call
    held. A buffer that an entry returns twice gets a second reference.

    ```mlir
    // Before
    %x = memref.alloc(%n) : memref<?xf32>
    memref.dealloc %x : memref<?xf32>

    // After
    %x = ad_kernel.alloc[%n] : memref<?xf32>
    ad_kernel.release %x : memref<?xf32>
    ```
  }];
}

def FuseElementwisePass : Pass<"ad-fuse-elementwise"> {
  let summary = "Applies upstream's elementwise fusion where it is safe and saves work";
  let description = [{
    `--linalg-fuse-elementwise-ops` also fuses into ops on sparse tensors, which
    the sparsifier then refuses, and into a contraction, which then computes each
    element many times. This pass uses the same patterns, without those cases.

    ```mlir
    // Before
    %e = linalg.generic ... ins(%x : tensor<8xf32>) ... { math.exp }
    %s = linalg.generic ... ins(%e : tensor<8xf32>) ... { arith.addf }

    // After
    %s = linalg.generic ... ins(%x : tensor<8xf32>) ... { math.exp, arith.addf }
    ```
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect"];
}

def TileAndVectorizePass : Pass<"ad-tile-and-vectorize", "::mlir::func::FuncOp"> {
  let summary = "Applies upstream's tiling and vectorization to generics on buffers";
  let description = [{
    A tile runs along a loop in which every operand is contiguous. The tile of a
    reduction has four such rows, and its reduced loops run inside the others.
    Partial tiles, and ops that upstream cannot vectorize, stay `linalg`.

    ```mlir
    // Before
    linalg.generic ... ins(%x : memref<64xf32>) outs(%y : memref<64xf32>) { math.exp }

    // After
    scf.for %i = %c0 to %c64 step %c16 {
      %v = vector.transfer_read %x[%i], ... : memref<64xf32>, vector<16xf32>
      %r = math.exp %v : vector<16xf32>
      vector.transfer_write %r, %y[%i] ...
    }
    ```
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect",
                           "::mlir::vector::VectorDialect"];
}

def FormParallelLoopsPass : Pass<"ad-form-parallel-loops", "::mlir::func::FuncOp"> {
  let summary = "Gives each future kernel one `scf.parallel` loop";
  let description = [{
    The parallel loops of a `linalg` op on buffers collapse into one, around its
    reductions. An op without a parallel loop gets a loop of one iteration. So
    does an `scf.for` that accesses single elements, which would otherwise copy
    each from the device.

    ```mlir
    // Before
    linalg.exp ins(%x : memref<4x8xf32>) outs(%y : memref<4x8xf32>)

    // After
    scf.parallel (%i) = (%c0) to (%c32) step (%c1) { ... }
    ```
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect", "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
}

def AdoptKernelsPass : KernelPass<"adopt-kernels", "::mlir::ModuleOp"> {
  let summary = "Connects upstream's outlined kernels to the runtime";
  let description = [{
    Upstream has no pass that places buffers. This one allocates all on the
    device, and copies arguments, constants, results and the elements that the
    host accesses. It also gathers the kernels in one module, and gives them the
    runtime's calling convention.

    ```mlir
    // Before
    %x = memref.alloc() : memref<8xf32>
    gpu.launch_func @f_kernel::@f_kernel ... args(%x : memref<8xf32>)

    // After
    %x = ad_kernel.alloc[] {device} : memref<8xf32>
    gpu.launch_func @kernels::@kernel_0 ...
    ```
  }];
}

#endif // AUTODIFF_TARGET_UPSTREAM_PASSES_TD
