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
    Takes `math` ops and `arith.remf` on scalars and 1-D vectors, and leaves
    only those that `--convert-math-to-llvm` lowers accurately, such as
    `math.sqrt` and `math.fma`. `f16` and `bf16` are computed in `f32`.

    When tuned, the common functions become inline code that gives the same
    bits for scalars and vectors. Vectors of the others go to glibc's libmvec
    on x86-64. Everything else calls libm, one lane at a time.
  }];
  let options = [
    Option<"tuned", "tuned", "bool", "true",
           "Use inline code and libmvec, and not libm alone">,
    Option<"vectorBits", "vector-bits", "unsigned", "128",
           "The width of a register. On x86-64, 256 stands for AVX2 with FMA, "
           "and 512 for AVX-512">,
    Option<"triple", "triple", "std::string", "\"\"",
           "The target (default: the host)">,
    Option<"prefix", "prefix", "std::string", "\"\"",
           "What the names of libm's functions begin with">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // AUTODIFF_KERNEL_MATH_PASSES_TD
