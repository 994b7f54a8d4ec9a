//===- Passes.td - Passes on nests of tensors --------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_TRANSFORMS_PASSES_TD
#define AUTODIFF_KERNEL_TRANSFORMS_PASSES_TD

include "autodiff/Kernel/IR/PassBase.td"

def SimplifyPass : KernelPass<"simplify"> {
  let summary = "Folds, shares and hoists ops, and normalizes nests";
  let description = [{
    One sweep, in time linear in the program. Afterwards equal extents are one
    value, a nest has no loop of extent 1 and no unused result, and a nest
    without loops has become scalar code.
  }];
}

def InlineMapsPass : KernelPass<"inline-maps"> {
  let summary = "Computes elements where they are read";
  let description = [{
    A map is a nest that assigns each element of its result once. It is
    substituted into its readers if it only moves elements, is cheap, or is
    then evaluated no more often. Nests that are worth a call to the GEMM are
    marked, and take in only strided views.

    In a loop, a cheap map of which few elements are read is substituted into
    scalar code and through reshapes too, so that a view costs nothing.
  }];
}

def TransposeShortAxesPass : KernelPass<"transpose-short-axes"> {
  let summary = "Transposes much-used tensors whose last axes fill no vector";
}

def GuardVolumesPass : KernelPass<"guard-volumes"> {
  let summary = "Fails the call where the count of a nest's points would overflow";
}

def WidenSumsPass : KernelPass<"widen-sums"> {
  let summary = "Accumulates in a wider type where rounding would build up";
  let options = [
    Option<"blocked", "blocked", "bool", "true",
           "Whether `ad-schedule` will cut sums into blocks">
  ];
}

def ShrinkResidualsPass : KernelPass<"shrink-residuals"> {
  let summary = "Keeps one tensor for a later nest, in place of those it is made of";
}

def FreeEarlyPass : KernelPass<"free-early"> {
  let summary = "Moves up the nests that free more memory than they take";
}

def FusePass : KernelPass<"fuse"> {
  let summary = "Merges nests that share their leading loops";
  let description = [{
    A group of nests becomes one nest over the shared loops, whose body holds
    the rest of each. Tensors that pass between them shrink to one row.
  }];
}

#endif // AUTODIFF_KERNEL_TRANSFORMS_PASSES_TD
