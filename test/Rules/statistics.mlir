// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>
!scalar = tensor<f64>

// dx = dout x / out, and 0 where the norm is 0.
// CHECK-LABEL: func.func @norm_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1.000000e+00> : tensor<f64>
// CHECK-DAG: %[[OUT:.*]] = autodiff.lp_norm %[[X]],
// CHECK-DAG: %[[NORM:.*]] = autodiff.expand_dims %[[OUT]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.expand_dims %[[DOUT]],
// CHECK-DAG: %[[IS_ZERO:.*]] = autodiff.eq %[[NORM]], %[[ZERO]] :
// CHECK-DAG: %[[DIVISOR:.*]] = autodiff.select %[[IS_ZERO]], %[[ONE]], %[[NORM]] :
// CHECK-DAG: %[[UNIT:.*]] = autodiff.div %[[X]], %[[DIVISOR]] :
// CHECK-DAG: %[[WEIGHT:.*]] = autodiff.select %[[IS_ZERO]], %[[ZERO]], %[[SEED]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[WEIGHT]], %[[UNIT]] :
// CHECK: return %[[DX]] :
func.func @norm_vjp(%x: !vector, %dout: !scalar) -> !vector {
  %out, %dx = autodiff.vjp @norm(%x, %dout), wrt = [0] : (!vector, !scalar) -> (!scalar, !vector)
  return %dx : !vector
}
func.func private @norm(%x: !vector) -> !scalar {
  %r = autodiff.lp_norm %x, p = 2.0 : !vector
  return %r : !scalar
}

// out[i] = a[i] out[i - 1] + b[i]. So db[i] = a[i + 1] db[i + 1] + dout[i], and da[i] = db[i] out[i - 1].
// CHECK-LABEL: func.func @linear_scan_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[OUT:.*]] = autodiff.linear_scan %[[A]], %[[B]], axis = 0 :
// CHECK-DAG: %[[NEXT_A:.*]] = autodiff.pad %[[A]], %[[ZERO]], low = [-1], high = [1] :
// CHECK-DAG: %[[DB:.*]] = autodiff.linear_scan %[[NEXT_A]], %[[DOUT]], axis = 0, reverse :
// CHECK-DAG: %[[PREVIOUS:.*]] = autodiff.pad %[[OUT]], %[[ZERO]], low = [1], high = [-1] :
// CHECK-DAG: %[[DA:.*]] = autodiff.mul %[[DB]], %[[PREVIOUS]] :
// CHECK: return %[[DA]], %[[DB]] :
func.func @linear_scan_vjp(%a: !vector, %b: !vector, %dout: !vector) -> (!vector, !vector) {
  %out, %da, %db = autodiff.vjp @linear_scan(%a, %b, %dout), wrt = [0, 1] : (!vector, !vector, !vector) -> (!vector, !vector, !vector)
  return %da, %db : !vector, !vector
}
func.func private @linear_scan(%a: !vector, %b: !vector) -> !vector {
  %r = autodiff.linear_scan %a, %b, axis = 0 : !vector
  return %r : !vector
}

// Each cotangent returns to the place that its element came from.
// CHECK-LABEL: func.func @sort_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK-DAG: %[[ORDER:.*]] = autodiff.argsort %[[X]], axis = 0 :
// CHECK-DAG: %[[DX:.*]] = autodiff.add_along_axis %[[ZEROS]], %[[ORDER]], %[[DOUT]], axis = 0 :
// CHECK: return %[[DX]] :
func.func @sort_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @sort(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @sort(%x: !vector) -> !vector {
  %r, %order = autodiff.sort %x, axis = 0 : !vector
  return %r : !vector
}
