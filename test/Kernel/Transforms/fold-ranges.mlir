// RUN: autodiff-opt %s --ad-fold-ranges --ad-simplify | FileCheck %s

// CHECK-LABEL: @table
// CHECK-NOT: ad_kernel.check
// CHECK: ad_kernel.check %{{.*}}, "not below 7"
// CHECK-NOT: ad_kernel.check
func.func @table(%x: tensor<8xf32>, %i: index) -> f32 {
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %indices = arith.constant dense<[4, 0, 7]> : tensor<3xindex>
  %index = tensor.extract %indices[%i] : tensor<3xindex>
  %fits = arith.cmpi ult, %index, %c8 : index
  ad_kernel.check %fits, "not below 8"
  %small = arith.cmpi ult, %index, %c7 : index
  ad_kernel.check %small, "not below 7"
  %v = tensor.extract %x[%index] : tensor<8xf32>
  return %v : f32
}

// A nest that clamps every element gives its result a range. One that skips some does not.
// CHECK-LABEL: @clamped
// CHECK: %[[BOTH:.*]]:2 = ad_kernel.nest
// CHECK: %[[ALL:.*]] = tensor.extract %[[BOTH]]#0
// CHECK: %[[SOME:.*]] = tensor.extract %[[BOTH]]#1
// CHECK: %[[LEAST:.*]] = arith.minsi %[[SOME]]
// CHECK: return %[[ALL]], %[[LEAST]]
func.func @clamped(%given: tensor<4xi64>, %longer: tensor<5xi64>, %k: index) -> (i64, i64) {
  %zero = arith.constant 0 : i64
  %nine = arith.constant 9 : i64
  %empty = tensor.empty() : tensor<4xi64>
  %r:2 = ad_kernel.nest (%i) in (4) outs(%d = %empty : tensor<4xi64>, %e = %longer : tensor<5xi64>) {
    %v = tensor.extract %given[%i] : tensor<4xi64>
    %low = arith.maxsi %v, %zero : i64
    %both = arith.minsi %low, %nine : i64
    ad_kernel.store assign %both, %d[%i] : memref<4xi64>
    ad_kernel.store assign %both, %e[%i] : memref<5xi64>
  }
  %all = tensor.extract %r#0[%k] : tensor<4xi64>
  %some = tensor.extract %r#1[%k] : tensor<5xi64>
  %0 = arith.minsi %all, %nine : i64
  %1 = arith.minsi %some, %nine : i64
  return %0, %1 : i64, i64
}
