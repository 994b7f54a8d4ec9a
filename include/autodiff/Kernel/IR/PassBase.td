//===- PassBase.td - The base of passes on nests -----------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_PASSBASE_TD
#define AUTODIFF_KERNEL_IR_PASSBASE_TD

include "mlir/Pass/PassBase.td"

class KernelPass<string name, string anchor = "::mlir::func::FuncOp">
    : Pass<"ad-" # name, anchor> {
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // AUTODIFF_KERNEL_IR_PASSBASE_TD
