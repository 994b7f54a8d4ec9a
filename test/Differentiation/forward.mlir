// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

// One loop carries the value and its tangent, and saves nothing. A linear op is its own rule.
// CHECK-LABEL: @carried
// CHECK-NOT: tensor.empty
// CHECK: scf.for {{.*}} iter_args(%[[U:.*]] = %arg0, %[[DU:.*]] = %arg2)
// CHECK-NEXT: %[[R:.*]] = autodiff.roll %[[U]],
// CHECK-NEXT: %[[DR:.*]] = autodiff.roll %[[DU]],
// CHECK-NEXT: %[[S:.*]] = autodiff.sin %[[R]]
// CHECK-NEXT: %[[C:.*]] = autodiff.cos %[[R]]
// CHECK-NEXT: %[[DS:.*]] = autodiff.mul %[[DR]], %[[C]]
// CHECK-NEXT: scf.yield %[[S]], %[[DS]]
// CHECK-NOT: scf.for
func.func private @iterate(%x: tensor<9xf64>, %n: index) -> tensor<9xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %x) -> tensor<9xf64> {
    %v = autodiff.roll %u, shifts = [1], axes = [0] : tensor<9xf64>
    %s = autodiff.sin %v : tensor<9xf64>
    scf.yield %s : tensor<9xf64>
  }
  return %r : tensor<9xf64>
}
func.func @carried(%x: tensor<9xf64>, %n: index, %dx: tensor<9xf64>) -> tensor<9xf64> {
  %r, %dr = autodiff.jvp @iterate(%x, %n, %dx), wrt = [0] : (tensor<9xf64>, index, tensor<9xf64>) -> (tensor<9xf64>, tensor<9xf64>)
  return %dr : tensor<9xf64>
}

// The state starts as a constant 0, where the slope of the root is infinite. A flag says
// whether its tangent exists yet.
// CHECK-LABEL: @absent
// CHECK: %[[NO:.*]] = arith.constant false
// CHECK: scf.for {{.*}} %[[HAS:[^ ]*]] = %[[NO]]) -> (f64, f64, i1)
// CHECK:   arith.select %[[HAS]],
func.func private @nest(%x: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero) -> f64 {
    %root = math.sqrt %s : f64
    %next = arith.addf %root, %x : f64
    scf.yield %next : f64
  }
  return %r : f64
}
func.func @absent(%x: f64, %n: index, %dx: f64) -> f64 {
  %r, %dr = autodiff.jvp @nest(%x, %n, %dx), wrt = [0] : (f64, index, f64) -> (f64, f64)
  return %dr : f64
}

// An op without a forward rule gets the transpose of its reverse rule, and no zeros are left.
// CHECK-LABEL: @transposed
// CHECK-NEXT: %[[X:.*]] = autodiff.triangular_solve %arg0, %arg2 :
// CHECK-NEXT: return %[[X]]
func.func private @solve(%a: tensor<3x3xf64>, %b: tensor<3x1xf64>) -> tensor<3x1xf64> {
  %x = autodiff.triangular_solve %a, %b : tensor<3x3xf64>, tensor<3x1xf64>
  return %x : tensor<3x1xf64>
}
func.func @transposed(%a: tensor<3x3xf64>, %b: tensor<3x1xf64>, %db: tensor<3x1xf64>) -> tensor<3x1xf64> {
  %x, %dx = autodiff.jvp @solve(%a, %b, %db), wrt = [1]
      : (tensor<3x3xf64>, tensor<3x1xf64>, tensor<3x1xf64>) -> (tensor<3x1xf64>, tensor<3x1xf64>)
  return %dx : tensor<3x1xf64>
}
