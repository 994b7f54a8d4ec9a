// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --ad-bufferize | FileCheck %s

// A nest loses its results, and stores into the buffer of its init.
// CHECK-LABEL: @nest(%arg0: memref<?xf32>, %arg1: f32, %arg2: index) -> memref<f32>
// CHECK-NEXT: %[[SUM:.*]] = ad_kernel.alloc[] fill(%arg1 : f32) : memref<f32>
// CHECK-NEXT: ad_kernel.nest (%[[I:.*]]) in (%arg2) {
// CHECK-NEXT: %[[V:.*]] = memref.load %arg0[%[[I]]]
// CHECK-NEXT: ad_kernel.store addf %[[V]], %[[SUM]][]
// CHECK: ad_kernel.release %arg0 : memref<?xf32>
// CHECK-NEXT: return %[[SUM]]
func.func @nest(%x: tensor<?xf32>, %zero: f32, %n: index) -> tensor<f32> {
  %init = tensor.splat %zero : tensor<f32>
  %sum = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %x[%i] : tensor<?xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  ad_kernel.release %x : tensor<?xf32>
  return %sum : tensor<f32>
}

// An update runs in place, and a reshape is a view. Neither copies.
// CHECK-LABEL: @in_place
// CHECK-NEXT: %[[OWN:.*]] = ad_kernel.make_unique %arg0 : memref<8xf32>
// CHECK-NEXT: memref.store %arg1, %[[OWN]][%arg2]
// CHECK-NEXT: %[[VIEW:.*]] = ad_kernel.view %[[OWN]][] : memref<8xf32> to memref<2x4xf32>
// CHECK-NEXT: return %[[VIEW]]
func.func @in_place(%x: tensor<8xf32>, %v: f32, %i: index) -> tensor<2x4xf32> {
  %own = ad_kernel.make_unique %x : tensor<8xf32>
  %new = tensor.insert %v into %own[%i] : tensor<8xf32>
  %r = ad_kernel.reshape %new[] : tensor<8xf32> to tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

// A call of the runtime gets a new buffer for each result.
// CHECK-LABEL: @library
// CHECK-NEXT: %[[OUT:.*]] = ad_kernel.alloc[%arg0] : memref<?xf32>
// CHECK-NEXT: ad_kernel.library "fill"(%arg0 : index) outs(%[[OUT]] : memref<?xf32>)
func.func @library(%n: index) -> tensor<?xf32> {
  %r = ad_kernel.library "fill"(%n : index) [%n] -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// Code on memrefs stays as it is.
// CHECK-LABEL: @own_buffer
// CHECK-NEXT: memref.load %arg0[]
// CHECK-NEXT: return
func.func @own_buffer(%x: memref<f32>) -> f32 {
  %v = memref.load %x[] : memref<f32>
  return %v : f32
}

// -----

// A constant becomes a global, whose memory is borrowed and so never freed or written.
// CHECK: memref.global "private" constant @[[GLOBAL:.*]] : memref<2xi32> = dense<[1, 2]>
// CHECK: func @constant
// CHECK-NEXT: %[[MEMORY:.*]] = memref.get_global @[[GLOBAL]]
// CHECK-NEXT: ad_kernel.view borrowed %[[MEMORY]][]
func.func @constant() -> tensor<2xi32> {
  %r = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %r : tensor<2xi32>
}

// -----

func.func @unconverted(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{'math.sin' op cannot be compiled: it has no lowering on tensors}}
  %r = math.sin %x : tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

// expected-error @below {{has the type 'tensor<*xf32>', but only ranked, dense tensors of numbers can be compiled}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}
