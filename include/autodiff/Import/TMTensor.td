//===- TMTensor.td - What torch-mlir leaves beside linalg -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IMPORT_TMTENSOR_TD
#define AUTODIFF_IMPORT_TMTENSOR_TD

include "autodiff/Differentiation/Interfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TMTensor_Dialect : Dialect {
  let name = "tm_tensor";
  let cppNamespace = "::mlir::autodiff::tm_tensor";
  let summary = "A stand-in for torch-mlir's dialect of this name";
  let description = [{
    It reads the ops that an export to linalg on tensors may contain, and says
    what they stand for. A host that has the real dialect must not register it.
  }];
  let dependentDialects = ["::mlir::autodiff::AutodiffDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::scf::SCFDialect"];
  let extraClassDeclaration = [{
    /// Refuses the other ops by name.
    std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override;
  }];
}

def TMTensor_Composite : NativeOpTrait<"Composite"> {
  let cppNamespace = "::mlir::autodiff";
}

class TMTensor_Op<string mnemonic, dag attributes, string format>
    : Op<TMTensor_Dialect, mnemonic, [
        AttrSizedOperandSegments, DeclareOpInterfaceMethods<DecomposableOpInterface>,
        TMTensor_Composite, RecursiveMemoryEffects,
        SingleBlockImplicitTerminator<"YieldOp">]> {
  let arguments = !con((ins Variadic<AnyRankedTensor>:$inputs,
                            Variadic<AnyRankedTensor>:$outputs), attributes);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict " # format # [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $outputs `:` type($outputs) `)`
    $region `->` type($results)
  }];
  let hasRegionVerifier = 1;
}

def TMTensor_ScanOp : TMTensor_Op<"scan", (ins I64Attr:$dimension, BoolAttr:$inclusive),
    "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)`"> {
  let summary = "Running combinations along a dimension, and the last of them";
}

def TMTensor_ScatterOp : TMTensor_Op<"scatter",
    (ins DenseI64ArrayAttr:$dimension_map, BoolAttr:$unique_indices),
    "`unique_indices` `(` $unique_indices `)`"> {
  let summary = "Combines each update with the slice that starts at its indices";
}

def TMTensor_SortOp : TMTensor_Op<"sort", (ins I64Attr:$dimension),
    "`dimension` `(` $dimension `)`"> {
  let summary = "Puts all outputs in the order of the first";
}

def TMTensor_YieldOp : Op<TMTensor_Dialect, "yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* no values */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // AUTODIFF_IMPORT_TMTENSOR_TD
