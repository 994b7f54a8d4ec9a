//===- Passes.td - Passes on the host's code ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_PASSES_TD
#define AUTODIFF_TARGET_HOST_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def SetTargetPass : Pass<"ad-set-target", "::mlir::ModuleOp"> {
  let summary = "Records the processor that the module is compiled for";
  let description = [{
    The cost model, the vectorizer and the expansion of `math` ops read the
    target from this attribute. Without it they assume a CPU with 128-bit
    vectors. `ad-lower-to-llvm` removes it.

    ```mlir
    // Before
    module { ... }

    // After, with cpu=x86-64-v3
    module attributes {ad_kernel.target = #dlti.target_device_spec<
        "is_x86_64" = 1 : i64, "max_vector_op_width" = 256 : i64, ...>} { ... }
    ```
  }];
  let options = [
    Option<"triple", "triple", "std::string", "\"\"",
           "The architecture (default: the host's)">,
    Option<"cpu", "cpu", "std::string", "\"native\"",
           "The processor, by LLVM's name">
  ];
  let dependentDialects = ["::mlir::DLTIDialect"];
}

def ExportEntriesPass : KernelPass<"export-entries", "::mlir::ModuleOp"> {
  let summary = "Wraps the functions that the host may call";
  let description = [{
    An entry is a function that the host may call. Each gets a public wrapper
    that takes and returns only tensors, so a scalar passes as a tensor of rank
    0. Every function with a body becomes private, under a name that no C
    function can have.

    ```mlir
    // Before
    func.func @f(%x: f32) -> f32 { ... }

    // After
    func.func private @local.f(%x: f32) -> f32 { ... }
    func.func @entry.f(%t: tensor<f32>) -> tensor<f32>
        attributes {ad_kernel.export = "autodiff_f"} {
      %x = tensor.extract %t[] : tensor<f32>
      %y = call @local.f(%x) : (f32) -> f32
      %r = tensor.from_elements %y : tensor<f32>
      return %r : tensor<f32>
    }
    ```
  }];
  let options = [
    ListOption<"entries", "entry", "std::string",
               "The functions to export (default: the public ones)">
  ];
}

def InsertPollsPass : KernelPass<"insert-polls", "::mlir::ModuleOp"> {
  let summary = "Lets loops be interrupted, and recursion stop at a full stack";
  let description = [{
    A poll is a call of the runtime that fails if the host has asked for an
    interruption, or if the stack is nearly full. An `scf.while` polls on every
    trip, and an `scf.for` once in 256. A function that both calls and is
    called polls when it starts. Short runs of innermost loops, and loops inside
    nests, do not poll. `ad-lower-to-llvm` lets one poll in 16 reach the runtime,
    and also the one that starts a function after the stack has grown by 4 KB.

    ```mlir
    // Before
    scf.while : () -> () {
      scf.condition(%go)
    } do { ... }

    // After
    scf.while : () -> () {
      ad_kernel.library "autodiffRtPoll"() {communicates}
      scf.condition(%go)
    } do { ... }
    ```
  }];
}

def CompactCallsPass : KernelPass<"compact-calls", "::mlir::ModuleOp"> {
  let summary = "Passes fewer words to and from functions that are not inlined";
  let description = [{
    A buffer crosses a call as its whole descriptor, and copying descriptors is
    most of the work of a small recursive function. This pass leaves out the
    strides and static extents of contiguous buffers. It also drops each result
    that is always one of the arguments, such as a tape that is only read.
    Arguments with the same extent in every call share it. The pass changes
    private functions with `no_inline`.

    ```mlir
    // Before
    %x, %same = call @pop(%tape) : (memref<?xf64>) -> (f64, memref<?xf64>)

    // After
    %start = ad_kernel.view %tape[] : memref<?xf64> to memref<f64>
    %x = call @pop(%start, %length) : (memref<f64>, index) -> f64
    ```
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::autodiff::kernel::KernelDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

def PlaceResultsPass : KernelPass<"place-results", "::mlir::func::FuncOp"> {
  let summary = "Marks the buffers that become results of an entry";
  let description = [{
    A host such as XLA has its own arrays for the results of a call. A marked
    buffer takes such an array as its memory, if the call has lent one, so that
    the result needs no copy. Small buffers and dynamic ones are not marked.

    ```mlir
    %gradient = ad_kernel.alloc[] {ad_kernel.result = 1} : memref<4096xf32>
    ...
    return %loss, %gradient : memref<f32>, memref<4096xf32>
    ```
  }];
}

def ProfilePass : KernelPass<"profile", "::mlir::ModuleOp"> {
  let summary = "Reports the end of each kernel to the profiler";
  let description = [{
    A kernel here is an outermost nest, a call of the runtime's library, or a
    copy that `make_unique` makes. After each, this pass inserts a call that
    gives the context's observer the kernel's number and an estimate of the
    bytes that it used.

    ```mlir
    // Before
    ad_kernel.nest (%i) in (4) { ... } // reads 32 bytes and writes 32

    // After
    ad_kernel.nest (%i) in (4) { ... } // reads 32 bytes and writes 32
    ad_kernel.library "autodiffRtEndKernel"(%c0, %c64 : index, index) {communicates}
    ```
  }];
}

def SplitBlocksPass : KernelPass<"split-blocks", "::mlir::ModuleOp"> {
  let summary = "Outlines parts of long blocks, to keep compile time linear";
  let description = [{
    LLVM takes time quadratic in the size of a function. In a block that is
    longer than `max-size`, this pass first outlines each nest. If the block is
    still long, it is cut into functions that pass values in a frame, which is a
    buffer of spill slots. A loop or a branch that would keep more than
    `max-carried` words live keeps them in the frame too.

    ```mlir
    // Before
    %0 = math.sin %x : f32
    %1 = math.cos %0 : f32
    ...

    // After
    %frame = ad_kernel.alloc[%bytes] : memref<?xi8>
    ... // stores %x in the frame
    call @piece.0(%frame) : (memref<?xi8>) -> ()
    call @piece.1(%frame) : (memref<?xi8>) -> ()
    ...
    ```
  }];
  let options = [
    Option<"maxSize", "max-size", "unsigned", "2000",
           "The ops of the longest block that stays whole">,
    Option<"maxCarried", "max-carried", "unsigned", "192",
           "The most words that a loop or a branch passes on outside the frame">
  ];
}

def ShareKernelsPass : KernelPass<"share-kernels", "::mlir::ModuleOp"> {
  let summary = "Deduplicates equal tasks and outlined nests";
  let description = [{
    Of the outlined functions that have equal bodies, this pass keeps the first,
    so that it is compiled once. Two functions that can fail at different source
    locations both stay, since an error must name the right op. The program's
    own functions are never merged.

    ```mlir
    // Before
    ad_kernel.launch %count x @first(%x : memref<8xindex>) scratch %bytes
    ad_kernel.launch %count x @second(%x : memref<8xindex>) scratch %bytes

    // After
    ad_kernel.launch %count x @first(%x : memref<8xindex>) scratch %bytes
    ad_kernel.launch %count x @first(%x : memref<8xindex>) scratch %bytes
    ```
  }];
}

def LowerToLLVMPass : Pass<"ad-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts loops, buffers and entries to the LLVM dialect";
  let description = [{
    Allocations, launches and failed checks become calls of the runtime, and
    each exported function gets an entry with the runtime's C signature. Integer
    divisions are checked. After anything that may fail the call, a function
    tests for that and returns at once. The runtime then frees what the call
    held.

    ```mlir
    // Before
    ad_kernel.check %ok, "too small"

    // After
      llvm.cond_br %ok, ^passed, ^failed
    ^failed:
      llvm.call @autodiffRtFail(...)
      llvm.br ^exit
    ```
  }];
  let dependentDialects = ["::mlir::autodiff::kernel::KernelDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // AUTODIFF_TARGET_HOST_PASSES_TD
