// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>

// Only the factor that is not stopped passes a gradient: dx = dout x, and not twice that.
// CHECK-LABEL: func.func @stop_gradient_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[STOPPED:.*]] = autodiff.stop_gradient %[[X]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[STOPPED]] :
// CHECK: return %[[DX]] :
func.func @stop_gradient_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @stop_gradient(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @stop_gradient(%x: !vector) -> !vector {
  %stopped = autodiff.stop_gradient %x : !vector
  %r = autodiff.mul %x, %stopped : !vector
  return %r : !vector
}

// dx = dout scale, and the scale gets 0.
// CHECK-LABEL: func.func @scale_gradient_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[SCALE:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK-DAG: %[[FACTOR:.*]] = autodiff.stop_gradient %[[SCALE]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[FACTOR]] :
// CHECK: return %[[DX]], %[[ZEROS]] :
func.func @scale_gradient_vjp(%x: !vector, %scale: !vector, %dout: !vector) -> (!vector, !vector) {
  %out, %dx, %dscale = autodiff.vjp @scale_gradient(%x, %scale, %dout), wrt = [0, 1] : (!vector, !vector, !vector) -> (!vector, !vector, !vector)
  return %dx, %dscale : !vector, !vector
}
func.func private @scale_gradient(%x: !vector, %scale: !vector) -> !vector {
  %r = autodiff.scale_gradient %x, %scale : !vector
  return %r : !vector
}

// The old value gets 0, and the new one gets dout.
// CHECK-LABEL: func.func @assign_vjp(
// CHECK-SAME: %[[OLD:arg0]]:{{.*}} %[[NEW:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK: return %[[ZEROS]], %[[DOUT]] :
func.func @assign_vjp(%old: !vector, %new: !vector, %dout: !vector) -> (!vector, !vector) {
  %out, %dold, %dnew = autodiff.vjp @assign(%old, %new, %dout), wrt = [0, 1] : (!vector, !vector, !vector) -> (!vector, !vector, !vector)
  return %dold, %dnew : !vector, !vector
}
func.func private @assign(%old: !vector, %new: !vector) -> !vector {
  %r = autodiff.assign %old, %new : !vector
  return %r : !vector
}

// The check passes dout on.
// CHECK-LABEL: func.func @expect_shape_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[SHAPE:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK: return %[[DOUT]] :
func.func @expect_shape_vjp(%x: !vector, %shape: tensor<1xi64>, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @expect_shape(%x, %shape, %dout), wrt = [0] : (!vector, tensor<1xi64>, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @expect_shape(%x: !vector, %shape: tensor<1xi64>) -> !vector {
  %r = autodiff.expect_shape %x, %shape, message = "x" : !vector, tensor<1xi64>
  return %r : !vector
}
