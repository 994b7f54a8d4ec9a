// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!square = tensor<3x3xf64>
!scalar = tensor<f64>

// out = A^-1 B, so dB = A^-H dout and dA = -dB out^H.
// CHECK-LABEL: func.func @solve_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[OUT:.*]] = autodiff.solve %[[A]], %[[B]] :
// CHECK-DAG: %[[DB:.*]] = autodiff.solve %[[A]], %[[DOUT]], adjoint :
// CHECK-DAG: %[[MINUS:.*]] = autodiff.neg %[[DB]] :
// CHECK-DAG: %[[DA:.*]] = autodiff.matmul %[[MINUS]], %[[OUT]], adjoint_b :
// CHECK: return %[[DA]], %[[DB]] :
func.func @solve_vjp(%a: !square, %b: tensor<3x2xf64>, %dout: tensor<3x2xf64>) -> (!square, tensor<3x2xf64>) {
  %out, %da, %db = autodiff.vjp @solve(%a, %b, %dout), wrt = [0, 1] : (!square, tensor<3x2xf64>, tensor<3x2xf64>) -> (tensor<3x2xf64>, !square, tensor<3x2xf64>)
  return %da, %db : !square, tensor<3x2xf64>
}
func.func private @solve(%a: !square, %b: tensor<3x2xf64>) -> tensor<3x2xf64> {
  %r = autodiff.solve %a, %b : !square, tensor<3x2xf64>
  return %r : tensor<3x2xf64>
}

// As for `solve`, but only the triangle that is read has a gradient.
// CHECK-LABEL: func.func @triangular_solve_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[OUT:.*]] = autodiff.triangular_solve %[[A]], %[[B]] :
// CHECK-DAG: %[[DB:.*]] = autodiff.triangular_solve %[[A]], %[[DOUT]], adjoint :
// CHECK-DAG: %[[MINUS:.*]] = autodiff.neg %[[DB]] :
// CHECK-DAG: %[[WHOLE:.*]] = autodiff.matmul %[[MINUS]], %[[OUT]], adjoint_b :
// CHECK-DAG: %[[DA:.*]] = autodiff.band_part %[[WHOLE]], lower = -1, upper = 0 :
// CHECK: return %[[DA]], %[[DB]] :
func.func @triangular_solve_vjp(%a: !square, %b: tensor<3x2xf64>, %dout: tensor<3x2xf64>) -> (!square, tensor<3x2xf64>) {
  %out, %da, %db = autodiff.vjp @triangular_solve(%a, %b, %dout), wrt = [0, 1] : (!square, tensor<3x2xf64>, tensor<3x2xf64>) -> (tensor<3x2xf64>, !square, tensor<3x2xf64>)
  return %da, %db : !square, tensor<3x2xf64>
}
func.func private @triangular_solve(%a: !square, %b: tensor<3x2xf64>) -> tensor<3x2xf64> {
  %r = autodiff.triangular_solve %a, %b, lower = true : !square, tensor<3x2xf64>
  return %r : tensor<3x2xf64>
}

// dA is dout times the cofactors, which exist for a singular matrix too.
// CHECK-LABEL: func.func @det_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ROW:.*]] = autodiff.expand_dims %[[DOUT]],
// CHECK-DAG: %[[WEIGHT:.*]] = autodiff.expand_dims %[[ROW]],
// CHECK-DAG: %[[COFACTORS:.*]] = autodiff.cofactors %[[A]] :
// CHECK-DAG: %[[DA:.*]] = autodiff.mul %[[WEIGHT]], %[[COFACTORS]] :
// CHECK: return %[[DA]] :
func.func @det_vjp(%a: !square, %dout: !scalar) -> !square {
  %out, %da = autodiff.vjp @det(%a, %dout), wrt = [0] : (!square, !scalar) -> (!scalar, !square)
  return %da : !square
}
func.func private @det(%a: !square) -> !scalar {
  %r = autodiff.det %a : !square
  return %r : !scalar
}

// The gradient of log |det A| is dout A^-H.
// CHECK-LABEL: func.func @slogdet_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ROW:.*]] = autodiff.expand_dims %[[DOUT]],
// CHECK-DAG: %[[WEIGHT:.*]] = autodiff.expand_dims %[[ROW]],
// CHECK-DAG: %[[I:.*]] = autodiff.iota %{{.*}}, axis = 0 :
// CHECK-DAG: %[[J:.*]] = autodiff.iota %{{.*}}, axis = 1 :
// CHECK-DAG: %[[DIAGONAL:.*]] = autodiff.eq %[[I]], %[[J]] :
// CHECK-DAG: %[[IDENTITY:.*]] = autodiff.cast %[[DIAGONAL]] :
// CHECK-DAG: %[[INVERSE:.*]] = autodiff.solve %[[A]], %[[IDENTITY]], adjoint :
// CHECK-DAG: %[[DA:.*]] = autodiff.mul %[[WEIGHT]], %[[INVERSE]] :
// CHECK: return %[[DA]] :
func.func @slogdet_vjp(%a: !square, %dout: !scalar) -> !square {
  %out, %da = autodiff.vjp @slogdet(%a, %dout), wrt = [0] : (!square, !scalar) -> (!scalar, !square)
  return %da : !square
}
func.func private @slogdet(%a: !square) -> !scalar {
  %sign, %r = autodiff.slogdet %a : !square
  return %r : !scalar
}

// One op computes dA from the factor and its cotangent.
// CHECK-LABEL: func.func @cholesky_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[OUT:.*]] = autodiff.cholesky %[[A]], upper :
// CHECK-DAG: %[[DA:.*]] = autodiff.cholesky_cotangent %[[OUT]], %[[DOUT]], upper :
// CHECK: return %[[DA]] :
func.func @cholesky_vjp(%a: !square, %dout: !square) -> !square {
  %out, %da = autodiff.vjp @cholesky(%a, %dout), wrt = [0] : (!square, !square) -> (!square, !square)
  return %da : !square
}
func.func private @cholesky(%a: !square) -> !square {
  %r = autodiff.cholesky %a, upper : !square
  return %r : !square
}
