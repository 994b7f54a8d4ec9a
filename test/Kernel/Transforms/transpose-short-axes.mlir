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

// A last axis of 32 fills a vector already.
// CHECK-LABEL: @long
// CHECK-NEXT: ad_kernel.nest {{.*}} in (100, 64, 32)
// CHECK-NEXT: tensor.extract %arg0
func.func @long(%points: tensor<64x32xf32>, %init: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %r = ad_kernel.nest (%i, %j, %k) in (100, 64, 32) outs(%d = %init : tensor<100x64xf32>) {
    %v = tensor.extract %points[%j, %k] : tensor<64x32xf32>
    ad_kernel.store addf %v, %d[%i, %j] : memref<100x64xf32>
  }
  return %r : tensor<100x64xf32>
}

// A window slides over few pixels, so vectors run along the channels.
// CHECK-LABEL: @depthwise
// CHECK: %[[PIXELS:.*]] = ad_kernel.nest {{.*}} in (4, 10, 32)
// CHECK: %[[WEIGHTS:.*]] = ad_kernel.nest {{.*}} in (3, 32)
// CHECK: ad_kernel.nest (%[[N:.*]], %[[I:.*]], %[[K:.*]], %[[C:.*]]) in (4, 8, 3, 32)
// CHECK: tensor.extract %[[PIXELS]][%[[N]], %{{.*}}, %[[C]]]
// CHECK: tensor.extract %[[WEIGHTS]][%[[K]], %[[C]]]
// CHECK: ad_kernel.store addf %{{.*}}[%[[N]], %[[I]], %[[C]]] : memref<4x8x32xf32>
func.func @depthwise(%x: tensor<4x32x10xf32>, %w: tensor<32x3xf32>, %zero: f32) -> tensor<4x32x8xf32> {
  %init = tensor.splat %zero : tensor<4x32x8xf32>
  %r = ad_kernel.nest (%n, %c, %i, %k) in (4, 32, 8, 3) outs(%d = %init : tensor<4x32x8xf32>) {
    %at = arith.addi %i, %k : index
    %u = tensor.extract %x[%n, %c, %at] : tensor<4x32x10xf32>
    %v = tensor.extract %w[%c, %k] : tensor<32x3xf32>
    %p = arith.mulf %u, %v : f32
    ad_kernel.store addf %p, %d[%n, %c, %i] : memref<4x32x8xf32>
  }
  return %r : tensor<4x32x8xf32>
}

// The product of a transposed matrix and a vector reads the matrix row by row.
// CHECK-LABEL: @transposed_product
// CHECK-NEXT: ad_kernel.nest (%[[I:.*]], %[[J:.*]]) in (5000, 40)
// CHECK-NEXT: tensor.extract %arg0[%[[I]], %[[J]]]
func.func @transposed_product(%x: tensor<5000x40xf32>, %y: tensor<5000xf32>, %init: tensor<40xf32>) -> tensor<40xf32> {
  %r = ad_kernel.nest (%j, %i) in (40, 5000) outs(%d = %init : tensor<40xf32>) {
    %u = tensor.extract %x[%i, %j] : tensor<5000x40xf32>
    %v = tensor.extract %y[%i] : tensor<5000xf32>
    %p = arith.mulf %u, %v : f32
    ad_kernel.store addf %p, %d[%j] : memref<40xf32>
  }
  return %r : tensor<40xf32>
}
