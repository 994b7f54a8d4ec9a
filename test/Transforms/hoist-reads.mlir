// RUN: autodiff-opt %s --split-input-file --ad-hoist-reads | FileCheck %s

// The read takes its index and its guard along.
// CHECK-LABEL: @swap
// CHECK: %[[NEXT:.*]] = arith.addi
// CHECK: cf.assert
// CHECK: tensor.extract %[[S:.*]][%[[NEXT]]]
// CHECK: tensor.insert %{{.*}} into %[[S]]
func.func @swap(%x: tensor<?xf32>, %v: f32, %n: index, %safe: i1) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%s = %x) -> tensor<?xf32> {
    %t = tensor.insert %v into %s[%i] : tensor<?xf32>
    %next = arith.addi %i, %c1 : index
    cf.assert %safe, "unsafe"
    %old = tensor.extract %s[%next] : tensor<?xf32>
    %u = tensor.insert %old into %t[%c1] : tensor<?xf32>
    scf.yield %u : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// -----

// A read of a view is a read of its source.
// CHECK-LABEL: @view
// CHECK: autodiff.transpose
// CHECK: tensor.extract_slice
// CHECK: tensor.insert %
func.func private @view(%s: tensor<?x?xf32>, %v: f32, %i: index) -> (tensor<?x?xf32>, tensor<4xf32>) {
  %t = tensor.insert %v into %s[%i, %i] : tensor<?x?xf32>
  %m = autodiff.transpose %s, permutation = [1, 0] : tensor<?x?xf32>
  %row = tensor.extract_slice %m[%i, 0] [1, 4] [1, 1] : tensor<?x?xf32> to tensor<4xf32>
  return %t, %row : tensor<?x?xf32>, tensor<4xf32>
}

// -----

// This read needs the update's result, and stays.
// CHECK-LABEL: @dependent
// CHECK: %[[T:.*]] = tensor.insert %{{.*}} into %[[S:.*]][
// CHECK: tensor.extract %[[T]]
// CHECK: tensor.extract %[[S]]
func.func private @dependent(%s: tensor<?xindex>, %i: index, %j: index) -> index {
  %t = tensor.insert %i into %s[%i] : tensor<?xindex>
  %k = tensor.extract %t[%j] : tensor<?xindex>
  %old = tensor.extract %s[%k] : tensor<?xindex>
  return %old : index
}

// -----

// CHECK-LABEL: @slice
// CHECK-SAME: (%[[S:[^:]*]]:
// CHECK-NOT: seq_slice
// CHECK: cf.assert
// CHECK: autodiff.seq_get %[[S]],
!list = !autodiff.seq<tensor<2xf32>>
func.func private @slice(%s: !list, %start: index, %stop: index, %i: index) -> tensor<2xf32> {
  %c2 = arith.constant 2 : index
  %part = autodiff.seq_slice %s, %start, %stop, %c2 : !list, index, index, index
  %item = autodiff.seq_get %part, %i : !list, index
  return %item : tensor<2xf32>
}

// -----

// A slice is cleared as late as can be, so that what was read from it needs no copy.
// CHECK-LABEL: @clearing
// CHECK: tensor.extract_slice
// CHECK-NEXT: math.sin
// CHECK-NEXT: tensor.insert_slice
func.func private @clearing(%s: tensor<?xf32>, %i: index) -> (tensor<?xf32>, tensor<4xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %old = tensor.extract_slice %s[%i] [4] [1] : tensor<?xf32> to tensor<4xf32>
  %t = tensor.insert_slice %zeros into %s[%i] [4] [1] : tensor<4xf32> into tensor<?xf32>
  %sin = math.sin %old : tensor<4xf32>
  return %t, %sin : tensor<?xf32>, tensor<4xf32>
}

// -----

// No trip reads the element that another has cleared, unless their indices differ.
// CHECK-LABEL: @cleared
// CHECK: iter_args(%{{.*}} = %arg1, %{{.*}} = %arg0, %[[OTHER:.*]] = %arg0)
// CHECK-NEXT: tensor.extract %arg0
// CHECK-NEXT: tensor.extract %[[OTHER]]
// CHECK-NEXT: tensor.insert %arg1 into %[[OTHER]]
// CHECK-NOT: tensor.insert
func.func @cleared(%x: tensor<?xf64>, %zero: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero, %a = %x, %b = %x) -> (f64, tensor<?xf64>, tensor<?xf64>) {
    %u = tensor.extract %a[%i] : tensor<?xf64>
    %v = tensor.extract %b[%c0] : tensor<?xf64>
    %a1 = tensor.insert %zero into %a[%i] : tensor<?xf64>
    %b1 = tensor.insert %zero into %b[%i] : tensor<?xf64>
    %t = math.fma %u, %v, %s : f64
    scf.yield %t, %a1, %b1 : f64, tensor<?xf64>, tensor<?xf64>
  }
  return %r#0 : f64
}
