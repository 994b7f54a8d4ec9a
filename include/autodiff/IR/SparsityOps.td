//===- SparsityOps.td - Finding and colouring patterns -----*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SPARSITYOPS_TD
#define AUTODIFF_IR_SPARSITYOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_UniteOp : Autodiff_Op<"unite"> {
  let summary = "The union of each set of `x` with those of `updates`";
  let elementTypes = "";
  let details = [{
    A sparse `jacobian` traces which columns each element depends on. An `i64` stands
    for a set of columns: 0 for none, `j + 1` for column `j` alone, and a negative
    number for a larger set, until the next `colour_pattern`. The operands are
    vectors. `updates[k]` is added to `x[indices[k]]`, or without `indices` to `x[k]`.
  }];
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Tensor:$updates,
                       Autodiff_OptionalValue:$indices);
}

def Autodiff_ColourPatternOp : Autodiff_Op<"colour_pattern"> {
  let summary = "Colours the pattern whose rows are `sets`, and gives its ticket";
  let elementTypes = "";
  let details = [{
    The context keeps the colouring under `site` and `key`, a vector of `i64`. The
    ticket is valid for the rest of the call. `method` is `"columns"`, `"rows"`,
    `"both"` for the cheapest mix, or `"star"` for a symmetric matrix.
  }];
  let arguments = (ins Autodiff_Tensor:$key, Autodiff_Tensor:$sets,
                       Autodiff_Count:$num_columns, Autodiff_I64:$site,
                       Autodiff_String:$method);
}

def Autodiff_RecallColouringOp : Autodiff_Op<"recall_colouring"> {
  let summary = "The ticket of the colouring that is kept under `site` and `key`, or 0";
  let elementTypes = "";
  let arguments = (ins Autodiff_Tensor:$key, Autodiff_I64:$site);
}

def Autodiff_ReadColouringOp : Autodiff_Op<"read_colouring"> {
  let summary = "The pattern and the colours that a ticket stands for";
  let elementTypes = "";
  let details = [{
    `counts` has the numbers of colours of columns and of rows. A column or row that
    needs no colour has -1. Take the product of the matrix with the sum of the unit
    vectors of each colour, first for columns and then for rows, and join them all:
    `places` says where each entry of the pattern is among those numbers.
  }];
  let arguments = (ins Autodiff_Tensor:$ticket);
  let results = (outs Autodiff_Tensor:$counts, Autodiff_Tensor:$indptr,
                      Autodiff_Tensor:$indices, Autodiff_Tensor:$column_colours,
                      Autodiff_Tensor:$row_colours, Autodiff_Tensor:$places);
}

#endif // AUTODIFF_IR_SPARSITYOPS_TD
