// RUN: autodiff-opt %s --ad-version-entries | FileCheck %s
// RUN: autodiff-opt %s --ad-version-entries=entry=hidden | FileCheck %s --check-prefix=NAMED

!t = tensor<?xf32>

// Two unknown extents meet in a broadcast. The first branch states that they are
// equal, and the second is the original body.
// CHECK-LABEL: @broadcast
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0
// CHECK-DAG: %[[N:.*]] = tensor.dim %arg1
// CHECK: %[[EQUAL:.*]] = arith.cmpi eq, %[[N]], %[[M]]
// CHECK: scf.if %[[EQUAL]]
// CHECK: %[[Y:.*]] = autodiff.expect_shape %arg1
// CHECK: autodiff.mul %arg0, %[[Y]]
// CHECK: } else {
// CHECK-NEXT: autodiff.mul %arg0, %arg1
// NAMED-LABEL: @broadcast
// NAMED-NEXT: autodiff.mul
func.func @broadcast(%x: !t, %y: !t) -> !t {
  %r = autodiff.mul %x, %y : !t
  return %r : !t
}

// A private function is an entry only if `entry` names it.
// CHECK-LABEL: @hidden
// CHECK-NEXT: autodiff.mul
// NAMED-LABEL: @hidden
// NAMED: scf.if
func.func private @hidden(%x: !t, %y: !t) -> !t {
  %r = autodiff.mul %x, %y : !t
  return %r : !t
}

// The extents of a concatenation are not broadcast, so one body is enough.
// CHECK-LABEL: @no_broadcast
// CHECK-NEXT: autodiff.concat
func.func @no_broadcast(%x: !t, %y: !t) -> !t {
  %r = autodiff.concat %x, %y, axis = 0 : !t
  return %r : !t
}

// The first branch knows that no slice is clamped, and that the weights are two shorter.
// CHECK-LABEL: @stencil
// CHECK: arith.addi %{{.*}}, %c-2
// CHECK: arith.cmpi sge, %{{.*}}, %c2
// CHECK: scf.if
// CHECK: arith.maxsi %{{.*}}, %c2
// CHECK: autodiff.expect_shape %arg0
// CHECK: arith.addi %{{.*}}, %c-2
// CHECK: autodiff.expect_shape %arg1
func.func @stencil(%x: !t, %weights: !t) -> !t {
  %left = autodiff.slice %x, axis = 0, stop = -2 : !t
  %right = autodiff.slice %x, axis = 0, start = 2 : !t
  %sum = autodiff.add %left, %right : !t
  %r = autodiff.mul %sum, %weights : !t
  return %r : !t
}

// An upstream op requires equal extents, so one body is enough.
// CHECK-LABEL: @required
// CHECK-NEXT: arith.mulf
func.func @required(%x: !t, %y: !t) -> !t {
  %r = arith.mulf %x, %y : !t
  return %r : !t
}
