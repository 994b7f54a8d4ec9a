// RUN: autodiff-opt %s --resolve-ranked-shaped-type-result-dims --cse | FileCheck %s

// Upstream's passes see the shape functions, so an extent does not need its op to run.
// CHECK-LABEL: @product
// CHECK-NOT: autodiff.
// CHECK: %[[COLUMNS:.*]] = tensor.dim %arg1, %c0
// CHECK: return %[[COLUMNS]]
func.func @product(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> index {
  %c1 = arith.constant 1 : index
  %r = autodiff.matmul %a, %b, adjoint_b : tensor<?x4xf32>
  %columns = tensor.dim %r, %c1 : tensor<?x?xf32>
  return %columns : index
}

// CHECK-LABEL: @broadcast
// CHECK-DAG: %[[X:.*]] = tensor.dim %arg0
// CHECK-DAG: %[[Y:.*]] = tensor.dim %arg1
// CHECK: %[[IS_ONE:.*]] = arith.cmpi eq, %[[X]], %c1
// CHECK: %[[EXTENT:.*]] = arith.select %[[IS_ONE]], %[[Y]], %[[X]]
// CHECK: return %[[EXTENT]]
func.func @broadcast(%x: tensor<?xf32>, %y: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %r = autodiff.add %x, %y : tensor<?xf32>
  %extent = tensor.dim %r, %c0 : tensor<?xf32>
  return %extent : index
}

// CHECK-LABEL: @padded
// CHECK: %[[X:.*]] = tensor.dim %arg0
// CHECK: %[[EXTENT:.*]] = arith.addi %[[X]], %c5
// CHECK: return %[[EXTENT]]
func.func @padded(%x: tensor<?xf32>, %value: f32) -> index {
  %c0 = arith.constant 0 : index
  %r = autodiff.pad %x, %value, low = [2], high = [3] : tensor<?xf32>, f32
  %extent = tensor.dim %r, %c0 : tensor<?xf32>
  return %extent : index
}

// An extent that depends on an operand's elements stays.
// CHECK-LABEL: @data_dependent
// CHECK: %[[ROWS:.*]] = autodiff.csr_to_coo
// CHECK: tensor.dim %[[ROWS]]
func.func @data_dependent(%indptr: tensor<4xi64>) -> index {
  %c0 = arith.constant 0 : index
  %rows = autodiff.csr_to_coo %indptr : tensor<4xi64>
  %extent = tensor.dim %rows, %c0 : tensor<?xi64>
  return %extent : index
}
