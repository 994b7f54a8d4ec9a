// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>
!scalar = tensor<f64>
!wide = tensor<2x4xf64>
!rows = tensor<2xf64>

// Each element gets the cotangent of its row.
// CHECK-LABEL: func.func @sum_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[COLUMN:.*]] = autodiff.expand_dims %[[DOUT]], axis = -1 :
// CHECK-DAG: %[[SHAPE:.*]] = arith.constant dense<[2, 4]> :
// CHECK-DAG: %[[DX:.*]] = autodiff.broadcast_to %[[COLUMN]], %[[SHAPE]] :
// CHECK: return %[[DX]] :
func.func @sum_vjp(%x: !wide, %dout: !rows) -> !wide {
  %out, %dx = autodiff.vjp @sum(%x, %dout), wrt = [0] : (!wide, !rows) -> (!rows, !wide)
  return %dx : !wide
}
func.func private @sum(%x: !wide) -> !rows {
  %r = autodiff.reduce_sum %x, axes = [1] : !wide
  return %r : !rows
}

// Each of the four elements gets dout / 4.
// CHECK-LABEL: func.func @mean_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[COUNT:.*]] = arith.constant dense<4.000000e+00> : tensor<f64>
// CHECK-DAG: %[[SHARE:.*]] = autodiff.div %[[DOUT]], %[[COUNT]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.broadcast_to %[[SHARE]], %{{.*}} :
// CHECK: return %[[DX]] :
func.func @mean_vjp(%x: !vector, %dout: !scalar) -> !vector {
  %out, %dx = autodiff.vjp @mean(%x, %dout), wrt = [0] : (!vector, !scalar) -> (!scalar, !vector)
  return %dx : !vector
}
func.func private @mean(%x: !vector) -> !scalar {
  %r = autodiff.reduce_mean %x : !vector
  return %r : !scalar
}

// The elements that equal the maximum, or are NaN, share dout equally.
// CHECK-LABEL: func.func @max_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[OUT:.*]] = autodiff.reduce_max %[[X]] :
// CHECK-DAG: %[[EQUAL:.*]] = autodiff.eq %[[X]], %[[OUT]] :
// CHECK-DAG: %[[NAN:.*]] = autodiff.is_nan %[[X]] :
// CHECK-DAG: %[[WINS:.*]] = autodiff.logical_or %[[EQUAL]], %[[NAN]] :
// CHECK-DAG: %[[ONES:.*]] = autodiff.cast %[[WINS]] :
// CHECK-DAG: %[[COUNT:.*]] = autodiff.reduce_sum %[[ONES]],
// CHECK-DAG: %[[SHARE:.*]] = autodiff.div %[[DOUT]], %[[COUNT]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.select %[[WINS]], %[[SHARE]], %[[ZERO]] :
// CHECK: return %[[DX]] :
func.func @max_vjp(%x: !vector, %dout: !scalar) -> !vector {
  %out, %dx = autodiff.vjp @max(%x, %dout), wrt = [0] : (!vector, !scalar) -> (!scalar, !vector)
  return %dx : !vector
}
func.func private @max(%x: !vector) -> !scalar {
  %r = autodiff.reduce_max %x : !vector
  return %r : !scalar
}

// dx = out (dout - sum(dout out)). That cancels at a dominant entry, which gets minus the sum of the
// others, since dx sums to 0.
// CHECK-LABEL: func.func @softmax_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[OUT:.*]] = autodiff.softmax %[[X]] :
// CHECK-DAG: %[[TERMS:.*]] = autodiff.mul %[[DOUT]], %[[OUT]] :
// CHECK-DAG: %[[MEAN:.*]] = autodiff.reduce_sum %[[TERMS]], axes = [-1], keep_dims :
// CHECK-DAG: %[[CENTRED:.*]] = autodiff.sub %[[DOUT]], %[[MEAN]] :
// CHECK-DAG: %[[PLAIN:.*]] = autodiff.mul %[[OUT]], %[[CENTRED]] :
// CHECK-DAG: %[[DOMINANT:.*]] = autodiff.gt %[[OUT]], %{{.*}} :
// CHECK-DAG: %[[OTHERS:.*]] = autodiff.select %[[DOMINANT]], %[[ZERO]], %[[PLAIN]] :
// CHECK-DAG: %[[SUM:.*]] = autodiff.reduce_sum %[[OTHERS]], axes = [-1], keep_dims :
// CHECK-DAG: %[[MINUS:.*]] = autodiff.neg %[[SUM]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.select %[[DOMINANT]], %[[MINUS]], %[[PLAIN]] :
// CHECK: return %[[DX]] :
func.func @softmax_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @softmax(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @softmax(%x: !vector) -> !vector {
  %r = autodiff.softmax %x : !vector
  return %r : !vector
}

// An element counts in every later sum, so dx is the running sum of dout from the end.
// CHECK-LABEL: func.func @cumsum_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.cumsum %[[DOUT]], axis = 0, reverse :
// CHECK: return %[[DX]] :
func.func @cumsum_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @cumsum(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @cumsum(%x: !vector) -> !vector {
  %r = autodiff.cumsum %x, axis = 0 : !vector
  return %r : !vector
}
