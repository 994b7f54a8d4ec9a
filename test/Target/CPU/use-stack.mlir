// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v3' --ad-use-stack | FileCheck %s

// CHECK-LABEL: @local
// CHECK-NEXT: %[[MEMORY:.*]] = memref.alloca() {{.*}} : memref<8xf64>
// CHECK: scf.for
// CHECK-NEXT: %[[ROW:.*]] = ad_kernel.view borrowed %[[MEMORY]]
// CHECK-NEXT: memref.store %arg0, %[[ROW]]
// CHECK-NOT: ad_kernel.release
func.func @local(%v: f64, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %t = %c0 to %n step %c1 {
    %row = ad_kernel.alloc[] : memref<8xf64>
    memref.store %v, %row[%c0] : memref<8xf64>
    ad_kernel.release %row : memref<8xf64>
  }
  return
}

// CHECK-LABEL: @returned_or_large
// CHECK-NEXT: ad_kernel.alloc[] : memref<8xf64>
// CHECK-NEXT: ad_kernel.alloc[] : memref<65xf64>
func.func @returned_or_large() -> memref<8xf64> {
  %row = ad_kernel.alloc[] : memref<8xf64>
  %large = ad_kernel.alloc[] : memref<65xf64>
  ad_kernel.release %large : memref<65xf64>
  return %row : memref<8xf64>
}

// CHECK-LABEL: @recursive
// CHECK-NEXT: ad_kernel.alloc
func.func @recursive() {
  %row = ad_kernel.alloc[] : memref<8xf64>
  func.call @recursive() : () -> ()
  ad_kernel.release %row : memref<8xf64>
  return
}
