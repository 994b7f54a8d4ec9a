// RUN: autodiff-opt %s --ad-form-parallel-loops | FileCheck %s --implicit-check-not=linalg.

// CHECK-LABEL: @product
// CHECK: scf.parallel (%{{[^,]*}}) =
// CHECK-NOT: scf.parallel
// CHECK: scf.for
func.func @product(%a: memref<8x32xf32>, %b: memref<32x64xf32>, %c: memref<8x64xf32>) {
  linalg.matmul ins(%a, %b : memref<8x32xf32>, memref<32x64xf32>) outs(%c : memref<8x64xf32>)
  return
}

// CHECK-LABEL: @one_sum
// CHECK: scf.parallel (%{{.*}}) = (%c0) to (%c1)
// CHECK: scf.for
func.func @one_sum(%x: memref<8xf32>, %sum: memref<f32>) {
  linalg.dot ins(%x, %x : memref<8xf32>, memref<8xf32>) outs(%sum : memref<f32>)
  return
}

// CHECK-LABEL: @scalar_loop
// CHECK: scf.parallel
// CHECK-NEXT: scf.for
func.func @scalar_loop(%x: memref<8xf32>, %v: f32, %from: index, %to: index, %step: index) {
  scf.for %i = %from to %to step %step {
    memref.store %v, %x[%i] : memref<8xf32>
  }
  return
}
