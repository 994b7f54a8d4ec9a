// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>
!wide = tensor<2x4xf64>

// Every process of a group gets the sum, so each needs the sum of that group's cotangents.
// CHECK-LABEL: func.func @all_reduce_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.all_reduce %[[DOUT]], groups = dense<{{\[\[}}0, 1]]> :
// CHECK: return %[[DX]] :
func.func @all_reduce_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @all_reduce(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @all_reduce(%x: !vector) -> !vector {
  %r = autodiff.all_reduce %x, groups = dense<[[0, 1]]> : tensor<1x2xi64> : !vector
  return %r : !vector
}

// In inference the op is affine: dx = dout scale / sqrt(variance + epsilon), and dbias sums dout over the
// batch.
// CHECK-LABEL: func.func @batch_norm_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[SCALE:arg1]]:{{.*}} %[[BIAS:arg2]]:{{.*}} %[[MEAN:arg3]]:{{.*}} %[[VARIANCE:arg4]]:{{.*}} %[[DOUT:arg5]]:
// CHECK-DAG: %[[EPSILON:.*]] = arith.constant dense<1.000000e-05> : tensor<f64>
// CHECK-DAG: %[[SUM:.*]] = autodiff.add %[[VARIANCE]], %[[EPSILON]] :
// CHECK-DAG: %[[INVERSE:.*]] = autodiff.rsqrt %[[SUM]] :
// CHECK-DAG: %[[GAIN:.*]] = autodiff.mul %[[INVERSE]], %[[SCALE]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[GAIN]] :
// CHECK-DAG: %[[DBIAS:.*]] = autodiff.reduce_sum %[[DOUT]], axes = [0] :
// CHECK: return %[[DX]], %[[DBIAS]] :
func.func @batch_norm_vjp(%x: !wide, %scale: !vector, %bias: !vector, %mean: !vector, %variance: !vector, %dout: !wide) -> (!wide, !vector) {
  %out, %dx, %dbias = autodiff.vjp @batch_norm(%x, %scale, %bias, %mean, %variance, %dout), wrt = [0, 2] : (!wide, !vector, !vector, !vector, !vector, !wide) -> (!wide, !wide, !vector)
  return %dx, %dbias : !wide, !vector
}
func.func private @batch_norm(%x: !wide, %scale: !vector, %bias: !vector, %mean: !vector, %variance: !vector) -> !wide {
  %r, %new_mean, %new_variance = autodiff.batch_norm %x, %scale, %bias, %mean, %variance, training = false : !wide, !vector, !vector, !vector, !vector
  return %r : !wide
}
