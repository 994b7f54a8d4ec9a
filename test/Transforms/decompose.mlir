// RUN: autodiff-opt %s --autodiff-decompose | FileCheck %s

// The trace is the sum of the diagonal.
// CHECK-LABEL: @trace
// CHECK-NEXT: %[[DIAGONAL:.*]] = autodiff.diagonal %arg0
// CHECK-NEXT: %[[SUM:.*]] = autodiff.reduce_sum %[[DIAGONAL]], axes = [-1]
// CHECK-NEXT: return %[[SUM]]
func.func @trace(%a: tensor<3x3xf64>) -> tensor<f64> {
  %r = autodiff.trace %a : tensor<3x3xf64>
  return %r : tensor<f64>
}

// A negative power stands for `inverse`, which is composite too and becomes a solve.
// CHECK-LABEL: @nested
// CHECK-NOT: autodiff.inverse
// CHECK: %[[INVERSE:.*]] = autodiff.solve %arg0,
// CHECK: autodiff.matmul %[[INVERSE]], %[[INVERSE]]
func.func @nested(%a: tensor<3x3xf64>) -> tensor<3x3xf64> {
  %r = autodiff.matrix_power %a, n = -2 : tensor<3x3xf64>
  return %r : tensor<3x3xf64>
}

// Upstream's ops on sparse tensors become this dialect's.
// CHECK-LABEL: @upstream_sparse
// CHECK-NOT: sparse_tensor.convert
// CHECK: autodiff.sparse_sum_to_shape %arg0
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @upstream_sparse(%a: tensor<3x3xf64, #CSR>) -> tensor<3x3xf64> {
  %r = sparse_tensor.convert %a : tensor<3x3xf64, #CSR> to tensor<3x3xf64>
  return %r : tensor<3x3xf64>
}

// Core ops stay, and so do upstream's ops on dense tensors.
// CHECK-LABEL: @core
// CHECK-NEXT: autodiff.softmax
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: return
func.func @core(%a: tensor<3x3xf64>) -> tensor<3x3xf64> {
  %0 = autodiff.softmax %a : tensor<3x3xf64>
  %1 = linalg.matmul ins(%0, %0 : tensor<3x3xf64>, tensor<3x3xf64>) outs(%a : tensor<3x3xf64>) -> tensor<3x3xf64>
  return %1 : tensor<3x3xf64>
}
