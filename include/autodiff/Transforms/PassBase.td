//===- PassBase.td - The base of passes on tensors ---------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_PASSBASE_TD
#define AUTODIFF_TRANSFORMS_PASSBASE_TD

include "mlir/Pass/PassBase.td"

// A pass that may build what a rule or a decomposition does.
class TensorPass<string name, string anchor = ""> : Pass<name, anchor> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::autodiff::AutodiffDialect",
    "::mlir::complex::ComplexDialect", "::mlir::func::FuncDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::mlir::ub::UBDialect", "::mlir::cf::ControlFlowDialect"
  ];
}

#endif // AUTODIFF_TRANSFORMS_PASSBASE_TD
