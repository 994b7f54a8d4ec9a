//===- SpectralOps.td - Eigenvalues, SVD and QR ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SPECTRALOPS_TD
#define AUTODIFF_IR_SPECTRALOPS_TD

include "autodiff/IR/Base.td"
include "mlir/IR/SymbolInterfaces.td"

// Matrices are the last two axes, and the axes before them are a batch.
class Autodiff_SpectralOp<string mnemonic, list<Trait> traits = []>
    : Autodiff_Op<mnemonic, traits # [LeadingBatchAxes]> {
  let elementTypes = "Inexact";
  let arguments = (ins Autodiff_Tensor:$a);
}

def Autodiff_EighOp : Autodiff_SpectralOp<"eigh"> {
  let summary = "The ascending eigenvalues of `(a + a^H) / 2`, and its eigenvectors as columns";
  let details = [{
    A real vector may have either sign. The largest entry of a complex vector is real
    and positive. A matrix that is not finite gives NaN.
  }];
  let gradient = [{
    That of the values is finite. Vectors with equal values give NaN, or with
    `strong_zero` 0 if neither has a cotangent.
  }];
  let declarations = [{
    /// The *anchor* of a complex vector, which is real and positive, is its first
    /// entry with this share of the largest modulus. Rounding thus breaks no tie.
    static constexpr double kAnchorShare = 0.9999;
  }];
  let results = (outs Autodiff_Tensor:$values, Autodiff_Tensor:$vectors);
}

def Autodiff_EigOp : Autodiff_SpectralOp<"eig"> {
  let summary = "The complex eigenvalues of `a` in any order, and its right eigenvectors as columns";
  let details = [{
    Each vector has length 1, and its largest entry is real and positive. A matrix of
    16-bit floats gives `complex<f32>`.
  }];
  let gradient = "As for `eigh`, if `a` has a basis of eigenvectors.";
  let results = (outs Autodiff_Tensor:$values, Autodiff_Tensor:$vectors);
}

def Autodiff_SvdOp : Autodiff_SpectralOp<"svd"> {
  let summary = "The thin decomposition `a = u @ diag(values) @ vh`, with descending values";
  let details = "The columns of `u` have the signs or phases of the vectors of `eigh`.";
  let gradient = [{
    As for `eigh`. The vectors of a value of 0 give NaN in the same way, unless `a`
    is real and square.
  }];
  let results = (outs Autodiff_Tensor:$u, Autodiff_Tensor:$values, Autodiff_Tensor:$vh);
}

def Autodiff_QrOp : Autodiff_SpectralOp<"qr"> {
  let summary = "The thin decomposition `a = q @ r`, whose `r` has a real diagonal that is not negative";
  let gradient = "The derivative, for any shape of matrix. A 0 on that diagonal gives NaN.";
  let results = (outs Autodiff_Tensor:$q, Autodiff_Tensor:$r);
}

def Autodiff_PinvOp : Autodiff_SpectralOp<"pinv", [Composite]> {
  let summary = "The Moore-Penrose inverse";
  let details = [{
    A singular value counts as 0 unless it is above `rtol` times the largest. By
    default, `rtol` is the machine epsilon times the larger extent of the matrix.
  }];
  let gradient = "The derivative at constant rank. Singular values may repeat.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_OptionalF64:$rtol);
}

def Autodiff_SpectralMapOp : Autodiff_SpectralOp<"spectral_map",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "`(a + a^H) / 2`, with `callee` applied to each of its eigenvalues";
  let details = [{
    `callee` takes and returns one real scalar. With `k` further operands of the shape
    of `a`, the op gives the `k`th derivative in those directions. `strong_zero` applies
    to the derivatives of `callee`.
  }];
  let gradient = "The op, with `dout` as one more direction. Eigenvalues may repeat.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensors:$directions,
                       Autodiff_Symbol:$callee, Autodiff_Flag:$strong_zero);
}

#endif // AUTODIFF_IR_SPECTRALOPS_TD
