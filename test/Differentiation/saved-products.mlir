// RUN: autodiff-opt %s --autodiff-reverse=entry=long | FileCheck %s --check-prefix=LONG
// RUN: autodiff-opt %s --autodiff-reverse=entry=short | FileCheck %s --check-prefix=SHORT

// The backward loop has two products of its own, and computes a short one again.

// LONG-LABEL: func.func @long_grad(
// LONG: scf.for
// LONG: scf.for
// LONG-COUNT-2: autodiff.matmul
// LONG-NOT: autodiff.matmul
// LONG: return

// SHORT-LABEL: func.func @short_grad(
// SHORT: scf.for
// SHORT: scf.for
// SHORT-COUNT-3: autodiff.matmul

func.func @long(%start: tensor<8x256xf32>, %w: tensor<256x256xf32>, %n: index) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<8x256xf32> {
    %0 = autodiff.matmul %h, %w : tensor<8x256xf32>, tensor<256x256xf32>
    %1 = autodiff.sin %0 : tensor<8x256xf32>
    scf.yield %1 : tensor<8x256xf32>
  }
  %sum = autodiff.reduce_sum %end : tensor<8x256xf32>
  return %sum : tensor<f32>
}

func.func @short(%start: tensor<8x16xf32>, %w: tensor<16x16xf32>, %n: index) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<8x16xf32> {
    %0 = autodiff.matmul %h, %w : tensor<8x16xf32>, tensor<16x16xf32>
    %1 = autodiff.sin %0 : tensor<8x16xf32>
    scf.yield %1 : tensor<8x16xf32>
  }
  %sum = autodiff.reduce_sum %end : tensor<8x16xf32>
  return %sum : tensor<f32>
}
