// RUN: autodiff-opt %s --ad-inline-maps | FileCheck %s

// A map whose elements are each read once moves into its reader.
// CHECK-LABEL: @read_once
// CHECK: ad_kernel.nest (%[[I:.*]]) in (64) outs(%[[D:.*]] = %arg1 :
// CHECK-NEXT: %[[V:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK-NEXT: %[[EXP:.*]] = math.exp %[[V]]
// CHECK-NEXT: ad_kernel.store addf %[[EXP]], %[[D]][]
func.func @read_once(%x: tensor<64xf32>, %init: tensor<f32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<64xf32>
  %map = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    %exp = math.exp %v : f32
    ad_kernel.store assign %exp, %d[%i] : memref<64xf32>
  }
  %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %map[%i] : tensor<64xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %sum : tensor<f32>
}

// This reader would compute each exponential 32 times, so the map stays.
// CHECK-LABEL: @read_often
// CHECK: %[[MAP:.*]] = ad_kernel.nest
// CHECK: math.exp
// CHECK: ad_kernel.nest
// CHECK-NEXT: tensor.extract %[[MAP]]
func.func @read_often(%x: tensor<64xf32>, %init: tensor<32xf32>) -> tensor<32xf32> {
  %empty = tensor.empty() : tensor<64xf32>
  %map = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    %exp = math.exp %v : f32
    ad_kernel.store assign %exp, %d[%i] : memref<64xf32>
  }
  %sums = ad_kernel.nest (%i, %j) in (32, 64) outs(%d = %init : tensor<32xf32>) {
    %v = tensor.extract %map[%j] : tensor<64xf32>
    ad_kernel.store addf %v, %d[%i] : memref<32xf32>
  }
  return %sums : tensor<32xf32>
}

// A matrix product is marked for the GEMM. It takes in the transpose, which is
// only strides, but not the negation.
// CHECK-LABEL: @product
// CHECK: %[[NEGATED:.*]] = ad_kernel.nest
// CHECK-NEXT: tensor.extract %arg1
// CHECK: ad_kernel.nest (%[[I:.*]], %[[K:.*]], %[[J:.*]]) in (16, 16, 16) {{.*}} attributes {contraction}
// CHECK-NEXT: tensor.extract %arg0[%[[K]], %[[I]]]
// CHECK-NEXT: tensor.extract %[[NEGATED]][%[[K]], %[[J]]]
!matrix = tensor<16x16xf32>
func.func @product(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %transposed = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %a[%j, %i] : !matrix
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %negated = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %b[%i, %j] : !matrix
    %neg = arith.negf %v : f32
    ad_kernel.store assign %neg, %d[%i, %j] : memref<16x16xf32>
  }
  %r = ad_kernel.nest (%i, %k, %j) in (16, 16, 16) outs(%d = %c : !matrix) {
    %u = tensor.extract %transposed[%i, %k] : !matrix
    %v = tensor.extract %negated[%k, %j] : !matrix
    %p = arith.mulf %u, %v : f32
    ad_kernel.store addf %p, %d[%i, %j] : memref<16x16xf32>
  }
  return %r : !matrix
}

// Scalar code reads one element of a large transpose, so it reads the source instead.
// CHECK-LABEL: @one_element
// CHECK-NOT: ad_kernel.nest
// CHECK: %[[V:.*]] = tensor.extract %arg0[%arg2, %arg1]
// CHECK-NEXT: return %[[V]]
func.func @one_element(%x: !matrix, %row: index, %column: index) -> f32 {
  %empty = tensor.empty() : !matrix
  %transposed = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%j, %i] : !matrix
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %r = tensor.extract %transposed[%row, %column] : !matrix
  return %r : f32
}

// The map stays before the update of its source. A later read would force that update to copy.
// CHECK-LABEL: @updated_source
// CHECK: %[[MAP:.*]] = ad_kernel.nest
// CHECK: tensor.insert
// CHECK: tensor.extract %[[MAP]]
func.func @updated_source(%x: !matrix, %k: index, %new: f32) -> (!matrix, f32) {
  %empty = tensor.empty() : !matrix
  %transposed = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%j, %i] : !matrix
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %updated = tensor.insert %new into %x[%k, %k] : !matrix
  %old = tensor.extract %transposed[%k, %k] : !matrix
  return %updated, %old : !matrix, f32
}
