// RUN: autodiff-opt %s --linalg-generalize-named-ops --ad-fuse-elementwise | FileCheck %s

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!matrix = tensor<8x8xf32>

// CHECK-LABEL: @chain
// CHECK: math.exp
// CHECK-NEXT: math.log
func.func @chain(%x: !matrix, %init: !matrix) -> !matrix {
  %e = linalg.exp ins(%x : !matrix) outs(%init : !matrix) -> !matrix
  %r = linalg.log ins(%e : !matrix) outs(%init : !matrix) -> !matrix
  return %r : !matrix
}

// CHECK-LABEL: @contraction
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
func.func @contraction(%x: !matrix, %init: !matrix) -> !matrix {
  %e = linalg.exp ins(%x : !matrix) outs(%init : !matrix) -> !matrix
  %r = linalg.matmul ins(%e, %x : !matrix, !matrix) outs(%init : !matrix) -> !matrix
  return %r : !matrix
}

// CHECK-LABEL: @sparse
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
func.func @sparse(%a: tensor<8x8xf32, #CSR>, %x: !matrix, %init: !matrix) -> !matrix {
  %e = linalg.exp ins(%x : !matrix) outs(%init : !matrix) -> !matrix
  %r = linalg.mul ins(%a, %e : tensor<8x8xf32, #CSR>, !matrix) outs(%init : !matrix) -> !matrix
  return %r : !matrix
}
