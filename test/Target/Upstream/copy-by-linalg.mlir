// RUN: autodiff-opt %s --ad-copy-by-linalg | FileCheck %s --implicit-check-not=memref.copy

// CHECK: linalg.copy ins(%arg0 : memref<8xf32, strided<[2]>>) outs(%arg1 : memref<8xf32>)
func.func @strided(%from: memref<8xf32, strided<[2]>>, %to: memref<8xf32>) {
  memref.copy %from, %to : memref<8xf32, strided<[2]>> to memref<8xf32>
  return
}
