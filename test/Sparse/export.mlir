// RUN: autodiff-opt %s --autodiff-reverse=entry=f --convert-autodiff-to-linalg -o %t
// RUN: FileCheck %s --implicit-check-not="= autodiff" --implicit-check-not=ad_kernel < %t
// RUN: mlir-opt %t --sparsifier=enable-runtime-library=false -o /dev/null

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>

// CHECK: @f_grad(%arg0: tensor<8x8xf32, #[[CSR:.*]]>, %arg1: tensor<8xf32>) -> (tensor<f32>, tensor<8x8xf32, #[[CSR]]>,
// CHECK: sparse_tensor.load
func.func @f(%a: tensor<8x8xf32, #CSR>, %x: tensor<8xf32>) -> tensor<f32> {
  %0 = autodiff.sparse_matmul %a, %x : tensor<8x8xf32, #CSR>, tensor<8xf32>
  %1 = autodiff.reduce_sum %0 : tensor<8xf32>
  return %1 : tensor<f32>
}
