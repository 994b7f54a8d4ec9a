// RUN: autodiff-opt %s --convert-autodiff-to-linalg -o %t
// RUN: FileCheck %s --implicit-check-not="= autodiff" --implicit-check-not=ad_kernel --implicit-check-not=memref \
// RUN:   --implicit-check-not=assemble --implicit-check-not=call < %t
// RUN: mlir-opt %t --sparsifier=enable-runtime-library=false -o /dev/null
// RUN: autodiff-opt %s --convert-autodiff-to-linalg=sparse-arrays | FileCheck %s --check-prefix=ARRAYS \
// RUN:   --implicit-check-not=sparse_tensor

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!matrix = tensor<?x?xf32, #CSR>

// CHECK-LABEL: @product_in_a_loop(%arg0: tensor<?x?xf32, #sparse>
// CHECK: scf.for {{.*}} iter_args(%[[STATE:.*]] = %arg1)
// CHECK: %[[DYNAMIC:.*]] = tensor.extract_slice %[[STATE]]
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[DYNAMIC]] :
// ARRAYS: func.func @product_in_a_loop(%arg0: tensor<?xi64>, %arg1: tensor<?xi64>, %arg2: tensor<?xf32>, %arg3: tensor<2xi64>,
func.func @product_in_a_loop(%a: !matrix, %x: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> tensor<8xf32> {
    %next = autodiff.sparse_matmul %a, %state : !matrix, tensor<8xf32> -> tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: @sddmm
// CHECK: %[[ZEROS:.*]] = linalg.generic {{.*}} ins(%arg0 :
// CHECK: %[[R:.*]] = linalg.generic {{.*}} ins(%arg1, %arg2 : {{.*}} outs(%[[ZEROS]] :
// CHECK: sparse_tensor.reduce
// CHECK: return %[[R]]
func.func @sddmm(%like: !matrix, %a: tensor<?x4xf32>, %b: tensor<4x?xf32>) -> !matrix {
  %r = autodiff.sddmm %like, %a, %b : !matrix, tensor<?x4xf32>, tensor<4x?xf32>
  return %r : !matrix
}

// CHECK-LABEL: @row_sums
// CHECK: linalg.generic {{.*}} ["parallel", "reduction"]} ins(%arg0 :
func.func @row_sums(%a: !matrix) -> tensor<?xf32> {
  %r = autodiff.sparse_reduce_sum %a, axes = [1] : !matrix
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @elementwise
// CHECK: %[[R:.*]] = linalg.generic {{.*}} ins(%arg0 :
// CHECK: sparse_tensor.unary
// CHECK: math.exp
// CHECK: return %[[R]]
func.func @elementwise(%a: !matrix) -> !matrix {
  %values = autodiff.sparse_values %a : !matrix
  %powers = autodiff.exp %values : tensor<?xf32>
  %r = autodiff.with_values %a, %powers : !matrix, tensor<?xf32>
  return %r : !matrix
}

// CHECK-LABEL: @three_operands
// CHECK: %[[PRODUCT:.*]] = linalg.generic {{.*}}#sparse>, tensor<?x?xf32, #sparse>) outs
// CHECK: sparse_tensor.binary
// CHECK: arith.mulf
// CHECK: %[[R:.*]] = linalg.generic {{.*}} ins(%[[PRODUCT]], %arg0 :
// CHECK: arith.addf
// CHECK: return %[[R]]
func.func @three_operands(%a: !matrix, %x: tensor<?x4xf32>, %y: tensor<4x?xf32>, %z: tensor<4x?xf32>) -> !matrix {
  %b = autodiff.sddmm %a, %x, %y : !matrix, tensor<?x4xf32>, tensor<4x?xf32>
  %c = autodiff.sddmm %a, %x, %z : !matrix, tensor<?x4xf32>, tensor<4x?xf32>
  %u = autodiff.sparse_values %a : !matrix
  %v = autodiff.sparse_values %b : !matrix
  %w = autodiff.sparse_values %c : !matrix
  %product = autodiff.mul %v, %w : tensor<?xf32>, tensor<?xf32>
  %sum = autodiff.add %product, %u : tensor<?xf32>, tensor<?xf32>
  %r = autodiff.with_values %a, %sum : !matrix, tensor<?xf32>
  return %r : !matrix
}
