// RUN: autodiff-opt %s --canonicalize | FileCheck %s

!vector = tensor<3xf32>
!matrix = tensor<2x3xf32>
!unknown = tensor<?x?xf32>
!complex = tensor<3xcomplex<f32>>

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !unknown) -> !unknown {
  %one = arith.constant dense<1.0> : tensor<f32>
  %0 = autodiff.neg %x : !unknown
  %1 = autodiff.neg %0 : !unknown
  %2 = autodiff.mul %one, %1 : tensor<f32>, !unknown
  %3 = autodiff.div %2, %one : !unknown, tensor<f32>
  %4 = autodiff.cast %3 : !unknown to f32
  %5 = autodiff.conj %4 : !unknown
  %6 = autodiff.real %5 : !unknown
  %7 = autodiff.reduce_max %6, axes = [] : !unknown
  %8 = autodiff.transpose %7, permutation = [0, -1] : !unknown
  %9 = autodiff.expand_dims %8, axis = -1 : !unknown
  %10 = autodiff.squeeze %9, axis = 2 : tensor<?x?x1xf32>
  return %10 : !unknown
}

// CHECK-LABEL: @ones_that_matter
func.func @ones_that_matter(%x: tensor<?xf32>, %z: !complex) -> (tensor<?xf32>, !complex) {
  // These ones may stretch %x.
  // CHECK: autodiff.mul %arg0
  %ones = arith.constant dense<1.0> : !vector
  %0 = autodiff.mul %x, %ones : tensor<?xf32>, !vector -> tensor<?xf32>
  // This one turns an infinite part into NaN.
  // CHECK: autodiff.mul %arg1
  %one = arith.constant dense<(1.0, 0.0)> : !complex
  %1 = autodiff.mul %z, %one : !complex
  return %0, %1 : tensor<?xf32>, !complex
}

// CHECK-LABEL: @gradient_control_stays
// CHECK: autodiff.stop_gradient
// CHECK: autodiff.scale_gradient
// CHECK: autodiff.assign
func.func @gradient_control_stays(%x: !vector) -> !vector {
  %one = arith.constant 1.0 : f32
  %0 = autodiff.stop_gradient %x : !vector
  %1 = autodiff.scale_gradient %0, %one : !vector, f32
  %2 = autodiff.assign %x, %1 : !vector
  return %2 : !vector
}

// CHECK-LABEL: @parts
// CHECK-NEXT: return %arg0, %arg1
func.func @parts(%x: !vector, %y: !vector) -> (!vector, !vector) {
  %0 = autodiff.complex %x, %y : !vector
  %1 = autodiff.conj %0 : !complex
  %2 = autodiff.conj %1 : !complex
  %3 = autodiff.real %2 : !complex
  %4 = autodiff.imag %2 : !complex
  return %3, %4 : !vector, !vector
}

// CHECK-LABEL: @part_that_may_broadcast
// CHECK: autodiff.real
func.func @part_that_may_broadcast(%x: !unknown, %y: !unknown) -> !unknown {
  %0 = autodiff.complex %x, %y : !unknown
  %1 = autodiff.real %0 : tensor<?x?xcomplex<f32>>
  return %1 : !unknown
}

// CHECK-LABEL: @shape_of
func.func @shape_of(%x: !matrix, %y: !unknown, %z: !unknown)
    -> (tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) {
  // CHECK: %[[STATIC:.*]] = arith.constant dense<[2, 3]>
  %0 = autodiff.shape_of %x : !matrix
  // CHECK-NEXT: %[[SOURCE:.*]] = autodiff.shape_of %arg1
  %exp = autodiff.exp %y : !unknown
  %1 = autodiff.shape_of %exp : !unknown
  // CHECK-NEXT: %[[SUM:.*]] = autodiff.add
  // CHECK-NEXT: %[[JOINT:.*]] = autodiff.shape_of %[[SUM]]
  %sum = autodiff.add %y, %z : !unknown
  %2 = autodiff.shape_of %sum : !unknown
  // CHECK-NEXT: return %[[STATIC]], %[[SOURCE]], %[[JOINT]]
  return %0, %1, %2 : tensor<2xi64>, tensor<2xi64>, tensor<2xi64>
}

// CHECK-LABEL: @own_shape
// CHECK-NEXT: %[[SIN:.*]] = autodiff.sin
// CHECK-NEXT: return %[[SIN]]
func.func @own_shape(%x: !unknown) -> !unknown {
  %shape = autodiff.shape_of %x : !unknown
  %0 = autodiff.sin %x : !unknown
  %1 = autodiff.broadcast_to %0, %shape : !unknown, tensor<2xi64>
  %2 = autodiff.sum_to_shape %1, %shape : !unknown, tensor<2xi64>
  %3 = autodiff.reshape %2, %shape : !unknown, tensor<2xi64>
  %4 = autodiff.expect_shape %3, %shape, message = "" : !unknown, tensor<2xi64>
  return %4 : !unknown
}

// CHECK-LABEL: @sum_to_shape
func.func @sum_to_shape(%x: tensor<?x2x3xf32>, %y: !unknown)
    -> (!matrix, tensor<2x1xf32>, tensor<1x3xf32>) {
  // CHECK: autodiff.reduce_sum %arg0, axes = [0] :
  %whole = arith.constant dense<[2, 3]> : tensor<2xi64>
  %0 = autodiff.sum_to_shape %x, %whole : tensor<?x2x3xf32>, tensor<2xi64>
  // CHECK: %[[SUM:.*]] = autodiff.reduce_sum %arg0, axes = [0, 2] :
  // CHECK: autodiff.reshape %[[SUM]]
  %column = arith.constant dense<[2, 1]> : tensor<2xi64>
  %1 = autodiff.sum_to_shape %x, %column : tensor<?x2x3xf32>, tensor<2xi64>
  // Whether %y has three columns is left to check.
  // CHECK: autodiff.sum_to_shape %arg1
  %row = arith.constant dense<[1, 3]> : tensor<2xi64>
  %2 = autodiff.sum_to_shape %y, %row : !unknown, tensor<2xi64>
  return %0, %1, %2 : !matrix, tensor<2x1xf32>, tensor<1x3xf32>
}

// CHECK-LABEL: @two_transposes
// CHECK-NEXT: autodiff.transpose %arg0, permutation = [2, 1, 0]
// CHECK-NEXT: return
func.func @two_transposes(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %0 = autodiff.transpose %x, permutation = [1, 2, 0] : tensor<2x3x4xf32>
  %1 = autodiff.transpose %0, permutation = [1, 0, -1] : tensor<3x4x2xf32>
  return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: @two_reshapes
func.func @two_reshapes(%x: !matrix, %y: !unknown) -> (tensor<6xf32>, tensor<?xf32>) {
  %pairs = arith.constant dense<[-1, 2]> : tensor<2xi64>
  %flat = arith.constant dense<-1> : tensor<1xi64>
  // CHECK: autodiff.reshape %arg0, {{.*}} -> tensor<6xf32>
  %0 = autodiff.reshape %x, %pairs : !matrix, tensor<2xi64>
  %1 = autodiff.reshape %0, %flat : tensor<3x2xf32>, tensor<1xi64>
  // The first of these checks that the count is even.
  // CHECK: autodiff.reshape %arg1, {{.*}} -> tensor<?x2xf32>
  %2 = autodiff.reshape %y, %pairs : !unknown, tensor<2xi64>
  %3 = autodiff.reshape %2, %flat : tensor<?x2xf32>, tensor<1xi64>
  return %1, %3 : tensor<6xf32>, tensor<?xf32>
}
