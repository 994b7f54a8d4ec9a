// RUN: autodiff-opt %s --split-input-file --autodiff-reverse --symbol-dce --convert-autodiff-to-kernel --ad-simplify \
// RUN:   --ad-inline-maps --ad-simplify --ad-shrink-residuals --ad-transpose-short-axes --ad-fuse --ad-free-early \
// RUN:   --ad-simplify | FileCheck %s

!narrow = tensor<256x32xf32>
!wide = tensor<256x512xf32>
!up = tensor<32x512xf32>
!down = tensor<512x32xf32>

func.func private @layer(%x: !narrow, %up: !up, %down: !down) -> !narrow {
  %0 = autodiff.matmul %x, %up : !narrow, !up
  %1 = autodiff.gelu %0 : !wide
  %2 = autodiff.matmul %1, %down : !wide, !down
  %3 = autodiff.sin %2 : !narrow
  return %3 : !narrow
}

// One kernel gives the activation and its derivative. The product that is the last to read the
// activation comes before the one that makes another wide tensor.
// CHECK-LABEL: @activation
// CHECK: %[[SAVED:.*]]:2 = ad_kernel.nest
// CHECK: math.erfc
// CHECK-NOT: math.erfc
// CHECK: math.cos
// CHECK: linalg.contract {{.*}} outs(%{{.*}} : tensor<512x32xf32>)
// CHECK: linalg.contract {{.*}} outs(%{{.*}} : tensor<256x512xf32>)
// CHECK-NOT: math.
// CHECK: tensor.extract %[[SAVED]]#
// CHECK-NOT: math.
func.func @activation(%x: !narrow, %up: !up, %down: !down, %seed: !narrow) -> (!narrow, !up, !down) {
  %r:3 = autodiff.vjp @layer(%x, %up, %down, %seed), wrt = [1, 2] : (!narrow, !up, !down, !narrow) -> (!narrow, !up, !down)
  return %r#0, %r#1, %r#2 : !narrow, !up, !down
}

// -----

// Each point is read once for each other, so vectors can run across points.
// CHECK-LABEL: @pairs
// CHECK: %[[COPY:.*]] = ad_kernel.nest {{.*}} : tensor<3x?xf32>)
// CHECK: tensor.extract %[[COPY]]
func.func @pairs(%x: tensor<100x1x3xf32>, %y: tensor<?x3xf32>) -> tensor<100x?xf32> {
  %0 = autodiff.sub %x, %y : tensor<100x1x3xf32>, tensor<?x3xf32>
  %1 = autodiff.reduce_sum %0, axes = [2] : tensor<100x?x3xf32>
  return %1 : tensor<100x?xf32>
}

// -----

// A copy would cost more than the work on a part.
// CHECK-LABEL: @part
// CHECK-NOT: tensor<3x
func.func @part(%x: tensor<100x1x3xf32>, %all: tensor<100000x3xf32>) -> tensor<100x20xf32> {
  %y = autodiff.slice %all, axis = 0, start = 0, stop = 20 : tensor<100000x3xf32>
  %0 = autodiff.sub %x, %y : tensor<100x1x3xf32>, tensor<20x3xf32>
  %1 = autodiff.reduce_sum %0, axes = [2] : tensor<100x20x3xf32>
  return %1 : tensor<100x20xf32>
}
