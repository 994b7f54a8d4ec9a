// RUN: autodiff-opt %s | autodiff-opt | FileCheck %s

// CHECK-LABEL: @row_sums
//       CHECK: ad_kernel.nest (%[[I:.*]], %[[J:.*]]) in (%arg2, 8) outs(%[[D:.*]] = %arg1 : tensor<?xf32>) attributes {ordered = array<i64: 1>} {
//       CHECK:   %[[B:.*]] = ad_kernel.broadcast_index %[[I]] from %arg2 to %arg3
//       CHECK:   ad_kernel.store addf %{{.*}}, %[[D]][%[[I]]] : memref<?xf32>
func.func @row_sums(%x: tensor<?x8xf32>, %init: tensor<?xf32>, %n: index, %m: index) -> tensor<?xf32> {
  %sums = ad_kernel.nest (%i, %j) in (%n, 8) outs(%d = %init : tensor<?xf32>) attributes {ordered = array<i64: 1>} {
    %b = ad_kernel.broadcast_index %i from %n to %m
    %v = tensor.extract %x[%b, %j] : tensor<?x8xf32>
    ad_kernel.store addf %v, %d[%i] : memref<?xf32>
  }
  return %sums : tensor<?xf32>
}

// CHECK-LABEL: @checked_reshape
//       CHECK: ad_kernel.check %arg1, "cannot make {} rows"(%arg2)
//       CHECK: ad_kernel.reshape %arg0[%arg2] : tensor<?xf32> to tensor<?x2xf32>
func.func @checked_reshape(%x: tensor<?xf32>, %ok: i1, %n: index) -> tensor<?x2xf32> {
  ad_kernel.check %ok, "cannot make {} rows"(%n)
  %r = ad_kernel.reshape %x[%n] : tensor<?xf32> to tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// CHECK-LABEL: @sparse_row
//       CHECK: %{{.*}}, %[[LENGTH:.*]] = ad_kernel.sparse_row %arg0[%arg1] : tensor<?xi64>
//       CHECK: return %[[LENGTH]]
func.func @sparse_row(%indptr: tensor<?xi64>, %row: index) -> index {
  %start, %length = ad_kernel.sparse_row %indptr[%row] : tensor<?xi64>
  return %length : index
}
