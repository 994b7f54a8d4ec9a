// RUN: autodiff-opt %s --ad-shrink-residuals | FileCheck %s

!matrix = tensor<256x256xf32>
!buffer = memref<256x256xf32>

// Two tensors live across a contraction only to be multiplied. Their product is
// computed before it, and is the one tensor that is kept.
// CHECK-LABEL: @across_contraction
// CHECK: %[[BOTH:.*]]:2 = ad_kernel.nest
// CHECK: %[[KEPT:.*]] = ad_kernel.nest
// CHECK-NEXT: %[[SIN:.*]] = tensor.extract %[[BOTH]]#0
// CHECK-NEXT: %[[COS:.*]] = tensor.extract %[[BOTH]]#1
// CHECK-NEXT: %[[SLOPE:.*]] = arith.mulf %[[SIN]], %[[COS]]
// CHECK-NEXT: ad_kernel.store assign %[[SLOPE]]
// CHECK: linalg.matmul
// CHECK-NOT: %[[BOTH]]#
// CHECK: tensor.extract %[[KEPT]][{{.*}}] {ad_kernel.residual}
// CHECK-NOT: %[[BOTH]]#
func.func @across_contraction(%x: !matrix, %init: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %sines, %cosines = ad_kernel.nest (%i, %j) in (256, 256) outs(%s = %empty : !matrix, %c = %empty : !matrix) {
    %v = tensor.extract %x[%i, %j] : !matrix
    %sin = math.sin %v : f32
    %cos = math.cos %v : f32
    ad_kernel.store assign %sin, %s[%i, %j] : !buffer
    ad_kernel.store assign %cos, %c[%i, %j] : !buffer
  }
  %product = linalg.matmul ins(%x, %x : !matrix, !matrix) outs(%init : !matrix) -> !matrix
  %r = ad_kernel.nest (%i, %j) in (256, 256) outs(%d = %empty : !matrix) {
    %sin = tensor.extract %sines[%i, %j] : !matrix
    %cos = tensor.extract %cosines[%i, %j] : !matrix
    %slope = arith.mulf %sin, %cos : f32
    %p = tensor.extract %product[%i, %j] : !matrix
    %v = arith.mulf %slope, %p : f32
    ad_kernel.store assign %v, %d[%i, %j] : !buffer
  }
  return %r : !matrix
}

// The sines are returned, so keeping the product as well would save nothing.
// CHECK-LABEL: @still_needed
// CHECK-NOT: ad_kernel.residual
func.func @still_needed(%x: !matrix, %init: !matrix) -> (!matrix, !matrix) {
  %empty = tensor.empty() : !matrix
  %sines, %cosines = ad_kernel.nest (%i, %j) in (256, 256) outs(%s = %empty : !matrix, %c = %empty : !matrix) {
    %v = tensor.extract %x[%i, %j] : !matrix
    %sin = math.sin %v : f32
    %cos = math.cos %v : f32
    ad_kernel.store assign %sin, %s[%i, %j] : !buffer
    ad_kernel.store assign %cos, %c[%i, %j] : !buffer
  }
  %product = linalg.matmul ins(%x, %x : !matrix, !matrix) outs(%init : !matrix) -> !matrix
  %r = ad_kernel.nest (%i, %j) in (256, 256) outs(%d = %empty : !matrix) {
    %sin = tensor.extract %sines[%i, %j] : !matrix
    %cos = tensor.extract %cosines[%i, %j] : !matrix
    %slope = arith.mulf %sin, %cos : f32
    %p = tensor.extract %product[%i, %j] : !matrix
    %v = arith.mulf %slope, %p : f32
    ad_kernel.store assign %v, %d[%i, %j] : !buffer
  }
  return %r, %sines : !matrix, !matrix
}
