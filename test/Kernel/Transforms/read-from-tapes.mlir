// RUN: autodiff-opt %s --ad-read-from-tapes --ad-simplify | FileCheck %s

!row = tensor<512xf32>
!tape = tensor<8x512xf32>

// The squares go to the tape alone. The doubles are not saved, and stay.
// CHECK-LABEL: @saved
// CHECK: scf.for %[[STEP:.*]] = %c0
// CHECK:   %[[BOTH:.*]]:2 = ad_kernel.nest
// CHECK:   ad_kernel.nest (%[[I:.*]]) in (512)
// CHECK:     %[[MIRROR:.*]] = arith.subi %c511, %[[I]]
// CHECK:     tensor.extract %[[BOTH]]#1[%[[STEP]], %[[MIRROR]]] : tensor<8x512xf32>
// CHECK:     tensor.extract %[[BOTH]]#0[%[[MIRROR]]] : tensor<512xf32>
func.func @saved(%start: !row, %blank: !tape) -> (!row, !tape) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c511 = arith.constant 511 : index
  %r:2 = scf.for %step = %c0 to %c8 step %c1 iter_args(%x = %start, %tape = %blank) -> (!row, !tape) {
    %empty = tensor.empty() : !row
    %squares, %doubles, %more = ad_kernel.nest (%i) in (512) outs(%s = %empty : !row, %d = %empty : !row, %t = %tape : !tape) {
      %v = tensor.extract %x[%i] : !row
      %square = arith.mulf %v, %v : f32
      %double = arith.addf %v, %v : f32
      ad_kernel.store assign %square, %s[%i] : memref<512xf32>
      ad_kernel.store assign %double, %d[%i] : memref<512xf32>
      ad_kernel.store assign %square, %t[%step, %i] : memref<8x512xf32>
    }
    %next = ad_kernel.nest (%i) in (512) outs(%n = %empty : !row) {
      %mirror = arith.subi %c511, %i : index
      %a = tensor.extract %squares[%mirror] : !row
      %b = tensor.extract %doubles[%mirror] : !row
      %v = arith.subf %a, %b : f32
      ad_kernel.store assign %v, %n[%i] : memref<512xf32>
    }
    scf.yield %next, %more : !row, !tape
  }
  return %r#0, %r#1 : !row, !tape
}
