// RUN: autodiff-opt %s --ad-state-loop-extents | FileCheck %s

!t = tensor<?xf32>

// Every trip keeps the extent of `%x`. That is stated in the body and after the loop.
// CHECK-LABEL: @kept
// CHECK: %[[LOOP:.*]] = scf.for {{.*}} iter_args(%[[S:.*]] = %arg0)
// CHECK: tensor.dim %arg0
// CHECK: %[[STATED:.*]] = autodiff.expect_shape %[[S]]
// CHECK-NEXT: autodiff.mul %[[STATED]], %arg0
// CHECK: scf.yield
// CHECK: %[[R:.*]] = autodiff.expect_shape %[[LOOP]]
// CHECK-NEXT: return %[[R]]
func.func @kept(%x: !t, %n: index) -> !t {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%s = %x) -> !t {
    %next = autodiff.mul %s, %x : !t
    scf.yield %next : !t
  }
  return %r : !t
}

// Nothing is stated of a tensor that grows, even beside one that keeps its extent.
// CHECK-LABEL: @grown
// CHECK: iter_args(%[[KEPT:.*]] = %arg0, %{{.*}} = %arg1)
// CHECK: autodiff.expect_shape %[[KEPT]]
// CHECK-NOT: expect_shape
// CHECK: scf.yield
func.func @grown(%x: !t, %y: !t, %n: index) -> (!t, !t) {
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c1 to %n step %c1 iter_args(%kept = %x, %grown = %y) -> (!t, !t) {
    %0 = autodiff.mul %kept, %x : !t
    %1 = autodiff.concat %grown, %y, axis = 0 : !t
    scf.yield %0, %1 : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

// A tensor of one element would grow to the extent of `%y`, so nothing is stated.
// CHECK-LABEL: @may_broadcast
// CHECK-NOT: expect_shape
func.func @may_broadcast(%x: !t, %y: !t, %n: index) -> !t {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%s = %x) -> !t {
    %next = autodiff.mul %s, %y : !t
    scf.yield %next : !t
  }
  return %r : !t
}

// With a lower bound on `%x`, both slices are known to have one extent.
// CHECK-LABEL: @shifts
// CHECK: %[[SHORTER:.*]] = arith.addi %{{.*}}, %c-1
// CHECK: autodiff.slice
// CHECK: arith.index_cast %[[SHORTER]]
// CHECK: autodiff.slice
// CHECK: arith.index_cast %[[SHORTER]]
func.func @shifts(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %bounded = arith.maxsi %n, %c1 : index
  %entry = arith.index_cast %bounded : index to i64
  %shape = tensor.from_elements %entry : tensor<1xi64>
  %y = autodiff.expect_shape %x, %shape, message = "empty" : tensor<?xf32>, tensor<1xi64> -> tensor<?xf32>
  %left = autodiff.slice %y, axis = 0, stop = -1 : tensor<?xf32>
  %right = autodiff.slice %y, axis = 0, start = 1 : tensor<?xf32>
  %r = autodiff.sub %right, %left : tensor<?xf32>
  return %r : tensor<?xf32>
}
