//===- SparseOps.td - Sparse tensors -----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SPARSEOPS_TD
#define AUTODIFF_IR_SPARSEOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_Sparse : Autodiff_Operand<"sparse tensor">;

class Autodiff_SparseOp<string mnemonic, list<Trait> traits = []>
    : Autodiff_Op<mnemonic, traits> {
  let elementTypes = "Number";
  let results = (outs Autodiff_Sparse:$result);
}

//===----------------------------------------------------------------------===//
// Construction and parts
//===----------------------------------------------------------------------===//

def Autodiff_MakeCooOp : Autodiff_SparseOp<"make_coo", [Composite]> {
  let summary = "The sparse tensor that has `values[n]` at `indices[n]`";
  let details = [{
    `indices` has a column for each sparse axis. Entries may come in any order,
    and repeated ones are summed. The result may have any format.
  }];
  let gradient = "Each value gets that of its entry.";
  let arguments = (ins Autodiff_Indices:$indices, Autodiff_Tensor:$values,
                       Autodiff_Shape:$shape);
  let takesResultType = 1;
}

def Autodiff_MakeCsrOp : Autodiff_SparseOp<"make_csr", [Composite]> {
  let summary = "The sparse tensor whose row `r` has the entries from `indptr[r]` to `indptr[r + 1]`";
  let details = [{
    With batch axes, `indptr` runs through the rows of every batch in turn. A
    row's entries may come in any order, and repeated ones are summed. For a CSC
    result, read columns for rows.
  }];
  let gradient = "Each value gets that of its entry.";
  let arguments = (ins Autodiff_Indices:$indptr, Autodiff_Indices:$indices,
                       Autodiff_Tensor:$values, Autodiff_Shape:$shape);
  let takesResultType = 1;
}

def Autodiff_SparsePatternOp : Autodiff_SparseOp<"sparse_pattern"> {
  let summary = "Zeros at the given places, and the entry that each place became";
  let details = [{
    `structure` is what `make_coo` or `make_csr` takes before the values. `slots`
    is empty if the places came in order and without repeats.
  }];
  let arguments = (ins Autodiff_Shape:$shape, Autodiff_Tensors:$structure);
  let results = (outs Autodiff_Sparse:$result, Autodiff_Tensor:$slots);
  let takesResultType = 1;
}

class Autodiff_SparsePartOp<string mnemonic, string text>
    : Autodiff_SparseOp<mnemonic> {
  let summary = text;
  let arguments = (ins Autodiff_Sparse:$a);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_SparseValuesOp : Autodiff_SparsePartOp<"sparse_values",
    "The stored values, in order"> {
  let gradient = "`with_values(a, dout)`.";
}

def Autodiff_SparseIndicesOp : Autodiff_SparsePartOp<"sparse_indices",
    "The columns of a CSR tensor's entries, or the coordinates of another's">;

def Autodiff_SparseIndptrOp : Autodiff_SparsePartOp<"sparse_indptr",
    "Where each row's entries begin, and then their number">;

def Autodiff_SparseCoordinatesOp : Autodiff_SparsePartOp<"sparse_coordinates",
    "The coordinates of each entry on the sparse axes, in any format">;

def Autodiff_SparseFindOp : Autodiff_SparseOp<"sparse_find"> {
  let summary = "The number of the entry at each row of `indices`";
  let details = "A place without an entry gives the number of entries.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Indices:$indices);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_WithValuesOp : Autodiff_SparseOp<"with_values"> {
  let summary = "The pattern of `like`, shared, with other values";
  let details = "They may be of another element type.";
  let gradient = "`sparse_values(dout)`, to `values`.";
  let arguments = (ins Autodiff_Sparse:$like, Autodiff_Tensor:$values);
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

def Autodiff_CsrToCooOp : Autodiff_Op<"csr_to_coo"> {
  let summary = "The row of each entry";
  let elementTypes = "";
  let arguments = (ins Autodiff_Indices:$indptr);
}

def Autodiff_CooToCsrOp : Autodiff_Op<"coo_to_csr"> {
  let summary = "The `indptr` of `height` rows, for entries in `rows`";
  let elementTypes = "";
  let arguments = (ins Autodiff_Indices:$rows, Autodiff_Count:$height);
}

def Autodiff_SparseToDenseOp : Autodiff_SparseOp<"sparse_to_dense", [Composite]> {
  let summary = "`a`, with `background` or else 0 where it stores nothing";
  let gradient = "`sparse_sample(a, dout)`; the rest of `dout` to `background`.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_OptionalValue:$background);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_DenseToSparseOp : Autodiff_SparseOp<"dense_to_sparse", [Composite]> {
  let summary = "The entries of `x` that are not 0";
  let gradient = "`sparse_to_dense(dout)`.";
  let arguments = (ins Autodiff_Tensor:$x);
  let takesResultType = 1;
}

def Autodiff_SparseSampleOp : Autodiff_SparseOp<"sparse_sample"> {
  let summary = "The elements of `dense` at the pattern of `like`";
  let details = "`dense` broadcasts to the shape of `like`.";
  let gradient = "`sparse_sum_to_shape` of `dout`, to `dense`.";
  let arguments = (ins Autodiff_Sparse:$like, Autodiff_Value:$dense);
}

def Autodiff_SparseSumToShapeOp : Autodiff_SparseOp<"sparse_sum_to_shape"> {
  let summary = "`sum_to_shape` of a sparse tensor, as a dense one";
  let gradient = "`sparse_sample(a, dout)`.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Shape:$shape);
  let results = (outs Autodiff_Tensor:$result);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def Autodiff_SparseAddOp : Autodiff_SparseOp<"sparse_add", [Composite]> {
  let summary = "`a + b`, at the union of their patterns";
  let details = "A sum whose magnitude is below `threshold` is not stored.";
  let gradient = "`dout` at each operand's pattern, and 0 where it is not stored.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Sparse:$b,
                       Autodiff_OptionalF64:$threshold);
}

class Autodiff_SparseDenseOp<string mnemonic, string formula, string dense>
    : Autodiff_SparseOp<mnemonic, [Composite]> {
  let summary = "`" # formula # "` at the pattern of `a`";
  let details = "`dense` broadcasts to the shape of `a`.";
  let gradient = "That of `" # dense # "`, at the pattern.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Value:$dense);
  let definitions = [{
    LogicalResult $cppClass::infer(Inference &inference, Adaptor op) {
      return inferSparseDense(inference, op.getA(), op.getDense());
    }
  }];
}

def Autodiff_SparseDenseAddOp
    : Autodiff_SparseDenseOp<"sparse_dense_add", "a + dense", "add">;
def Autodiff_SparseMulOp : Autodiff_SparseDenseOp<"sparse_mul", "a * dense", "mul">;
def Autodiff_SparseDivOp : Autodiff_SparseDenseOp<"sparse_div", "a / dense", "div">;

def Autodiff_SparseReduceSumOp : Autodiff_SparseOp<"sparse_reduce_sum", [Composite]> {
  let summary = "The sum over `axes`, as a dense tensor";
  let gradient = "`dout`, broadcast to the pattern.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_OptionalI64s:$axes,
                       Autodiff_Flag:$keep_dims);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_SparseTransposeOp : Autodiff_SparseOp<"sparse_transpose", [Composite]> {
  let summary = "The transpose of a sparse matrix, in the same format";
  let details = "Nothing is conjugated.";
  let gradient = "The transpose of `dout`.";
  let arguments = (ins Autodiff_Sparse:$a);
}

def Autodiff_SparseMatmulOp : Autodiff_SparseOp<"sparse_matmul"> {
  let summary = "A sparse matrix times a dense matrix or vector";
  let gradient = "`sddmm(a, dout, b^H)` and `a^H @ dout`.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Tensor:$b,
                       Autodiff_Flag:$adjoint_a, Autodiff_Flag:$adjoint_b);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_SddmmOp : Autodiff_SparseOp<"sddmm"> {
  let summary = "The product of two dense matrices, only at the pattern of `like`";
  let gradient = "`dout @ b^H` and `a^H @ dout`, by `sparse_matmul`.";
  let arguments = (ins Autodiff_Sparse:$like, Autodiff_Tensor:$a,
                       Autodiff_Tensor:$b, Autodiff_Flag:$adjoint_a,
                       Autodiff_Flag:$adjoint_b);
}

def Autodiff_SparseProductOp : Autodiff_SparseOp<"sparse_product", [Composite]> {
  let summary = "The product of two sparse matrices, in the format of `a`";
  let details = [{
    It stores `(i, k)` if some `(i, j)` and `(j, k)` are stored, even if the sum is 0.
  }];
  let gradient = "`dout @ b^H` and `a^H @ dout`, each at its operand's pattern.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Sparse:$b);
}

def Autodiff_ProductPatternOp : Autodiff_SparseOp<"product_pattern"> {
  let summary = "Zeros at the places that `sparse_product` stores, for CSR matrices";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Sparse:$b);
}

def Autodiff_SampledProductOp : Autodiff_SparseOp<"sampled_product"> {
  let summary = "The product of two CSR matrices, only at the pattern of `like`";
  let details = "At most one factor may be an adjoint.";
  let gradient = "That of `sparse_product`.";
  let arguments = (ins Autodiff_Sparse:$like, Autodiff_Sparse:$a,
                       Autodiff_Sparse:$b, Autodiff_Flag:$adjoint_a,
                       Autodiff_Flag:$adjoint_b);
}

def Autodiff_SparseSoftmaxOp : Autodiff_SparseOp<"sparse_softmax"> {
  let summary = "`softmax` over the stored entries of each row, without overflow";
  let elementTypes = "Float";
  let gradient = "`out * (dout - sum(dout * out))`.";
  let arguments = (ins Autodiff_Sparse:$a);
}

//===----------------------------------------------------------------------===//
// Direct solvers
//===----------------------------------------------------------------------===//

def Autodiff_SparseSolveOp : Autodiff_SparseOp<"sparse_solve"> {
  let summary = "`solve` with a sparse matrix, for a vector or a matrix `b`";
  let elementTypes = "Inexact";
  let details = [{
    With `definite`, the matrix is `(a + a^H) / 2`, which must be positive definite. A
    matrix that cannot be factored gives NaN.
  }];
  let gradient = "That of `solve`, at the pattern of `a`, with the same factorization.";
  let arguments = (ins Autodiff_Sparse:$a, Autodiff_Tensor:$b,
                       Autodiff_Flag:$adjoint, Autodiff_Flag:$definite);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_SparseLogdetOp : Autodiff_SparseOp<"sparse_logdet"> {
  let summary = "The logarithm of the determinant of `(a + a^H) / 2`";
  let elementTypes = "Inexact";
  let details = "A matrix that is not positive definite gives NaN.";
  let gradient = "`dout * selected_inverse(a)`.";
  let arguments = (ins Autodiff_Sparse:$a);
  let results = (outs Autodiff_Tensor:$result);
}

def Autodiff_SelectedInverseOp : Autodiff_SparseOp<"selected_inverse"> {
  let summary = "The inverse of `(a + a^H) / 2`, only at the pattern of `a`";
  let elementTypes = "Inexact";
  let details = "A matrix that is not positive definite gives NaN.";
  let gradient = "That of `inverse`, at the pattern. It takes two solves for each row.";
  let arguments = (ins Autodiff_Sparse:$a);
}

#endif // AUTODIFF_IR_SPARSEOPS_TD
