// RUN: autodiff-opt %s --autodiff-to-nvptx=chip=sm_90 | FileCheck %s

// CHECK-DAG: llvm.func @autodiff_sum(
// CHECK-DAG: llvm.call @autodiffRtDeviceEnqueue(
// CHECK-DAG: gpu.binary @kernels {{.*}}.target sm_90{{.*}}.shared{{.*}}shfl.sync.bfly{{.*}}bar.sync
func.func @sum(%x: tensor<?xf32>) -> tensor<f32> {
  %0 = autodiff.reduce_sum %x : tensor<?xf32>
  return %0 : tensor<f32>
}
