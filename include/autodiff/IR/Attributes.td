//===- Attributes.td - The dialect's attributes ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_ATTRIBUTES_TD
#define AUTODIFF_IR_ATTRIBUTES_TD

include "autodiff/IR/Base.td"
include "mlir/IR/EnumAttr.td"

def Autodiff_FftNorm : I32Enum<"FftNorm", "which direction of a transform is scaled", [
    I32EnumCase<"Backward", 0, "backward">, I32EnumCase<"Forward", 1, "forward">,
    I32EnumCase<"Ortho", 2, "ortho">]> {
  let cppNamespace = "::mlir::autodiff";
}

def Autodiff_FftNormAttr : EnumAttr<Autodiff_Dialect, Autodiff_FftNorm, "fft_norm"> {
  let assemblyFormat = "`<` $value `>`";
}

def Autodiff_Norm
    : DefaultValuedOptionalAttr<Autodiff_FftNormAttr, "FftNorm::Backward">,
      Autodiff_Argument<"Norm", "::mlir::autodiff::FftNorm", "FftNorm::Backward">;

#endif // AUTODIFF_IR_ATTRIBUTES_TD
