// RUN: autodiff-opt %s --autodiff-reverse=entry=f --canonicalize --cse | FileCheck %s
// RUN: autodiff-opt %s --autodiff-reverse=entry=f --autodiff-to-cpu=entry=f_grad | FileCheck %s --check-prefix=CALLS

// Unused and equal collectives all stay, and only the one that bears on the loss has a gradient.
// CHECK-LABEL: @f_forward(
// CHECK-COUNT-4: autodiff.all_reduce
// CHECK-NOT: autodiff.all_reduce
// CALLS-COUNT-4: llvm.call @autodiffRtAllReduce
// CALLS-NOT: llvm.call @autodiffRtAllReduce
func.func @f(%x: tensor<f32>) -> tensor<f32> attributes {autodiff.recompute} {
  %0 = autodiff.all_reduce %x : tensor<f32>
  %1 = autodiff.all_reduce %x : tensor<f32>
  %2 = autodiff.all_reduce %x : tensor<f32>
  %3 = autodiff.sin %1 : tensor<f32>
  return %3 : tensor<f32>
}
