//===- Passes.td - Conversion passes -----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_CONVERSION_PASSES_TD
#define AUTODIFF_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def KeptContractionsOption : Option<"keptContractions", "keep-contractions",
    "::mlir::autodiff::KeptContractions", "::mlir::autodiff::KeptContractions::Large",
    "Which contractions become or stay linalg ops", [{::llvm::cl::values(
  clEnumValN(::mlir::autodiff::KeptContractions::None, "none", "All become nests"),
  clEnumValN(::mlir::autodiff::KeptContractions::Large, "large",
             "Those that the cost model gives to the GEMM"),
  clEnumValN(::mlir::autodiff::KeptContractions::All, "all", "Every one"))}]>;

def ConvertAutodiffToKernelPass : Pass<"convert-autodiff-to-kernel"> {
  let summary = "Turns the `autodiff` dialect's ops into loop nests";
  let description = [{
    Run this pass after `autodiff-reverse` and `autodiff-decompose`. What an
    op's shape function cannot decide from types, such as whether two `?` extents
    broadcast, becomes an `ad_kernel.check`. Extents that are equal by
    construction, or by such a check, become one SSA value. Sparse tensors and
    sequences are split into dense tensors. A matrix product becomes a `linalg`
    contraction, unless it is too small or thin for the GEMM.

    ```mlir
    // Before
    %r = autodiff.exp %x : tensor<8xf32>

    // After
    %r = ad_kernel.nest (%i) in (8) outs(%d = %empty : tensor<8xf32>) {
      %v = tensor.extract %x[%i] : tensor<8xf32>
      %exp = math.exp %v : f32
      ad_kernel.store assign %exp, %d[%i] : memref<8xf32>
    }
    ```
  }];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::bufferization::BufferizationDialect",
                           "::mlir::sparse_tensor::SparseTensorDialect"];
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
                 "Leave products, sums and maps to linalg, and signatures sparse"))}]>,
    Option<"parallelScans", "parallel-scans", "bool", "false",
           "Cut long running sums into blocks that are independent">,
    KeptContractionsOption,
    Option<"sortScatters", "sort-scatters", "bool", "false",
           "Sort the indices of a long index_add, so that it is parallel">
  ];
}

def FlattenEntriesPass : Pass<"ad-flatten-entries", "::mlir::ModuleOp"> {
  let summary = "Makes entries take and return sparse tensors and sequences as dense tensors";
  let description = [{
    The host passes only dense arrays. So an entry takes a sparse tensor as its
    index arrays, its values and its shape, and a sequence as its stacked items.
    It puts them together, and calls a private function that has the old body.
    Results are taken apart in the same way.

    ```mlir
    // Before
    func.func @f(%s: !autodiff.seq<tensor<2xf32>>) { ... }

    // After
    func.func private @f.whole(%s: !autodiff.seq<tensor<2xf32>>) { ... }
    func.func @f(%items: tensor<?x2xf32>) {
      %s = autodiff.tensor_to_seq %items : tensor<?x2xf32>
      call @f.whole(%s) : (!autodiff.seq<tensor<2xf32>>) -> ()
      return
    }
    ```
  }];
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to change (default: the public ones)">,
    Option<"reversible", "reversible", "bool", "false",
           "Leave sparse tensors whole, for sparse-products=upstream">
  ];
  let dependentDialects = ["::mlir::autodiff::AutodiffDialect"];
}

def ConvertUpstreamToKernelPass : Pass<"convert-upstream-to-kernel"> {
  let summary = "Turns upstream's ops on tensors into loop nests";
  let description = [{
    This pass converts `linalg`, `tensor`, elementwise ops on tensors,
    `scf.forall`, affine index arithmetic, `dense_resource` constants and
    read-only `ml_program` globals into the few ops that the back end accepts.
    What upstream leaves undefined, such as a slice out of range, becomes an
    `ad_kernel.check`. A large contraction stays a `linalg` op, with the body
    `out += a * b`. Existing nests and `autodiff` ops are left alone.

    ```mlir
    // Before
    %r = linalg.transpose ins(%x : tensor<2x3xf32>) outs(%init : tensor<3x2xf32>)
        permutation = [1, 0]

    // After
    %r = ad_kernel.nest (%i, %j) in (3, 2) outs(%d = ... : tensor<3x2xf32>) {
      %v = tensor.extract %x[%j, %i] : tensor<2x3xf32>
      ad_kernel.store assign %v, %d[%i, %j] : memref<3x2xf32>
    }
    ```
  }];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::affine::AffineDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect"];
  let options = [
    KeptContractionsOption,
    Option<"portable", "portable", "bool", "false",
           "Only add checks to the ops that any back end can take, and leave unknown ops alone">,
    Option<"inlinesConstants", "inline-constants", "bool", "true",
           "Turn resources and read-only globals into dense constants">
  ];
}

def ConvertKernelToLinalgPass : Pass<"convert-kernel-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Turns the `ad_kernel` dialect into upstream's ops";
  let description = [{
    This pass prepares a module for another back end. A nest on tensors becomes
    a `linalg` op. Loops that are ordered, or on which a store depends in a way
    that is not affine, become `scf.for` loops around that op. A check becomes a
    `cf.assert` outside it. A library op becomes a call on tensors.

    ```mlir
    // Before
    %r = ad_kernel.nest (%i, %j) in (4, 8) outs(%d = %init : tensor<4xf32>) {
      %v = tensor.extract %x[%i, %j] : tensor<4x8xf32>
      ad_kernel.store addf %v, %d[%i] : memref<4xf32>
    }

    // After
    %r = linalg.generic {..., iterator_types = ["parallel", "reduction"]}
        ins(%x : tensor<4x8xf32>) outs(%init : tensor<4xf32>) {
    ^bb0(%v: f32, %old: f32):
      %new = arith.addf %old, %v : f32
      linalg.yield %new : f32
    } -> tensor<4xf32>
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::bufferization::BufferizationDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect",
                           "::mlir::ub::UBDialect"];
  let options = [
    Option<"checks", "checks", "bool", "true", "Keep the run-time checks">,
    Option<"keepCheckOps", "keep-check-ops", "bool", "false",
           "Leave them as ad_kernel.check, whose messages show run-time values">
  ];
}

def PrepareForSparsifierPass : Pass<"ad-prepare-for-sparsifier"> {
  let summary = "Rewrites the loops that upstream's sparsifier would refuse or miscompile";
  let description = [{
    `--sparsifier` hoists invariant ops after it has decided what runs in place,
    so a loop may accumulate into a tensor that is filled only once. This pass
    therefore gives each loop its own `tensor.empty` ops. If there are sparse
    tensors, it also hoists the other invariant ops now, and copies what a loop
    yields into the tensor that it carries, as the sparsifier requires.

    ```mlir
    // Before
    scf.for ... iter_args(%x = %x0) -> tensor<8xf32> {
      %y = linalg.exp ins(%x : tensor<8xf32>) outs(%outer_empty : tensor<8xf32>)
      scf.yield %y : tensor<8xf32>

    // After
    scf.for ... iter_args(%x = %x0) -> tensor<8xf32> {
      %empty = tensor.empty() : tensor<8xf32>
      %y = linalg.exp ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>)
      %next = bufferization.materialize_in_destination %y in %x ...
      scf.yield %next : tensor<8xf32>
    ```
  }];
  let dependentDialects = ["::mlir::bufferization::BufferizationDialect",
                           "::mlir::cf::ControlFlowDialect"];
  let options = [
    Option<"assumeShapes", "assume-shapes", "bool", "true",
           "Assert that a carried tensor keeps its shape, where that cannot be proved">
  ];
}

def ExpandLibraryPass : Pass<"ad-expand-library"> {
  let summary = "Replaces calls of the runtime by their definitions in nests";
  let description = [{
    Factorizations, solves, Fourier transforms and sorting become `scf.for`
    loops over the steps of their algorithms. Each step is a few nests, which are
    parallel over the batch and the rest of the matrix. Collectives stay calls.
    Run CSE first, so that a matrix is factored once. A sparse solver becomes a
    dense one, with a remark.

    ```mlir
    // Before
    %l = ad_kernel.library "autodiffRtCholesky"(...) -> tensor<4x4xf32>

    // After
    %u = scf.for %j = %c0 to %c4 step %c1 iter_args(%work = %a) -> tensor<1x4x4xf32> {
      %row = ad_kernel.nest (%member, %i) in (1, 4) ...
      ...
    }
    ```
  }];
  let options = [
    Option<"keepSparseSolvers", "keep-sparse-solvers", "bool", "false",
           "Leave the sparse solvers as calls of the runtime">
  ];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::complex::ComplexDialect",
                           "::mlir::math::MathDialect"];
}

#endif // AUTODIFF_CONVERSION_PASSES_TD
