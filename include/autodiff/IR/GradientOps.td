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

// A request has whatever effects its callee has, so it declares none. It is not
// a call either: an inliner would replace it by the callee's body.
class Autodiff_RequestOp<string mnemonic>
    : Op<Autodiff_Dialect, mnemonic, [
        RequestOpInterface, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = (ins Variadic<AnyType>:$inputs, FlatSymbolRefAttr:$callee,
                       Autodiff_I64s:$wrt, Autodiff_Flag:$strong_zero);
  let results = (outs Variadic<AnyType>:$results);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::FunctionOpInterface":$callee,
                   "::mlir::ValueRange":$inputs,
                   "::llvm::ArrayRef<int64_t>":$wrt,
                   CArg<"bool", "false">:$strongZero),
              "buildRequest($_state, callee, inputs, wrt, strongZero);">];
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    LogicalResult $cppClass::verifySymbolUses(SymbolTableCollection &symbols) {
      return verifyRequest(*this, symbols);
    }
    ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) {
      return parseRequest(parser, state);
    }
    void $cppClass::print(OpAsmPrinter &printer) { printRequest(printer, *this); }
  }];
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
