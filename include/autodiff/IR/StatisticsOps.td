//===- StatisticsOps.td - Norms, sorting and scans ---------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_STATISTICSOPS_TD
#define AUTODIFF_IR_STATISTICSOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_LpNormOp : Autodiff_Op<"lp_norm", [LeadingBatchAxes]> {
  let summary = "`sum(abs(x)^p)^(1 / p)` over `axes`, without overflow or underflow";
  let elementTypes = "Inexact";
  let details = [{
    The result is real. `p = 0.0` counts the entries that are not 0, `p = inf`
    gives the largest magnitude, and minus infinity the least.
  }];
  let gradient = "`dout * sign(x) * (abs(x) / out)^(p - 1)`, and 0 where `x` or `out` is 0.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_F64:$p,
                       Autodiff_OptionalI64s:$axes, Autodiff_Flag:$keep_dims);
  let declarations = [{
    ::llvm::SmallVector<int64_t> getReducedAxes() {
      return normalizeAxes(getAxes(), getRank(getX()));
    }
  }];
}

def Autodiff_EuclideanNormOp : Autodiff_Op<"euclidean_norm", [Composite]> {
  let summary = "`lp_norm` with `p = 2.0`";
  let elementTypes = "Inexact";
  let gradient = "`dout * x / out`, and 0 where `out` is 0.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_OptionalI64s:$axes,
                       Autodiff_Flag:$keep_dims);
}

def Autodiff_ReduceStdOp : Autodiff_Op<"reduce_std", [Composite]> {
  let summary = "The standard deviation and the mean over `axes`";
  let elementTypes = "Float";
  let details = "`unbiased` divides by one less than the count.";
  let gradient = "That of the formula. A deviation of 0 passes none.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_OptionalI64s:$axes,
                       Autodiff_Flag:$keep_dims, Autodiff_Flag:$unbiased);
  let results = (outs Autodiff_Tensor:$deviation, Autodiff_Tensor:$mean);
}

def Autodiff_RenormOp : Autodiff_Op<"renorm", [Composite]> {
  let summary = "Scales down each slice along `axis` whose `p`-norm is over `max_norm`";
  let elementTypes = "Inexact";
  let details = "The factor is `max_norm / (norm + 1e-7)`.";
  let gradient = "That of the formula.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_F64:$p, Autodiff_I64:$axis,
                       Autodiff_F64:$max_norm);
}

def Autodiff_CdistOp : Autodiff_Op<"cdist", [Composite]> {
  let summary = "The `p`-norm of the difference of each row of `a` and each row of `b`";
  let elementTypes = "Inexact";
  let details = "Batch axes broadcast. Rows are subtracted first, so nothing cancels.";
  let gradient = "That of `lp_norm`, so 0 for two equal rows.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_F64Or<"2.0">:$p);
}

def Autodiff_ArgsortOp : Autodiff_Op<"argsort", [LeadingBatchAxes]> {
  let summary = "The positions, as `i64`, that put `x` in order along `axis`";
  let elementTypes = "Ordered";
  let details = "Equal entries keep their order, and NaN counts as largest.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64Or<"-1">:$axis,
                       Autodiff_Flag:$descending);
}

def Autodiff_SortOp : Autodiff_Op<"sort", [Composite]> {
  let summary = "The entries in the order of `argsort`, and their positions";
  let elementTypes = "Ordered";
  let gradient = "`dout`, back at those positions.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64Or<"-1">:$axis,
                       Autodiff_Flag:$descending);
  let results = (outs Autodiff_Tensor:$values, Autodiff_Tensor:$indices);
}

def Autodiff_TopKOp : Autodiff_Op<"top_k", [LeadingBatchAxes]> {
  let summary = "The first `k` entries of a descending `sort`, and their positions";
  let elementTypes = "Ordered";
  let details = [{
    With `smallest`, the sort is ascending. The axis must have at least `k`
    entries. For `n` of them, the op takes at most about `n log k` steps.
  }];
  let gradient = "`dout`, back at those positions.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$k, Autodiff_I64Or<"-1">:$axis,
                       Autodiff_Flag:$smallest);
  let results = (outs Autodiff_Tensor:$values, Autodiff_Tensor:$indices);
}

def Autodiff_SearchsortedOp : Autodiff_Op<"searchsorted", [LeadingBatchAxes]> {
  let summary = "For each of `values`, the number of entries of `sorted` that are less";
  let elementTypes = "Ordered";
  let details = [{
    With `right`, equal entries count too. `sorted` must ascend along its last axis
    as under `sort`, which is not checked. Its other axes are a batch, and `values`
    begins with the same axes. The result holds `i64`.
  }];
  let arguments = (ins Autodiff_Tensor:$sorted, Autodiff_Tensor:$values, Autodiff_Flag:$right);
}

def Autodiff_MedianOp : Autodiff_Op<"median", [Composite]> {
  let summary = "The lower median along `axis` under `sort`, and its position";
  let elementTypes = "Ordered";
  let details = [{
    Without `axis` it is of all entries, with a row-major position. An empty axis
    is an error.
  }];
  let gradient = "`dout` at that position.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_OptionalI64:$axis,
                       Autodiff_Flag:$keep_dims);
  let results = (outs Autodiff_Tensor:$values, Autodiff_Tensor:$indices);
}

def Autodiff_CumulativeLogsumexpOp : Autodiff_Op<"cumulative_logsumexp", [LeadingBatchAxes]> {
  let summary = "`log(cumsum(exp(x)))` along `axis`, without overflow or underflow";
  let elementTypes = "Float";
  let gradient = "A `linear_scan` of `dout` in the other direction, and 0 for an entry of -inf.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$axis,
                       Autodiff_Flag:$exclusive, Autodiff_Flag:$reverse);
}

def Autodiff_LinearScanOp : Autodiff_Op<"linear_scan", [LeadingBatchAxes]> {
  let summary = "`out[i] = a[i] * out[i - 1] + b[i]` along `axis`, from 0";
  let elementTypes = "Inexact";
  let details = "`a` and `b` have one shape. `reverse` takes `out[i + 1]` instead.";
  let gradient = "A `linear_scan` of `dout` in the other direction.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_I64:$axis,
                       Autodiff_Flag:$reverse);
}

#endif // AUTODIFF_IR_STATISTICSOPS_TD
