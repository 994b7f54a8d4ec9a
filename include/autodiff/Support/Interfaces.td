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

def DestinationRegionOpInterface : OpInterface<"DestinationRegionOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op whose results start as its inits, which are its last operands, and
    are updated in place by its body. The body sees each result as a memref argument, its destination. It
    lets `eraseDeadCode` drop an unused result together with its updates.
  }];
  let methods = [
    InterfaceMethod<"Returns the destination of each result.",
    "::mlir::Block::BlockArgListType", "getDestinations">,
    InterfaceMethod<"Returns the init of each result.",
    "::mlir::MutableOperandRange", "getInitsMutable">
  ];
}

// A check that is dead if the `DestinationRegionOpInterface` around it is.
def GuardsResults : NativeOpTrait<"GuardsResults"> {
  let cppNamespace = "::mlir::autodiff";
}

#endif // AUTODIFF_SUPPORT_INTERFACES_TD
