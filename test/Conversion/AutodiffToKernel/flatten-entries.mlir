// RUN: autodiff-opt %s --ad-flatten-entries | FileCheck %s
// RUN: autodiff-opt %s --ad-flatten-entries=entry=hidden | FileCheck %s --check-prefix=NAMED
// RUN: autodiff-opt %s --ad-flatten-entries='entry=hidden reversible' | FileCheck %s --check-prefix=WHOLE

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!matrix = tensor<3x4xf32, #CSR>

// The entry takes the arrays of the matrix, puts them together, and calls its old body.
// CHECK-LABEL: func.func private @sparse.whole(%arg0: tensor<3x4xf32, #sparse>)
// CHECK-NEXT: autodiff.sparse_values
// CHECK: func.func @sparse(%[[INDPTR:.*]]: tensor<?xi64>, %[[INDICES:.*]]: tensor<?xi64>, %[[VALUES:.*]]: tensor<?xf32>, %[[SHAPE:.*]]: tensor<2xi64>)
// CHECK: %[[A:.*]] = autodiff.make_csr %[[INDPTR]], %[[INDICES]], %[[VALUES]], %[[SHAPE]]
// CHECK-NEXT: call @sparse.whole(%[[A]])
// NAMED: func.func @sparse(%arg0: tensor<3x4xf32, #sparse>)
func.func @sparse(%a: !matrix) -> tensor<?xf32> {
  %r = autodiff.sparse_values %a : !matrix
  return %r : tensor<?xf32>
}

// A sequence passes as its stacked items.
// CHECK-LABEL: func.func @sequence(%arg0: tensor<?x2xf32>) -> tensor<?x2xf32>
// CHECK-NEXT: %[[S:.*]] = autodiff.tensor_to_seq %arg0
// CHECK-NEXT: %[[R:.*]] = call @sequence.whole(%[[S]])
// CHECK-NEXT: autodiff.seq_to_tensor %[[R]]
func.func @sequence(%s: !autodiff.seq<tensor<2xf32>>) -> !autodiff.seq<tensor<2xf32>> {
  return %s : !autodiff.seq<tensor<2xf32>>
}

// A private function changes only if `entry` names it. `reversible` leaves sparse tensors whole.
// CHECK-LABEL: func.func private @hidden(%arg0: tensor<3x4xf32, #sparse>)
// NAMED: func.func private @hidden(%arg0: tensor<?xi64>, %arg1: tensor<?xi64>, %arg2: tensor<?xf32>,
// WHOLE: func.func private @hidden(%arg0: tensor<3x4xf32, #sparse>)
func.func private @hidden(%a: !matrix) {
  return
}

// An entry on dense tensors stays as it is.
// CHECK-NOT: @dense.whole
// CHECK-LABEL: func.func @dense(
// CHECK-NEXT: return %arg0
func.func @dense(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
