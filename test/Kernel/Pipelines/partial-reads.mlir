// RUN: autodiff-opt %s --split-input-file --convert-upstream-to-kernel --convert-autodiff-to-kernel \
// RUN:   --ad-simplify --ad-inline-maps | FileCheck %s

// One element of a reshaped transpose is one element of the source.
// CHECK-LABEL: @element
// CHECK-NOT: ad_kernel.nest
// CHECK: scf.for {{.*}} iter_args(%[[S:.*]] =
// CHECK-NOT: ad_kernel.nest
// CHECK: tensor.extract %[[S]][
// CHECK-NEXT: tensor.insert
func.func @element(%x: tensor<100x100xf32>, %n: index) -> tensor<100x100xf32> {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%s = %x) -> tensor<100x100xf32> {
    %m = autodiff.transpose %s, permutation = [1, 0] : tensor<100x100xf32>
    %flat = tensor.collapse_shape %m [[0, 1]] : tensor<100x100xf32> into tensor<10000xf32>
    %e = tensor.extract %flat[%i] : tensor<10000xf32>
    %t = tensor.insert %e into %s[%c1, %c1] : tensor<100x100xf32>
    scf.yield %t : tensor<100x100xf32>
  }
  return %r : tensor<100x100xf32>
}

// -----

// A transpose before the loop runs once, and makes the loop's reads contiguous.
// CHECK-LABEL: @hoisted
// CHECK: %[[M:.*]] = ad_kernel.nest
// CHECK: scf.for
// CHECK: tensor.extract %[[M]][
func.func @hoisted(%x: tensor<100x100xf32>, %n: index, %first: f32) -> f32 {
  %c1 = arith.constant 1 : index
  %m = autodiff.transpose %x, permutation = [1, 0] : tensor<100x100xf32>
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %first) -> f32 {
    %e = tensor.extract %m[%c1, %i] : tensor<100x100xf32>
    %t = arith.addf %sum, %e : f32
    scf.yield %t : f32
  }
  return %r : f32
}
