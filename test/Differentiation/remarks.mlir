// RUN: autodiff-opt %s --autodiff-reverse=entry=f --remarks-filter=autodiff -o /dev/null 2>&1 | FileCheck %s
// RUN: autodiff-run %s --grad --input=[1,2] --input=3 --remarks 2>&1 | FileCheck %s
// RUN: autodiff-run %s --grad --input=[1,2] --input=3 2>&1 | not grep remark

func.func @f(%x: tensor<2xf32>, %n: index) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // CHECK-DAG: remarks.mlir:[[@LINE+1]]:{{.*}}saved tensor<2xf32> (8 bytes) in each iteration, since it is on the cheapest cut
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> tensor<2xf32> {
    %0 = autodiff.sin %state : tensor<2xf32>
    scf.yield %0 : tensor<2xf32>
  }
  // CHECK-DAG: remarks.mlir:[[@LINE+1]]:{{.*}}saved tensor<2xf32> (8 bytes) for the backward sweep, since 'autodiff.{{.*}}' reads it there
  %1 = autodiff.square %r : tensor<2xf32>
  %2 = autodiff.sin %1 : tensor<2xf32>
  %3 = autodiff.reduce_sum %2 : tensor<2xf32>
  return %3 : tensor<f32>
}
