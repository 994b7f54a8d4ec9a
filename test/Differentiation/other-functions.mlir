// RUN: autodiff-opt %s --autodiff-reverse=entry=f | FileCheck %s

// CHECK-LABEL: llvm.func @f
// CHECK: func.func @f_grad(%[[X:.*]]: f32) -> (f32, f32)
// CHECK: %[[SLOPE:.*]] = math.cos %[[X]]
// CHECK: return %{{.*}}, %[[SLOPE]]
llvm.func @f(%x: f32) -> f32 {
  %0 = llvm.call @sine(%x) : (f32) -> f32
  llvm.return %0 : f32
}
llvm.func @sine(%x: f32) -> f32 {
  %0 = math.sin %x : f32
  llvm.return %0 : f32
}

// CHECK-LABEL: gpu.module @kernels
// CHECK: gpu.func @slopes
// CHECK: %[[X:.*]] = memref.load
// CHECK: %[[SLOPE:.*]] = math.cos %[[X]]
// CHECK: memref.store %[[SLOPE]]
gpu.module @kernels {
  gpu.func @curve(%x: f32) -> f32 {
    %0 = math.sin %x : f32
    gpu.return %0 : f32
  }
  gpu.func @slopes(%data: memref<?xf32>) kernel {
    %i = gpu.thread_id x
    %x = memref.load %data[%i] : memref<?xf32>
    %y, %dx = autodiff.grad @curve(%x), wrt = [0] : (f32) -> (f32, f32)
    memref.store %dx, %data[%i] : memref<?xf32>
    gpu.return
  }
}
