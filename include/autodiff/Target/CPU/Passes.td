//===- Passes.td - Schedules for processors ----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_CPU_PASSES_TD
#define AUTODIFF_TARGET_CPU_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def SchedulePass : KernelPass<"schedule", "::mlir::ModuleOp"> {
  let summary = "Gives nests to the GEMM, or cuts them into tasks";
  let description = [{
    Afterwards every access in a nest has one index, and the loop that is best
    to vectorize is innermost. The cut depends on shapes alone, so results do
    not depend on the number of threads.
  }];
}

def LowerNestsPass : KernelPass<"lower-nests", ""> {
  let summary = "Turns nests into loops over scalars or vectors";
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "0",
           "The width of a vector register, or 0 for scalar code">
  ];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect", "::mlir::ub::UBDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // AUTODIFF_TARGET_CPU_PASSES_TD
