// RUN: autodiff-opt %s --ad-place-results | FileCheck %s
// RUN: autodiff-opt %s --ad-place-results --convert-scf-to-cf --ad-lower-to-llvm | FileCheck %s --check-prefix=LLVM

!array = memref<4096xf32>

// The buffer of the second result passes through a loop and a view. The first is too small.
// CHECK-LABEL: @entry.placed
// CHECK: ad_kernel.alloc[] : memref<f32>
// CHECK: ad_kernel.alloc[] {ad_kernel.result = 1 : i64} : memref<4096xf32>

// The buffer has no owner if its memory is lent.
// LLVM-LABEL: llvm.func internal @entry.placed
// LLVM: %[[LENT:.*]] = llvm.call @autodiffRtBorrowResult(
// LLVM-NEXT: %[[NULL:.*]] = llvm.mlir.zero
// LLVM-NEXT: %[[IS_LENT:.*]] = llvm.icmp "ne" %[[LENT]], %[[NULL]]
// LLVM-NEXT: llvm.cond_br %[[IS_LENT]], ^{{.*}}(%[[NULL]], %[[LENT]] :
// LLVM: llvm.call @autodiffRtAllocate(
func.func @entry.placed() -> (memref<f32>, memref<64x64xf32>) attributes {ad_kernel.export = "autodiff_placed"} {
  %one = arith.constant 1 : index
  %nine = arith.constant 9 : index
  %loss = ad_kernel.alloc[] : memref<f32>
  %first = ad_kernel.alloc[] : !array
  %last = scf.for %i = %one to %nine step %one iter_args(%sum = %first) -> !array {
    scf.yield %sum : !array
  }
  %square = ad_kernel.view %last[] : !array to memref<64x64xf32>
  return %loss, %square : memref<f32>, memref<64x64xf32>
}

// Either buffer may be the result.
// CHECK-LABEL: @entry.swapped
// CHECK-NOT: ad_kernel.result
func.func @entry.swapped() -> !array attributes {ad_kernel.export = "autodiff_swapped"} {
  %one = arith.constant 1 : index
  %nine = arith.constant 9 : index
  %a = ad_kernel.alloc[] : !array
  %b = ad_kernel.alloc[] : !array
  %last:2 = scf.for %i = %one to %nine step %one iter_args(%x = %a, %y = %b) -> (!array, !array) {
    scf.yield %y, %x : !array, !array
  }
  return %last#0 : !array
}

// This function may run many times in a call.
func.func private @inner() -> !array {
  %a = ad_kernel.alloc[] : !array
  return %a : !array
}
