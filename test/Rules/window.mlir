// RUN: autodiff-opt %s --autodiff-reverse="entry=conv mode=vjp" --mlir-print-local-scope | FileCheck %s --check-prefix=CONV
// RUN: autodiff-opt %s --autodiff-decompose --mlir-print-local-scope | FileCheck %s

!images = tensor<2x3x9xf32>
!filters = tensor<4x3x3xf32>
!responses = tensor<2x4x4xf32>

// Each gradient is the same contraction, with another of its three tensors as the output.
// CONV-LABEL: func.func @conv_vjp(
// CONV-SAME: %[[X:arg0]]:{{.*}} %[[W:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CONV: %[[OUT:.*]] = linalg.generic {{.*}} ins(%[[X]], %[[W]] :
// CONV: %[[DX:.*]] = linalg.generic {{.*}} -> (d0, d3, d2 * 2 + d4)>], {{.*}} ins(%[[W]], %[[DOUT]] :
// CONV: %[[DW:.*]] = linalg.generic {{.*}} -> (d1, d3, d4)>], {{.*}} ins(%[[X]], %[[DOUT]] :
// CONV: return %[[OUT]], %[[DX]], %[[DW]] :
func.func @conv(%x: !images, %w: !filters) -> !responses {
  %r = autodiff.conv %x, %w, strides = [2] : !images, !filters
  return %r : !responses
}

// CHECK-LABEL: func.func @conv_transpose(
// CHECK: %[[SUMS:.*]] = linalg.generic {{.*}} -> (d0, d3, d2 * 2 + d4)>], {{.*}} ins(%arg0, %arg1 :
// CHECK: autodiff.pad %[[SUMS]], %{{.*}}, low = [0, 0, -1], high = [0, 0, 1]
func.func @conv_transpose(%y: !responses, %w: !filters) -> !images {
  %r = autodiff.conv_transpose %y, %w, strides = [2], padding = [1, -1] : !responses, !filters
  return %r : !images
}

// CHECK-LABEL: func.func @pools(
// CHECK: %[[LOWEST:.*]] = arith.constant dense<0xFF800000>
// CHECK: %[[PADDED:.*]] = autodiff.pad %arg0, %[[LOWEST]], low = [0, 0, 1]
// CHECK: %[[MAXIMA:.*]] = linalg.pooling_ncw_max {{.*}} strides = dense<2> {{.*}} ins(%[[PADDED]],
// CHECK: %[[SUMS:.*]] = linalg.pooling_ncw_sum {{.*}} strides = dense<1> {{.*}} ins(%[[MAXIMA]],
// CHECK: %[[COUNT:.*]] = arith.constant dense<4.0
// CHECK: autodiff.div %[[SUMS]], %[[COUNT]]
func.func @pools(%x: !images) -> tensor<2x3x2xf32> {
  %0 = autodiff.max_pool %x, window = [2], padding = [1, 0] : !images
  %1 = autodiff.avg_pool %0, window = [4], strides = [1] : tensor<2x3x5xf32>
  return %1 : tensor<2x3x2xf32>
}
