// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v3' --ad-pack-invariants | FileCheck %s

// CHECK-LABEL: @recurrent
// CHECK: %[[PANELS:.*]] = ad_kernel.nest (%[[P:.*]], %[[K:.*]], %[[LANE:.*]]) in (4, 64, 16)
// CHECK:   %[[FIRST:.*]] = arith.muli %[[P]], %c16
// CHECK:   %[[COLUMN:.*]] = arith.addi %[[FIRST]], %[[LANE]]
// CHECK:   tensor.extract %arg1[%[[K]], %[[COLUMN]]]
// CHECK: scf.for {{.*}} iter_args(%[[H:.*]] = %arg0)
// CHECK:   %[[Y:.*]] = linalg.contract {{.*}} ins(%[[H]], %[[PANELS]] : {{.*}} -> tensor<8x4x16xf32>
// CHECK:   ad_kernel.reshape %[[Y]][] : tensor<8x4x16xf32> to tensor<8x64xf32>
func.func @recurrent(%start: tensor<8x64xf32>, %w: tensor<64x64xf32>, %init: tensor<8x64xf32>, %n: index) -> tensor<8x64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<8x64xf32> {
    %y = linalg.matmul ins(%h, %w : tensor<8x64xf32>, tensor<64x64xf32>) outs(%init : tensor<8x64xf32>) -> tensor<8x64xf32>
    scf.yield %y : tensor<8x64xf32>
  }
  return %r : tensor<8x64xf32>
}

// The columns do not fill whole panels.
// CHECK-LABEL: @ragged
// CHECK-NOT: ad_kernel.nest
// CHECK: linalg.matmul
func.func @ragged(%start: tensor<8x50xf32>, %w: tensor<50x50xf32>, %init: tensor<8x50xf32>, %n: index) -> tensor<8x50xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<8x50xf32> {
    %y = linalg.matmul ins(%h, %w : tensor<8x50xf32>, tensor<50x50xf32>) outs(%init : tensor<8x50xf32>) -> tensor<8x50xf32>
    scf.yield %y : tensor<8x50xf32>
  }
  return %r : tensor<8x50xf32>
}

// Ragged columns that are not contiguous are transposed once.
// CHECK-LABEL: @ragged_transpose
// CHECK: ad_kernel.nest {{.*}} in (1, 40, 50)
// CHECK: scf.for
// CHECK: linalg.contract {{.*}} : tensor<8x40xf32>, tensor<1x40x50xf32>)
func.func @ragged_transpose(%x: tensor<8x40xf32>, %w: tensor<50x40xf32>, %init: tensor<8x50xf32>, %n: index) -> tensor<8x50xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %init) -> tensor<8x50xf32> {
    %y = linalg.contract
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
        ins(%x, %w : tensor<8x40xf32>, tensor<50x40xf32>) outs(%h : tensor<8x50xf32>) -> tensor<8x50xf32>
    scf.yield %y : tensor<8x50xf32>
  }
  return %r : tensor<8x50xf32>
}

// All blocks of rows share the panels of large weights.
// CHECK-LABEL: @blocks
// CHECK: %[[PANELS:.*]] = ad_kernel.nest {{.*}} in (16, 256, 16)
// CHECK: ad_kernel.nest (%{{.*}}) in (40)
// CHECK:   linalg.contract {{.*}} ins(%{{.*}}, %[[PANELS]] : {{.*}} -> tensor<?x16x16xf32>
func.func @blocks(%w: tensor<256x256xf32>, %init: tensor<f32>, %length: index) -> tensor<f32> {
  %r = ad_kernel.nest (%block) in (40) outs(%d = %init : tensor<f32>) {
    %rows = tensor.empty(%length) : tensor<?x256xf32>
    %y = linalg.matmul ins(%rows, %w : tensor<?x256xf32>, tensor<256x256xf32>) outs(%rows : tensor<?x256xf32>) -> tensor<?x256xf32>
    %v = tensor.extract %y[%block, %block] : tensor<?x256xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}
