// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/LoopLikeInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Planar_Dialect : Dialect {
  let name = "planar";
  let cppNamespace = "::planar";
  let useDefaultTypePrinterParser = 1;
}

def Planar_Point : TypeDef<Planar_Dialect, "Point"> { let mnemonic = "point"; }

class Planar_Op<string name, list<Trait> traits> : Op<Planar_Dialect, name, traits> {
  let assemblyFormat = "operands attr-dict";
}

def Planar_MakeOp : Planar_Op<"make", [Pure]> {
  let arguments = (ins F64:$x, F64:$y);
  let results = (outs Planar_Point:$point);
}

def Planar_SplitOp : Planar_Op<"split", [Pure]> {
  let arguments = (ins Planar_Point:$point);
  let results = (outs F64:$x, F64:$y);
}

// Applies its region `count` times. The region takes the iteration's number and a point.
def Planar_RepeatOp : Planar_Op<"repeat", [RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<LoopLikeOpInterface, [
      "getLoopInductionVars", "getLoopLowerBounds", "getLoopUpperBounds", "getLoopSteps",
      "getInitsMutable", "getRegionIterArgs", "getYieldedValuesMutable"]>]> {
  let arguments = (ins Index:$count, Planar_Point:$first);
  let results = (outs Planar_Point:$last);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "operands $body attr-dict";
}

def Planar_YieldOp : Planar_Op<"yield", [Pure, Terminator]> {
  let arguments = (ins Planar_Point:$next);
}
