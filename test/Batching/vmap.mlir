// RUN: autodiff-opt %s --autodiff-reverse --split-input-file --verify-diagnostics | FileCheck %s

// Shared work is not batched, and the products of the members are one product.
// CHECK-LABEL: @layer
// CHECK-SAME: (%[[W:.*]]: tensor<4x3xf32>, %[[X:.*]]: tensor<8x3xf32>)
// CHECK-NEXT: %[[E:.*]] = autodiff.exp %[[W]] : tensor<4x3xf32>
// CHECK-NEXT: %[[P:.*]] = autodiff.matmul %[[X]], %[[E]], adjoint_b : tensor<8x3xf32>, tensor<4x3xf32>
// CHECK-NEXT: %[[S:.*]] = autodiff.reduce_sum %[[P]], axes = [1] : tensor<8x4xf32>
// CHECK-NEXT: return %[[S]]
func.func private @one(%w: tensor<4x3xf32>, %x: tensor<3xf32>) -> tensor<f32> {
  %e = autodiff.exp %w : tensor<4x3xf32>
  %p = autodiff.matmul %e, %x : tensor<4x3xf32>, tensor<3xf32>
  %s = autodiff.reduce_sum %p : tensor<4xf32>
  return %s : tensor<f32>
}
func.func @layer(%w: tensor<4x3xf32>, %x: tensor<8x3xf32>) -> tensor<8xf32> {
  %r = autodiff.vmap @one(%w, %x), over = [1] : (tensor<4x3xf32>, tensor<8x3xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

// The seeds of a Jacobian share one pass of the function. The loop carries its own state
// once, and a batch of tangents.
// CHECK-LABEL: @jacobian
// CHECK: scf.for {{.*}} -> (tensor<5xf64>, tensor<5x5xf64>)
// CHECK:   autodiff.cos %{{.*}} : tensor<5xf64>
// CHECK:   autodiff.mul %{{.*}} : tensor<5x5xf64>, tensor<5xf64>
// CHECK-NOT: scf.for
func.func private @iterate(%x: tensor<5xf64>, %n: index) -> tensor<5xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %x) -> tensor<5xf64> {
    %s = autodiff.sin %u : tensor<5xf64>
    scf.yield %s : tensor<5xf64>
  }
  return %r : tensor<5xf64>
}
func.func @jacobian(%x: tensor<5xf64>, %n: index) -> tensor<5x5xf64> {
  %r, %j = autodiff.jacobian @iterate(%x, %n), wrt = [0] : (tensor<5xf64>, index) -> (tensor<5xf64>, tensor<5x5xf64>)
  return %j : tensor<5x5xf64>
}

// -----

// CHECK-LABEL: @draws
// CHECK: scf.for
// CHECK:   autodiff.random_normal
// CHECK: autodiff.exp %{{.*}} : tensor<8x2xf32>
func.func private @draw(%key: i64) -> tensor<2xf32> {
  %shape = arith.constant dense<2> : tensor<1xi64>
  // expected-remark @below {{'autodiff.random_normal' has no batching rule for these operands, so it runs in a loop over the batch}}
  %z = autodiff.random_normal %shape, %key : tensor<1xi64>, i64 -> tensor<2xf32>
  %r = autodiff.exp %z : tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func @draws(%keys: tensor<8xi64>) -> tensor<8x2xf32> {
  %r = autodiff.vmap @draw(%keys), over = [0] : (tensor<8xi64>) -> tensor<8x2xf32>
  return %r : tensor<8x2xf32>
}

// -----

// CHECK-LABEL: @effects
// CHECK: scf.for
// CHECK:   call @tick
// CHECK:   arith.addf %{{.*}} : f32
func.func private @tick() -> f32
func.func private @stamp(%x: f32) -> f32 {
  // expected-remark @below {{'func.call' has a side effect, so the whole function runs in a loop over the batch}}
  %t = func.call @tick() : () -> f32
  %r = arith.addf %x, %t : f32
  return %r : f32
}
func.func @effects(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = autodiff.vmap @stamp(%x), over = [0] : (tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

func.func private @store(%x: f32, %out: memref<f32>) {
  memref.store %x, %out[] : memref<f32>
  return
}
func.func @writes(%x: tensor<3xf32>, %out: memref<f32>) {
  // expected-error @below {{all members would write the same buffer}}
  autodiff.vmap @store(%x, %out), over = [0] : (tensor<3xf32>, memref<f32>) -> ()
  return
}
