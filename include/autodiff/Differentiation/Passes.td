//===- Passes.td - The reverse pass ------------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_PASSES_TD
#define AUTODIFF_DIFFERENTIATION_PASSES_TD

include "autodiff/Transforms/PassBase.td"

def ReversePass : TensorPass<"autodiff-reverse", "::mlir::ModuleOp"> {
  let summary = "Replaces each request for a derivative by its bprop subgraph";
  let description = [{
    This pass expands every request, innermost first. A `grad` or a `vjp` becomes
    the function's own ops, and then the ops of their derivative rules in reverse
    order. In a `jvp` each op is followed by its tangent, and in a `vmap` each op
    gets a batch axis. A `jacobian` and a `hessian` are built from those. With
    `entry=f` the pass also adds a derivative of `@f`:

    | `mode` | Adds | Takes | Returns |
    |---|---|---|---|
    | `grad` | `@f_grad` | arguments | results, gradients |
    | `vjp` | `@f_vjp` | arguments, cotangents | results, gradients |
    | `jvp` | `@f_jvp` | arguments, tangents | results, tangents |
    | `hvp` | `@f_hvp` | arguments, tangents | results, gradients, their tangents |
    | `jacobian` | `@f_jacobian` | arguments | results, Jacobians |
    | `hessian` | `@f_hessian` | arguments | results, gradient, Hessian |
    | `vmap` | `@f_vmap` | arguments, those in `wrt` batched | batched results |
    | `split` | `@f_forward` | arguments | results, residuals |
    | | `@f_backward` | residuals, cotangents | gradients |

    A `memref` in `wrt` has no gradient among the results. Its shadow follows the
    other arguments instead. A function that uses buffers, vectors, `affine`, `cf`
    or `tosa` is differentiated as `--autodiff-raise` would rewrite it.

    In this example `@f` multiplies its two arguments.

    ```mlir
    // Before
    %out, %dx = autodiff.vjp @f(%x, %y, %dout), wrt = [0]
        : (f64, f64, f64) -> (f64, f64)

    // After
    %out = autodiff.mul %x, %y : f64
    %dx = arith.mulf %dout, %y : f64
    ```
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
      clEnumValN(::mlir::autodiff::DerivativeMode::Hvp, "hvp",
                 "The Hessian of a scalar first result times tangents"),
      clEnumValN(::mlir::autodiff::DerivativeMode::Jacobian, "jacobian",
                 "The Jacobians of the first result"),
      clEnumValN(::mlir::autodiff::DerivativeMode::Hessian, "hessian",
                 "The Hessian of a scalar first result"),
      clEnumValN(::mlir::autodiff::DerivativeMode::Vmap, "vmap",
                 "The results for each member of a batch"),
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
    Option<"expandSpectralMaps", "expand-spectral-maps", "bool", "false",
           "No derivative will follow: replace each spectral_map by eigh and "
           "its callee, as a back end needs">,
    Option<"expand", "expand", "bool", "true",
           "If false, only add the entry's request, for a later run to expand">,
    Option<"lean", "lean", "bool", "false",
           "With mode=split, save less: the backward function takes the "
           "arguments first, and computes elementwise ops and views again">,
    Option<"sparse", "sparse", "bool", "false",
           "Give the entry's Jacobians or Hessian as CSR matrices">
  ];
}

#endif // AUTODIFF_DIFFERENTIATION_PASSES_TD
