// RUN: autodiff-opt %s --ad-profile | FileCheck %s

// Kernel 0 reads 8 of the 1000 elements and writes 8, which makes 64 bytes.
// The inner nest is part of it, and reports nothing.
// CHECK-LABEL: @nest
// CHECK: ad_kernel.store
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-DAG: %[[NUMBER:.*]] = arith.constant 0 : index
// CHECK-DAG: %[[BYTES:.*]] = arith.constant 64 : index
// CHECK: ad_kernel.library "autodiffRtEndKernel"(%[[NUMBER]], %[[BYTES]] :
func.func @nest(%x: memref<500x2xf32>, %y: memref<4x2xf32>) {
  ad_kernel.nest (%i) in (4) {
    ad_kernel.nest (%j) in (2) {
      %v = memref.load %x[%i, %j] : memref<500x2xf32>
      ad_kernel.store assign %v, %y[%i, %j] : memref<4x2xf32>
    }
  }
  return
}

// Kernel 1 is a copy of 16 bytes, which are read and written. It reports only if it happens.
// CHECK-LABEL: @copy
// CHECK: %[[OWN:.*]] = ad_kernel.make_unique
// CHECK-DAG: %[[OLD:.*]] = memref.extract_aligned_pointer_as_index %arg0
// CHECK-DAG: %[[NEW:.*]] = memref.extract_aligned_pointer_as_index %[[OWN]]
// CHECK: %[[MOVED:.*]] = arith.cmpi ne, %[[OLD]], %[[NEW]]
// CHECK-NEXT: scf.if %[[MOVED]]
// CHECK-DAG: %[[NUMBER:.*]] = arith.constant 1 : index
// CHECK-DAG: %[[BYTES:.*]] = arith.constant 32 : index
// CHECK: ad_kernel.library "autodiffRtEndKernel"(%[[NUMBER]], %[[BYTES]] :
func.func @copy(%x: memref<4xf32>) -> memref<4xf32> {
  %own = ad_kernel.make_unique %x : memref<4xf32>
  return %own : memref<4xf32>
}

// Scalar code is no kernel.
// CHECK-LABEL: @scalar
// CHECK-NOT: autodiffRtEndKernel
func.func @scalar(%x: memref<f32>) -> f32 {
  %v = memref.load %x[] : memref<f32>
  return %v : f32
}
