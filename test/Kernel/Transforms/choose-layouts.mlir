// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v3' --ad-choose-layouts --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @private
// CHECK: %[[P:.*]] = linalg.contract indexing_maps = [{{.*}} -> (d1, d2)>, {{.*}} -> (d2, d0)>, {{.*}} -> (d0, d1)>] ins(%arg0, %arg1 : {{.*}} -> tensor<256x64xf32>
// CHECK: ad_kernel.nest (%[[I:.*]], %[[J:.*]]) in (256, 64)
// CHECK-NEXT: tensor.extract %[[P]][%[[I]], %[[J]]]
func.func @private(%w: tensor<64x32xf32>, %x: tensor<32x256xf32>, %zero: f32) -> (tensor<256x64xf32>) {
  %zeros = tensor.splat %zero : tensor<64x256xf32>
  %p = linalg.matmul ins(%w, %x : tensor<64x32xf32>, tensor<32x256xf32>) outs(%zeros : tensor<64x256xf32>) -> tensor<64x256xf32>
  %empty = tensor.empty() : tensor<256x64xf32>
  %r = ad_kernel.nest (%i, %j) in (256, 64) outs(%d = %empty : tensor<256x64xf32>) {
    %v = tensor.extract %p[%j, %i] : tensor<64x256xf32>
    ad_kernel.store assign %v, %d[%i, %j] : memref<256x64xf32>
  }
  return %r : tensor<256x64xf32>
}

// The caller sees the product, so its layout is fixed.
// CHECK-LABEL: @returned
// CHECK: %[[P:.*]] = linalg.matmul
// CHECK: ad_kernel.nest (%[[I:.*]], %[[J:.*]]) in (256, 64)
// CHECK-NEXT: tensor.extract %[[P]][%[[J]], %[[I]]]
func.func @returned(%w: tensor<64x32xf32>, %x: tensor<32x256xf32>, %zero: f32) -> (tensor<256x64xf32>, tensor<64x256xf32>) {
  %zeros = tensor.splat %zero : tensor<64x256xf32>
  %p = linalg.matmul ins(%w, %x : tensor<64x32xf32>, tensor<32x256xf32>) outs(%zeros : tensor<64x256xf32>) -> tensor<64x256xf32>
  %empty = tensor.empty() : tensor<256x64xf32>
  %r = ad_kernel.nest (%i, %j) in (256, 64) outs(%d = %empty : tensor<256x64xf32>) {
    %v = tensor.extract %p[%j, %i] : tensor<64x256xf32>
    ad_kernel.store assign %v, %d[%i, %j] : memref<256x64xf32>
  }
  return %r, %p : tensor<256x64xf32>, tensor<64x256xf32>
}

// Vectors run along the batch of a gather, since its last loop would leave most lanes idle.
// CHECK-LABEL: @batched_gather
// CHECK: ad_kernel.nest {{.*}} in (32, 100) outs({{.*}} : tensor<100x32xf32>)
func.func @batched_gather(%x: tensor<32xf32>, %rows: tensor<800x3xindex>) -> tensor<3xf32> {
  %empty = tensor.empty() : tensor<32x100xf32>
  %table = ad_kernel.nest (%b, %v) in (32, 100) outs(%d = %empty : tensor<32x100xf32>) {
    %e = tensor.extract %x[%b] : tensor<32xf32>
    ad_kernel.store assign %e, %d[%b, %v] : memref<32x100xf32>
  }
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %c0 = arith.constant 0 : index
  %sums = ad_kernel.nest (%b, %p, %k) in (32, 800, 3) outs(%d = %zeros : tensor<3xf32>) {
    %row = tensor.extract %rows[%p, %c0] : tensor<800x3xindex>
    %e = tensor.extract %table[%b, %row] : tensor<32x100xf32>
    ad_kernel.store addf %e, %d[%k] : memref<3xf32>
  }
  return %sums : tensor<3xf32>
}
