//===- LinearAlgebraOps.td - Ops on matrices ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_LINEARALGEBRAOPS_TD
#define AUTODIFF_IR_LINEARALGEBRAOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_MatmulOp : Autodiff_Op<"matmul"> {
  let summary = "The matrix product";
  let elementTypes = "Number";
  let details = [{
    Matrices are the last two axes, and the axes before them broadcast.
    `adjoint_a` and `adjoint_b` take the conjugate transpose of a matrix first.
    A vector stands for a row as `a` and a column as `b`, and the result lacks
    that axis. Integers wrap.
  }];
  let gradient = "`dout @ b^H` and `a^H @ dout`, summed over broadcast axes.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b,
                       Autodiff_Flag:$adjoint_a, Autodiff_Flag:$adjoint_b);
}

def Autodiff_MatmulToShapeOp : Autodiff_Op<"matmul_to_shape"> {
  let summary = "Matrix products, summed or broadcast to the batch `shape`";
  let elementTypes = "Number";
  let details = [{
    The batch axes of `a` and `b` broadcast with `shape`. The products are
    summed along the axes that `shape` lacks or has as 1, and none of them is
    stored. This is the gradient of a matrix that several members of a batch
    share.
  }];
  let gradient = "As for `matmul`.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_Shape:$shape,
                       Autodiff_Flag:$adjoint_a, Autodiff_Flag:$adjoint_b);
}

def Autodiff_EinsumOp : Autodiff_Op<"einsum", [Composite]> {
  let summary = "A sum of products in Einstein's notation, such as `\"ij,jk->ik\"`";
  let elementTypes = "Number";
  let details = [{
    The `equation` names each axis of each operand by a letter, and the result's
    axes after `->`. The other letters are summed. `...` stands for any number of
    axes, which line up from the right. Without `->`, the result has those axes
    and then the letters that occur once, in ASCII order.

    A letter that repeats in one operand takes its diagonal. Between operands, an
    extent of 1 broadcasts. Nothing is conjugated.

    The operands are multiplied two at a time, in the order that takes the fewest
    multiplications. That count assumes 256 for a dynamic extent. With more than
    ten operands, the first products are chosen greedily.
  }];
  let gradient = "That of its matrix products.";
  let arguments = (ins Autodiff_Tensors:$inputs, Autodiff_String:$equation);
}

def Autodiff_GerOp : Autodiff_Op<"ger", [Composite]> {
  let summary = "The outer product of two vectors, without conjugation";
  let elementTypes = "Number";
  let gradient = "`dout @ y` and `x @ dout`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Tensor:$y);
}

def Autodiff_CrossOp : Autodiff_Op<"cross", [Composite]> {
  let summary = "The cross product along `axis` of the operands, which broadcast";
  let elementTypes = "Number";
  let gradient = "`cross(b, dout)` and `cross(dout, a)`.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_Tensor:$b, Autodiff_I64Or<"-1">:$axis);
}

def Autodiff_TraceOp : Autodiff_Op<"trace", [Composite]> {
  let summary = "The sum of each matrix's diagonal";
  let elementTypes = "Number";
  let gradient = "`dout` on the diagonal.";
  let arguments = (ins Autodiff_Tensor:$a);
}

def Autodiff_DiagonalOp : Autodiff_Op<"diagonal", [LeadingBatchAxes]> {
  let summary = "The entries at `i` on `axis1` and `i + offset` on `axis2`, as a last axis";
  let gradient = "`dout` on that diagonal.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64Or<"0">:$offset,
                       Autodiff_I64Or<"-2">:$axis1, Autodiff_I64Or<"-1">:$axis2);
}

def Autodiff_SetDiagonalOp : Autodiff_Op<"set_diagonal", [LeadingBatchAxes]> {
  let summary = "`x` with `values` in the place of `diagonal(x, offset)`";
  let gradient = "`dout` in whichever of `x` and `values` gave the entry.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Tensor:$values,
                       Autodiff_I64Or<"0">:$offset);
}

def Autodiff_BandPartOp : Autodiff_Op<"band_part", [LeadingBatchAxes]> {
  let summary = "Zeros all but `lower` diagonals below the main one and `upper` above";
  let details = "A negative count keeps that whole triangle.";
  let gradient = "The same part of `dout`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_I64:$lower, Autodiff_I64:$upper);
}

def Autodiff_MatrixPowerOp : Autodiff_Op<"matrix_power", [Composite]> {
  let summary = "Each matrix to the power `n`, by repeated squaring";
  let elementTypes = "Inexact";
  let details = "A negative `n` takes the `inverse` first.";
  let gradient = "That of the products.";
  let arguments = (ins Autodiff_Tensor:$a, Autodiff_I64:$n);
}

def Autodiff_MatrixExpOp : Autodiff_Op<"matrix_exp", [Composite]> {
  let summary = "The exponential of each matrix";
  let elementTypes = "Inexact";
  let details = "It squares a Taylor polynomial of the matrix, scaled by a power of two.";
  let gradient = "That of those products, so its accuracy does not depend on `dout`.";
  let arguments = (ins Autodiff_Tensor:$a);
}

def Autodiff_TridiagonalMatmulOp : Autodiff_Op<"tridiagonal_matmul", [Composite]> {
  let summary = "The product of tridiagonal matrices and `b`";
  let elementTypes = "Number";
  let details = [{
    Each diagonal has an entry for each row. The last of `upper` and the first
    of `lower` are not read.
  }];
  let gradient = "That of `matmul`, on the three diagonals.";
  let arguments = (ins Autodiff_Tensor:$upper, Autodiff_Tensor:$main,
                       Autodiff_Tensor:$lower, Autodiff_Tensor:$b);
}

#endif // AUTODIFF_IR_LINEARALGEBRAOPS_TD
