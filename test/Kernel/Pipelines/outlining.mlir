// RUN: autodiff-opt %s --split-input-file --convert-autodiff-to-kernel --ad-simplify --ad-count-references \
// RUN:   --ad-bufferize --ad-split-blocks=max-size=12 --ad-share-kernels | FileCheck %s

// The four nests that work in place have one function. Pieces pass values in a frame.
// CHECK-COUNT-2: math.sin
// CHECK-NOT: math.sin
// CHECK: func.func private @piece.{{[0-9]+}}(%{{.*}}: memref<?xi8>)
// CHECK-LABEL: @repeats
// CHECK: %[[FRAME:.*]] = ad_kernel.alloc[%{{.*}}] : memref<?xi8>
// CHECK-COUNT-2: call @piece.{{[0-9]+}}(%[[FRAME]])
// CHECK: ad_kernel.release %[[FRAME]]
func.func @repeats(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = autodiff.sin %x : tensor<8xf32>
  %1 = autodiff.sin %0 : tensor<8xf32>
  %2 = autodiff.sin %1 : tensor<8xf32>
  %3 = autodiff.sin %2 : tensor<8xf32>
  %4 = autodiff.sin %3 : tensor<8xf32>
  return %4 : tensor<8xf32>
}

// -----

// Each error keeps its own location.
// CHECK-COUNT-2: ad_kernel.check
// CHECK-LABEL: @checks
func.func @checks(%x: tensor<8xf32>, %at: tensor<8xi64>) -> tensor<8xf32> {
  %0 = autodiff.gather %x, %at : tensor<8xf32>, tensor<8xi64>
  %1 = autodiff.gather %0, %at : tensor<8xf32>, tensor<8xi64>
  return %1 : tensor<8xf32>
}
