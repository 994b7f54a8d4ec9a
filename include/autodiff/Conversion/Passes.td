//===- Passes.td - Conversion passes -----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_CONVERSION_PASSES_TD
#define AUTODIFF_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertAutodiffToKernelPass : Pass<"convert-autodiff-to-kernel"> {
  let summary = "Turns the `autodiff` dialect's ops into loop nests";
  let description = [{
    Requests must have been expanded. What an op's types leave open, such as
    whether two `?` extents broadcast, becomes an `ad_kernel.check`. Extents
    that are equal by construction, or by such a check, become one SSA value.
  }];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect"];
  let options = [
    Option<"sparseProducts", "sparse-products", "::mlir::autodiff::SparseProducts",
           "::mlir::autodiff::SparseProducts::Scatter",
           "How to multiply by the adjoint of a sparse matrix", [{::llvm::cl::values(
      clEnumValN(::mlir::autodiff::SparseProducts::Scatter, "scatter",
                 "Add each entry's term where it belongs"),
      clEnumValN(::mlir::autodiff::SparseProducts::Entries, "entries",
                 "Do that for every product, and never go by rows"),
      clEnumValN(::mlir::autodiff::SparseProducts::Transpose, "transpose",
                 "Transpose the pattern once, and go by rows"),
      clEnumValN(::mlir::autodiff::SparseProducts::Upstream, "upstream",
                 "Leave every product of static shape to linalg on a sparse tensor"))}]>,
    Option<"parallelScans", "parallel-scans", "bool", "false",
           "Cut long running sums into blocks that are independent">
  ];
}

def FlattenEntriesPass : Pass<"ad-flatten-entries", "::mlir::ModuleOp"> {
  let summary = "Makes entries take and return sparse tensors as their parts";
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to change (default: the public ones)">,
    Option<"reversible", "reversible", "bool", "false",
           "Let --convert-kernel-to-linalg restore the signature">
  ];
  let dependentDialects = ["::mlir::autodiff::AutodiffDialect"];
}

def ConvertUpstreamToKernelPass : Pass<"convert-upstream-to-kernel"> {
  let summary = "Turns upstream's ops on tensors into loop nests";
  let description = [{
    Converts `linalg`, `tensor`, elementwise ops on tensors, `scf.forall`,
    affine index arithmetic, `dense_resource` constants and read-only
    `ml_program` globals into the few ops that the back end accepts. What
    upstream leaves undefined, such as a slice out of range, becomes an
    `ad_kernel.check`. Existing nests and `autodiff` ops are left alone.
  }];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::affine::AffineDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect"];
}

def ConvertKernelToLinalgPass : Pass<"convert-kernel-to-linalg"> {
  let summary = "Turns the `ad_kernel` dialect into upstream's ops";
  let description = [{
    A nest becomes a `linalg` op where one can express it, and otherwise
    `scf.for` loops. A check becomes `cf.assert`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::bufferization::BufferizationDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect"];
}

#endif // AUTODIFF_CONVERSION_PASSES_TD
