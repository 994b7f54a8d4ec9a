// RUN: autodiff-opt %s --autodiff-reverse="entry=f mode=vjp" --split-input-file --allow-unregistered-dialect --mlir-print-local-scope | FileCheck %s

// A convolution's gradient is two contractions, and nothing else.
// CHECK-LABEL: @f_vjp
// CHECK-SAME: (%[[X:.*]]: tensor<2x3x9xf32>, %[[W:.*]]: tensor<4x3x3xf32>, %[[DY:.*]]: tensor<2x4x4xf32>)
// CHECK: linalg.conv_1d_ncw_fcw
// CHECK: linalg.generic
// CHECK-SAME: -> (d0, d3, d2 * 2 + d4)>]
// CHECK-SAME: ["parallel", "reduction", "reduction", "parallel", "reduction"]
// CHECK-SAME: ins(%[[W]], %[[DY]] :
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: linalg.yield
// CHECK: linalg.generic
// CHECK-SAME: ["reduction", "parallel", "reduction", "parallel", "parallel"]
// CHECK-SAME: ins(%[[X]], %[[DY]] :
// CHECK-NOT: linalg.generic
// CHECK: return
func.func @f(%x: tensor<2x3x9xf32>, %w: tensor<4x3x3xf32>) -> tensor<2x4x4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x4x4xf32>
  %y = linalg.conv_1d_ncw_fcw {strides = dense<2> : vector<1xi64>}
      ins(%x, %w : tensor<2x3x9xf32>, tensor<4x3x3xf32>) outs(%zeros : tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  return %y : tensor<2x4x4xf32>
}

// -----

// In mixed precision it is summed in the wide type and rounded once.
// CHECK-LABEL: @f_vjp
// CHECK: linalg.generic {{.*}} ["parallel", "reduction", "parallel"]} {{.*}} outs(%{{.*}} : tensor<3x4xf32>)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf {{.*}} : f32
// CHECK-NEXT: arith.addf
// CHECK-COUNT-2: autodiff.cast {{.*}} to f16
func.func @f(%a: tensor<3x4xf16>, %b: tensor<4x2xf16>, %c: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<3x4xf16>, tensor<4x2xf16>) outs(%c : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}

// -----

// Only a shape is left to bound the window.
// CHECK-LABEL: @f_vjp
// CHECK: linalg.pooling_nwc_sum
// CHECK: %[[WINDOW:.*]] = tensor.empty() : tensor<3xi1>
// CHECK: linalg.generic {{.*}} ins(%arg1, %[[WINDOW]] :
func.func @f(%x: tensor<1x6x2xf32>) -> tensor<1x4x2xf32> {
  %window = tensor.empty() : tensor<3xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x4x2xf32>
  %y = linalg.pooling_nwc_sum ins(%x, %window : tensor<1x6x2xf32>, tensor<3xf32>)
      outs(%zeros : tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  return %y : tensor<1x4x2xf32>
}

// -----

// An embedding's gradient adds whole rows, and does not assert again.
// CHECK-LABEL: @f_vjp
// CHECK: cf.assert
// CHECK-NOT: cf.assert
// CHECK-NOT: scf.for
// CHECK: autodiff.index_add {{.*}} tensor<50x8xf32>, tensor<?xi64>, tensor<?x8xf32>
// CHECK-NOT: cf.assert
func.func @f(%table: tensor<50x8xf32>, %ids: tensor<?xindex>, %init: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %size = arith.constant 50 : index
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?xindex>) outs(%init : tensor<?x8xf32>) {
  ^bb0(%id: index, %unused: f32):
    %known = arith.cmpi ult, %id, %size : index
    cf.assert %known, "no such word"
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%id, %j] : tensor<50x8xf32>
    linalg.yield %v : f32
  } -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

// -----

// A recurrence becomes loops, of which the inner one carries a scalar.
// CHECK-LABEL: @f_vjp
// CHECK: scf.for {{.*}} -> (tensor<3xf64>)
// CHECK: scf.for {{.*}} -> (f64)
func.func @f(%x: tensor<5x3xf64>, %init: tensor<3xf64>) -> tensor<3xf64> {
  %r = linalg.reduce { math.atan2 } ins(%x : tensor<5x3xf64>) outs(%init : tensor<3xf64>) dimensions = [0]
  return %r : tensor<3xf64>
}

// -----

// Weights and ops of other dialects need no rule while they are not active.
// CHECK-LABEL: @f_vjp
// CHECK: ml_program.global_load @w
// CHECK: %[[E:.*]] = "other.exp"
// CHECK: autodiff.mul %arg1, %[[E]]
ml_program.global private mutable @w(dense_resource<__elided__> : tensor<2xf32>) : tensor<2xf32>
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = ml_program.global_load @w : tensor<2xf32>
  %e = "other.exp"(%w) : (tensor<2xf32>) -> tensor<2xf32>
  %r = arith.mulf %x, %e : tensor<2xf32>
  return %r : tensor<2xf32>
}
