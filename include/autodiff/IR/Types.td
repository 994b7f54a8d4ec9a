//===- Types.td - The dialect's types ----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_TYPES_TD
#define AUTODIFF_IR_TYPES_TD

include "autodiff/IR/Base.td"

include "mlir/IR/AttrTypeBase.td"

def Autodiff_SequenceType : TypeDef<Autodiff_Dialect, "Sequence"> {
  let mnemonic = "seq";
  let summary = "An immutable list, of run-time length, of tensors of one shape";
  let parameters = (ins "::mlir::RankedTensorType":$itemType);
  let assemblyFormat = "`<` $itemType `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The type of the items along a new first axis.
    ::mlir::RankedTensorType getStackedType() const;
  }];
}

#endif // AUTODIFF_IR_TYPES_TD
