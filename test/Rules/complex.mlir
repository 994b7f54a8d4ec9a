// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

// The cotangent of a complex number holds the derivatives in its real and its imaginary part.
// So a holomorphic op multiplies dout by the conjugate of its derivative.

!vector = tensor<4xf64>
!complex = tensor<4xcomplex<f64>>

// Each part gets its own part of dout.
// CHECK-LABEL: func.func @complex_vjp(
// CHECK-SAME: %[[RE:arg0]]:{{.*}} %[[IM:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DRE:.*]] = autodiff.real %[[DOUT]] :
// CHECK-DAG: %[[DIM:.*]] = autodiff.imag %[[DOUT]] :
// CHECK: return %[[DRE]], %[[DIM]] :
func.func @complex_vjp(%re: !vector, %im: !vector, %dout: !complex) -> (!vector, !vector) {
  %out, %dre, %dim = autodiff.vjp @complex(%re, %im, %dout), wrt = [0, 1] : (!vector, !vector, !complex) -> (!complex, !vector, !vector)
  return %dre, %dim : !vector, !vector
}
func.func private @complex(%re: !vector, %im: !vector) -> !complex {
  %r = autodiff.complex %re, %im : !vector
  return %r : !complex
}

// dz = i dout.
// CHECK-LABEL: func.func @imag_vjp(
// CHECK-SAME: %[[Z:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[DZ:.*]] = autodiff.complex %[[ZERO]], %[[DOUT]] :
// CHECK: return %[[DZ]] :
func.func @imag_vjp(%z: !complex, %dout: !vector) -> !complex {
  %out, %dz = autodiff.vjp @imag(%z, %dout), wrt = [0] : (!complex, !vector) -> (!vector, !complex)
  return %dz : !complex
}
func.func private @imag(%z: !complex) -> !vector {
  %r = autodiff.imag %z : !complex
  return %r : !vector
}

// dz = conj(dout).
// CHECK-LABEL: func.func @conj_vjp(
// CHECK-SAME: %[[Z:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DZ:.*]] = autodiff.conj %[[DOUT]] :
// CHECK: return %[[DZ]] :
func.func @conj_vjp(%z: !complex, %dout: !complex) -> !complex {
  %out, %dz = autodiff.vjp @conj(%z, %dout), wrt = [0] : (!complex, !complex) -> (!complex, !complex)
  return %dz : !complex
}
func.func private @conj(%z: !complex) -> !complex {
  %r = autodiff.conj %z : !complex
  return %r : !complex
}

// dx = dout conj(y).
// CHECK-LABEL: func.func @mul_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[CONJ:.*]] = autodiff.conj %[[Y]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[CONJ]] :
// CHECK: return %[[DX]] :
func.func @mul_vjp(%x: !complex, %y: !complex, %dout: !complex) -> !complex {
  %out, %dx = autodiff.vjp @mul(%x, %y, %dout), wrt = [0] : (!complex, !complex, !complex) -> (!complex, !complex)
  return %dx : !complex
}
func.func private @mul(%x: !complex, %y: !complex) -> !complex {
  %r = autodiff.mul %x, %y : !complex
  return %r : !complex
}

// out = r exp(i t), so dr = Re(dout exp(-i t)) and dt = Re(dout conj(i out)).
// CHECK-LABEL: func.func @polar_vjp(
// CHECK-SAME: %[[RADIUS:arg0]]:{{.*}} %[[THETA:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[COS:.*]] = autodiff.cos %[[THETA]] :
// CHECK-DAG: %[[SIN:.*]] = autodiff.sin %[[THETA]] :
// CHECK-DAG: %[[UNIT:.*]] = autodiff.complex %[[COS]], %[[SIN]] :
// CHECK-DAG: %[[CONJ_UNIT:.*]] = autodiff.conj %[[UNIT]] :
// CHECK-DAG: %[[ALONG:.*]] = autodiff.mul %[[DOUT]], %[[CONJ_UNIT]] :
// CHECK-DAG: %[[DRADIUS:.*]] = autodiff.cast %[[ALONG]] :
// CHECK-DAG: %[[OUT:.*]] = autodiff.polar %[[RADIUS]], %[[THETA]] :
// CHECK-DAG: %[[RE:.*]] = autodiff.real %[[OUT]] :
// CHECK-DAG: %[[IM:.*]] = autodiff.imag %[[OUT]] :
// CHECK-DAG: %[[MINUS_IM:.*]] = autodiff.neg %[[IM]] :
// CHECK-DAG: %[[I_OUT:.*]] = autodiff.complex %[[MINUS_IM]], %[[RE]] :
// CHECK-DAG: %[[CONJ_I_OUT:.*]] = autodiff.conj %[[I_OUT]] :
// CHECK-DAG: %[[ACROSS:.*]] = autodiff.mul %[[DOUT]], %[[CONJ_I_OUT]] :
// CHECK-DAG: %[[DTHETA:.*]] = autodiff.cast %[[ACROSS]] :
// CHECK: return %[[DRADIUS]], %[[DTHETA]] :
func.func @polar_vjp(%radius: !vector, %theta: !vector, %dout: !complex) -> (!vector, !vector) {
  %out, %dradius, %dtheta = autodiff.vjp @polar(%radius, %theta, %dout), wrt = [0, 1] : (!vector, !vector, !complex) -> (!complex, !vector, !vector)
  return %dradius, %dtheta : !vector, !vector
}
func.func private @polar(%radius: !vector, %theta: !vector) -> !complex {
  %r = autodiff.polar %radius, %theta : !vector
  return %r : !complex
}
