// RUN: autodiff-opt %s --ad-hoist-buffers | FileCheck %s

// The third buffer takes the memory of the first, and both leave both loops.
// CHECK-LABEL: @shared(
// CHECK: %[[A:.*]] = ad_kernel.alloc
// CHECK-NEXT: %[[B:.*]] = ad_kernel.alloc
// CHECK-NEXT: scf.for
// CHECK-NEXT: scf.for
// CHECK-NEXT: memref.store %arg1, %[[A]]
// CHECK-NEXT: memref.store %arg1, %[[B]]
// CHECK-NEXT: memref.store %arg1, %[[A]]
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-DAG: ad_kernel.release %[[A]]
// CHECK-DAG: ad_kernel.release %[[B]]
func.func @shared(%n: index, %x: f64, %like: memref<?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %like, %c0 : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %a = ad_kernel.alloc[%size] : memref<?xf64>
      memref.store %x, %a[%c0] : memref<?xf64>
      %b = ad_kernel.alloc[%size] : memref<?xf64>
      memref.store %x, %b[%c0] : memref<?xf64>
      ad_kernel.release %a : memref<?xf64>
      %c = ad_kernel.alloc[%size] : memref<?xf64>
      memref.store %x, %c[%c0] : memref<?xf64>
      ad_kernel.release %b : memref<?xf64>
      ad_kernel.release %c : memref<?xf64>
    }
  }
  return
}

// One is large, one has a size that may be invalid, and one outlives its iteration.
// CHECK-LABEL: @stays(
// CHECK-NOT: ad_kernel.alloc
// CHECK: scf.for
// CHECK-COUNT-3: ad_kernel.alloc
func.func @stays(%n: index, %first: memref<256xf64>) -> memref<256xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%state = %first) -> memref<256xf64> {
    %large = ad_kernel.alloc[] : memref<100000xf64>
    ad_kernel.release %large : memref<100000xf64>
    %unchecked = ad_kernel.alloc[%n] : memref<?xf64>
    ad_kernel.release %unchecked : memref<?xf64>
    %next = ad_kernel.alloc[] : memref<256xf64>
    ad_kernel.release %state : memref<256xf64>
    scf.yield %next : memref<256xf64>
  }
  return %last : memref<256xf64>
}
