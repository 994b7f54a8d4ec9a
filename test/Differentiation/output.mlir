// RUN: autodiff-opt %s --autodiff-reverse="entry=f wrt=0" --allow-unregistered-dialect --split-input-file \
// RUN:   --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// Nothing is built for an inactive argument, and a rule's ops have its op's location.
// CHECK-LABEL: @f_grad
// CHECK: %[[COS:.*]] = math.cos %arg0 : f32 loc("sine")
// CHECK-NEXT: %[[DX:.*]] = arith.mulf %{{.*}}, %[[COS]] : f32 loc("sine")
// CHECK-NEXT: return %{{.*}}, %[[DX]] :
func.func @f(%x: f32, %y: f32) -> f32 {
  %0 = math.sin %x : f32 loc("sine")
  %1 = "other.op"(%y) : (f32) -> f32
  %2 = arith.mulf %0, %1 : f32
  return %2 : f32
}

// -----

// Types decide this sum.
// CHECK-LABEL: @f_grad
// CHECK-NOT: sum_to_shape
// CHECK: autodiff.reduce_sum %{{.*}}, axes = [1], keep_dims
// CHECK-NEXT: return
func.func @f(%x: tensor<2x1xf32>, %y: tensor<2x3xf32>) -> tensor<f32> {
  %0 = autodiff.mul %x, %y : tensor<2x1xf32>, tensor<2x3xf32>
  %1 = autodiff.reduce_sum %0 : tensor<2x3xf32>
  return %1 : tensor<f32>
}

// -----

// One run-time sum serves a chain of broadcasts, at the argument.
// CHECK-LABEL: @f_grad
// CHECK: autodiff.sum_to_shape
// CHECK-NOT: sum_to_shape
// CHECK: return
func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>, %z: tensor<?xf32>) -> tensor<f32> {
  %0 = autodiff.mul %x, %y : tensor<?xf32>
  %1 = autodiff.tanh %0 : tensor<?xf32>
  %2 = autodiff.mul %1, %z : tensor<?xf32>
  %3 = autodiff.reduce_sum %2 : tensor<?xf32>
  return %3 : tensor<f32>
}

// -----

// A loop that updates one element keeps elements on its tape, and no tensors.
// CHECK-LABEL: @f_grad
// CHECK-NOT: tensor<?x?xf32>
// CHECK: tensor.empty(%{{.*}}) : tensor<?xf32>
// CHECK-NOT: tensor<?x?xf32>
// CHECK: return
func.func @f(%x: tensor<?xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> tensor<?xf32> {
    %0 = tensor.extract %s[%i] : tensor<?xf32>
    %1 = math.sin %0 : f32
    %2 = tensor.insert %1 into %s[%c0] : tensor<?xf32>
    scf.yield %2 : tensor<?xf32>
  }
  %first = tensor.extract %r[%c0] : tensor<?xf32>
  return %first : f32
}

// -----

// A recomputed function hands its backward half only its argument.
// CHECK-LABEL: func.func private @g_backward(
// CHECK-COUNT-2: math.exp
// CHECK-LABEL: @f_grad
// CHECK: call @g(%arg0)
// CHECK: call @g_backward(%arg0, %{{[a-z_0-9]*}})
func.func private @g(%x: f32) -> f32 attributes {autodiff.recompute} {
  %0 = math.exp %x : f32
  %1 = math.exp %0 : f32
  return %1 : f32
}
func.func @f(%x: f32) -> f32 {
  %0 = call @g(%x) : (f32) -> f32
  return %0 : f32
}
