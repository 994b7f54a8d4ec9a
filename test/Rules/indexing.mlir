// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>
!wide = tensor<2x4xf64>
!rows = tensor<2xf64>

// dout is added to zeros at the indices, so that a repeated index gets a sum.
// CHECK-LABEL: func.func @gather_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[AT:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK-DAG: %[[DX:.*]] = autodiff.index_add %[[ZEROS]], %[[AT]], %[[DOUT]], axis = 0 :
// CHECK: return %[[DX]] :
func.func @gather_vjp(%x: !vector, %at: tensor<2xi64>, %dout: !rows) -> !vector {
  %out, %dx = autodiff.vjp @gather(%x, %at, %dout), wrt = [0] : (!vector, tensor<2xi64>, !rows) -> (!rows, !vector)
  return %dx : !vector
}
func.func private @gather(%x: !vector, %at: tensor<2xi64>) -> !rows {
  %r = autodiff.gather %x, %at : !vector, tensor<2xi64>
  return %r : !rows
}

// dx = dout, and each update gets the element of dout that it was added to.
// CHECK-LABEL: func.func @index_add_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[AT:arg1]]:{{.*}} %[[UPDATES:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[DUPDATES:.*]] = autodiff.gather %[[DOUT]], %[[AT]], axis = 0 :
// CHECK: return %[[DOUT]], %[[DUPDATES]] :
func.func @index_add_vjp(%x: !vector, %at: tensor<2xi64>, %updates: !rows, %dout: !vector) -> (!vector, !rows) {
  %out, %dx, %dupdates = autodiff.vjp @index_add(%x, %at, %updates, %dout), wrt = [0, 2] : (!vector, tensor<2xi64>, !rows, !vector) -> (!vector, !vector, !rows)
  return %dx, %dupdates : !vector, !rows
}
func.func private @index_add(%x: !vector, %at: tensor<2xi64>, %updates: !rows) -> !vector {
  %r = autodiff.index_add %x, %at, %updates : !vector, tensor<2xi64>, !rows
  return %r : !vector
}

// The overwritten element gets 0, and the update gets what that element would have.
// CHECK-LABEL: func.func @scatter_nd_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[AT:arg1]]:{{.*}} %[[UPDATES:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK-DAG: %[[DX:.*]] = autodiff.scatter_nd %[[DOUT]], %[[AT]], %[[ZEROS]] :
// CHECK-DAG: %[[DUPDATES:.*]] = autodiff.gather_nd %[[DOUT]], %[[AT]] :
// CHECK: return %[[DX]], %[[DUPDATES]] :
func.func @scatter_nd_vjp(%x: !vector, %at: tensor<1x1xi64>, %updates: tensor<1xf64>, %dout: !vector) -> (!vector, tensor<1xf64>) {
  %out, %dx, %dupdates = autodiff.vjp @scatter_nd(%x, %at, %updates, %dout), wrt = [0, 2] : (!vector, tensor<1x1xi64>, tensor<1xf64>, !vector) -> (!vector, !vector, tensor<1xf64>)
  return %dx, %dupdates : !vector, tensor<1xf64>
}
func.func private @scatter_nd(%x: !vector, %at: tensor<1x1xi64>, %updates: tensor<1xf64>) -> !vector {
  %r = autodiff.scatter_nd %x, %at, %updates : !vector, tensor<1x1xi64>, tensor<1xf64>
  return %r : !vector
}

// With one pick in each row, dx is dout under a mask. A negative index counts from the end.
// CHECK-LABEL: func.func @take_along_axis_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[AT:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[FOUR:.*]] = arith.constant 4 : i64
// CHECK-DAG: %[[NEGATIVE:.*]] = autodiff.lt %[[AT]], %{{.*}} :
// CHECK-DAG: %[[WRAPPED:.*]] = autodiff.add %[[AT]], %[[FOUR]] :
// CHECK-DAG: %[[PICK:.*]] = autodiff.select %[[NEGATIVE]], %[[WRAPPED]], %[[AT]] :
// CHECK-DAG: %[[COLUMN:.*]] = autodiff.iota %{{.*}}, axis = 1 :
// CHECK-DAG: %[[MASK:.*]] = autodiff.eq %[[COLUMN]], %[[PICK]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.select %[[MASK]], %[[DOUT]], %[[ZERO]] :
// CHECK: return %[[DX]] :
func.func @take_along_axis_vjp(%x: !wide, %at: tensor<2x1xi64>, %dout: tensor<2x1xf64>) -> !wide {
  %out, %dx = autodiff.vjp @take_along_axis(%x, %at, %dout), wrt = [0] : (!wide, tensor<2x1xi64>, tensor<2x1xf64>) -> (tensor<2x1xf64>, !wide)
  return %dx : !wide
}
func.func private @take_along_axis(%x: !wide, %at: tensor<2x1xi64>) -> tensor<2x1xf64> {
  %r = autodiff.take_along_axis %x, %at, axis = 1 : !wide, tensor<2x1xi64>
  return %r : tensor<2x1xf64>
}

// CHECK-LABEL: func.func @add_along_axis_vjp(
// CHECK-SAME: %[[AT:arg1]]:{{.*}} %[[DOUT:arg3]]:
// CHECK: %[[DUPDATES:.*]] = autodiff.take_along_axis %[[DOUT]], %[[AT]], axis = 0 :
// CHECK: return %[[DOUT]], %[[DUPDATES]] :
func.func @add_along_axis_vjp(%x: !vector, %at: tensor<2xi64>, %updates: !rows, %dout: !vector) -> (!vector, !rows) {
  %out, %dx, %dupdates = autodiff.vjp @add_along_axis(%x, %at, %updates, %dout), wrt = [0, 2] : (!vector, tensor<2xi64>, !rows, !vector) -> (!vector, !vector, !rows)
  return %dx, %dupdates : !vector, !rows
}
func.func private @add_along_axis(%x: !vector, %at: tensor<2xi64>, %updates: !rows) -> !vector {
  %r = autodiff.add_along_axis %x, %at, %updates, axis = 0 : !vector, tensor<2xi64>, !rows
  return %r : !vector
}
