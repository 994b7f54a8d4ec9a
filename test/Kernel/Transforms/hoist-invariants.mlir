// RUN: autodiff-opt %s --ad-hoist-invariants | FileCheck %s

// The negation leaves the loop. The outer product is larger than its input, and stays.
// CHECK-LABEL: @repeated
// CHECK: arith.negf
// CHECK: scf.for
// CHECK: arith.mulf
func.func @repeated(%x: tensor<64xf32>, %init: tensor<64xf32>) -> tensor<64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  %r = scf.for %t = %c0 to %c20 step %c1 iter_args(%sum = %init) -> tensor<64xf32> {
    %line = tensor.empty() : tensor<64xf32>
    %negated = ad_kernel.nest (%i) in (64) outs(%d = %line : tensor<64xf32>) {
      %v = tensor.extract %x[%i] : tensor<64xf32>
      %w = arith.negf %v : f32
      ad_kernel.store assign %w, %d[%i] : memref<64xf32>
    }
    %square = tensor.empty() : tensor<64x64xf32>
    %outer = ad_kernel.nest (%i, %j) in (64, 64) outs(%d = %square : tensor<64x64xf32>) {
      %u = tensor.extract %negated[%i] : tensor<64xf32>
      %v = tensor.extract %x[%j] : tensor<64xf32>
      %w = arith.mulf %u, %v : f32
      ad_kernel.store assign %w, %d[%i, %j] : memref<64x64xf32>
    }
    %next = ad_kernel.nest (%i) in (64) outs(%d = %sum : tensor<64xf32>) {
      %v = tensor.extract %outer[%t, %i] : tensor<64x64xf32>
      ad_kernel.store addf %v, %d[%i] : memref<64xf32>
    }
    scf.yield %next : tensor<64xf32>
  }
  return %r : tensor<64xf32>
}

// A loop that does not run must not fail a check.
// CHECK-LABEL: @may_not_run
// CHECK: scf.for
// CHECK-NEXT: ad_kernel.check
func.func @may_not_run(%fits: i1, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    ad_kernel.check %fits, "out of range"
  }
  return
}
