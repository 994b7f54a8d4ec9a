// RUN: autodiff-opt %s --autodiff-reverse=expand-spectral-maps --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=autodiff.spectral_map --implicit-check-not=autodiff.vmap

!square = tensor<3x3xf64>

func.func private @scalar(%x: f64) -> f64 {
  %y = math.sin %x : f64
  return %y : f64
}

// The value and the derivative share one decomposition. The callee's slope is needed at the
// eigenvalues, and midway between each two.
// CHECK-LABEL: func.func @both(
// CHECK: %[[VALUES:.*]], %[[VECTORS:.*]] = autodiff.eigh %arg0
// CHECK-NOT: autodiff.eigh
// CHECK: math.sin %[[VALUES]] : tensor<3xf64>
// CHECK: math.cos %[[VALUES]] : tensor<3xf64>
// CHECK: math.cos %{{.*}} : tensor<9xf64>
// CHECK-NOT: autodiff.eigh
func.func @both(%a: !square, %e: !square) -> (!square, !square) {
  %value = autodiff.spectral_map %a, callee = @scalar : !square
  %derivative = autodiff.spectral_map %a, %e, callee = @scalar : !square
  return %value, %derivative : !square, !square
}
