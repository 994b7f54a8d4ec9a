// RUN: autodiff-opt %s --split-input-file --ad-version-entries --autodiff-reverse --canonicalize | FileCheck %s

!t = tensor<?xf32>

func.func private @product(%x: !t, %y: !t) -> tensor<f32> {
  %0 = autodiff.mul %x, %y : !t
  %1 = autodiff.reduce_sum %0 : !t
  return %1 : tensor<f32>
}

// CHECK-LABEL: @meet
// CHECK: arith.cmpi eq
// CHECK: scf.if
// CHECK: autodiff.expect_shape
// CHECK-NOT: sum_to_shape
// CHECK: else
// CHECK-COUNT-2: sum_to_shape
func.func @meet(%x: !t, %y: !t) -> (!t, !t) {
  %r:3 = autodiff.grad @product(%x, %y), wrt = [0, 1] : (!t, !t) -> (tensor<f32>, !t, !t)
  return %r#1, %r#2 : !t, !t
}

// -----

!t = tensor<?xf32>

// CHECK-LABEL: @apart
// CHECK-NOT: scf.if
func.func @apart(%x: !t, %y: !t, %n: index) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%kept = %x, %grown = %y) -> (!t, !t) {
    %0 = autodiff.mul %kept, %x : !t
    %1 = autodiff.concat %grown, %y, axis = 0 : !t
    scf.yield %0, %1 : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}
