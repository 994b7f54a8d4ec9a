// RUN: autodiff-opt %s --ad-guard-volumes | FileCheck %s

// No tensor has an element for each point, so the count of points is checked, in f64.
// CHECK-LABEL: @unbounded
// CHECK: %[[POINTS:.*]] = arith.mulf
// CHECK: %[[FITS:.*]] = arith.cmpf ult, %[[POINTS]]
// CHECK-NEXT: ad_kernel.check %[[FITS]], "a loop nest of shape [{}, {}] is too large"(%arg2, %arg3)
// CHECK-NEXT: ad_kernel.nest
func.func @unbounded(%v: f32, %init: tensor<f32>, %m: index, %n: index) -> tensor<f32> {
  %r = ad_kernel.nest (%i, %j) in (%m, %n) outs(%d = %init : tensor<f32>) {
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}

// The matrix fits in memory, which bounds the count.
// CHECK-LABEL: @bounded_by_memory
// CHECK-NEXT: ad_kernel.nest
func.func @bounded_by_memory(%x: tensor<?x?xf32>, %init: tensor<f32>, %m: index, %n: index) -> tensor<f32> {
  %r = ad_kernel.nest (%i, %j) in (%m, %n) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %x[%i, %j] : tensor<?x?xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}

// Small static extents need no check.
// CHECK-LABEL: @small
// CHECK-NOT: ad_kernel.check
func.func @small(%v: f32, %init: tensor<f32>) -> tensor<f32> {
  %r = ad_kernel.nest (%i, %j) in (1000, 1000) outs(%d = %init : tensor<f32>) {
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}
