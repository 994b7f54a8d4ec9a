//===- Passes.td - The reverse pass ------------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_PASSES_TD
#define AUTODIFF_DIFFERENTIATION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ReversePass : Pass<"autodiff-reverse", "::mlir::ModuleOp"> {
  let summary = "Replace each request for a derivative by its bprop subgraph";
  let description = [{
    Expands `autodiff.grad`, `autodiff.vjp` and `autodiff.jvp`, innermost
    first. With `entry=f` it also adds the derivative of `@f`:

    | `mode` | Adds | Takes | Returns |
    |---|---|---|---|
    | `grad` | `@f_grad` | arguments | results, gradients |
    | `vjp` | `@f_vjp` | arguments, cotangents | results, gradients |
    | `jvp` | `@f_jvp` | arguments, tangents | results, tangents |
    | `split` | `@f_forward` | arguments | results, residuals |
    | | `@f_backward` | residuals, cotangents | gradients |
  }];
  let options = [
    Option<"entry", "entry", "std::string", "",
           "The function whose derivative to add">,
    ListOption<"wrt", "wrt", "int64_t",
               "The arguments to differentiate in (default: all that can be)">,
    Option<"mode", "mode", "::mlir::autodiff::DerivativeMode",
           "::mlir::autodiff::DerivativeMode::Grad",
           "The derivative of the entry to add", [{::llvm::cl::values(
      clEnumValN(::mlir::autodiff::DerivativeMode::Grad, "grad",
                 "The gradient of a scalar first result"),
      clEnumValN(::mlir::autodiff::DerivativeMode::Vjp, "vjp",
                 "Cotangents times the Jacobian"),
      clEnumValN(::mlir::autodiff::DerivativeMode::Jvp, "jvp",
                 "The Jacobian times tangents"),
      clEnumValN(::mlir::autodiff::DerivativeMode::Split, "split",
                 "The vjp as a forward and a backward function"))}]>,
    Option<"strongZero", "strong-zero", "bool", "false",
           "Let a zero cotangent of the entry beat a non-finite derivative">,
    Option<"dropRules", "drop-rules", "bool", "false",
           "No derivative will follow: forget custom rules afterwards, so "
           "that their functions can be inlined">,
    Option<"refineAllRanks", "refine-all-ranks", "bool", "false",
           "Refine unranked tensors in every function, as a back end needs, "
           "and not only in those that are differentiated">,
    Option<"expand", "expand", "bool", "true",
           "If false, only add the entry's request, for a later run to expand">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::autodiff::AutodiffDialect",
    "::mlir::complex::ComplexDialect", "::mlir::func::FuncDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::mlir::ub::UBDialect", "::mlir::cf::ControlFlowDialect"
  ];
}

def DecomposePass : Pass<"autodiff-decompose"> {
  let summary = "Replace composite ops by the ops that they stand for";
  let description = [{
    Also turns upstream's ops on sparse tensors into this dialect's. Run it
    once no request is left.
  }];
  let dependentDialects = ReversePass.dependentDialects;
}

def VersionEntriesPass : Pass<"ad-version-entries", "::mlir::ModuleOp"> {
  let summary = "Gives entries a second body, for when no `?` is broadcast";
  let description = [{
    Finds the extents of an entry's arguments that meet in a broadcast, and
    branches on whether all are equal. Run it before `autodiff-reverse`.
  }];
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to treat (default: the public ones)">
  ];
  let dependentDialects = ReversePass.dependentDialects;
}

def HoistReadsPass : Pass<"ad-hoist-reads", "::mlir::ModuleOp"> {
  let summary = "Reads parts of a tensor or a sequence before a loop updates it";
  let description = [{
    An update runs in place only if nothing reads its operand afterwards. Here
    every trip would copy `%s`:

    ```mlir
    %t = tensor.insert %a into %s[%i] : tensor<?xf32>
    %b = tensor.extract %s[%j] : tensor<?xf32>
    ```

    The pass moves the second op above the first, with the ops that compute
    `%j`. It also reads the items of a sequence's slice from the sequence.
  }];
  let dependentDialects = ReversePass.dependentDialects;
}

def StateLoopExtentsPass : Pass<"ad-state-loop-extents", "::mlir::ModuleOp"> {
  let summary = "States the extents that a loop's carried tensors keep";
  let dependentDialects = ReversePass.dependentDialects;
}

#endif // AUTODIFF_DIFFERENTIATION_PASSES_TD
