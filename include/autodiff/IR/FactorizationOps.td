//===- FactorizationOps.td - Factorizations and solves -----*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_FACTORIZATIONOPS_TD
#define AUTODIFF_IR_FACTORIZATIONOPS_TD

include "autodiff/IR/Base.td"

// Matrices are the last two axes, and the axes before them broadcast.
class Autodiff_MatrixOp<string mnemonic, string text, string derivative,
                        list<Trait> traits = []> : Autodiff_Op<mnemonic, traits> {
  let summary = text;
  let elementTypes = "Inexact";
  let gradient = derivative;
}

def Autodiff_CholeskyOp : Autodiff_MatrixOp<"cholesky",
    "The lower triangle `L` with `L @ L^H = (a + a^H) / 2`, or with `upper` its adjoint",
    "`cholesky_cotangent(out, dout)`.", [LeadingBatchAxes]> {
  let details = "A matrix that is not positive definite gives NaN.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Flag:$upper);
}

def Autodiff_CholeskyCotangentOp : Autodiff_MatrixOp<"cholesky_cotangent",
    "The Hermitian part of `L^-H @ tril(L^H @ dfactor) @ L^-1`, with that triangle's diagonal halved",
    "That of the formula.", [LeadingBatchAxes]> {
  let details = [{
    `L` is the lower triangle of `factor`. With `upper`, both operands stand for
    their adjoints. It takes a fifth of the formula's arithmetic.
  }];
  let arguments = (ins Autodiff_Tensor:$factor, Autodiff_Tensor:$dfactor, Autodiff_Flag:$upper);
}

def Autodiff_CholeskySolveOp : Autodiff_MatrixOp<"cholesky_solve",
    "`solve(a, b)`, given `factor = cholesky(a)`",
    "That of two triangular solves.", [Composite]> {
  let arguments = (ins Autodiff_Tensor:$b, Autodiff_Tensor:$factor, Autodiff_Flag:$upper);
}

def Autodiff_CholeskyInverseOp : Autodiff_MatrixOp<"cholesky_inverse",
    "`inverse(a)`, given `factor = cholesky(a)`",
    "That of two triangular solves.", [Composite]> {
  let arguments = (ins Autodiff_Tensor:$factor, Autodiff_Flag:$upper);
}

def Autodiff_TriangularSolveOp : Autodiff_MatrixOp<"triangular_solve",
    "`solve` with one triangle of `a`", "That of `solve`, and zero in the other triangle.", [BroadcastingMatrices]> {
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b,
                       Autodiff_Switch:$lower, Autodiff_Flag:$adjoint);
}

def Autodiff_SolveOp : Autodiff_MatrixOp<"solve",
    "The matrices `out` with `a @ out = b`, or with `adjoint` `a^H @ out = b`",
    "`db = solve(a^H, dout)` and `-db @ out^H`.", [BroadcastingMatrices]> {
  let details = "A pivot of exactly 0 gives NaN.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_Flag:$adjoint);
}

def Autodiff_InverseOp : Autodiff_MatrixOp<"inverse", "`solve` with the identity",
    "`-out^H @ dout @ out^H`.", [Composite]> {
  let arguments = (ins Autodiff_Tensor:$a);
}

def Autodiff_TridiagonalSolveOp : Autodiff_MatrixOp<"tridiagonal_solve",
    "`solve` with the matrices of `tridiagonal_matmul`, with pivoting",
    "That of `solve`, on the three diagonals."> {
  let arguments = (ins Autodiff_Tensor:$upper, Autodiff_Tensor:$main,
                       Autodiff_Tensor:$lower, Autodiff_Tensor:$b);
}

def Autodiff_LstsqOp : Autodiff_MatrixOp<"lstsq",
    "The least `out` that minimizes `|a @ out - b|^2 + l2 * |out|^2`, by QR",
    "The derivative, in `l2` too.", [Composite]> {
  let details = "`l2` is one number, not negative. If it is 0, `a` must have full rank.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_Value:$l2);
}

def Autodiff_QrReduceOp : Autodiff_MatrixOp<"qr_reduce",
    "The square system `r @ x = c` that Householder's QR makes of `lstsq`",
    "That of `r = cholesky(a^H @ a + l2 * I, upper)` and `c = r^-H @ a^H @ b`.", [BroadcastingMatrices]> {
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_Value:$l2);
  let results = (outs Autodiff_Tensor:$r, Autodiff_Tensor:$c);
}

def Autodiff_DetOp : Autodiff_MatrixOp<"det", "The determinant",
    "`dout * cofactors(a)`, for singular matrices too.", [LeadingBatchAxes]> {
  let arguments = (ins Autodiff_Tensor:$a);
}

def Autodiff_CofactorsOp : Autodiff_MatrixOp<"cofactors",
    "The derivative of `det` in each entry",
    "A sum of the `cofactors` of `n` matrices, so it takes `n^4` steps.", [LeadingBatchAxes]> {
  let arguments = (ins Autodiff_Tensor:$a);
}

def Autodiff_SlogdetOp : Autodiff_MatrixOp<"slogdet",
    "The `sign` of the determinant, and the logarithm of its magnitude",
    "`dout * a^-H` for the logarithm.", [LeadingBatchAxes]> {
  let details = "A singular matrix gives 0 and -inf.";
  let arguments = (ins Autodiff_Tensor:$a);
  let results = (outs Autodiff_Tensor:$sign, Autodiff_Tensor:$logarithm);
}

def Autodiff_LuOp : Autodiff_MatrixOp<"lu",
    "`L` and `U` packed in one matrix, and the row with which each row was swapped",
    "The derivative at fixed pivots, for any shape of matrix.", [LeadingBatchAxes]> {
  let details = "Pivots are `i32` and count from 0.";
  let arguments = (ins Autodiff_Tensor:$a);
  let results = (outs Autodiff_Tensor:$packed, Autodiff_Tensor:$pivots);
}

def Autodiff_LuUnpackOp : Autodiff_MatrixOp<"lu_unpack",
    "`P`, `L` and `U`, whose product is the matrix that `lu` factored",
    "The cotangents of `L` and `U`, packed.", [LeadingBatchAxes]> {
  let arguments = (ins Autodiff_Tensor:$packed, Autodiff_Indices:$pivots);
  let results = (outs Autodiff_Tensor:$p, Autodiff_Tensor:$l, Autodiff_Tensor:$u);
}

def Autodiff_LuPermutationOp : Autodiff_MatrixOp<"lu_permutation",
    "For each row of the `P` of `lu_unpack`, the column that holds its 1",
    "None.", [LeadingBatchAxes]> {
  let arguments = (ins Autodiff_Tensor:$packed, Autodiff_Indices:$pivots);
}

#endif // AUTODIFF_IR_FACTORIZATIONOPS_TD
