//===- Passes.td - Schedules for GPUs ----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_GPU_PASSES_TD
#define AUTODIFF_TARGET_GPU_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def KeepScalarsOnDevicePass : KernelPass<"keep-scalars-on-device"> {
  let summary = "Moves scalar work on tensor elements into the nests that use it";
  let description = [{
    On a GPU, each element that the host reads costs a copy and a
    synchronization. This pass rematerializes scalar code inside the nests that
    use it, and makes loops and branches carry such floats in tensors of rank 0.
    A check moves to the device if nothing else needs its elements. The host then
    reads only what steers it: conditions, bounds, extents, and the scalar
    arguments of calls.

    ```mlir
    // Before
    %v = tensor.extract %scale[] : tensor<f32>
    %root = math.sqrt %v : f32
    %r = ad_kernel.nest (%i) in (8) outs(%d = %x : tensor<8xf32>) {
      ad_kernel.store mulf %root, %d[%i] : memref<8xf32>
    }

    // After
    %r = ad_kernel.nest (%i) in (8) outs(%d = %x : tensor<8xf32>) {
      %v = tensor.extract %scale[] : tensor<f32>
      %root = math.sqrt %v : f32
      ad_kernel.store mulf %root, %d[%i] : memref<8xf32>
    }
    ```
  }];
}

def ScheduleDevicePass : KernelPass<"schedule-device", "::mlir::ModuleOp"> {
  let summary = "Puts buffers on the device, and turns nests into kernels";
  let description = [{
    Buffers are allocated on the GPU, and each outermost nest becomes a kernel
    and its launch. Small nests, and loops of them, share a kernel. So does a
    loop over rows that do not depend on each other. Tables of indices that only
    the host reads stay on the host. Contractions, factorizations, Fourier
    transforms and collectives become calls of NVIDIA's libraries, with a
    fall-back for when those are not used. Any other call of the runtime's
    library runs on host copies, and a remark says so.

    ```mlir
    // Before
    %y = ad_kernel.alloc[] : memref<1024xf32>
    ad_kernel.nest (%i) in (1024) { ... }

    // After
    %y = ad_kernel.alloc[] {device} : memref<1024xf32>
    gpu.launch_func @kernels::@... blocks in (...) threads in (...) args(...)
    ```
  }];
  let options = [
    Option<"merge", "merge", "bool", "true",
           "Run small nests, and loops of them, together in one block">
  ];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect", "::mlir::NVVM::NVVMDialect",
                           "::mlir::ub::UBDialect"];
}

def NarrowIndicesPass : KernelPass<"narrow-indices", "::mlir::ModuleOp"> {
  let summary = "Computes a kernel's indices in 32 bits where they fit";
  let description = [{
    A GPU takes several instructions for an op on 64-bit integers. This pass narrows
    the index arithmetic and the loops of each kernel that has one launch, if their
    ranges follow from constants and from the size of the launch.

    Where the ranges depend on dynamic extents, the host bounds them before the launch.
    It launches a wide copy of the kernel if they do not fit.
    An index that is loaded from memory has no bound.

    Upstream's `arith-int-range-narrowing` would also narrow the constant terms of an
    address. LLVM then fails to see which accesses are adjacent, and to make vectors
    of them.

    ```mlir
    // Before
    %row = arith.divsi %thread, %c3 : index

    // After
    %0 = arith.index_cast %thread : index to i32
    %1 = arith.divsi %0, %c3_i32 : i32
    %row = arith.index_cast %1 : i32 to index
    ```
  }];
}

def LowerToNVVMPass : Pass<"ad-lower-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Converts kernels to the LLVM and NVVM dialects";
  let description = [{
    This pass converts the kernels of a `gpu.module`, whose nests must be loops
    already. A kernel takes each memref as a bare pointer. Math ops that LLVM
    has intrinsics for use those, and not libdevice.

    ```mlir
    // Before
    gpu.func @roots(%x: memref<32xf32>) kernel {
      %i = gpu.thread_id x
      ...
      %root = math.sqrt %v : f32

    // After
    llvm.func @roots(%x: !llvm.ptr) attributes {gpu.kernel, nvvm.kernel} {
      %i = nvvm.read.ptx.sreg.tid.x : i32
      ...
      %root = llvm.intr.sqrt(%v) : (f32) -> f32
    ```
  }];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

#endif // AUTODIFF_TARGET_GPU_PASSES_TD
