// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

// The adjoint of a transform is the other direction with the same scale.

!vector = tensor<4xf64>
!complex = tensor<4xcomplex<f64>>

// `fft` does not scale, and neither does `ifft` with `norm = forward`.
// CHECK-LABEL: func.func @fft_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.ifft %[[DOUT]], signal_ndim = 1, norm = forward :
// CHECK: return %[[DX]] :
func.func @fft_vjp(%x: !complex, %dout: !complex) -> !complex {
  %out, %dx = autodiff.vjp @fft(%x, %dout), wrt = [0] : (!complex, !complex) -> (!complex, !complex)
  return %dx : !complex
}
func.func private @fft(%x: !complex) -> !complex {
  %r = autodiff.fft %x : !complex
  return %r : !complex
}

// `ifft` divides by the length, and so does `fft` with `norm = forward`.
// CHECK-LABEL: func.func @ifft_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.fft %[[DOUT]], signal_ndim = 1, norm = forward :
// CHECK: return %[[DX]] :
func.func @ifft_vjp(%x: !complex, %dout: !complex) -> !complex {
  %out, %dx = autodiff.vjp @ifft(%x, %dout), wrt = [0] : (!complex, !complex) -> (!complex, !complex)
  return %dx : !complex
}
func.func private @ifft(%x: !complex) -> !complex {
  %r = autodiff.ifft %x : !complex
  return %r : !complex
}

// A unitary transform has its inverse as its adjoint.
// CHECK-LABEL: func.func @ortho_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.ifft %[[DOUT]], signal_ndim = 1, norm = ortho :
// CHECK: return %[[DX]] :
func.func @ortho_vjp(%x: !complex, %dout: !complex) -> !complex {
  %out, %dx = autodiff.vjp @ortho(%x, %dout), wrt = [0] : (!complex, !complex) -> (!complex, !complex)
  return %dx : !complex
}
func.func private @ortho(%x: !complex) -> !complex {
  %r = autodiff.fft %x, norm = ortho : !complex
  return %r : !complex
}

// `irfft` counts each entry twice, but for those at 0 and at half the length. So dout is halved elsewhere.
// CHECK-LABEL: func.func @rfft_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1.000000e+00> : tensor<f64>
// CHECK-DAG: %[[HALF:.*]] = arith.constant dense<5.000000e-01> : tensor<f64>
// CHECK-DAG: %[[K:.*]] = autodiff.iota
// CHECK-DAG: %[[FIRST:.*]] = autodiff.eq %[[K]], %{{.*}} :
// CHECK-DAG: %[[TWICE:.*]] = autodiff.add %[[K]], %[[K]] :
// CHECK-DAG: %[[MIDDLE:.*]] = autodiff.eq %[[TWICE]], %c4_i64 :
// CHECK-DAG: %[[SINGLE:.*]] = autodiff.logical_or %[[FIRST]], %[[MIDDLE]] :
// CHECK-DAG: %[[SCALE:.*]] = autodiff.select %[[SINGLE]], %[[ONE]], %[[HALF]] :
// CHECK-DAG: %[[RE:.*]] = autodiff.real %[[DOUT]] :
// CHECK-DAG: %[[IM:.*]] = autodiff.imag %[[DOUT]] :
// CHECK-DAG: %[[NEW_RE:.*]] = autodiff.mul %[[RE]], %[[SCALE]] :
// CHECK-DAG: %[[NEW_IM:.*]] = autodiff.mul %[[IM]], %[[SCALE]] :
// CHECK-DAG: %[[SCALED:.*]] = autodiff.complex %[[NEW_RE]], %[[NEW_IM]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.irfft %[[SCALED]], %c4, signal_ndim = 1, norm = forward :
// CHECK: return %[[DX]] :
func.func @rfft_vjp(%x: !vector, %dout: tensor<3xcomplex<f64>>) -> !vector {
  %out, %dx = autodiff.vjp @rfft(%x, %dout), wrt = [0] : (!vector, tensor<3xcomplex<f64>>) -> (tensor<3xcomplex<f64>>, !vector)
  return %dx : !vector
}
func.func private @rfft(%x: !vector) -> tensor<3xcomplex<f64>> {
  %r = autodiff.rfft %x : !vector
  return %r : tensor<3xcomplex<f64>>
}
