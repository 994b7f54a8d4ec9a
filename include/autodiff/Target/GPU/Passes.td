//===- Passes.td - Schedules for GPUs ----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_GPU_PASSES_TD
#define AUTODIFF_TARGET_GPU_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def KeepScalarsOnDevicePass : KernelPass<"keep-scalars-on-device"> {
  let summary = "Moves work on elements of tensors into the nests that use it";
  let description = [{
    The host then reads from the device only what steers it: conditions, bounds,
    extents, and the scalars of calls.
  }];
}

def ScheduleDevicePass : KernelPass<"schedule-device", "::mlir::ModuleOp"> {
  let summary = "Puts buffers on the device, and turns nests into kernels";
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect", "::mlir::NVVM::NVVMDialect",
                           "::mlir::ub::UBDialect"];
}

def LowerToNVVMPass : Pass<"ad-lower-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Converts kernels to the LLVM and NVVM dialects";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

#endif // AUTODIFF_TARGET_GPU_PASSES_TD
