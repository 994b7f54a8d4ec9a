//===- Interfaces.td - Interfaces below the dialects -------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_INTERFACES_TD
#define AUTODIFF_SUPPORT_INTERFACES_TD

include "mlir/IR/OpBase.td"

def CountingOpInterface : OpInterface<"CountingOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op whose leading block arguments each count from 0 up to an extent. It
    lets `isKnownInRange` drop the checks of indices in the op's body.
  }];
  let methods = [
    InterfaceMethod<"Returns the extent of each counting argument.",
    "::llvm::SmallVector<::mlir::OpFoldResult>", "getExtents">
  ];
}

#endif // AUTODIFF_SUPPORT_INTERFACES_TD
