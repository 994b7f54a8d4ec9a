//===- BufferOps.td - Buffers and calls to the runtime -----*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A buffer is a row-major memref in a block with a reference count. Its
// allocated pointer is the block, or null for memory that is only borrowed. The
// ops that count references take tensors too, until those become buffers.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_BUFFEROPS_TD
#define AUTODIFF_KERNEL_IR_BUFFEROPS_TD

def Kernel_Counted : AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;

def Kernel_AllocOp : Kernel_Op<"alloc", [AttrSizedOperandSegments]> {
  let summary = "A new buffer with one reference";
  let description = [{
    Fails the call if memory has run out. With `fill`, every element starts as
    that value. Inside a nest that runs as tasks, the buffer is scratch memory.
    With `device`, only kernels and copies may touch its elements.
  }];
  let arguments = (ins Variadic<Index>:$sizes, Optional<AnyType>:$fill,
                       UnitAttr:$device);
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    `[` $sizes `]` (`fill` `(` $fill^ `:` type($fill) `)`)? attr-dict `:`
    type($result)
  }];
  let hasVerifier = 1;
}

class Kernel_CountOp<string mnemonic> : Kernel_Op<mnemonic> {
  let arguments = (ins Kernel_Counted:$source);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def Kernel_RetainOp : Kernel_CountOp<"retain"> {
  let summary = "Adds a reference";
}

def Kernel_ReleaseOp : Kernel_CountOp<"release"> {
  let summary = "Drops a reference, and with the last one frees the buffer";
}

def Kernel_MakeUniqueOp : Kernel_Op<"make_unique", [SameOperandsAndResultType]> {
  let summary = "Trades a reference for one that may be written through";
  let description = [{
    The result is the source if no other reference exists, and otherwise a copy.
  }];
  let arguments = (ins Kernel_Counted:$source, UnitAttr:$device);
  let results = (outs Kernel_Counted:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def Kernel_ResidentOp : Kernel_Op<"resident", [SameOperandsAndResultType]> {
  let summary = "The device's copy of a constant";
  let description = [{
    A context copies the constant at first use, and finds that copy again by
    `hash`. The result is borrowed.
  }];
  let arguments = (ins AnyStaticShapeMemRef:$source,
                       ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$hash);
  let results = (outs AnyStaticShapeMemRef:$result);
  let assemblyFormat = "$source `hash` $hash attr-dict `:` type($source)";
}

def Kernel_ViewOp : Kernel_Op<"view", [AttrSizedOperandSegments, Pure]> {
  let summary = "The same memory under another shape or element type";
  let description = [{
    `offset` counts the source's elements. The view stands for the source's
    reference, unless it is `borrowed`.
  }];
  let arguments = (ins AnyMemRef:$source, Optional<Index>:$offset,
                       Variadic<Index>:$sizes, UnitAttr:$borrowed);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = [{
    (`borrowed` $borrowed^)? $source (`at` $offset^)? `[` $sizes `]` attr-dict
    `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_LaunchOp : Kernel_Op<"launch", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs tasks on the context's threads, and waits";
  let description = [{
    Calls `task` for each index below `count`, with that index, `scratch_bytes`
    of the thread's own memory as a `memref<?xi8>`, and `captures`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$task, Index:$count,
                       Index:$scratch_bytes, Variadic<AnyType>:$captures);
  let assemblyFormat = [{
    $count `x` $task `(` ($captures^ `:` type($captures))? `)`
    `scratch` $scratch_bytes attr-dict
  }];
}

def Kernel_ContractOp : Kernel_Op<"contract", [
    AllElementTypesMatch<["a", "b"]>, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Adds products of strided elements, in the runtime's GEMM";
  let description = [{
    `loops` holds four numbers for each loop: its extent, and its stride in `a`,
    `b` and `c`. If `fresh_count` is not negative, that many elements of `c`
    are uninitialized and count as zero. The elements of `c` have the type of
    the factors, or `f32` if those are `bf16`.

    An `epilogue` is a function that runs on each finished tile of `c`. Its
    first four arguments are the tile's first row, end row, first column and end
    column. In their place, the `closure` has the four fields of an
    `AutodiffEpilogue`. The rest of the closure is passed as it is.

    With `is_done`, the buffers are on the device, the factors may be `f16` too,
    and the op tries cuBLASLt. It stores 1 there if that has done the work, and
    otherwise 0. `widened` says that `a` and `b` hold only values of 16-bit
    float types.
  }];
  let arguments = (ins AnyMemRef:$a, AnyMemRef:$b, AnyMemRef:$c,
                       Index:$fresh_count, Variadic<Index>:$loops,
                       Optional<MemRefRankOf<[I64], [0]>>:$is_done,
                       UnitAttr:$widened,
                       OptionalAttr<FlatSymbolRefAttr>:$epilogue,
                       Variadic<AnyType>:$closure);
  let assemblyFormat = [{
    $a `,` $b `into` $c `fresh` $fresh_count `loops` `(` $loops `)`
    (`done` `(` $is_done^ `:` type($is_done) `)`)?
    (`then` $epilogue^ `(` $closure `:` type($closure) `)`)?
    attr-dict `:` type($a) `,` type($b) `,` type($c)
  }];
  let builders = [
    OpBuilder<(ins "Value":$a, "Value":$b, "Value":$c, "Value":$freshCount,
                   "ValueRange":$loops, "Value":$isDone,
                   CArg<"bool", "false">:$widened), [{
      build($_builder, $_state, a, b, c, freshCount, loops, isDone, widened,
            /*epilogue=*/FlatSymbolRefAttr(), /*closure=*/ValueRange());
    }]>
  ];
  let extraClassDeclaration = [{
    /// The number of fields of an `AutodiffEpilogue`, and of a tile's bounds.
    static constexpr unsigned kNumTileArguments = 4;
  }];
  let hasVerifier = 1;
}

#endif // AUTODIFF_KERNEL_IR_BUFFEROPS_TD
