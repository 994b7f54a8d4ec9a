// RUN: autodiff-opt %s --ad-lead-slice-axes | FileCheck %s

// CHECK-LABEL: @tape
// CHECK: tensor.empty(%{{.*}}) : tensor<?x8x4xf32>
// CHECK: scf.for %[[I:[^ ]*]] = {{.*}} -> (tensor<?x8x4xf32>)
// CHECK: tensor.insert_slice %{{.*}}[%[[I]], 0, 0] [1, 8, 4] [1, 1, 1] : tensor<8x4xf32> into tensor<?x8x4xf32>
// CHECK: tensor.extract_slice %{{.*}}[%arg2, 0, 1] [1, 8, 2] [1, 1, 2] : tensor<?x8x4xf32> to tensor<8x2xf32>
func.func @tape(%x: tensor<8x4xf32>, %n: index, %k: index) -> tensor<8x2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty(%n) : tensor<8x?x4xf32>
  %tape = scf.for %i = %c0 to %n step %c1 iter_args(%t = %empty) -> tensor<8x?x4xf32> {
    %next = tensor.insert_slice %x into %t[0, %i, 0] [8, 1, 4] [1, 1, 1] : tensor<8x4xf32> into tensor<8x?x4xf32>
    scf.yield %next : tensor<8x?x4xf32>
  }
  %r = tensor.extract_slice %tape[0, %k, 1] [8, 1, 2] [1, 1, 2] : tensor<8x?x4xf32> to tensor<8x2xf32>
  return %r : tensor<8x2xf32>
}

// A tensor that is used whole keeps its layout.
// CHECK-LABEL: @returned
// CHECK: tensor.empty() : tensor<8x3xf32>
func.func @returned(%x: tensor<8xf32>, %i: index) -> tensor<8x3xf32> {
  %empty = tensor.empty() : tensor<8x3xf32>
  %r = tensor.insert_slice %x into %empty[0, %i] [8, 1] [1, 1] : tensor<8xf32> into tensor<8x3xf32>
  return %r : tensor<8x3xf32>
}
