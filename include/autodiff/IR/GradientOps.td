//===- GradientOps.td - Requests and gradient control ------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_GRADIENTOPS_TD
#define AUTODIFF_IR_GRADIENTOPS_TD

include "autodiff/IR/Base.td"
include "autodiff/IR/Interfaces.td"
include "mlir/IR/SymbolInterfaces.td"

// An op that names a function, and is written like a call with attributes.
class Autodiff_CalleeOp<string mnemonic, dag attributes, list<Trait> traits>
    : Op<Autodiff_Dialect, mnemonic,
         traits # [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con((ins Variadic<AnyType>:$inputs, FlatSymbolRefAttr:$callee),
                       attributes);
  let results = (outs Variadic<AnyType>:$results);
  let hasCustomAssemblyFormat = 1;
  defvar table = !if(!empty(attributes), "{}", Autodiff_Signature<attributes>.table);
  let extraClassDefinition = [{
    ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) {
      return parseCalleeOp(parser, state, }] # table # [{);
    }
    void $cppClass::print(OpAsmPrinter &printer) {
      printCalleeOp(printer, *this, }] # table # [{);
    }
    LogicalResult $cppClass::verifySymbolUses(SymbolTableCollection &symbols) {
      return verifyCalleeOp(*this, symbols);
    }
  }];
}

// A request has whatever effects its callee has, so it declares none. It is not
// a call either: an inliner would replace it by the callee's body.
class Autodiff_RequestOp<string mnemonic, dag more = (ins)>
    : Autodiff_CalleeOp<mnemonic,
        !con((ins Autodiff_I64s:$wrt, Autodiff_Flag:$strong_zero), more),
        [RequestOpInterface]> {
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::FunctionOpInterface":$callee,
                   "::mlir::ValueRange":$inputs,
                   "::llvm::ArrayRef<int64_t>":$wrt,
                   CArg<"bool", "false">:$strongZero),
              "buildRequest($_state, callee, inputs, wrt, strongZero);">];
}

def Autodiff_GradOp : Autodiff_RequestOp<"grad"> {
  let summary = "A function's results and the gradient of the first";
  let description = [{
    Takes the callee's arguments. Gives its results, then one gradient of its
    first result, a real scalar or rank-0 tensor, for each argument position in
    `wrt`. With `strong_zero`, an exactly zero cotangent beats an infinite or
    NaN elementwise derivative.

    A `memref` in `wrt` has a shadow instead of a result, as it does in `vjp`.
  }];
}

def Autodiff_VjpOp : Autodiff_RequestOp<"vjp"> {
  let summary = "A function's results and a vector-Jacobian product";
  let description = [{
    Takes the callee's arguments, then one cotangent for each differentiable
    result. Gives its results, then one gradient for each entry of `wrt`.

    A `memref` in `wrt` has a shadow instead of a result. That is a buffer of its
    type, which follows the other operands. It holds the cotangent of the buffer's
    final contents on entry, and the gradient in its first contents on return.
  }];
}

def Autodiff_JvpOp : Autodiff_RequestOp<"jvp"> {
  let summary = "A function's results and a Jacobian-vector product";
  let description = [{
    Takes the callee's arguments, then one tangent for each entry of `wrt`.
    Gives its results, then one tangent for each differentiable result.

    The tangent of a `memref` is in a shadow: a buffer of its type, which follows
    the other operands and is updated whenever the callee writes the `memref`.
  }];
}

def Autodiff_JacobianOp : Autodiff_RequestOp<"jacobian",
    (ins Autodiff_OptionalString:$mode, Autodiff_OptionalI64:$chunk)> {
  let summary = "A function's results and the Jacobians of the first";
  let description = [{
    Takes the callee's arguments. Gives its results, then the Jacobian of the first
    in each entry of `wrt`. Both must be real scalars or dense real tensors. A
    Jacobian has the result's axes and then the argument's, and the argument's
    element type.

    If the type written for a Jacobian is a CSR matrix, it has a row for each element
    of the result and a column for each element of the argument. It stores the
    entries that the program's structure and integer arguments let be nonzero.

    `mode` is `"forward"` or `"reverse"`, and by default the cheaper. At most `chunk`
    rows or columns are computed at once.
  }];
}

def Autodiff_HessianOp : Autodiff_RequestOp<"hessian", (ins Autodiff_OptionalI64:$chunk)> {
  let summary = "A function's results, and the gradient and Hessian of the first";
  let description = [{
    Takes the callee's arguments. `wrt` has one entry. The Hessian is the `jacobian`
    of the gradient, and may be a CSR matrix too.
  }];
}

def Autodiff_VmapOp : Autodiff_CalleeOp<"vmap", (ins Autodiff_I64s:$over),
                                        [RequestOpInterface]> {
  let summary = "A function's results for each member of a batch";
  let description = [{
    Takes the callee's arguments. Those at the positions `over` have one more axis,
    in front, and the others are shared by all members. Gives the callee's results,
    each with that axis. A scalar becomes a vector.

    Members may take different branches and numbers of iterations, but each result
    must have the same shape for all of them.
  }];
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::FunctionOpInterface":$callee,
                   "::mlir::ValueRange":$inputs,
                   "::llvm::ArrayRef<int64_t>":$over),
              "buildVmap($_state, callee, inputs, over);">];
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<int64_t> getWrt() { return {}; }
    bool getStrongZero() { return false; }
  }];
}

def Autodiff_ImplicitOp : Autodiff_CalleeOp<"implicit",
    (ins Autodiff_OptionalSymbol:$solver, Autodiff_OptionalF64:$tolerance,
         Autodiff_OptionalI64:$max_iterations), [Pure]> {
  let summary = "A root `x` of a function, with the derivatives that keep it a root";
  let description = [{
    Takes `x`, a real scalar or dense real tensor, and then parameters. The callee
    takes the same, and gives a residual with the shape of `x` that is 0 there.
    The result is `x`. No gradient flows into the operand `x`, so it may be found by
    any means.

    A derivative solves a linear system with the Jacobian of the callee in `x`. A
    small one is solved directly. A large one is solved by GMRES, to the relative
    residual `tolerance` and in at most `max_iterations` products. A system that is
    not solved is a run-time error.

    `solver` names a function that solves these systems instead. It takes the
    callee's arguments, a right-hand side, and an `i1` that is true for the
    transposed system.
  }];
}

def Autodiff_CustomResultOp : Autodiff_CalleeOp<"custom_result", (ins), [Pure]> {
  let summary = "The results of a function whose custom rule has residuals";
  let description = [{
    Takes the callee's arguments, and then the results and the residuals that its
    `autodiff.fprop` has returned for them. Gives those results, whose derivative is
    the callee's `autodiff.bprop`. A derivative puts this op and a call of the
    `fprop` in the place of a call.
  }];
}

def Autodiff_StopGradientOp : Autodiff_UnaryOp<"stop_gradient", "Any",
    "`x`, as a constant to every derivative", "Zero.">;

def Autodiff_ScaleGradientOp : Autodiff_ElementwiseOp<"scale_gradient",
    ["x", "scale"], "Inexact", "`x`, with its gradient scaled",
    "`dout * scale` in `x`, and zero in `scale`.">;

def Autodiff_AssignOp : Autodiff_Op<"assign"> {
  let summary = "`value`, broadcast to the shape of `dest`";
  let details = "The value that a variable `dest` has after an assignment.";
  let gradient = "`dout`, summed to the shape of `value`. Zero in `dest`.";
  let arguments = (ins Autodiff_Tensor:$dest, Autodiff_Tensor:$value);
}

def Autodiff_ExpectShapeOp : Autodiff_Op<"expect_shape"> {
  let summary = "`x`, which must have exactly the given shape";
  let details = [{
    Nothing is broadcast. The error begins with `message`. Derivatives use this
    op to check the cotangents and tangents that they are given.
  }];
  let gradient = "`dout`.";
  let arguments = (ins Autodiff_Tensor:$x, Autodiff_Shape:$shape,
                       Autodiff_String:$message);
  let hasFolder = 1;
}

#endif // AUTODIFF_IR_GRADIENTOPS_TD
