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

#endif // AUTODIFF_IR_LINEARALGEBRAOPS_TD
