//===- Passes.td - Schedules for processors ----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_CPU_PASSES_TD
#define AUTODIFF_TARGET_CPU_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def SchedulePass : KernelPass<"schedule", "::mlir::ModuleOp"> {
  let summary = "Turns nests into GEMM calls or parallel tasks for the CPU";
  let description = [{
    A `linalg` contraction becomes a call of the runtime's GEMM. A nest that
    reads its result element by element becomes that call's epilogue.
    A large nest is outlined into a function that runs as parallel
    tasks. Each task of a reduction has its own partial result, and those are
    combined in order. The partition depends on shapes alone, so results do not
    depend on the number of threads.

    Afterwards every access in a nest has one linear index, and the loop that is
    best to vectorize is innermost. The nests must be bufferized.

    ```mlir
    // Before
    ad_kernel.nest (%i, %j) in (1024, 1024) { ... }

    // After
    func.func private @task.0(%task: index, %scratch: memref<?xi8>, ...) {
      ...
      ad_kernel.nest (%i) in (4096) { ... }
    }
    ad_kernel.launch %count x @task.0(...) scratch %bytes
    ```
  }];
}

def HoistBuffersPass : KernelPass<"hoist-buffers", ""> {
  let summary = "Allocates a loop's small temporary buffers before the loop";
  let description = [{
    An allocation costs as much as a kernel on a few hundred elements. Buffers
    of one shape share their memory if their lifetimes in an iteration do not
    overlap. Large buffers stay, since holding them all would take more memory.

    ```mlir
    // Before
    scf.for ... {
      %slope = ad_kernel.alloc[] : memref<256xf64>
      ...
      ad_kernel.release %slope : memref<256xf64>
    }

    // After
    %slope = ad_kernel.alloc[] : memref<256xf64>
    scf.for ... {
      ...
    }
    ad_kernel.release %slope : memref<256xf64>
    ```
  }];
}

def UseStackPass : KernelPass<"use-stack", "::mlir::ModuleOp"> {
  let summary = "Moves small buffers to the stack";
  let description = [{
    A buffer of at most 512 bytes that no op passes on needs no allocation and
    no reference count. LLVM may then keep its elements in registers. A function
    that may be recursive is left alone.

    ```mlir
    // Before
    scf.for ... {
      %row = ad_kernel.alloc[] : memref<8xf64>
      ...
      ad_kernel.release %row : memref<8xf64>
    }

    // After
    %memory = memref.alloca() : memref<8xf64>
    scf.for ... {
      %row = ad_kernel.view borrowed %memory[] : memref<8xf64> to memref<8xf64>
      ...
    }
    ```
  }];
}

def LowerNestsPass : KernelPass<"lower-nests", ""> {
  let summary = "Turns nests into loops over scalars or vectors";
  let description = [{
    A nest on buffers becomes `scf.for` loops. With `vectorize`, the innermost
    loop is vectorized if the cost model favours that, and masked loads and
    stores handle its remainder. Only accesses with one index, as `ad-schedule`
    leaves them, are vectorized.

    ```mlir
    // Before
    ad_kernel.nest (%i) in (%n) {
      %v = memref.load %x[%i] : memref<?xf32>
      %r = arith.negf %v : f32
      ad_kernel.store assign %r, %y[%i] : memref<?xf32>
    }

    // After
    scf.for %i = %c0 to %n step %c1 {
      %v = memref.load %x[%i] : memref<?xf32>
      %r = arith.negf %v : f32
      memref.store %r, %y[%i] : memref<?xf32>
    }
    ```
  }];
  let options = [
    Option<"vectorize", "vectorize", "bool", "false",
           "Use the vectors of the module's target">
  ];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::math::MathDialect", "::mlir::ub::UBDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // AUTODIFF_TARGET_CPU_PASSES_TD
