//===- Interfaces.td - Ops that know their extents ---------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_INTERFACES_TD
#define AUTODIFF_ANALYSIS_INTERFACES_TD

include "mlir/IR/OpBase.td"

def ExtentOpInterface : OpInterface<"ExtentOpInterface"> {
  let cppNamespace = "::mlir::autodiff";
  let description = [{
    An op that knows how its results' dynamic extents follow from its operands.
    This is optional: it spares a gradient run-time broadcasts and sums, and
    lets a loop stack its tape. Destination-style ops and ops with the
    `Elementwise` trait need none.
  }];
  let methods = [
    InterfaceMethod<"Records the results' shapes.", "void", "inferExtents",
    (ins "::mlir::autodiff::ExtentAnalysis &":$extents)>
  ];
}

#endif // AUTODIFF_ANALYSIS_INTERFACES_TD
