// RUN: autodiff-opt %s --ad-set-target=cpu=x86-64-v3 --linalg-generalize-named-ops --ad-tile-and-vectorize | FileCheck %s

// Whole tiles become vectors, and the rest stays.
// CHECK-LABEL: @map
// CHECK: scf.for
// CHECK: math.exp %{{.*}} : vector<16xf32>
// CHECK: math.exp %{{.*}} : f32
func.func @map(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.exp ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}

// The sums of a tile are carried by the loop over the depth.
// CHECK-LABEL: @product
// CHECK: scf.for {{.*}} to %c32 step %c1 iter_args({{.*}} -> (vector<4x16xf32>)
// CHECK-NOT: vector.reduction
// CHECK-NOT: linalg.
func.func @product(%a: memref<8x32xf32>, %b: memref<32x64xf32>, %c: memref<8x64xf32>) {
  linalg.matmul ins(%a, %b : memref<8x32xf32>, memref<32x64xf32>) outs(%c : memref<8x64xf32>)
  return
}

// CHECK-LABEL: @integers
// CHECK-NEXT: linalg.generic
func.func @integers(%x: memref<64xi32>, %y: memref<64xi32>) {
  linalg.div ins(%x, %y : memref<64xi32>, memref<64xi32>) outs(%y : memref<64xi32>)
  return
}
