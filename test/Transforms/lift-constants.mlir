// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --autodiff-lift-constants | FileCheck %s
// RUN: autodiff-opt %s --split-input-file --verify-diagnostics=only-expected '--autodiff-lift-constants=filter=^(bias|order|w)$' | FileCheck %s --check-prefix=FILTER
// RUN: not autodiff-opt %s --split-input-file '--autodiff-lift-constants=filter=(' 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: error: the filter '(' is no regular expression

// CHECK-NOT: @bias
// CHECK: ml_program.global private mutable @count
ml_program.global private @bias(dense<1.0> : tensor<2xf32>) : tensor<2xf32>
ml_program.global private mutable @count(dense<0.0> : tensor<f32>) : tensor<f32>

// CHECK-LABEL: @layer
// CHECK-SAME: (%[[X:.*]]: tensor<2xf32>, %[[W:.*]]: tensor<2xf32> {autodiff.name = "layer.weight"})
// CHECK-NEXT: arith.mulf %[[X]], %[[W]]
// FILTER: @layer(%arg0: tensor<2xf32>)
func.func private @layer(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<layer.weight> : tensor<2xf32>
  %0 = arith.mulf %x, %w : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @main
// CHECK-SAME: (%[[W:.*]]: tensor<2xf32> {autodiff.name = "layer.weight"}, %[[B:.*]]: tensor<2xf32> {autodiff.name = "bias"})
// CHECK: dense_resource<order>
// CHECK: call @layer(%[[B]], %[[W]])
// CHECK: return {{.*}}, %[[W]],
// FILTER: @main(%arg0: tensor<2xf32> {autodiff.name = "bias"}, %arg1: tensor<2xi64> {autodiff.name = "order"})
func.func @main() -> (tensor<2xf32>, tensor<2xf32>, tensor<2xi64>) {
  %b = ml_program.global_load_const @bias : tensor<2xf32>
  %tied = arith.constant dense_resource<layer.weight> : tensor<2xf32>
  %order = arith.constant dense_resource<order> : tensor<2xi64>
  %count = ml_program.global_load @count : tensor<f32>
  ml_program.global_store @count = %count : tensor<f32>
  %0 = call @layer(%b) : (tensor<2xf32>) -> tensor<2xf32>
  return %0, %tied, %order : tensor<2xf32>, tensor<2xf32>, tensor<2xi64>
}

// -----

func.func private @f(%x: tensor<f32>) -> tensor<f32> {
  %w = arith.constant dense_resource<w> : tensor<f32>
  return %w : tensor<f32>
}
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{cannot make the weight "w" an argument of @f, since this relies on its signature}}
  %y, %dx = autodiff.grad @f(%x), wrt = [0] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return %dx : tensor<f32>
}
