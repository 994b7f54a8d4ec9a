// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>
!wide = tensor<2x4xf64>
!tall = tensor<4x3xf64>
!rows = tensor<2xf64>

// dA = dout B^H, and dB = A^H dout.
// CHECK-LABEL: func.func @matmul_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DA:.*]] = autodiff.matmul %[[DOUT]], %[[B]], adjoint_b :
// CHECK-DAG: %[[DB:.*]] = autodiff.matmul %[[A]], %[[DOUT]], adjoint_a :
// CHECK: return %[[DA]], %[[DB]] :
func.func @matmul_vjp(%a: !wide, %b: !tall, %dout: tensor<2x3xf64>) -> (!wide, !tall) {
  %out, %da, %db = autodiff.vjp @matmul(%a, %b, %dout), wrt = [0, 1] : (!wide, !tall, tensor<2x3xf64>) -> (tensor<2x3xf64>, !wide, !tall)
  return %da, %db : !wide, !tall
}
func.func private @matmul(%a: !wide, %b: !tall) -> tensor<2x3xf64> {
  %r = autodiff.matmul %a, %b : !wide, !tall
  return %r : tensor<2x3xf64>
}

// out = A^H B, so dA = B dout^H and dB = A dout.
// CHECK-LABEL: func.func @adjoint_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DA:.*]] = autodiff.matmul %[[B]], %[[DOUT]], adjoint_b :
// CHECK-DAG: %[[DB:.*]] = autodiff.matmul %[[A]], %[[DOUT]] :
// CHECK: return %[[DA]], %[[DB]] :
func.func @adjoint_vjp(%a: tensor<4x2xf64>, %b: !tall, %dout: tensor<2x3xf64>) -> (tensor<4x2xf64>, !tall) {
  %out, %da, %db = autodiff.vjp @adjoint(%a, %b, %dout), wrt = [0, 1] : (tensor<4x2xf64>, !tall, tensor<2x3xf64>) -> (tensor<2x3xf64>, tensor<4x2xf64>, !tall)
  return %da, %db : tensor<4x2xf64>, !tall
}
func.func private @adjoint(%a: tensor<4x2xf64>, %b: !tall) -> tensor<2x3xf64> {
  %r = autodiff.matmul %a, %b, adjoint_a : tensor<4x2xf64>, !tall
  return %r : tensor<2x3xf64>
}

// The gradient of the matrix is the outer product dout x^T.
// CHECK-LABEL: func.func @matvec_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[X:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[COLUMN:.*]] = autodiff.expand_dims %[[DOUT]], axis = -1 :
// CHECK-DAG: %[[X_COLUMN:.*]] = autodiff.expand_dims %[[X]], axis = -1 :
// CHECK-DAG: %[[ROW:.*]] = autodiff.transpose %[[X_COLUMN]], permutation = [1, 0] :
// CHECK-DAG: %[[DA:.*]] = autodiff.mul %[[COLUMN]], %[[ROW]] :
// CHECK: return %[[DA]] :
func.func @matvec_vjp(%a: !wide, %x: !vector, %dout: !rows) -> !wide {
  %out, %da = autodiff.vjp @matvec(%a, %x, %dout), wrt = [0] : (!wide, !vector, !rows) -> (!rows, !wide)
  return %da : !wide
}
func.func private @matvec(%a: !wide, %x: !vector) -> !rows {
  %r = autodiff.matmul %a, %x : !wide, !vector
  return %r : !rows
}

// One matrix serves the batch. The sum over the batch is part of the product for dB.
// CHECK-LABEL: func.func @batch_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ALL_A:.*]] = autodiff.reshape %[[A]], {{.*}} -> tensor<10x4xf64>
// CHECK-DAG: %[[ALL_DOUT:.*]] = autodiff.reshape %[[DOUT]], {{.*}} -> tensor<10x3xf64>
// CHECK-DAG: %[[DB:.*]] = autodiff.matmul %[[ALL_A]], %[[ALL_DOUT]], adjoint_a :
// CHECK: return %[[DB]] :
func.func @batch_vjp(%a: tensor<5x2x4xf64>, %b: !tall, %dout: tensor<5x2x3xf64>) -> !tall {
  %out, %db = autodiff.vjp @batch(%a, %b, %dout), wrt = [1] : (tensor<5x2x4xf64>, !tall, tensor<5x2x3xf64>) -> (tensor<5x2x3xf64>, !tall)
  return %db : !tall
}
func.func private @batch(%a: tensor<5x2x4xf64>, %b: !tall) -> tensor<5x2x3xf64> {
  %r = autodiff.matmul %a, %b : tensor<5x2x4xf64>, !tall
  return %r : tensor<5x2x3xf64>
}
