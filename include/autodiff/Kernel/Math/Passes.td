//===- Passes.td - The expansion of math ops ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_MATH_PASSES_TD
#define AUTODIFF_KERNEL_MATH_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExpandMathPass : Pass<"ad-expand-math"> {
  let summary = "Expands `math` ops into polynomials and library calls";
  let description = [{
    This pass takes `math` ops and `arith.remf` on scalars and 1-D vectors. It
    leaves only those that `--convert-math-to-llvm` lowers accurately, such as
    `math.sqrt` and `math.fma`. `f16` and `bf16` are computed in `f32`.

    With `tuned`, the functions become inline polynomials, which give the same
    bits for scalars and vectors. They need a fused multiply-add, so an x86-64
    target without AVX2 calls libm instead, one lane at a time. `arith.remf`
    always does. On a GPU, `exp` and `tanh` in `f32` use its own approximations.

    ```mlir
    // Before
    %r = math.cbrt %x : bf16

    // After, with tuned=false
    %wide = arith.extf %x : bf16 to f32
    %root = call @cbrtf(%wide) : (f32) -> f32
    %r = arith.truncf %root : f32 to bf16
    ```
  }];
  let options = [
    Option<"tuned", "tuned", "bool", "true",
           "Use inline code, and not libm">,
    Option<"prefix", "prefix", "std::string", "\"\"",
           "What the names of libm's functions begin with">,
    Option<"portable", "portable", "bool", "false",
           "Expand only erf, erfc, expm1 and log1p, which other back ends lack or "
           "compute inaccurately">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // AUTODIFF_KERNEL_MATH_PASSES_TD
