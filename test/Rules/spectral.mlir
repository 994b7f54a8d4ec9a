// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!square = tensor<3x3xf64>
!vector = tensor<3xf64>

// With only the values, dA = V diag(dw) V^H, and no gap divides it.
// CHECK-LABEL: func.func @eigenvalues_vjp(
// CHECK: %[[W:.*]], %[[V:.*]] = autodiff.eigh %arg0
// CHECK-NOT: autodiff.div
// CHECK: %[[ROW:.*]] = autodiff.expand_dims %arg1, axis = -2
// CHECK-NEXT: %[[LEFT:.*]] = autodiff.mul %[[V]], %[[ROW]]
// CHECK-NEXT: %[[DA:.*]] = autodiff.matmul %[[LEFT]], %[[V]], adjoint_b
// CHECK-NEXT: return %[[DA]]
func.func @eigenvalues_vjp(%a: !square, %dw: !vector) -> (!square) {
  %r:2 = autodiff.vjp @eigenvalues(%a, %dw), wrt = [0] : (!square, !vector) -> (!vector, !square)
  return %r#1 : !square
}
func.func private @eigenvalues(%a: !square) -> (!vector) {
  %w, %v = autodiff.eigh %a : !square
  return %w : !vector
}

// The skew part of V^H dV is divided by the gaps, and dw goes on its diagonal.
// CHECK-LABEL: func.func @eigh_vjp(
// CHECK: %[[W:.*]], %[[V:.*]] = autodiff.eigh %arg0
// CHECK: autodiff.matmul %[[V]], %arg2, adjoint_a
// CHECK: autodiff.div
// CHECK: %[[INNER:.*]] = autodiff.set_diagonal %{{.*}}, %arg1
// CHECK-NEXT: %[[LEFT:.*]] = autodiff.matmul %[[V]], %[[INNER]]
// CHECK-NEXT: autodiff.matmul %[[LEFT]], %[[V]], adjoint_b
func.func @eigh_vjp(%a: !square, %dw: !vector, %dv: !square) -> (!square) {
  %r:3 = autodiff.vjp @eigh(%a, %dw, %dv), wrt = [0] : (!square, !vector, !square) -> (!vector, !square, !square)
  return %r#2 : !square
}
func.func private @eigh(%a: !square) -> (!vector, !square) {
  %w, %v = autodiff.eigh %a : !square
  return %w, %v : !vector, !square
}

// dA = U diag(ds) Vh.
// CHECK-LABEL: func.func @singular_values_vjp(
// CHECK: %[[U:.*]], %[[S:.*]], %[[VH:.*]] = autodiff.svd %arg0
// CHECK-NOT: autodiff.div
// CHECK: %[[LEFT:.*]] = autodiff.mul %[[U]],
// CHECK-NEXT: %[[DA:.*]] = autodiff.matmul %[[LEFT]], %[[VH]] :
// CHECK-NEXT: return %[[DA]]
func.func @singular_values_vjp(%a: !square, %ds: !vector) -> (!square) {
  %r:2 = autodiff.vjp @singular_values(%a, %ds), wrt = [0] : (!square, !vector) -> (!vector, !square)
  return %r#1 : !square
}
func.func private @singular_values(%a: !square) -> (!vector) {
  %u, %s, %vh = autodiff.svd %a : !square
  return %s : !vector
}

// The rule of pinv needs no singular vectors, so the values may repeat.
// CHECK-LABEL: func.func @pinv_vjp(
// CHECK: autodiff.pinv %arg0
// CHECK-NOT: autodiff.svd
// CHECK: return
func.func @pinv_vjp(%a: !square, %dout: !square) -> (!square) {
  %r:2 = autodiff.vjp @pinv(%a, %dout), wrt = [0] : (!square, !square) -> (!square, !square)
  return %r#1 : !square
}
func.func private @pinv(%a: !square) -> (!square) {
  %r = autodiff.pinv %a : !square
  return %r : !square
}

// The cotangent is one more direction for A, and replaces a direction for its own gradient.
// CHECK-LABEL: func.func @map_vjp(
// CHECK-DAG: %[[DA:.*]] = autodiff.spectral_map %arg0, %arg1, %arg2, callee = @root :
// CHECK-DAG: %[[DE:.*]] = autodiff.spectral_map %arg0, %arg2, callee = @root :
// CHECK: return %[[DA]], %[[DE]]
func.func @map_vjp(%a: !square, %e: !square, %dout: !square) -> (!square, !square) {
  %r:3 = autodiff.vjp @map(%a, %e, %dout), wrt = [0, 1] : (!square, !square, !square) -> (!square, !square, !square)
  return %r#1, %r#2 : !square, !square
}
func.func private @map(%a: !square, %e: !square) -> (!square) {
  %r = autodiff.spectral_map %a, %e, callee = @root : !square
  return %r : !square
}
func.func private @root(%x: f64) -> f64 {
  %y = math.sqrt %x : f64
  return %y : f64
}
