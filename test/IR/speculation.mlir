// RUN: autodiff-opt %s --loop-invariant-code-motion | FileCheck %s

// An op that may fail stays inside a loop that may not run.

// CHECK: autodiff.exp
// CHECK: scf.for
// CHECK-NEXT: autodiff.add
// CHECK-NEXT: autodiff.div
// CHECK-NEXT: autodiff.gather
func.func @f(%n: index, %x: tensor<3xf32>, %y: tensor<?xf32>, %k: tensor<3xi64>) {
  scf.for %i = %n to %n step %n {
    %0 = autodiff.add %x, %y : tensor<3xf32>, tensor<?xf32>
    %1 = autodiff.div %k, %k : tensor<3xi64>
    %2 = autodiff.gather %x, %k : tensor<3xf32>, tensor<3xi64>
    %3 = autodiff.exp %x : tensor<3xf32>
  }
  return
}
