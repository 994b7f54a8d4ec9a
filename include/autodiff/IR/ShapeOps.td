//===- ShapeOps.td - Shape and indexing ops ----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SHAPEOPS_TD
#define AUTODIFF_IR_SHAPEOPS_TD

include "autodiff/IR/Base.td"

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

def Autodiff_ShapeOfOp : Autodiff_Op<"shape_of"> {
  let summary = "The extents of `x`";
  let arguments = (ins Autodiff_Value:$x);
  let hasFolder = 1;
}

def Autodiff_IotaOp : Autodiff_Op<"iota"> {
  let summary = "A tensor of each element's position along `axis`";
  let elementTypes = "";
  let arguments = (ins Autodiff_Shape:$shape, Autodiff_I64:$axis);
  let takesElementType = 1;
}

def Autodiff_OneHotOp : Autodiff_Op<"one_hot", [LeadingBatchAxes]> {
  let summary = "A last axis of extent `depth`, with 1 at each index, else 0";
  let elementTypes = "";
  let arguments = (ins Autodiff_Indices:$indices, Autodiff_Count:$depth);
  let takesElementType = 1;
}

def Autodiff_BroadcastToOp : Autodiff_Op<"broadcast_to"> {
  let summary = "`x`, repeated along new leading axes and axes of extent 1";
  let gradient = "`sum_to_shape(dout, shape_of(x))`.";
  let arguments = (ins Autodiff_Value:$x, Autodiff_Shape:$shape);
  let hasFolder = 1;
}

def Autodiff_SumToShapeOp : Autodiff_Op<"sum_to_shape"> {
  let summary = "Sums `x` over the axes along which `shape` broadcasts to it";
  let elementTypes = "Number";
  let gradient = "`broadcast_to(dout, shape_of(x))`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Shape:$shape);
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Autodiff_BroadcastGradientArgsOp : Autodiff_Op<"broadcast_gradient_args"> {
  let summary = "The axes along which each of two shapes is broadcast";
  let elementTypes = "";
  let details = [{
    Each result lists, in order, the axes of the broadcast shape that its
    operand lacks or has with another extent.
  }];
  let arguments = (ins Autodiff_Shape:$shape_a, Autodiff_Shape:$shape_b);
  let results = (outs Autodiff_Tensor:$axes_a, Autodiff_Tensor:$axes_b);
}

//===----------------------------------------------------------------------===//
// Rearranging
//===----------------------------------------------------------------------===//

def Autodiff_ReshapeOp : Autodiff_Op<"reshape"> {
  let summary = "The same elements, in row-major order, under another shape";
  let details = "One extent may be -1, which stands for whatever is left.";
  let gradient = "`reshape(dout, shape_of(x))`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Shape:$shape);
  let hasFolder = 1;
}

def Autodiff_TransposeOp : Autodiff_Op<"transpose"> {
  let summary = "Makes axis `permutation[i]` of `x` axis `i`";
  let gradient = "`dout`, transposed by the inverse permutation.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64s:$permutation);
  let hasFolder = 1;
}

def Autodiff_ExpandDimsOp : Autodiff_Op<"expand_dims", [LeadingBatchAxes]> {
  let summary = "Inserts an extent of 1, which is `axis` of the result";
  let gradient = "`squeeze` of `dout`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis);
}

def Autodiff_SqueezeOp : Autodiff_Op<"squeeze", [LeadingBatchAxes]> {
  let summary = "Removes `axis`, whose extent must be 1";
  let gradient = "`expand_dims` of `dout`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis);
  let hasFolder = 1;
}

def Autodiff_SliceOp : Autodiff_Op<"slice", [LeadingBatchAxes]> {
  let summary = "Python's `start:stop:step` along `axis`";
  let details = "Bounds beyond the axis are clamped, and `step` may be negative.";
  let gradient = "`dout` at the positions taken, and 0 elsewhere.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis,
                       Autodiff_OptionalI64:$start, Autodiff_OptionalI64:$stop,
                       Autodiff_I64Or<"1">:$step);
}

def Autodiff_NarrowOp : Autodiff_Op<"narrow", [Composite]> {
  let summary = "`count` slices of `x` along `axis`, from `start` on";
  let details = [{
    Unlike the bounds of `slice`, these two are operands, and a range beyond the
    axis is an error. A negative `start` counts from the end.
  }];
  let gradient = "`dout` at the positions taken, and 0 elsewhere.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Count:$start, Autodiff_Count:$count,
                       Autodiff_I64:$axis);
}

def Autodiff_PadOp : Autodiff_Op<"pad"> {
  let summary = "Surrounds `x` with `value`, a scalar or rank-0 tensor";
  let details = [{
    Axis `i` gains `low[i]` entries before and `high[i]` after. A negative
    width removes entries.
  }];
  let gradient = "The inside of `dout` in `x`; the sum of the rest in `value`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Value:$value,
                       Autodiff_I64s:$low, Autodiff_I64s:$high);
}

def Autodiff_ConcatOp : Autodiff_Op<"concat", [LeadingBatchAxes]> {
  let summary = "Joins tensors along `axis`";
  let details = "Their other extents must be equal.";
  let gradient = "Each operand's part of `dout`.";
  let arguments = (ins Autodiff_Tensors:$inputs, Autodiff_I64:$axis);
}

def Autodiff_ReverseOp : Autodiff_Op<"reverse", [LeadingBatchAxes]> {
  let summary = "Reverses the order of entries along each of `axes`";
  let gradient = "`dout`, reversed.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64s:$axes);
}

def Autodiff_RollOp : Autodiff_Op<"roll", [LeadingBatchAxes]> {
  let summary = "Moves entries forward by `shifts[i]` along `axes[i]`, in a ring";
  let details = "An axis may be listed more than once.";
  let gradient = "`dout`, rolled back.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64s:$shifts,
                       Autodiff_I64s:$axes);
}

def Autodiff_TileOp : Autodiff_Op<"tile"> {
  let summary = "Repeats the whole of `x`, `multiples[i]` times along axis `i`";
  let details = "With more multiples than axes, `x` gains leading axes first.";
  let gradient = "The sum of the copies' parts of `dout`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64s:$multiples);
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

def Autodiff_GatherOp : Autodiff_Op<"gather"> {
  let summary = "The slices of `x` at `indices` along `axis`";
  let details = "The axes of `indices` take the place of `axis`.";
  let gradient = "`index_add` of `dout` to zeros.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices,
                       Autodiff_I64Or<"0">:$axis);
}

def Autodiff_TakeAlongAxisOp : Autodiff_Op<"take_along_axis", [LeadingBatchAxes]> {
  let summary = "Picks one entry along `axis` for each of `indices`";
  let details = [{
    `out[i, j] = x[i, indices[i, j]]` for axis 1. `indices` has the rank of `x`
    and, off `axis`, no larger extents. Nothing is broadcast.
  }];
  let gradient = "`dout`, added up at the entries picked.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices,
                       Autodiff_I64:$axis);
}

def Autodiff_AddAlongAxisOp : Autodiff_Op<"add_along_axis", [LeadingBatchAxes]> {
  let summary = "`x` with `updates` added to the entries that `take_along_axis` picks";
  let elementTypes = "Number";
  let details = [{
    `out[i, indices[i, j]] += updates[i, j]` for axis 1. `updates` has the shape
    of `indices`. Indices may repeat.
  }];
  let gradient = "`dout` in `x`, and `take_along_axis(dout, indices)` in `updates`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices,
                       Autodiff_Tensor:$updates, Autodiff_I64:$axis);
}

class Autodiff_ExtremumAlongAxisOp<string mnemonic, string combiner>
    : Autodiff_Op<mnemonic, [LeadingBatchAxes]> {
  let summary = "`add_along_axis`, with `" # combiner # "` in the place of addition";
  let elementTypes = "Ordered";
  let gradient = "`dout`, shared among the entries of `x` and `updates` that equal `out`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices,
                       Autodiff_Tensor:$updates, Autodiff_I64:$axis);
}

def Autodiff_MaxAlongAxisOp : Autodiff_ExtremumAlongAxisOp<"max_along_axis", "maximum">;
def Autodiff_MinAlongAxisOp : Autodiff_ExtremumAlongAxisOp<"min_along_axis", "minimum">;

def Autodiff_GatherNdOp : Autodiff_Op<"gather_nd"> {
  let summary = "The slices of `x` at lists of leading coordinates";
  let details = [{
    The last axis of `indices`, whose extent must be static, holds the
    coordinates. Its other axes lead the result.
  }];
  let gradient = "`dout`, added up at the slices taken.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices);
}

def Autodiff_ScatterNdOp : Autodiff_Op<"scatter_nd"> {
  let summary = "`x` with the slices at `indices` replaced by `updates`";
  let details = [{
    `updates` has the shape of `gather_nd(x, indices)`. Of two updates to one
    place, the later wins.
  }];
  let gradient = "`dout` in whichever of `x` and `updates` gave the entry.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices,
                       Autodiff_Tensor:$updates);
}

def Autodiff_IndexAddOp : Autodiff_Op<"index_add"> {
  let summary = "`x` with `updates` added to the slices at `indices` along `axis`";
  let elementTypes = "Number";
  let details = [{
    `updates` has the shape of `gather(x, indices)`. Indices may repeat.
  }];
  let gradient = "`dout` in `x`, and `gather(dout, indices)` in `updates`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Indices:$indices,
                       Autodiff_Tensor:$updates, Autodiff_I64Or<"0">:$axis);
}

def Autodiff_InvertPermutationOp : Autodiff_Op<"invert_permutation"> {
  let summary = "The vector `out` with `out[p[i]] = i`";
  let elementTypes = "";
  let details = "`p` must name each position exactly once.";
  let arguments = (ins Autodiff_Indices:$p);
}

#endif // AUTODIFF_IR_SHAPEOPS_TD
