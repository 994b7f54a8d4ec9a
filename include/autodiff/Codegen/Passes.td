//===- Passes.td - From nests to LLVM ----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_CODEGEN_PASSES_TD
#define AUTODIFF_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

class CodegenPass<string name, string anchor = "::mlir::func::FuncOp">
    : Pass<"ad-" # name, anchor> {
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::vector::VectorDialect"];
}

def ExportEntriesPass : CodegenPass<"export-entries", "::mlir::ModuleOp"> {
  let summary = "Wraps the functions that the host may call";
  let description = [{
    Each entry gets a public wrapper that takes and returns only tensors. The
    other functions become private, under names that no C function has.
  }];
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to export (default: the public ones)">
  ];
}

def SimplifyPass : CodegenPass<"simplify"> {
  let summary = "Folds, shares and hoists ops, and normalizes nests";
  let description = [{
    One sweep, in time linear in the program. Afterwards equal extents are one
    value, a nest has no loop of extent 1 and no unused result, and a nest
    without loops has become scalar code.
  }];
}

def InlineMapsPass : CodegenPass<"inline-maps"> {
  let summary = "Computes elements where they are read";
  let description = [{
    A map is a nest that assigns each element of its result once. It is
    substituted into its readers if it only moves elements, is cheap, or is
    then evaluated no more often. Nests that are worth a call to the GEMM are
    marked, and take in only strided views.

    In a loop, a cheap map of which few elements are read is substituted into
    scalar code and through reshapes too, so that a view costs nothing.
  }];
}

def TransposeShortAxesPass : CodegenPass<"transpose-short-axes"> {
  let summary = "Transposes much-used tensors whose last axes fill no vector";
}

def GuardVolumesPass : CodegenPass<"guard-volumes"> {
  let summary = "Fails the call where the count of a nest's points would overflow";
}

def WidenSumsPass : CodegenPass<"widen-sums"> {
  let summary = "Accumulates in a wider type where rounding would build up";
  let options = [
    Option<"blocked", "blocked", "bool", "true",
           "Whether `ad-schedule` will cut sums into blocks">
  ];
}

def ShrinkResidualsPass : CodegenPass<"shrink-residuals"> {
  let summary = "Keeps one tensor for a later nest, in place of those it is made of";
}

def FreeEarlyPass : CodegenPass<"free-early"> {
  let summary = "Moves up the nests that free more memory than they take";
}

def FusePass : CodegenPass<"fuse"> {
  let summary = "Merges nests that share their leading loops";
  let description = [{
    A group of nests becomes one nest over the shared loops, whose body holds
    the rest of each. Tensors that pass between them shrink to one row.
  }];
}

def CountReferencesPass : CodegenPass<"count-references"> {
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

def BufferizePass : CodegenPass<"bufferize", "::mlir::ModuleOp"> {
  let summary = "Turns counted tensors into buffers";
}

def InsertPollsPass : CodegenPass<"insert-polls", "::mlir::ModuleOp"> {
  let summary = "Lets loops be interrupted, and recursion stop at a full stack";
}

def ProfilePass : CodegenPass<"profile", "::mlir::ModuleOp"> {
  let summary = "Tells the context's observer when each kernel ends";
}

def SchedulePass : CodegenPass<"schedule", "::mlir::ModuleOp"> {
  let summary = "Gives nests to the GEMM, or cuts them into tasks";
  let description = [{
    Afterwards every access in a nest has one index, and the loop that is best
    to vectorize is innermost. The cut depends on shapes alone, so results do
    not depend on the number of threads.
  }];
}

def KeepScalarsOnDevicePass : CodegenPass<"keep-scalars-on-device"> {
  let summary = "Moves work on elements of tensors into the nests that use it";
  let description = [{
    The host then reads from the device only what steers it: conditions, bounds,
    extents, and the scalars of calls.
  }];
}

def ScheduleDevicePass : CodegenPass<"schedule-device", "::mlir::ModuleOp"> {
  let summary = "Puts buffers on the device, and turns nests into kernels";
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect", "::mlir::NVVM::NVVMDialect",
                           "::mlir::ub::UBDialect"];
}

def LowerToNVVMPass : Pass<"ad-lower-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Converts kernels to the LLVM and NVVM dialects";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

def SplitBlocksPass : CodegenPass<"split-blocks", "::mlir::ModuleOp"> {
  let summary = "Cuts long blocks into functions, which compile in linear time";
  let description = [{
    The pieces pass values in a frame in memory. So does a loop or a branch that
    would otherwise keep many live at once.
  }];
  let options = [
    Option<"maxSize", "max-size", "unsigned", "2000",
           "The ops of the longest block that stays whole">,
    Option<"maxCarried", "max-carried", "unsigned", "192",
           "The most words that a loop or a branch passes on outside the frame">
  ];
}

def ShareKernelsPass : CodegenPass<"share-kernels", "::mlir::ModuleOp"> {
  let summary = "Keeps one of each set of equal tasks and outlined nests";
}

def LowerNestsPass : CodegenPass<"lower-nests", ""> {
  let summary = "Turns nests into loops over scalars or vectors";
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "0",
           "The width of a vector register, or 0 for scalar code">
  ];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect", "::mlir::ub::UBDialect",
                           "::mlir::vector::VectorDialect"];
}

def LowerToLLVMPass : Pass<"ad-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts loops, buffers and entries to the LLVM dialect";
  let description = [{
    A function returns as soon as the call has failed.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // AUTODIFF_CODEGEN_PASSES_TD
