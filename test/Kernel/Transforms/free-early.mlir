// RUN: autodiff-opt %s --ad-free-early | FileCheck %s

!large = tensor<65536xf32>

// The sum is the last reader of a large tensor. It moves above the second large
// tensor, so that the two are never live at once.
// CHECK-LABEL: @last_reader
// CHECK: %[[FIRST:.*]] = ad_kernel.nest
// CHECK: tensor.extract %[[FIRST]]
// CHECK-NEXT: ad_kernel.store addf
// CHECK: ad_kernel.store assign %arg1
func.func @last_reader(%u: f32, %v: f32) -> (!large, tensor<f32>) {
  %empty = tensor.empty() : !large
  %first = ad_kernel.nest (%i) in (65536) outs(%d = %empty : !large) {
    ad_kernel.store assign %u, %d[%i] : memref<65536xf32>
  }
  %second = ad_kernel.nest (%i) in (65536) outs(%d = %empty : !large) {
    ad_kernel.store assign %v, %d[%i] : memref<65536xf32>
  }
  %init = tensor.splat %u : tensor<f32>
  %sum = ad_kernel.nest (%i) in (65536) outs(%d = %init : tensor<f32>) {
    %x = tensor.extract %first[%i] : !large
    ad_kernel.store addf %x, %d[] : memref<f32>
  }
  return %second, %sum : !large, tensor<f32>
}

// The first tensor is returned, so an earlier sum would free nothing.
// CHECK-LABEL: @still_needed
// CHECK: ad_kernel.store assign %arg1
// CHECK: ad_kernel.store addf
func.func @still_needed(%u: f32, %v: f32) -> (!large, !large, tensor<f32>) {
  %empty = tensor.empty() : !large
  %first = ad_kernel.nest (%i) in (65536) outs(%d = %empty : !large) {
    ad_kernel.store assign %u, %d[%i] : memref<65536xf32>
  }
  %second = ad_kernel.nest (%i) in (65536) outs(%d = %empty : !large) {
    ad_kernel.store assign %v, %d[%i] : memref<65536xf32>
  }
  %init = tensor.splat %u : tensor<f32>
  %sum = ad_kernel.nest (%i) in (65536) outs(%d = %init : tensor<f32>) {
    %x = tensor.extract %first[%i] : !large
    ad_kernel.store addf %x, %d[] : memref<f32>
  }
  return %first, %second, %sum : !large, !large, tensor<f32>
}

// The sum relies on the check for its bounds, and does not move above it.
// CHECK-LABEL: @after_check
// CHECK: ad_kernel.check
// CHECK: ad_kernel.store addf
// CHECK: ad_kernel.store assign %arg1
func.func @after_check(%u: f32, %v: f32, %n: index, %fits: i1) -> (!large, tensor<f32>) {
  %empty = tensor.empty() : !large
  %first = ad_kernel.nest (%i) in (65536) outs(%d = %empty : !large) {
    ad_kernel.store assign %u, %d[%i] : memref<65536xf32>
  }
  ad_kernel.check %fits, "too many terms"
  %second = ad_kernel.nest (%i) in (65536) outs(%d = %empty : !large) {
    ad_kernel.store assign %v, %d[%i] : memref<65536xf32>
  }
  %init = tensor.splat %u : tensor<f32>
  %sum = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
    %x = tensor.extract %first[%i] : !large
    ad_kernel.store addf %x, %d[] : memref<f32>
  }
  return %second, %sum : !large, tensor<f32>
}
