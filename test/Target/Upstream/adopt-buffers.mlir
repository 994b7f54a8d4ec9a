// RUN: autodiff-opt %s --ad-adopt-buffers | FileCheck %s

// CHECK-LABEL: @temporary
// CHECK-NEXT: %[[X:.*]] = ad_kernel.alloc[%arg0] : memref<?xf32>
// CHECK-NEXT: ad_kernel.release %[[X]]
func.func private @temporary(%n: index) {
  %x = memref.alloc(%n) : memref<?xf32>
  memref.dealloc %x : memref<?xf32>
  return
}

// CHECK-LABEL: @entry
// CHECK: %[[X:.*]] = ad_kernel.alloc
// CHECK: %[[SAME:.*]] = arith.cmpi eq
// CHECK: scf.if %[[SAME]]
// CHECK-NEXT: ad_kernel.retain %[[X]]
func.func @entry() -> (memref<8xf32>, memref<8xf32>) attributes {ad_kernel.export = "autodiff_f"} {
  %x = memref.alloc() : memref<8xf32>
  return %x, %x : memref<8xf32>, memref<8xf32>
}
