// RUN: autodiff-opt %s --autodiff-decompose --canonicalize | FileCheck %s
// RUN: autodiff-opt %s --autodiff-reverse="entry=product mode=vjp" | FileCheck %s --check-prefix=VJP

!m = tensor<8x8xf64>

// a (b (c v)) takes no product of two matrices.
// CHECK-LABEL: func.func @chain(
// CHECK-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[C:arg2]]:
// CHECK: %[[CV:.*]] = autodiff.matmul %[[C]], %{{.*}} : tensor<8x8xf64>, tensor<8x1xf64>
// CHECK: %[[BCV:.*]] = autodiff.matmul %[[B]], %{{.*}} : tensor<8x8xf64>, tensor<8x1xf64>
// CHECK: autodiff.matmul %[[A]], %{{.*}} : tensor<8x8xf64>, tensor<8x1xf64>
// CHECK-NOT: matmul
// CHECK: return
func.func @chain(%a: !m, %b: !m, %c: !m, %v: tensor<8xf64>) -> tensor<8xf64> {
  %r = autodiff.einsum %a, %b, %c, %v, equation = "ij,jk,kl,l->i" : !m, !m, !m, tensor<8xf64>
  return %r : tensor<8xf64>
}

// The batch shares %b, so its members become rows of one product.
// CHECK-LABEL: func.func @shared(
// CHECK: autodiff.matmul %{{.*}} : tensor<40x8xf64>, tensor<8x8xf64>
func.func @shared(%a: tensor<5x8x8xf64>, %b: tensor<1x8x8xf64>) -> tensor<5x8x8xf64> {
  %r = autodiff.einsum %a, %b, equation = "...ij,...jk" : tensor<5x8x8xf64>, tensor<1x8x8xf64>
  return %r : tensor<5x8x8xf64>
}

// VJP-LABEL: func.func @product_vjp(
// VJP-SAME: %[[A:arg0]]:{{.*}} %[[B:arg1]]:{{.*}} %[[DOUT:arg2]]:
// VJP-DAG: %[[DA:.*]] = autodiff.matmul %[[DOUT]], %[[B]], adjoint_b
// VJP-DAG: %[[DB:.*]] = autodiff.matmul %[[A]], %[[DOUT]], adjoint_a
// VJP: return %{{.*}}, %[[DA]], %[[DB]] :
func.func @product(%a: !m, %b: !m) -> !m {
  %r = autodiff.einsum %a, %b, equation = "ij,jk" : !m
  return %r : !m
}
