// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

// The cotangent of a sparse tensor has the same pattern.
// A request first moves one that it is given to that pattern, which yields SEED.

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!wide = tensor<2x4xf64>
!tall = tensor<4x3xf64>
!csr = tensor<2x4xf64, #CSR>

// dA is dout B^H at the pattern of A, and dB = A^H dout.
// CHECK-LABEL: func.func @matmul_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DA:.*]] = autodiff.sddmm %[[A]], %[[DOUT]], %[[B]], adjoint_b :
// CHECK-DAG: %[[DB:.*]] = autodiff.sparse_matmul %[[A]], %[[DOUT]], adjoint_a :
// CHECK: return %[[DA]], %[[DB]] :
func.func @matmul_vjp(%a: !csr, %b: !tall, %dout: tensor<2x3xf64>) -> (!csr, !tall) {
  %out, %da, %db = autodiff.vjp @matmul(%a, %b, %dout), wrt = [0, 1] : (!csr, !tall, tensor<2x3xf64>) -> (tensor<2x3xf64>, !csr, !tall)
  return %da, %db : !csr, !tall
}
func.func private @matmul(%a: !csr, %b: !tall) -> tensor<2x3xf64> {
  %r = autodiff.sparse_matmul %a, %b : !csr, !tall
  return %r : tensor<2x3xf64>
}

// out is A B at the pattern, so dA = dout B^H and dB = (dout^H A)^H.
// CHECK-LABEL: func.func @sddmm_vjp(
// CHECK-SAME: %[[PATTERN:arg0]]:{{.*}} %[[A:arg1]]:{{.*}} %[[B:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[STORED:.*]] = autodiff.sparse_values %[[DOUT]] :
// CHECK-DAG: %[[PADDED:.*]] = autodiff.pad %[[STORED]],
// CHECK-DAG: %[[ALIGNED:.*]] = autodiff.gather %[[PADDED]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.with_values %[[PATTERN]], %[[ALIGNED]] :
// CHECK-DAG: %[[DA:.*]] = autodiff.sparse_matmul %[[SEED]], %[[B]], adjoint_b :
// CHECK-DAG: %[[ADJOINT:.*]] = autodiff.sparse_matmul %[[SEED]], %[[A]], adjoint_a :
// CHECK-DAG: %[[DB:.*]] = autodiff.transpose %[[ADJOINT]], permutation = [1, 0] :
// CHECK: return %[[DA]], %[[DB]] :
func.func @sddmm_vjp(%pattern: !csr, %a: tensor<2x3xf64>, %b: tensor<3x4xf64>, %dout: !csr) -> (tensor<2x3xf64>, tensor<3x4xf64>) {
  %out, %da, %db = autodiff.vjp @sddmm(%pattern, %a, %b, %dout), wrt = [1, 2] : (!csr, tensor<2x3xf64>, tensor<3x4xf64>, !csr) -> (!csr, tensor<2x3xf64>, tensor<3x4xf64>)
  return %da, %db : tensor<2x3xf64>, tensor<3x4xf64>
}
func.func private @sddmm(%pattern: !csr, %a: tensor<2x3xf64>, %b: tensor<3x4xf64>) -> !csr {
  %r = autodiff.sddmm %pattern, %a, %b : !csr, tensor<2x3xf64>, tensor<3x4xf64>
  return %r : !csr
}

// dout becomes the values of a matrix with the same pattern.
// CHECK-LABEL: func.func @values_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[CHECKED:.*]] = autodiff.expect_shape %[[DOUT]],
// CHECK-DAG: %[[DA:.*]] = autodiff.with_values %[[A]], %[[CHECKED]] :
// CHECK: return %[[DA]] :
func.func @values_vjp(%a: !csr, %dout: tensor<?xf64>) -> !csr {
  %out, %da = autodiff.vjp @values(%a, %dout), wrt = [0] : (!csr, tensor<?xf64>) -> (tensor<?xf64>, !csr)
  return %da : !csr
}
func.func private @values(%a: !csr) -> tensor<?xf64> {
  %r = autodiff.sparse_values %a : !csr
  return %r : tensor<?xf64>
}

// The dense tensor gets dout at the pattern, and 0 elsewhere.
// CHECK-LABEL: func.func @sample_vjp(
// CHECK-SAME: %[[PATTERN:arg0]]:{{.*}} %[[X:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[STORED:.*]] = autodiff.sparse_values %[[DOUT]] :
// CHECK-DAG: %[[PADDED:.*]] = autodiff.pad %[[STORED]],
// CHECK-DAG: %[[ALIGNED:.*]] = autodiff.gather %[[PADDED]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.with_values %[[PATTERN]], %[[ALIGNED]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.sparse_sum_to_shape %[[SEED]], %{{.*}} :
// CHECK: return %[[DX]] :
func.func @sample_vjp(%pattern: !csr, %x: !wide, %dout: !csr) -> !wide {
  %out, %dx = autodiff.vjp @sample(%pattern, %x, %dout), wrt = [1] : (!csr, !wide, !csr) -> (!csr, !wide)
  return %dx : !wide
}
func.func private @sample(%pattern: !csr, %x: !wide) -> !csr {
  %r = autodiff.sparse_sample %pattern, %x : !csr, !wide
  return %r : !csr
}

// dA is dout at the pattern of A.
// CHECK-LABEL: func.func @to_dense_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DA:.*]] = autodiff.sparse_sample %[[A]], %[[DOUT]] :
// CHECK: return %[[DA]] :
func.func @to_dense_vjp(%a: !csr, %dout: !wide) -> !csr {
  %out, %da = autodiff.vjp @to_dense(%a, %dout), wrt = [0] : (!csr, !wide) -> (!wide, !csr)
  return %da : !csr
}
func.func private @to_dense(%a: !csr) -> !wide {
  %r = autodiff.sparse_to_dense %a : !csr
  return %r : !wide
}

// As for `solve`, but dA = -dB out^H is computed only at the pattern.
// CHECK-LABEL: func.func @solve_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[OUT:.*]] = autodiff.sparse_solve %[[A]], %[[B]] :
// CHECK-DAG: %[[DB:.*]] = autodiff.sparse_solve %[[A]], %[[DOUT]], adjoint :
// CHECK-DAG: %[[MINUS:.*]] = autodiff.neg %[[DB]] :
// CHECK-DAG: autodiff.sddmm %[[A]], %[[MINUS]], %[[OUT]], adjoint_b :
func.func @solve_vjp(%a: tensor<4x4xf64, #CSR>, %b: !tall, %dout: !tall) -> (tensor<4x4xf64, #CSR>, !tall) {
  %r:3 = autodiff.vjp @solve(%a, %b, %dout), wrt = [0, 1] : (tensor<4x4xf64, #CSR>, !tall, !tall) -> (!tall, tensor<4x4xf64, #CSR>, !tall)
  return %r#1, %r#2 : tensor<4x4xf64, #CSR>, !tall
}
func.func private @solve(%a: tensor<4x4xf64, #CSR>, %b: !tall) -> (!tall) {
  %r = autodiff.sparse_solve %a, %b : tensor<4x4xf64, #CSR>, !tall
  return %r : !tall
}

// CHECK-LABEL: func.func @logdet_vjp(
// CHECK: %[[INVERSE:.*]] = autodiff.selected_inverse %arg0
// CHECK-NEXT: %[[VALUES:.*]] = autodiff.sparse_values %[[INVERSE]]
// CHECK-NEXT: %[[SCALED:.*]] = autodiff.mul %arg1, %[[VALUES]]
// CHECK-NEXT: autodiff.with_values %arg0, %[[SCALED]]
func.func @logdet_vjp(%a: tensor<4x4xf64, #CSR>, %dout: tensor<f64>) -> (tensor<4x4xf64, #CSR>) {
  %r:2 = autodiff.vjp @logdet(%a, %dout), wrt = [0] : (tensor<4x4xf64, #CSR>, tensor<f64>) -> (tensor<f64>, tensor<4x4xf64, #CSR>)
  return %r#1 : tensor<4x4xf64, #CSR>
}
func.func private @logdet(%a: tensor<4x4xf64, #CSR>) -> (tensor<f64>) {
  %r = autodiff.sparse_logdet %a : tensor<4x4xf64, #CSR>
  return %r : tensor<f64>
}

// dA is dout B^H at the pattern of A, and dB is A^H dout at that of B.
// CHECK-LABEL: func.func @product_vjp(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:
// CHECK: autodiff.product_pattern %[[A]], %[[B]]
// CHECK: %[[DA:.*]] = autodiff.sampled_product %[[A]], %[[SEED:.*]], %[[B]], adjoint_b :
// CHECK: %[[DB:.*]] = autodiff.sampled_product %[[B]], %[[A]], %[[SEED]], adjoint_a :
// CHECK: return %[[DA]], %[[DB]]
func.func @product_vjp(%a: !csr, %b: tensor<4x4xf64, #CSR>, %dout: !csr) -> (!csr, tensor<4x4xf64, #CSR>) {
  %r:3 = autodiff.vjp @product(%a, %b, %dout), wrt = [0, 1] : (!csr, tensor<4x4xf64, #CSR>, !csr) -> (!csr, !csr, tensor<4x4xf64, #CSR>)
  return %r#1, %r#2 : !csr, tensor<4x4xf64, #CSR>
}
func.func private @product(%a: !csr, %b: tensor<4x4xf64, #CSR>) -> (!csr) {
  %r = autodiff.sparse_product %a, %b : !csr, tensor<4x4xf64, #CSR>
  return %r : !csr
}
