//===- Interfaces.td - Interfaces of the autodiff dialect --*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_INTERFACES_TD
#define AUTODIFF_IR_INTERFACES_TD

include "mlir/IR/OpBase.td"

def ShapeFunctionOpInterface : OpInterface<"ShapeFunctionOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op with a shape function, `infer`, which `Inference.h` describes.
  }];
  let methods = [
    InterfaceMethod<"Runs the shape function of this op, which must be valid.",
                    "void", "inferShapes",
                    (ins "::mlir::autodiff::Inference &":$inference),
                    "std::ignore = ConcreteOp::infer(inference, $_op);">,
  ];
}

def RequestOpInterface : OpInterface<"RequestOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    A request for a derivative of a function, or for a batched call. Its operands
    begin with the callee's arguments, and its results with the callee's results.
    Those of a `vmap` have one more axis, and its `wrt` is empty.
  }];
  let methods = [
    InterfaceMethod<"The function to differentiate.",
                    "::mlir::FlatSymbolRefAttr", "getCalleeAttr">,
    InterfaceMethod<"The positions of the arguments that vary.",
                    "::llvm::ArrayRef<int64_t>", "getWrt">,
    InterfaceMethod<"Whether a zero cotangent beats a non-finite derivative.",
                    "bool", "getStrongZero">,
  ];
}

#endif // AUTODIFF_IR_INTERFACES_TD
