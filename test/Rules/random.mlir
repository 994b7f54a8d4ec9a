// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>

// out = scale noise, so dscale = dout noise, with the noise of the forward pass.
// CHECK-LABEL: func.func @normal_vjp(
// CHECK-SAME: %[[SCALE:arg0]]:{{.*}} %[[KEY:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[NOISE:.*]] = autodiff.random_normal %{{.*}}, %[[KEY]] :
// CHECK-DAG: %[[DSCALE:.*]] = autodiff.mul %[[DOUT]], %[[NOISE]] :
// CHECK: return %[[DSCALE]] :
func.func @normal_vjp(%scale: !vector, %key: i64, %dout: !vector) -> !vector {
  %out, %dscale = autodiff.vjp @normal(%scale, %key, %dout), wrt = [0] : (!vector, i64, !vector) -> (!vector, !vector)
  return %dscale : !vector
}
func.func private @normal(%scale: !vector, %key: i64) -> !vector {
  %shape = arith.constant dense<4> : tensor<1xi64>
  %noise = autodiff.random_normal %shape, %key : tensor<1xi64>, i64 to f64
  %r = autodiff.mul %scale, %noise : !vector
  return %r : !vector
}

// A draw is a step function of its probability, so dp = 0. dx is dout times the same mask.
// CHECK-LABEL: func.func @dropout_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[P:arg1]]:{{.*}} %[[KEY:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK-DAG: %[[DRAWS:.*]] = autodiff.random_uniform %{{.*}}, %[[KEY]] :
// CHECK-DAG: %[[KEPT:.*]] = autodiff.lt %[[DRAWS]], %[[P]] :
// CHECK-DAG: %[[MASK:.*]] = autodiff.cast %[[KEPT]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[MASK]] :
// CHECK: return %[[DX]], %[[ZEROS]] :
func.func @dropout_vjp(%x: !vector, %p: !vector, %key: i64, %dout: !vector) -> (!vector, !vector) {
  %out, %dx, %dp = autodiff.vjp @dropout(%x, %p, %key, %dout), wrt = [0, 1] : (!vector, !vector, i64, !vector) -> (!vector, !vector, !vector)
  return %dx, %dp : !vector, !vector
}
func.func private @dropout(%x: !vector, %p: !vector, %key: i64) -> !vector {
  %mask = autodiff.bernoulli %p, %key : !vector, i64
  %r = autodiff.mul %x, %mask : !vector
  return %r : !vector
}
