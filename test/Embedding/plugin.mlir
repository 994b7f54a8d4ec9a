// UNSUPPORTED: asan
// DEFINE: %{opt} = mlir-opt %s --load-dialect-plugin=%libraries/libAutodiffPlugin.so --load-pass-plugin=%libraries/libAutodiffPlugin.so
// RUN: %{opt} --pass-pipeline='builtin.module(autodiff-reverse{entry=f})' | FileCheck %s
// RUN: %{opt} --pass-pipeline='builtin.module(autodiff-reverse{entry=f},autodiff-to-cpu)' | FileCheck %s --check-prefix=CPU

// CHECK-LABEL: func.func @f_grad
// CHECK: autodiff.cos
// CPU: llvm.func @autodiff_f_grad
func.func @f(%x: tensor<4xf32>) -> tensor<f32> {
  %0 = autodiff.sin %x : tensor<4xf32>
  %1 = math.exp %0 : tensor<4xf32>
  %2 = autodiff.reduce_sum %1 : tensor<4xf32>
  return %2 : tensor<f32>
}
