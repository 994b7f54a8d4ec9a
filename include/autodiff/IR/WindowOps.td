//===- WindowOps.td - Convolutions and pooling -------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_WINDOWOPS_TD
#define AUTODIFF_IR_WINDOWOPS_TD

include "autodiff/IR/Base.td"

class Autodiff_ConvBase<string mnemonic> : Autodiff_Op<mnemonic, [Composite]> {
  let elementTypes = "Float";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Tensor:$w, Autodiff_OptionalI64s:$strides,
                       Autodiff_OptionalI64s:$padding, Autodiff_OptionalI64s:$dilations,
                       Autodiff_I64Or<"1">:$groups);
}

def Autodiff_ConvOp : Autodiff_ConvBase<"conv"> {
  let summary = "The correlation of the images `x` with the filters `w`";
  let details = [{
    The axes of `x` are the batch, the channels, and one to three spatial axes.
    Those of `w` are the filters, the channels of one group, and the window, which
    is not flipped. The channels and the filters are each split into `groups` runs,
    and a filter reads the channels of its own group.

    `strides` and `dilations` have an entry for each spatial axis, by default 1.
    `padding` has two for each: the number of zeros before it and after it. A
    negative number crops. The padded image must hold at least one window.
  }];
  let gradient = "A transposed convolution of `dout` in `x`, and the correlation of `x` with `dout` in `w`.";
}

def Autodiff_ConvTransposeOp : Autodiff_ConvBase<"conv_transpose"> {
  let summary = "The transpose of `conv` with the same filters and attributes";
  let details = [{
    Each element of `x` adds a multiple of a filter to the result, so `x` has a
    channel for each filter. A spatial axis of `n` elements gives
    `(n - 1) * stride + (window - 1) * dilation + 1`, from which `padding` is then
    cropped. A negative padding appends zeros.
  }];
  let gradient = "`conv(dout, w)` in `x`, and the correlation of `dout` with `x` in `w`.";
}

class Autodiff_PoolBase<string mnemonic> : Autodiff_Op<mnemonic, [Composite]> {
  let elementTypes = "Float";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64s:$window, Autodiff_OptionalI64s:$strides,
                       Autodiff_OptionalI64s:$padding);
}

def Autodiff_MaxPoolOp : Autodiff_PoolBase<"max_pool"> {
  let summary = "The largest entry of each `window`, or NaN if there is one";
  let details = [{
    The axes of `x` and `padding` are as for `conv`, but the padding is -inf. By
    default, `strides` is `window`.
  }];
  let gradient = "`dout` at the first largest entry of each window. An entry of -inf gets none.";
}

def Autodiff_AvgPoolOp : Autodiff_PoolBase<"avg_pool"> {
  let summary = "The mean of each `window`";
  let details = "The attributes are those of `max_pool`. Padding counts as zeros.";
  let gradient = "`dout`, shared evenly in each window.";
}

#endif // AUTODIFF_IR_WINDOWOPS_TD
