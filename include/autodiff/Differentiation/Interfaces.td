//===- Interfaces.td - What an op tells the reverse pass ---*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_INTERFACES_TD
#define AUTODIFF_DIFFERENTIATION_INTERFACES_TD

include "autodiff/Analysis/Interfaces.td"
include "autodiff/Transforms/Interfaces.td"

def DifferentiableOpInterface : OpInterface<"DifferentiableOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op with a reverse rule. `autodiff/Differentiation/Rule.h` attaches it to
    an existing op from a lambda.
  }];
  let methods = [
    InterfaceMethod<[{
      Adds what the results' cotangents contribute to those of the active
      operands and captured values. It is called only if some result has a
      cotangent, and reports its own error when it fails.
    }], "::llvm::LogicalResult", "backpropagate",
    (ins "::mlir::autodiff::Pullback &":$pullback)>,
    InterfaceMethod<[{
      Calls `depend(from, to)` wherever `to`, a result or an argument of one of
      the op's blocks, has a derivative in `from`, an operand of the op or of a
      terminator of its blocks. By default everything depends on everything.
    }], "void", "getDependencies", (ins "::mlir::autodiff::DependFn":$depend),
    "", [{ ::mlir::autodiff::getAllDependencies($_op, depend); }]>
  ];
}

def PartialsOpInterface : OpInterface<"PartialsOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An elementwise op with one result, whose partial derivatives serve both modes.
  }];
  let methods = [
    InterfaceMethod<[{
      Builds one partial derivative for each operand. `read` gives an operand or the
      result in at least single precision.
    }], "void", "buildPartials",
    (ins "::llvm::function_ref<::mlir::autodiff::Val(::mlir::Value)>":$read,
         "::llvm::SmallVectorImpl<::mlir::autodiff::Partial> &":$partials)>
  ];
}

def LinearOpInterface : OpInterface<"LinearOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op without regions that is linear in the operands that its results depend on.
    Its forward rule is the op itself, applied to tangents.
  }];
  let methods = [
    InterfaceMethod<"In which way the op is linear.",
                    "::mlir::autodiff::Linear", "getLinearity">
  ];
}

def ForwardOpInterface : OpInterface<"ForwardOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op with one result and a forward rule, which costs less than the transpose of
    its reverse rule.
  }];
  let methods = [
    InterfaceMethod<"Builds the tangent of the result.", "::mlir::Value", "buildTangent",
                    (ins "::mlir::autodiff::Pushforward &":$pushforward)>
  ];
}

#endif // AUTODIFF_DIFFERENTIATION_INTERFACES_TD
