// RUN: autodiff-opt %s --ad-block-outer-products --cse | FileCheck %s

// CHECK-LABEL: @summed
// CHECK: %[[COLUMNS:.*]] = tensor.empty() : tensor<32x64xf32>
// CHECK: %[[ROWS:.*]] = tensor.empty() : tensor<32x48xf32>
// CHECK: iter_args(%[[SUM:.*]] = %arg0, %{{.*}} = %[[COLUMNS]], %{{.*}} = %[[ROWS]])
// CHECK:   %[[NEXT:.*]] = scf.if
// CHECK:     linalg.contract {{.*}} : tensor<?x64xf32>, tensor<?x48xf32>) outs(%[[SUM]] :
// CHECK:   else
// CHECK:     scf.yield %[[SUM]]
// CHECK:   scf.yield %[[NEXT]]
func.func @summed(%init: tensor<64x48xf32>, %u: tensor<64x1xf32>, %v: tensor<1x48xf32>, %n: index) -> tensor<64x48xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %init) -> tensor<64x48xf32> {
    %outer = autodiff.mul %v, %u : tensor<1x48xf32>, tensor<64x1xf32>
    %next = autodiff.add %sum, %outer : tensor<64x48xf32>
    scf.yield %next : tensor<64x48xf32>
  }
  return %r : tensor<64x48xf32>
}

// The loop reads the sum, so that must be current.
// CHECK-LABEL: @read
// CHECK-NOT: linalg.contract
func.func @read(%init: tensor<64x48xf32>, %v: tensor<1x48xf32>, %n: index) -> tensor<64x48xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %init) -> tensor<64x48xf32> {
    %u = autodiff.reduce_sum %sum, axes = [1], keep_dims : tensor<64x48xf32>
    %outer = autodiff.mul %u, %v : tensor<64x1xf32>, tensor<1x48xf32>
    %next = autodiff.add %sum, %outer : tensor<64x48xf32>
    scf.yield %next : tensor<64x48xf32>
  }
  return %r : tensor<64x48xf32>
}

// The gradient of a recurrent layer's weights: each trip adds 16 rows to the blocks.
// CHECK-LABEL: @products
// CHECK: tensor.empty() : tensor<256x128xf32>
// CHECK: scf.for
// CHECK-NOT: autodiff.matmul
// CHECK: scf.if
// CHECK:   linalg.contract {{.*}} : tensor<?x128xf32>, tensor<?x128xf32>)
func.func @products(%init: tensor<128x128xf32>, %u: tensor<16x128xf32>, %v: tensor<16x128xf32>, %n: index) -> tensor<128x128xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %init) -> tensor<128x128xf32> {
    %product = autodiff.matmul %u, %v, adjoint_a : tensor<16x128xf32>, tensor<16x128xf32>
    %next = autodiff.add %sum, %product : tensor<128x128xf32>
    scf.yield %next : tensor<128x128xf32>
  }
  return %r : tensor<128x128xf32>
}

// A smaller sum gets smaller blocks.
// CHECK-LABEL: @small_products
// CHECK: tensor.empty() : tensor<96x48xf32>
// CHECK: scf.for
// CHECK-NOT: autodiff.matmul
func.func @small_products(%init: tensor<48x48xf32>, %u: tensor<8x48xf32>, %n: index) -> tensor<48x48xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %init) -> tensor<48x48xf32> {
    %product = autodiff.matmul %u, %u, adjoint_a : tensor<8x48xf32>, tensor<8x48xf32>
    %next = autodiff.add %sum, %product : tensor<48x48xf32>
    scf.yield %next : tensor<48x48xf32>
  }
  return %r : tensor<48x48xf32>
}
