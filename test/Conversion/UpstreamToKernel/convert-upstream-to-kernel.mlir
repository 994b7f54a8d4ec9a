// RUN: autodiff-opt %s --convert-upstream-to-kernel | FileCheck %s

// A structured op becomes a nest, and its indexing maps become indices.
// CHECK-LABEL: @transpose
// CHECK: ad_kernel.nest (%[[I:.*]], %[[J:.*]]) in (3, 2) outs(%[[D:.*]] = %{{.*}} : tensor<3x2xf32>)
// CHECK-NEXT: %[[V:.*]] = tensor.extract %arg0[%[[J]], %[[I]]]
// CHECK-NEXT: ad_kernel.store assign %[[V]], %[[D]][%[[I]], %[[J]]]
func.func @transpose(%x: tensor<2x3xf32>, %init: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %r = linalg.transpose ins(%x : tensor<2x3xf32>) outs(%init : tensor<3x2xf32>) permutation = [1, 0]
  return %r : tensor<3x2xf32>
}

// Upstream's elementwise ops do not broadcast, so unknown extents are checked to be equal.
// CHECK-LABEL: @elementwise
// CHECK: %[[EQUAL:.*]] = arith.cmpi eq
// CHECK: ad_kernel.check %[[EQUAL]]
// CHECK: ad_kernel.nest (%[[I:.*]]) in
// CHECK-NEXT: %[[X:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK-NEXT: %[[Y:.*]] = tensor.extract %arg1[%[[I]]]
// CHECK-NEXT: arith.subf %[[X]], %[[Y]] : f32
func.func @elementwise(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.subf %x, %y : tensor<?xf32>
  return %r : tensor<?xf32>
}

// An `autodiff` op and an existing nest stay. The nest's read gets no check.
// CHECK-LABEL: @others
// CHECK-NEXT: autodiff.exp
// CHECK-NEXT: ad_kernel.nest
// CHECK-NEXT: tensor.extract
// CHECK-NEXT: ad_kernel.store
func.func @others(%x: tensor<?xf32>, %init: tensor<f32>, %n: index) -> tensor<f32> {
  %exp = autodiff.exp %x : tensor<?xf32>
  %r = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %exp[%i] : tensor<?xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}
