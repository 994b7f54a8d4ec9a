// RUN: autodiff-opt %s --ad-transpose-short-axes | FileCheck %s

// Each point is read 100 times. In a transposed copy, vectors can run along `%j`.
// CHECK-LABEL: @read
// CHECK: %[[COPY:.*]] = ad_kernel.nest (%[[A:.*]], %[[B:.*]]) in (3, 64)
// CHECK-NEXT: tensor.extract %arg0[%[[B]], %[[A]]]
// CHECK: ad_kernel.nest (%{{.*}}, %[[J:.*]], %[[K:.*]]) in (100, 64, 3)
// CHECK-NEXT: tensor.extract %[[COPY]][%[[K]], %[[J]]]
func.func @read(%points: tensor<64x3xf32>, %init: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 3) outs(%d = %init : tensor<100x64xf32>) {
    %v = tensor.extract %points[%j, %k] : tensor<64x3xf32>
    ad_kernel.store addf %v, %d[%i, %j] : memref<100x64xf32>
  }
  return %r : tensor<100x64xf32>
}

// A result that is updated many times is accumulated transposed, and transposed back.
// CHECK-LABEL: @result
// CHECK: %[[SUMS:.*]] = ad_kernel.nest (%{{.*}}, %[[J:.*]], %[[K:.*]]) in (100, 64, 3)
// CHECK: ad_kernel.store addf %{{.*}}[%[[K]], %[[J]]] : memref<3x64xf32>
// CHECK: %[[BACK:.*]] = ad_kernel.nest (%[[A:.*]], %[[B:.*]]) in (64, 3)
// CHECK-NEXT: tensor.extract %[[SUMS]][%[[B]], %[[A]]]
// CHECK: return %[[BACK]]
func.func @result(%x: tensor<100x64xf32>, %zero: f32) -> tensor<64x3xf32> {
  %init = tensor.splat %zero : tensor<64x3xf32>
  %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 3) outs(%d = %init : tensor<64x3xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<100x64xf32>
    ad_kernel.store addf %v, %d[%j, %k] : memref<64x3xf32>
  }
  return %r : tensor<64x3xf32>
}

// Each element is read once, so a copy would cost as much as the nest.
// CHECK-LABEL: @once
// CHECK-NEXT: ad_kernel.nest {{.*}} in (100, 64, 3)
// CHECK-NEXT: tensor.extract %arg0
func.func @once(%x: tensor<100x64x3xf32>, %init: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 3) outs(%d = %init : tensor<100x64xf32>) {
    %v = tensor.extract %x[%i, %j, %k] : tensor<100x64x3xf32>
    ad_kernel.store addf %v, %d[%i, %j] : memref<100x64xf32>
  }
  return %r : tensor<100x64xf32>
}

// A last axis of 16 fills a vector already.
// CHECK-LABEL: @long
// CHECK-NEXT: ad_kernel.nest {{.*}} in (100, 64, 16)
// CHECK-NEXT: tensor.extract %arg0
func.func @long(%points: tensor<64x16xf32>, %init: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 16) outs(%d = %init : tensor<100x64xf32>) {
    %v = tensor.extract %points[%j, %k] : tensor<64x16xf32>
    ad_kernel.store addf %v, %d[%i, %j] : memref<100x64xf32>
  }
  return %r : tensor<100x64xf32>
}
