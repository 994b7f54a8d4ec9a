// RUN: autodiff-opt %s --convert-autodiff-to-kernel --canonicalize | FileCheck %s

// Vectors that nothing uses are not computed.

// CHECK-LABEL: @eigenvalues
// CHECK: "autodiffRtEigh"({{.*}}, %c3, %c0 : {{.*}} -> tensor<3xf32>, tensor<0xf32>
func.func @eigenvalues(%a: tensor<3x3xf32>) -> tensor<3xf32> {
  %values, %vectors = autodiff.eigh %a : tensor<3x3xf32>
  return %values : tensor<3xf32>
}

// CHECK-LABEL: @singular_values
// CHECK: "autodiffRtSvd"({{.*}}, %c4, %c3, %c0 : {{.*}} -> tensor<0xf32>, tensor<3xf32>, tensor<0xf32>
func.func @singular_values(%a: tensor<4x3xf32>) -> tensor<3xf32> {
  %u, %values, %vh = autodiff.svd %a : tensor<4x3xf32>
  return %values : tensor<3xf32>
}

// CHECK-LABEL: @orthonormal
// CHECK: "autodiffRtQr"({{.*}}, %c4, %c3, %c1 : {{.*}} -> tensor<4x3xf32>, tensor<3x3xf32>
func.func @orthonormal(%a: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %q, %r = autodiff.qr %a : tensor<4x3xf32>
  return %q : tensor<4x3xf32>
}
