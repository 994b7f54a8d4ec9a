// RUN: autodiff-opt %s --autodiff-reverse='entry=f mode=split lean' | FileCheck %s

// The product is saved. The arguments, the transpose and the sine are not.

// CHECK-DAG: func.func @f_forward({{.*}}) -> (tensor<4x3xf32>, tensor<4x3xf32>) {
// CHECK-DAG: func.func @f_backward(%{{.*}}: tensor<4x2xf32>, %{{.*}}: tensor<3x2xf32>, %{{[a-z0-9]*}}: tensor<4x3xf32>, %{{[a-z0-9]*}}: tensor<4x3xf32>) ->
func.func @f(%x: tensor<4x2xf32>, %w: tensor<3x2xf32>) -> tensor<4x3xf32> {
  %0 = autodiff.transpose %w, permutation = [1, 0] : tensor<3x2xf32>
  %1 = autodiff.matmul %x, %0 : tensor<4x2xf32>, tensor<2x3xf32>
  %2 = autodiff.sin %1 : tensor<4x3xf32>
  %3 = autodiff.mul %1, %2 : tensor<4x3xf32>
  return %3 : tensor<4x3xf32>
}
