// RUN: autodiff-opt %s --split-input-file --ad-prepare-for-sparsifier | FileCheck %s

// CHECK-LABEL: @dense
// CHECK: scf.for
// CHECK-NEXT: %[[EMPTY:.*]] = tensor.empty()
// CHECK-NEXT: %[[NEXT:.*]] = linalg.exp {{.*}} outs(%[[EMPTY]] :
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @dense(%x: tensor<8xf32>, %from: index, %to: index, %step: index) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %r = scf.for %i = %from to %to step %step iter_args(%state = %x) -> tensor<8xf32> {
    %next = linalg.exp ins(%state : tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// -----

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>

// The old first value is saved before the new one takes its place.
// CHECK-LABEL: @sparse
// CHECK: scf.for {{.*}} iter_args(%[[A:.*]] = %arg1, %[[B:.*]] = %arg1)
// CHECK: %[[NEXT:.*]] = linalg.matvec
// CHECK-NEXT: %[[OLD:.*]] = bufferization.alloc_tensor() copy(%[[A]])
// CHECK-NEXT: %[[FIRST:.*]] = bufferization.materialize_in_destination %[[NEXT]] in %[[A]]
// CHECK-NEXT: %[[SECOND:.*]] = bufferization.materialize_in_destination %[[OLD]] in %[[B]]
// CHECK-NEXT: scf.yield %[[FIRST]], %[[SECOND]]
func.func @sparse(%m: tensor<8x8xf32, #CSR>, %x: tensor<8xf32>, %from: index, %to: index, %step: index) -> tensor<8xf32> {
  %zero = arith.constant 0.0 : f32
  %r:2 = scf.for %i = %from to %to step %step iter_args(%a = %x, %b = %x) -> (tensor<8xf32>, tensor<8xf32>) {
    %empty = tensor.empty() : tensor<8xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
    %next = linalg.matvec ins(%m, %b : tensor<8x8xf32, #CSR>, tensor<8xf32>) outs(%zeros : tensor<8xf32>) -> tensor<8xf32>
    scf.yield %next, %a : tensor<8xf32>, tensor<8xf32>
  }
  return %r#0 : tensor<8xf32>
}
