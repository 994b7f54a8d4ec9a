// RUN: autodiff-opt %s --ad-adopt-kernels | FileCheck %s

module attributes {gpu.container_module} {
  // CHECK-LABEL: @helper
  // CHECK: %[[CELL:.*]] = memref.alloca() : memref<f32>
  // CHECK: %[[X:.*]] = ad_kernel.alloc[%arg0] {device}
  // CHECK: %[[BASE:[^,]*]], {{.*}}%[[SIZE:sizes[^,]*]], {{.*}} = memref.extract_strided_metadata %[[X]]
  // CHECK: gpu.launch_func @kernels::@kernel_0 {{.*}} %[[BASE]] : memref<f32>, %[[SIZE]] : index)
  // CHECK: ad_kernel.library "autodiffRtDeviceRead"({{.*}}, %[[CELL]],
  // CHECK-NEXT: memref.load %[[CELL]][]
  func.func private @helper(%n: index) -> f32 {
    %c1 = arith.constant 1 : index
    %x = memref.alloc(%n) : memref<?xf32>
    gpu.launch_func @outlined::@clear blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1) args(%x : memref<?xf32>)
    %v = memref.load %x[%c1] : memref<?xf32>
    return %v : f32
  }

  // CHECK-NOT: @outlined
  // CHECK: gpu.module @kernels
  // CHECK-NEXT: gpu.func @kernel_0(%arg0: memref<i64>, %arg1: i64, %arg2: memref<f32>, %arg3: index)
  // CHECK-NEXT: memref.reinterpret_cast %arg2 to offset: [0], sizes: [%arg3], strides: [1]
  gpu.module @outlined {
    gpu.func @clear(%x: memref<?xf32>) kernel {
      %i = gpu.block_id x
      %zero = arith.constant 0.0 : f32
      memref.store %zero, %x[%i] : memref<?xf32>
      gpu.return
    }
  }
}
