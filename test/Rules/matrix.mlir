// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!square = tensor<3x3xf64>
!rows = tensor<2xf64>

// dout goes on the same diagonal of a matrix of zeros.
// CHECK-LABEL: func.func @diagonal_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.broadcast_to %[[ZERO]], %{{.*}} :
// CHECK-DAG: %[[OLD:.*]] = autodiff.diagonal %[[ZEROS]], offset = 1,
// CHECK-DAG: %[[NEW:.*]] = autodiff.add %[[OLD]], %[[DOUT]] :
// CHECK-DAG: %[[DA:.*]] = autodiff.set_diagonal %[[ZEROS]], %[[NEW]], offset = 1 :
// CHECK: return %[[DA]] :
func.func @diagonal_vjp(%a: !square, %dout: !rows) -> !square {
  %out, %da = autodiff.vjp @diagonal(%a, %dout), wrt = [0] : (!square, !rows) -> (!rows, !square)
  return %da : !square
}
func.func private @diagonal(%a: !square) -> !rows {
  %r = autodiff.diagonal %a, offset = 1 : !square
  return %r : !rows
}

// The values get the diagonal of dout, and the matrix gets the rest.
// CHECK-LABEL: func.func @set_diagonal_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[VALUES:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DVALUES:.*]] = autodiff.diagonal %[[DOUT]], offset = 0,
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.zeros_like %[[DVALUES]] :
// CHECK-DAG: %[[DA:.*]] = autodiff.set_diagonal %[[DOUT]], %[[ZEROS]], offset = 0 :
// CHECK: return %[[DA]], %[[DVALUES]] :
func.func @set_diagonal_vjp(%a: !square, %values: tensor<3xf64>, %dout: !square) -> (!square, tensor<3xf64>) {
  %out, %da, %dvalues = autodiff.vjp @set_diagonal(%a, %values, %dout), wrt = [0, 1] : (!square, tensor<3xf64>, !square) -> (!square, !square, tensor<3xf64>)
  return %da, %dvalues : !square, tensor<3xf64>
}
func.func private @set_diagonal(%a: !square, %values: tensor<3xf64>) -> !square {
  %r = autodiff.set_diagonal %a, %values : !square, tensor<3xf64>
  return %r : !square
}

// The same band of dout passes.
// CHECK-LABEL: func.func @band_part_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DA:.*]] = autodiff.band_part %[[DOUT]], lower = 0, upper = 1 :
// CHECK: return %[[DA]] :
func.func @band_part_vjp(%a: !square, %dout: !square) -> !square {
  %out, %da = autodiff.vjp @band_part(%a, %dout), wrt = [0] : (!square, !square) -> (!square, !square)
  return %da : !square
}
func.func private @band_part(%a: !square) -> !square {
  %r = autodiff.band_part %a, lower = 0, upper = 1 : !square
  return %r : !square
}

// out = A A, so dA = dout A^H + A^H dout.
// CHECK-LABEL: func.func @matrix_power_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[LEFT:.*]] = autodiff.matmul %[[DOUT]], %[[A]], adjoint_b :
// CHECK-DAG: %[[RIGHT:.*]] = autodiff.matmul %[[A]], %[[DOUT]], adjoint_a :
// CHECK-DAG: %[[DA:.*]] = autodiff.add %[[LEFT]], %[[RIGHT]] :
// CHECK: return %[[DA]] :
func.func @matrix_power_vjp(%a: !square, %dout: !square) -> !square {
  %out, %da = autodiff.vjp @matrix_power(%a, %dout), wrt = [0] : (!square, !square) -> (!square, !square)
  return %da : !square
}
func.func private @matrix_power(%a: !square) -> !square {
  %r = autodiff.matrix_power %a, n = 2 : !square
  return %r : !square
}
