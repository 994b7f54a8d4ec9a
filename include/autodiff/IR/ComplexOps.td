//===- ComplexOps.td - Ops on the parts of complex numbers -*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_COMPLEXOPS_TD
#define AUTODIFF_IR_COMPLEXOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_ComplexOp : Autodiff_ElementwiseOp<"complex", ["re", "im"], "Part",
    "`re + i * im`", "`real(dout)` and `imag(dout)`."> {
  let yields = "Complex";
}

def Autodiff_PolarOp : Autodiff_ElementwiseOp<"polar", ["radius", "theta"],
    "Part", "`radius * exp(i * theta)`",
    "`real(conj(dout) * exp(i * theta))` and `real(conj(dout) * i * out)`."> {
  let yields = "Complex";
}

def Autodiff_RealOp : Autodiff_UnaryOp<"real", "Inexact", "The real part",
    "`dout`, as a real part."> {
  let yields = "Real";
  let hasFolder = 1;
}

def Autodiff_ImagOp : Autodiff_UnaryOp<"imag", "Inexact",
    "The imaginary part, which is 0 for a float", "`i * dout`."> {
  let yields = "Real";
  let hasFolder = 1;
}

def Autodiff_ConjOp : Autodiff_UnaryOp<"conj", "Number", "The complex conjugate",
    "`conj(dout)`."> {
  let hasFolder = 1;
}

def Autodiff_AngleOp : Autodiff_UnaryOp<"angle", "Inexact",
    "The argument, from -pi to pi", "`dout * i * x / abs(x)^2`, and 0 at 0."> {
  let yields = "Real";
}

#endif // AUTODIFF_IR_COMPLEXOPS_TD
