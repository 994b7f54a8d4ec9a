//===- Passes.td - Passes on the host's code ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_PASSES_TD
#define AUTODIFF_TARGET_HOST_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def ExportEntriesPass : KernelPass<"export-entries", "::mlir::ModuleOp"> {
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

def InsertPollsPass : KernelPass<"insert-polls", "::mlir::ModuleOp"> {
  let summary = "Lets loops be interrupted, and recursion stop at a full stack";
}

def ProfilePass : KernelPass<"profile", "::mlir::ModuleOp"> {
  let summary = "Tells the context's observer when each kernel ends";
}

def SplitBlocksPass : KernelPass<"split-blocks", "::mlir::ModuleOp"> {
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

def ShareKernelsPass : KernelPass<"share-kernels", "::mlir::ModuleOp"> {
  let summary = "Keeps one of each set of equal tasks and outlined nests";
}

def LowerToLLVMPass : Pass<"ad-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts loops, buffers and entries to the LLVM dialect";
  let description = [{
    A function returns as soon as the call has failed.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // AUTODIFF_TARGET_HOST_PASSES_TD
