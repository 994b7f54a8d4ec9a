// RUN: autodiff-opt %s --ad-expand-library | FileCheck %s --implicit-check-not=ad_kernel.library

// A factorization is a loop over columns, whose last nest updates the rest of each matrix.
// CHECK-LABEL: @cholesky
// CHECK: scf.for {{.*}} -> (tensor<2x4x4xf32>)
// CHECK: math.sqrt
// CHECK: ad_kernel.nest ({{.*}}) in (2, %{{.*}}, %{{.*}}) outs
// CHECK: ad_kernel.store addf
func.func @cholesky(%a: tensor<2x4x4xf32>) -> tensor<2x4x4xf32> {
  %f32 = arith.constant 7 : index
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %r = ad_kernel.library "autodiffRtCholesky"(%f32, %a, %c2, %c4, %c0 : index, tensor<2x4x4xf32>, index, index, index)
      -> tensor<2x4x4xf32>
  return %r : tensor<2x4x4xf32>
}

// A transform of 64 points has six stages.
// CHECK-LABEL: @fourier
// CHECK: scf.for %{{.*}} to %{{c6.*}} step
// CHECK-NOT: scf.for
func.func @fourier(%x: tensor<64xcomplex<f32>>) -> tensor<64xcomplex<f32>> {
  %f32 = arith.constant 7 : index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %r = ad_kernel.library "autodiffRtFourier"(%f32, %x, %c1, %c1, %c1, %c64, %c0, %c0, %c0
      : index, tensor<64xcomplex<f32>>, index, index, index, index, index, index, index) -> tensor<64xcomplex<f32>>
  return %r : tensor<64xcomplex<f32>>
}

// CHECK-LABEL: @undefined
// CHECK-NEXT: ad_kernel.library "other"
func.func @undefined(%n: index) -> tensor<4xf32> {
  %r = ad_kernel.library "other"(%n : index) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
