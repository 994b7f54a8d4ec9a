// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Toy_Dialect : Dialect {
  let name = "toy";
  let cppNamespace = "::toy";
}

def Toy_CubeOp : Op<Toy_Dialect, "cube", [Pure, Elementwise, SameOperandsAndResultType]> {
  let arguments = (ins RankedTensorOf<[AnyFloat]>:$x);
  let results = (outs RankedTensorOf<[AnyFloat]>:$result);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}
