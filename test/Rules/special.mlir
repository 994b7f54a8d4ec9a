// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>

// dx = dout digamma(x).
// CHECK-LABEL: func.func @lgamma_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[SLOPE:.*]] = autodiff.digamma %[[X]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[SLOPE]] :
// CHECK: return %[[DX]] :
func.func @lgamma_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @lgamma(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @lgamma(%x: !vector) -> !vector {
  %r = autodiff.lgamma %x : !vector
  return %r : !vector
}

// The derivative is the polygamma function of the next order.
// CHECK-LABEL: func.func @polygamma_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[SLOPE:.*]] = autodiff.polygamma %[[X]], n = 3 :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[SLOPE]] :
// CHECK: return %[[DX]] :
func.func @polygamma_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @polygamma(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @polygamma(%x: !vector) -> !vector {
  %r = autodiff.polygamma %x, n = 2 : !vector
  return %r : !vector
}

// dx = -dout J1(x).
// CHECK-LABEL: func.func @bessel_j0_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[J1:.*]] = autodiff.bessel_j1 %[[X]] :
// CHECK-DAG: %[[SLOPE:.*]] = autodiff.neg %[[J1]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[SLOPE]] :
// CHECK: return %[[DX]] :
func.func @bessel_j0_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @bessel_j0(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @bessel_j0(%x: !vector) -> !vector {
  %r = autodiff.bessel_j0 %x : !vector
  return %r : !vector
}

// dx = -dout (K0(x) + K1(x) / x).
// CHECK-LABEL: func.func @bessel_k1_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[K0:.*]] = autodiff.bessel_k0 %[[X]] :
// CHECK-DAG: %[[K1:.*]] = autodiff.bessel_k1 %[[X]] :
// CHECK-DAG: %[[RATIO:.*]] = autodiff.div %[[K1]], %[[X]] :
// CHECK-DAG: %[[SUM:.*]] = autodiff.add %[[K0]], %[[RATIO]] :
// CHECK-DAG: %[[SLOPE:.*]] = autodiff.neg %[[SUM]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[SLOPE]] :
// CHECK: return %[[DX]] :
func.func @bessel_k1_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @bessel_k1(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @bessel_k1(%x: !vector) -> !vector {
  %r = autodiff.bessel_k1 %x : !vector
  return %r : !vector
}

// dx = dout / (x (1 - x)).
// CHECK-LABEL: func.func @logit_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1.000000e+00> : tensor<f64>
// CHECK-DAG: %[[REST:.*]] = autodiff.sub %[[ONE]], %[[X]] :
// CHECK-DAG: %[[PRODUCT:.*]] = autodiff.mul %[[X]], %[[REST]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.div %[[DOUT]], %[[PRODUCT]] :
// CHECK: return %[[DX]] :
func.func @logit_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @logit(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @logit(%x: !vector) -> !vector {
  %r = autodiff.logit %x : !vector
  return %r : !vector
}

// dx = dout sqrt(pi) / 2 exp(out^2).
// CHECK-LABEL: func.func @erfinv_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[SCALE:.*]] = arith.constant dense<0.886226925452758
// CHECK-DAG: %[[OUT:.*]] = autodiff.erfinv %[[X]] :
// CHECK-DAG: %[[SQUARE:.*]] = autodiff.square %[[OUT]] :
// CHECK-DAG: %[[EXP:.*]] = autodiff.exp %[[SQUARE]] :
// CHECK-DAG: %[[SLOPE:.*]] = autodiff.mul %[[SCALE]], %[[EXP]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[SLOPE]] :
// CHECK: return %[[DX]] :
func.func @erfinv_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @erfinv(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @erfinv(%x: !vector) -> !vector {
  %r = autodiff.erfinv %x : !vector
  return %r : !vector
}
