// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

// An op that moves elements has the opposite move as its gradient.

!vector = tensor<4xf64>
!scalar = tensor<f64>
!wide = tensor<2x4xf64>
!rows = tensor<2xf64>

// The inverse of the permutation [1, 2, 0] is [2, 0, 1].
// CHECK-LABEL: func.func @transpose_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.transpose %[[DOUT]], permutation = [2, 0, 1] :
// CHECK: return %[[DX]] :
func.func @transpose_vjp(%x: tensor<2x3x4xf64>, %dout: tensor<3x4x2xf64>) -> tensor<2x3x4xf64> {
  %out, %dx = autodiff.vjp @transpose(%x, %dout), wrt = [0] : (tensor<2x3x4xf64>, tensor<3x4x2xf64>) -> (tensor<3x4x2xf64>, tensor<2x3x4xf64>)
  return %dx : tensor<2x3x4xf64>
}
func.func private @transpose(%x: tensor<2x3x4xf64>) -> tensor<3x4x2xf64> {
  %r = autodiff.transpose %x, permutation = [1, 2, 0] : tensor<2x3x4xf64>
  return %r : tensor<3x4x2xf64>
}

// dout takes the shape of x.
// CHECK-LABEL: func.func @reshape_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[SHAPE:.*]] = arith.constant dense<[2, 4]> :
// CHECK-DAG: %[[DX:.*]] = autodiff.reshape %[[DOUT]], %[[SHAPE]] :
// CHECK: return %[[DX]] :
func.func @reshape_vjp(%x: !wide, %dout: tensor<8xf64>) -> !wide {
  %out, %dx = autodiff.vjp @reshape(%x, %dout), wrt = [0] : (!wide, tensor<8xf64>) -> (tensor<8xf64>, !wide)
  return %dx : !wide
}
func.func private @reshape(%x: !wide) -> tensor<8xf64> {
  %shape = arith.constant dense<8> : tensor<1xi64>
  %r = autodiff.reshape %x, %shape : !wide, tensor<1xi64>
  return %r : tensor<8xf64>
}

// The element before the slice and the two after it get 0.
// CHECK-LABEL: func.func @slice_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[DX:.*]] = autodiff.pad %[[DOUT]], %[[ZERO]], low = [1], high = [2] :
// CHECK: return %[[DX]] :
func.func @slice_vjp(%x: !vector, %dout: tensor<1xf64>) -> !vector {
  %out, %dx = autodiff.vjp @slice(%x, %dout), wrt = [0] : (!vector, tensor<1xf64>) -> (tensor<1xf64>, !vector)
  return %dx : !vector
}
func.func private @slice(%x: !vector) -> tensor<1xf64> {
  %r = autodiff.slice %x, axis = 0, start = 1, stop = 2 : !vector
  return %r : tensor<1xf64>
}

// Each operand gets its own range of dout.
// CHECK-LABEL: func.func @concat_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.slice %[[DOUT]], axis = 0, start = 0, stop = 4, step = 1 :
// CHECK-DAG: %[[DY:.*]] = autodiff.slice %[[DOUT]], axis = 0, start = 4, stop = 6, step = 1 :
// CHECK: return %[[DX]], %[[DY]] :
func.func @concat_vjp(%x: !vector, %y: !rows, %dout: tensor<6xf64>) -> (!vector, !rows) {
  %out, %dx, %dy = autodiff.vjp @concat(%x, %y, %dout), wrt = [0, 1] : (!vector, !rows, tensor<6xf64>) -> (tensor<6xf64>, !vector, !rows)
  return %dx, %dy : !vector, !rows
}
func.func private @concat(%x: !vector, %y: !rows) -> tensor<6xf64> {
  %r = autodiff.concat %x, %y, axis = 0 : !vector, !rows
  return %r : tensor<6xf64>
}

// Negative padding cuts the border off again.
// CHECK-LABEL: func.func @pad_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[FILL:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.pad %[[DOUT]], %{{.*}}, low = [-1], high = [-2] :
// CHECK: return %[[DX]] :
func.func @pad_vjp(%x: !vector, %fill: !scalar, %dout: tensor<7xf64>) -> !vector {
  %out, %dx = autodiff.vjp @pad(%x, %fill, %dout), wrt = [0] : (!vector, !scalar, tensor<7xf64>) -> (tensor<7xf64>, !vector)
  return %dx : !vector
}
func.func private @pad(%x: !vector, %fill: !scalar) -> tensor<7xf64> {
  %r = autodiff.pad %x, %fill, low = [1], high = [2] : !vector, !scalar
  return %r : tensor<7xf64>
}

// dout rolls the other way.
// CHECK-LABEL: func.func @roll_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.roll %[[DOUT]], shifts = [-1], axes = [0] :
// CHECK: return %[[DX]] :
func.func @roll_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @roll(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @roll(%x: !vector) -> !vector {
  %r = autodiff.roll %x, shifts = [1], axes = [0] : !vector
  return %r : !vector
}

// dx is the sum of the three copies.
// CHECK-LABEL: func.func @tile_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[SHAPE:.*]] = arith.constant dense<[3, 4]> :
// CHECK-DAG: %[[COPIES:.*]] = autodiff.reshape %[[DOUT]], %[[SHAPE]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.reduce_sum %[[COPIES]], axes = [0] :
// CHECK: return %[[DX]] :
func.func @tile_vjp(%x: !vector, %dout: tensor<12xf64>) -> !vector {
  %out, %dx = autodiff.vjp @tile(%x, %dout), wrt = [0] : (!vector, tensor<12xf64>) -> (tensor<12xf64>, !vector)
  return %dx : !vector
}
func.func private @tile(%x: !vector) -> tensor<12xf64> {
  %r = autodiff.tile %x, multiples = [3] : !vector
  return %r : tensor<12xf64>
}
