//===- ReductionOps.td - Reductions and scans --------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_REDUCTIONOPS_TD
#define AUTODIFF_IR_REDUCTIONOPS_TD

include "autodiff/IR/Base.td"

// Reduces `axes`, or every axis if that is absent. `keep_dims` leaves an extent
// of 1 for each. `elements` names the element types that the op takes.
class Autodiff_ReductionOp<string mnemonic, string elements, string text,
                           string derivative, bit needsElement = 0>
    : Autodiff_Op<mnemonic, [LeadingBatchAxes]> {
  let elementTypes = elements;
  let summary = text;
  let details = !if(needsElement, "An empty axis is an error.", "");
  let gradient = derivative;
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_OptionalI64s:$axes,
                       Autodiff_Flag:$keep_dims);
  let hasFolder = 1;
  let declarations = [{
    /// The axes that this reduces, counted from the start and in order.
    ::llvm::SmallVector<int64_t> getReducedAxes() {
      return normalizeAxes(getAxes(), getRank(getX()));
    }
  }];
  let definitions = [{
    LogicalResult $cppClass::infer(Inference &inference, Adaptor op) {
      Dims x = inference.readTensor(op.getX(), Elements::}] # elements # [{);
      return inference.yield(
          inference.reduce(x, op.getAxes(), op.getKeepDims(), }] # needsElement # [{),
          op.getX());
    }
    OpFoldResult $cppClass::fold(FoldAdaptor) {
      return getReducedAxes().empty() ? detail::foldTo(*this, getX()) : nullptr;
    }
  }];
}

def Autodiff_ReduceSumOp : Autodiff_ReductionOp<"reduce_sum", "Number",
    "The sum over `axes`", "`dout`, broadcast.">;

def Autodiff_ReduceMeanOp : Autodiff_ReductionOp<"reduce_mean", "Inexact",
    "The mean over `axes`", "`dout` over the count, broadcast.">;

def Autodiff_ReduceProdOp : Autodiff_ReductionOp<"reduce_prod", "Number",
    "The product over `axes`",
    "`dout` times the product of the other entries, with zeros too.">;

def Autodiff_ReduceMaxOp : Autodiff_ReductionOp<"reduce_max", "Ordered",
    "The largest entry over `axes`, or NaN if there is one",
    "`dout`, shared among the largest entries.", /*needsElement=*/1>;

def Autodiff_ReduceMinOp : Autodiff_ReductionOp<"reduce_min", "Ordered",
    "The smallest entry over `axes`, or NaN if there is one",
    "`dout`, shared among the smallest entries.", /*needsElement=*/1>;

def Autodiff_LogsumexpOp : Autodiff_ReductionOp<"logsumexp", "Float",
    "`log(reduce_sum(exp(x)))` over `axes`, without overflow",
    "`dout * exp(x - out)`, and 0 for an entry of -inf.">;

class Autodiff_ArgExtremumOp<string mnemonic, string extreme>
    : Autodiff_Op<mnemonic, [LeadingBatchAxes]> {
  let summary = "The first position of the " # extreme # " entry along `axis`";
  let elementTypes = "Ordered";
  let details = "The result holds `i64`. NaN counts as " # extreme # ". An empty axis is an error.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis);
}

def Autodiff_ArgmaxOp : Autodiff_ArgExtremumOp<"argmax", "largest">;
def Autodiff_ArgminOp : Autodiff_ArgExtremumOp<"argmin", "smallest">;

def Autodiff_SoftmaxOp : Autodiff_Op<"softmax", [LeadingBatchAxes]> {
  let summary = "`exp(x)` over its sum along `axis`, without overflow";
  let elementTypes = "Float";
  let gradient = "`out * (dout - sum(dout * out))`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64Or<"-1">:$axis);
}

def Autodiff_LogSoftmaxOp : Autodiff_Op<"log_softmax", [LeadingBatchAxes]> {
  let summary = "`x - logsumexp(x)` along `axis`";
  let elementTypes = "Float";
  let gradient = "`dout - exp(out) * sum(dout)`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64Or<"-1">:$axis);
}

def Autodiff_CumsumOp : Autodiff_Op<"cumsum", [LeadingBatchAxes]> {
  let summary = "Running sums along `axis`";
  let elementTypes = "Number";
  let details = [{
    `exclusive` leaves each entry out of its own sum, and `reverse` runs from
    the end. `f32` accumulates in `f64`.
  }];
  let gradient = "`cumsum` of `dout` in the other direction.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis,
                       Autodiff_Flag:$exclusive, Autodiff_Flag:$reverse);
}

def Autodiff_CumprodOp : Autodiff_Op<"cumprod", [LeadingBatchAxes]> {
  let summary = "Running products along `axis`";
  let elementTypes = "Number";
  let details = "`f32` accumulates in `f64`.";
  let gradient = "A `linear_scan` of `dout` from the end. It does not divide, so it is exact at zeros too.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis);
}

class Autodiff_RunningExtremumOp<string mnemonic, string extreme>
    : Autodiff_Op<mnemonic, [LeadingBatchAxes]> {
  let summary = "The " # extreme # " entry so far along `axis`, and its position";
  let elementTypes = "Ordered";
  let details = "The last of equal entries wins. NaN counts as " # extreme # ".";
  let gradient = "`dout`, added up at those positions.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis);
  let results = (outs Autodiff_Tensor:$values, Autodiff_Tensor:$indices);
}

def Autodiff_CummaxOp : Autodiff_RunningExtremumOp<"cummax", "largest">;
def Autodiff_CumminOp : Autodiff_RunningExtremumOp<"cummin", "smallest">;

#endif // AUTODIFF_IR_REDUCTIONOPS_TD
