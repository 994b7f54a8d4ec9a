//===- FourierOps.td - Fourier transforms ------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_FOURIEROPS_TD
#define AUTODIFF_IR_FOURIEROPS_TD

include "autodiff/IR/Attributes.td"

class Autodiff_FourierOp<string mnemonic, string elements, string text, string derivative,
                         dag operands, dag more = (ins)> : Autodiff_Op<mnemonic, [LeadingBatchAxes]> {
  let summary = text;
  let elementTypes = elements;
  let gradient = derivative;
  let arguments = !con(operands,
      (ins Autodiff_I64Or<"1">:$signal_ndim, Autodiff_Norm:$norm), more);
}

def Autodiff_FftOp : Autodiff_FourierOp<"fft", "Complex",
    "The discrete Fourier transform over the last `signal_ndim` axes, from 1 to 3",
    "`ifft` of `dout`, with the opposite `norm`.", (ins Autodiff_Tensor:$x)> {
  let details = [{
    `norm` says which direction divides by the number of points: `backward`,
    `forward`, or with `ortho` both by its root.
  }];
}

def Autodiff_IfftOp : Autodiff_FourierOp<"ifft", "Complex", "The inverse of `fft`",
    "`fft` of `dout`, with the opposite `norm`.", (ins Autodiff_Tensor:$x)>;

def Autodiff_RfftOp : Autodiff_FourierOp<"rfft", "Part", "`fft` of real numbers",
    "`irfft` of `dout`, halved where an entry stands for two.",
    (ins Autodiff_Tensor:$x), (ins Autodiff_Switch:$onesided)> {
  let details = "If `onesided`, a last axis of `n` entries gives only the first `n / 2 + 1`.";
}

def Autodiff_IrfftOp : Autodiff_FourierOp<"irfft", "Complex",
    "The inverse of `rfft`, whose last axis has `length` entries",
    "`rfft` of `dout`, doubled where an entry stands for two.",
    (ins Autodiff_Tensor:$x, Autodiff_Count:$length), (ins Autodiff_Switch:$onesided)> {
  let details = "It is the real part of `ifft` of the whole spectrum.";
}

#endif // AUTODIFF_IR_FOURIEROPS_TD
