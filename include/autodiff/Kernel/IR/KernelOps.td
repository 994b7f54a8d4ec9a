//===- KernelOps.td - Loop nests on tensors ----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_KERNELOPS_TD
#define AUTODIFF_KERNEL_IR_KERNELOPS_TD

include "autodiff/Support/Interfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "ad_kernel";
  let cppNamespace = "::mlir::autodiff::kernel";
  let summary = "The compiler's internal form of dense computation";
  let description = [{
    Every dense op, ours or upstream's, becomes loop nests whose bodies read
    tensors at computed indices. Fusion is then substitution. Only large
    contractions stay `linalg` ops, for the GEMM. The dialect is internal: its syntax may change.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect"];
  let hasConstantMaterializer = 1;
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_NestOp : Kernel_Op<"nest", [
    AttrSizedOperandSegments, CountingOpInterface, DestinationRegionOpInterface,
    NoTerminator, SingleBlock,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Runs its body at every point of a box";
  let description = [{
    Each result starts as a copy of its init. The body sees it as a memref, a
    *destination*, and updates it with `ad_kernel.store`. The body reads other
    tensors with `tensor.extract`, which must be in bounds, and may hold any
    scalar code, `scf.if` and further nests.

    ```mlir
    %sums = ad_kernel.nest (%i, %j) in (%rows, 8) outs(%d = %zeros : tensor<?xf32>) {
      %v = tensor.extract %x[%i, %j] : tensor<?x8xf32>
      ad_kernel.store addf %v, %d[%i] : memref<?xf32>
    }
    ```

    Points may run in any order and at once, so two of them may update one
    element only with the same combining kind, never with `assign`. The
    exception is the loops that `ordered` lists: points that differ only in
    those run in lexicographic order, and may overwrite each other's elements
    or read them with `memref.load`.

    An init from `tensor.empty` or `tensor.splat` costs no copy. A nest whose
    results are unused is dead, even if it holds an `ad_kernel.check`. After
    bufferization there are no inits, and the body stores into buffers.
  }];
  let arguments = (ins Variadic<Index>:$dynamic_extents,
                       DenseI64ArrayAttr:$static_extents,
                       Variadic<AnyRankedTensor>:$inits,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$ordered);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::llvm::ArrayRef<::mlir::OpFoldResult>":$extents,
                   "::mlir::ValueRange":$inits,
                   CArg<"::llvm::ArrayRef<int64_t>", "{}">:$ordered)>];
  let extraClassDeclaration = [{
    unsigned getNumLoops() { return getStaticExtents().size(); }
    ::llvm::SmallVector<::mlir::OpFoldResult> getExtents();
    ::mlir::Block::BlockArgListType getInductionVars() {
      return getBody()->getArguments().take_front(getNumLoops());
    }
    ::mlir::Block::BlockArgListType getDestinations() {
      return getBody()->getArguments().drop_front(getNumLoops());
    }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Kernel_StoreOp : Kernel_Op<"store", [
    TypesMatchWith<"value has the destination's element type", "dest", "value",
                   "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">]> {
  let summary = "Assigns or combines one element of a nest's destination";
  let description = [{
    The indices must be in bounds. `addf` and `mulf` serve complex numbers too.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyType:$value,
                       Arg<AnyMemRef, "", [MemRead, MemWrite]>:$dest,
                       Variadic<Index>:$indices);
  let assemblyFormat =
      "$kind $value `,` $dest `[` $indices `]` attr-dict `:` type($dest)";
  let hasVerifier = 1;
}

def Kernel_SparseRowOp : Kernel_Op<"sparse_row", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The loop range of one row of a sparse matrix";
  let description = [{
    The row's entries start at `indptr[row]` and end before `indptr[row + 1]`.
    A nest whose first extent is `length` loops over the row. The schedules use
    that to balance tasks by entries, to prefetch, and to give a row a warp.

    ```mlir
    %start, %length = ad_kernel.sparse_row %indptr[%row] : tensor<?xi64>
    ad_kernel.nest (%i) in (%length) {
      %entry = arith.addi %start, %i : index
      ...
    }
    ```
  }];
  let arguments = (ins AnyTypeOf<[1DTensorOf<[I32, I64]>,
                                  MemRefRankOf<[I32, I64], [1]>]>:$indptr,
                       Index:$row);
  let results = (outs Index:$start, Index:$length);
  let assemblyFormat = "$indptr `[` $row `]` attr-dict `:` type($indptr)";
}

def Kernel_BroadcastIndexOp : Kernel_Op<"broadcast_index", [Pure]> {
  let summary = "Indexes an axis that may be broadcast at run time";
  let description = [{
    `index` ranges over `from`, and `to` is either `from` or 1. The result is
    0 if `to` is 1, and otherwise `index`.
  }];
  let arguments = (ins Index:$index, Index:$from, Index:$to);
  let results = (outs Index:$result);
  let assemblyFormat = "$index `from` $from `to` $to attr-dict";
  let hasFolder = 1;
}

def Kernel_CheckOp : Kernel_Op<"check", [GuardsResults, MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    Nothing after a failed check runs. The error has this op's location, and
    each `{}` of the message stands for the next of `values`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def Kernel_ReshapeOp : Kernel_Op<"reshape", [
    NoMemoryEffect, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "The same row-major elements under another shape";
  let description = [{
    `sizes` gives the result's dynamic extents. The element counts must agree.
    Nothing is copied.
  }];
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat =
      "$source `[` $sizes `]` attr-dict `:` type($source) `to` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kernel_LibraryOp : Kernel_Op<"library", [
    AttrSizedOperandSegments, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a function of the runtime on whole tensors";
  let description = [{
    The function takes each of `inputs`, a tensor as the address of its elements,
    and then the address of each result, which it fills. `sizes` are the results'
    dynamic extents. The op is pure unless it `communicates`. After bufferization
    it has `outputs` in place of results.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$inputs,
                       Variadic<Index>:$sizes, Variadic<AnyMemRef>:$outputs,
                       UnitAttr:$communicates);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let extraClassDeclaration = [{
    /// The dynamic extents of one result.
    ::mlir::ValueRange getSizesOf(unsigned result);
  }];
  let assemblyFormat = [{
    $callee `(` ($inputs^ `:` type($inputs))? `)`
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    (`[` $sizes^ `]`)? attr-dict (`->` type($results)^)?
  }];
  let hasVerifier = 1;
}

include "autodiff/Kernel/IR/BufferOps.td"

#endif // AUTODIFF_KERNEL_IR_KERNELOPS_TD
