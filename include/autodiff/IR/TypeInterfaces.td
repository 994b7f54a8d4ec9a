//===- TypeInterfaces.td - Types with gradients ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_TYPEINTERFACES_TD
#define AUTODIFF_IR_TYPEINTERFACES_TD

include "mlir/IR/OpBase.td"

def DifferentiableTypeInterface : TypeInterface<"DifferentiableTypeInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    A type of another dialect whose values have gradients. It must have value
    semantics, and a cotangent has the type of its value. The ops that these
    methods build need rules of their own for a second derivative or a `jvp`.
  }];
  let methods = [
    InterfaceMethod<"Builds the zero that has the shape of `like`.",
      "::mlir::Value", "buildZero",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder, "::mlir::Value":$like)>,
    InterfaceMethod<"Builds the sum of two cotangents of one value.",
      "::mlir::Value", "buildAdd",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder, "::mlir::Value":$a,
           "::mlir::Value":$b)>,
    InterfaceMethod<[{
      Builds the extents of `value` that its type does not fix, as indices. A
      cotangent or a tangent that a request is given must have its value's.
    }], "::llvm::SmallVector<::mlir::Value>", "buildShape",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder, "::mlir::Value":$value),
      "", "return {};">,
    InterfaceMethod<[{
      The dense tensor type that `buildPack` gives, or null if there is none. A
      loop can save only values that can be packed, and recomputes the others.
    }], "::mlir::RankedTensorType", "getPackedType", (ins), "", "return {};">,
    InterfaceMethod<"Builds a tensor that holds `value`.",
      "::mlir::Value", "buildPack",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder, "::mlir::Value":$value),
      "", "return {};">,
    InterfaceMethod<"The inverse of `buildPack`.",
      "::mlir::Value", "buildUnpack",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder, "::mlir::Value":$tensor),
      "", "return {};">,
  ];
}

#endif // AUTODIFF_IR_TYPEINTERFACES_TD
